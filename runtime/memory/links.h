// Measures how fast bytes go between devices, by the route that mirroring takes.
#pragma once
#include <stdbool.h>

// The first call replaces the estimate in `devices.speeds` and returns true. It starts device 1,
// waits only for its own copies, and may outdate plans.
bool links_measure(void);

typedef struct {
  double bytes_per_second; // 0 before any measurement
  bool peer;
} link_figures;

link_figures links_measured(void);
