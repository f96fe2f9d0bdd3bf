// Readies other devices while the program goes on: starts them, compiles what their work will need,
// and measures their links.
#pragma once

#include <stdbool.h>

// Notes PTX that a split would load. It must last until start_forget.
void start_wants_code(const char *text);
void start_forget(void);

// Begins to start the first so many, and to compile. True once all that has been done. Work may be
// given to them before, and then waits.
bool start_devices(int width);

// Call it now and then, once device 1 is in use. It queues some copies, and when they have ended,
// replaces the link's guessed speed in `devices.speeds`.
void start_measuring_links(void);
void start_close(void);
