// Measures how fast bytes go between devices, by the route that mirroring takes.
#pragma once

// Replaces the estimate in `devices.speeds`, the first time that it is called. It starts device 1,
// and waits only for its own copies.
void links_measure(void);
