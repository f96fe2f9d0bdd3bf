// The runtime's messages to the user: one line each, on stderr.
#pragma once

void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
