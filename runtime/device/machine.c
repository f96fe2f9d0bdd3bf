#include "runtime/device/machine.h"

#include <math.h>

// Only neighbours are timed. Another pair gets the slowest link of its class that lies between the
// two, so that a card in a narrow slot is slow with all.
double machine_link_rate(const machine *m, int to, int from) {
  double pace = 0;
  int last = to > from ? to : from;
  for (int device = to + from - last + 1; device <= last; device++) {
    double each = m->measured_paces[device];
    if (each && m->links[device][device - 1] == m->links[to][from] && (!pace || each < pace))
      pace = each;
  }
  if (!pace) pace = m->link_paces[m->links[to][from]];
  return m->speeds.link_bytes_per_second * (pace ? pace : 1);
}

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
