#include "runtime/plan/layout.h"
#include "runtime/plan/shares.h"

#include <math.h>

static uint64_t total_weight(const layout *l) {
  uint64_t total = 0;
  for (int device = 0; device < l->width; device++) total += l->weights[device];
  return total;
}

bool layout_is_even(const layout *l) {
  return l->rounds == 1 && (l->is_fair || !total_weight(l)) && !l->repeated;
}

layout layout_fair(const machine *on, int axis, int width) {
  layout made = layout_even(axis, width);
  double shares[MAX_DEVICES];
  made.is_fair = shares_of(on, width, shares);
  for (int device = 0; made.is_fair && device < width; device++)
    made.weights[device] = (uint32_t)ceil(shares[device] * width * EVEN_WEIGHT);
  return made;
}

size_t layout_bands(const layout *l, uint64_t layers, layout_band bands[MAX_PARTS]) {
  uint64_t weighted = total_weight(l), dealt = 0, begin = 0;
  uint64_t total = (weighted ? weighted : (uint64_t)l->width) * (uint64_t)l->rounds;
  size_t count = 0;
  for (int band = 0; band < l->rounds * l->width; band++) {
    int device = l->reversed ? l->width - 1 - band % l->width : band % l->width;
    dealt += weighted ? l->weights[device] : 1;
    uint64_t end = (uint64_t)((unsigned __int128)layers * dealt / greater(total, 1));
    if (end > begin) bands[count++] = (layout_band){l->gathered ? 0 : device, begin, end};
    begin = end;
  }
  return count;
}

static part layers(const layout *l, const uint32_t grid[3], int device, uint64_t begin,
                   uint64_t end, bool is_edge) {
  part p = {.device = device, .count = {grid[0], grid[1], grid[2]}, .is_edge = is_edge};
  p.first[l->axis] = (uint32_t)begin;
  p.count[l->axis] = (uint32_t)(end - begin);
  return p;
}

size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]) {
  layout_band bands[MAX_PARTS];
  size_t count = 0;
  for (; l->repeated && count < (size_t)l->width; count++)
    parts[count] = (part){(int)count, .count = {grid[0], grid[1], grid[2]}, .is_repeated = true};
  if (count) return count;
  for (const layout_band *b = bands, *end = b + layout_bands(l, grid[l->axis], bands); b < end;
       b++) {
    uint64_t edges = l->rounds == 1 && b->end - b->begin > 2 * (uint64_t)l->edges ? l->edges : 0;
    if (edges) {
      parts[count++] = layers(l, grid, b->device, b->begin, b->begin + edges, true);
      parts[count++] = layers(l, grid, b->device, b->end - edges, b->end, true);
    }
    parts[count++] = layers(l, grid, b->device, b->begin + edges, b->end - edges, false);
  }
  return count;
}

bool layout_same(const layout *a, const layout *b) {
  return a->axis == b->axis && a->width == b->width && a->rounds == b->rounds &&
         a->edges == b->edges && a->reversed == b->reversed && a->gathered == b->gathered &&
         a->repeated == b->repeated &&
         memcmp(a->weights, b->weights, (size_t)a->width * sizeof *a->weights) == 0;
}

void layout_rebalance(layout *l, const double seconds[MAX_DEVICES]) {
  double speeds[MAX_DEVICES], total = 0;
  l->is_fair = false;
  for (int device = 0; device < l->width; device++)
    total += speeds[device] =
        (total_weight(l) ? l->weights[device] : 1) / fmax(seconds[device], 1e-6);
  for (int device = 0; device < l->width; device++) {
    double weight = speeds[device] / total * l->width * EVEN_WEIGHT;
    l->weights[device] = (uint32_t)fmin(fmax(round(weight), EVEN_WEIGHT / 8.0), 4 * EVEN_WEIGHT);
  }
}
