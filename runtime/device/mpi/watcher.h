// A process that outlives a rank just long enough to say that the rank has died, which one that is
// killed cannot do itself. When the launcher ends a rank, it ends the watcher with it.
#pragma once

void watcher_start(int rank, const char *host); // before any thread has started
void watcher_dismiss(void);                     // the rank is about to end, and knows it
