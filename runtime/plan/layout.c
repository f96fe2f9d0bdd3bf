#include "runtime/plan/layout.h"

#include <math.h>

static uint64_t weight_of(const layout *l, int device) {
  return l->weights[device] ? l->weights[device] : EVEN_WEIGHT;
}

static part layers(const layout *l, const uint32_t grid[3], int device, uint64_t begin,
                   uint64_t end, bool is_edge) {
  part p = {.device = device, .count = {grid[0], grid[1], grid[2]}, .is_edge = is_edge};
  p.first[l->axis] = (uint32_t)begin;
  p.count[l->axis] = (uint32_t)(end - begin);
  return p;
}

size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]) {
  uint64_t total = 0, dealt = 0, begin = 0;
  size_t count = 0;
  for (int device = 0; device < l->width; device++)
    total += weight_of(l, device) * (uint64_t)l->rounds;
  for (int band = 0; band < l->rounds * l->width; band++) {
    int device = band % l->width;
    dealt += weight_of(l, device);
    uint64_t end = grid[l->axis] * dealt / greater(total, 1);
    if (l->edges && l->rounds == 1 && end - begin > 2 * (uint64_t)l->edges) {
      parts[count++] = layers(l, grid, device, begin, begin + l->edges, true);
      parts[count++] = layers(l, grid, device, end - l->edges, end, true);
      parts[count++] = layers(l, grid, device, begin + l->edges, end - l->edges, false);
    } else if (end > begin) {
      parts[count++] = layers(l, grid, device, begin, end, false);
    }
    begin = end;
  }
  return count;
}

bool layout_same(const layout *a, const layout *b) {
  return a->axis == b->axis && a->width == b->width && a->rounds == b->rounds &&
         a->edges == b->edges &&
         memcmp(a->weights, b->weights, (size_t)a->width * sizeof *a->weights) == 0;
}

void layout_rebalance(layout *l, const double loads[MAX_DEVICES]) {
  double speeds[MAX_DEVICES], total = 0;
  for (int device = 0; device < l->width; device++)
    total += speeds[device] = (double)weight_of(l, device) / fmax(loads[device], 1e-6);
  for (int device = 0; device < l->width; device++) {
    double weight = speeds[device] / total * l->width * EVEN_WEIGHT;
    l->weights[device] = (uint16_t)fmin(fmax(round(weight), EVEN_WEIGHT / 8.0), 4 * EVEN_WEIGHT);
  }
}
