// The process in which the runtime began. A child that is forked later has none of its threads, and
// may find its locks held for ever. So the runtime does nothing when such a child exits.
#pragma once

#include <stdbool.h>

void process_begin(void);
bool process_has_begun(void); // in this very process
bool process_is_forked(void);

// As atexit, but for this process alone. False if there is no room.
bool process_at_exit(void (*handler)(void));
