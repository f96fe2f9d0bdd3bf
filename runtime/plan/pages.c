#include "runtime/plan/pages.h"

#include <math.h>

// Pages move more slowly than a copy would, and each range takes some calls and a fault or two.
static const double bytes_per_second = 12e9, seconds_for_a_range = 100e-6;

// Stripes finer than this share their pages.
enum { MOST_RANGES = 4 * MAX_DEVICES };

// A halo stays with whichever of its readers has it.
static uint64_t one_reader(uint64_t wanted, uint64_t holders, uint64_t unused) {
  (void)unused;
  return !wanted || wanted & holders ? 0 : set_of(lowest_of(wanted));
}

static uint64_t all_readers(uint64_t wanted, uint64_t holders, uint64_t unused) {
  (void)unused;
  return wanted & ~holders ? wanted : 0;
}

static uint64_t new_writer(uint64_t owner, uint64_t holders, uint64_t unused) {
  (void)unused;
  return owner == holders ? 0 : owner;
}

static uint64_t count_ranges(const bytemap *map) {
  uint64_t count = 0;
  for (bytemap_cursor at = {.map = map}; count <= MOST_RANGES && bytemap_next(&at);)
    count += at.rect.rows;
  return count;
}

static bool find_strangers(const plan_use *use, const bytemap *holders, bytemap *out) {
  bool is_shared = !use->owners.count && plan_shared_bytes(use) > bytemap_bytes(&use->wanted) / 2;
  bytemap written = {0};
  bool done = bytemap_subtract(out, &use->wanted, &use->owners) &&
              bytemap_combine(out, out, holders, is_shared ? all_readers : one_reader, 0) &&
              bytemap_combine(&written, &use->owners, holders, new_writer, 0) &&
              sets_override(out, out, &written);
  bytemap_free(&written);
  return done;
}

// Until it is first split, a program's pages go where they always did. Later, a little of an array
// is reached where it is.
bool pages_to_move(const machine *on, const plan_use *use, bytemap *out) {
  const allocation *a = use->allocation;
  bool is_split = has_several(sets_union(&use->users));
  if (on->managed != PAGES_ARE_PLACED ||
      (!is_split && (!a->holders.count || bytemap_bytes(&use->users) < a->size / 4)))
    return false;
  return find_strangers(use, a->has_strayed ? &(bytemap){0} : &a->holders, out) &&
         count_ranges(out) <= MOST_RANGES;
}

move_cost cost_of_pages(const machine *on, const plan_use *use) {
  bytemap moved = {0};
  uint64_t users = sets_union(&use->users);
  if (on->managed == PAGES_ARE_SHARED || (users == set_of(0) && !use->allocation->holders.count))
    return (move_cost){0};
  bool is_placed = pages_to_move(on, use, &moved);
  if (!is_placed &&
      (on->managed == PAGES_THRASH || !find_strangers(use, &use->allocation->holders, &moved)))
    bytemap_copy(&moved, &use->users);
  double bytes = (double)bytemap_bytes(&moved),
         ranges = is_placed ? (double)count_ranges(&moved) : 0;
  bytemap_free(&moved);
  double rate = on->managed == PAGES_THRASH || is_placed ? bytes_per_second
                                                         : on->speeds.link_bytes_per_second;
  return (move_cost){bytes, bytes / rate + ranges * seconds_for_a_range, 3 * ranges};
}
