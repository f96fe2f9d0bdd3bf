// Readies other devices while the program goes on: starts them, and compiles what their work will
// need.
#pragma once

#include <stdbool.h>

// Notes PTX that a split would load. It must last until start_forget. True if it is ready.
bool start_wants_code(const char *text);
void start_forget(void);

// Begins to start the first so many, and to compile. True once all that has been done. Work may be
// given to them before, and then waits.
bool start_devices(int width);

void start_close(void);
