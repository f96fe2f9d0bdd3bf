// How much memory a plan needs.
#include "runtime/plan/plan.h"

#include "runtime/base/sort.h"

enum { ALIGNMENT = 256 };

uint64_t memory_for(const allocation *a, const bytemap *users, int device) {
  LIST(byte_range) ranges = {0};
  uint64_t bytes = 0, end = 0;
  bool listed = true;
  for (bytemap_cursor at = {.map = users}; a->kind == IN_WINDOW && bytemap_next_cover(&at);) {
    byte_rect stretches = stretches_of(a, at.rect);
    for (uint64_t row = 0; at.value & set_of(device) && row < stretches.rows; row++)
      listed &= LIST_ADD(ranges, rect_row(stretches, row));
  }
  if (ranges.count) sort(ranges.items, ranges.count, sizeof(byte_range), compare_ranges);
  LIST_EACH (next, ranges) {
    bytes += greater(next->end, end) - greater(next->begin, end);
    end = greater(next->end, end);
  }
  LIST_FREE(ranges);
  return listed ? bytes : a->size;
}

uint64_t plan_memory(const plan *p, int device) {
  uint64_t bytes = 0;
  LIST_EACH (use, p->uses) bytes += memory_for(use->allocation, &use->users, device);
  return bytes;
}

bool plan_fits(const plan *p) {
  uint64_t scratch[MAX_DEVICES];
  if (p->backed_at) return true;
  plan_size_scratch(p, scratch);
  EACH_DEVICE (device, p->devices) {
    uint64_t capacity = p->machine->capacity[device];
    scratch[device] += p->note_bytes;
    if (p->machine->in_use + scratch[device] > capacity / 2 &&
        plan_memory(p, device) + scratch[device] + p->uses.count * DEVICE_GRANULE > capacity)
      return false;
  }
  return true;
}

uint64_t merge_slice_bytes(const plan *p, const merge *m) {
  uint64_t share = p->machine->capacity[m->root] / 16 / (uint64_t)size_of(m->writers);
  uint64_t most = greater(ALIGNMENT, round_down(lesser(16 * MIB, share), ALIGNMENT));
  return lesser(most, round_up(rect_bytes(m->bytes), ALIGNMENT));
}

uint64_t merge_before_bytes(const merge *m) {
  bool keeps_one =
      m->kind == BY_COMPARISON || (m->kind == BY_REDUCTION && !has_several(m->writers));
  return keeps_one ? round_up(rect_bytes(m->bytes), ALIGNMENT) : 0;
}

void plan_size_inboxes(const plan *p, uint64_t ends[MAX_DEVICES]) {
  memset(ends, 0, MAX_DEVICES * sizeof *ends);
  LIST_EACH (m, p->merges) {
    if (m->kind != BY_MARKS)
      ends[m->root] =
          greater(ends[m->root], merge_slice_bytes(p, m) * (uint64_t)(size_of(m->writers) - 1));
  }
}

void plan_size_scratch(const plan *p, uint64_t ends[MAX_DEVICES]) {
  plan_size_inboxes(p, ends);
  LIST_EACH (m, p->merges) ends[m->root] += merge_before_bytes(m);
}

uint64_t plan_notes_offset(const plan *p) {
  uint64_t ends[MAX_DEVICES], offset = 0;
  plan_size_scratch(p, ends);
  EACH_DEVICE (device, p->devices) offset = greater(offset, ends[device]);
  return offset;
}
