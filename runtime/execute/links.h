// Measures the links between devices, by the route that mirroring takes, while the program goes on.
#pragma once

typedef enum { LINKS_PENDING, LINKS_AS_THOUGHT, LINKS_ARE_SLOWER } links_state;

// The first call queues some copies among the first so many devices. The one that finds them ended,
// within so many seconds, replaces the guesses in `devices.speeds`.
links_state links_measure(int width, double patience);
void links_close(void);
