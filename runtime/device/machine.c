#include "runtime/device/machine.h"

#include <math.h>

void machine_learn_links(machine *m, int width, double bytes, const double *alone,
                         const double *together) {
  double crowding = 0;
  for (int device = 1; device < width; device++) {
    double seconds = alone[device] > 0 ? alone[device] : alone[1];
    m->measured_paces[device] = (float)(alone[1] / seconds);
    crowding = fmax(crowding, together[device] / seconds);
  }
  double at_once = (width - 1) / crowding;
  m->guessed_speeds = m->speeds;
  m->speeds.measured = true;
  m->speeds.link_bytes_per_second = bytes / alone[1];
  if (width > 2)
    m->speeds.shared_links = at_once < 0.75 * (width - 1) ? (int)fmax(1, round(at_once)) : 0;
}
