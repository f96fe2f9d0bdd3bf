#include "runtime/launch/layout.h"

size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]) {
  uint64_t blocks = grid[l->axis], width = (uint64_t)l->width;
  for (uint64_t i = 0; i < width; i++) {
    parts[i] = (part){.device = (int)i, .count = {grid[0], grid[1], grid[2]}};
    parts[i].first[l->axis] = (uint32_t)(blocks * i / width);
    parts[i].count[l->axis] = (uint32_t)(blocks * (i + 1) / width) - parts[i].first[l->axis];
  }
  return width;
}

bool layout_same(const layout *a, const layout *b) {
  return a->axis == b->axis && a->width == b->width;
}
