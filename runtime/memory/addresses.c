#include "runtime/memory/addresses.h"

#include "runtime/base/tree.h"
#include "runtime/memory/window.h"

#define SEGMENT (32 * MIB) // small allocations get addresses in lots of this size
#define SMALL_MARGIN (32 * KIB)
#define LARGE_MARGIN (16 * MIB)
enum { ALIGNMENT = 512 };

int order_by_end(const void *range, const void *other) {
  uint64_t a = ((const byte_range *)range)->end, b = ((const byte_range *)other)->end;
  return (a > b) - (a < b);
}

static uint64_t length_of(const byte_range *range) {
  return range->end - range->begin;
}

static int order_by_length(const void *range, const void *other) {
  uint64_t a = length_of(range), b = length_of(other);
  return a != b ? (a > b) - (a < b) : order_by_end(range, other);
}

// Unused ranges, no two of which touch.
typedef struct {
  tree by_end, by_length;
} pool;

static pool large = {{order_by_end, NULL}, {order_by_length, NULL}};
static pool small = {{order_by_end, NULL}, {order_by_length, NULL}};
static bool is_open;
static uint64_t small_margins, draws;

static byte_range withdraw(pool *p, byte_range *unused) {
  byte_range range = *unused;
  tree_remove(&p->by_end, unused);
  tree_remove(&p->by_length, unused);
  free(unused);
  return range;
}

// A failure only loses the addresses.
static void deposit(pool *p, byte_range range) {
  byte_range *before = tree_from(&p->by_end, &(byte_range){.end = range.begin});
  if (before && before->end == range.begin) range.begin = withdraw(p, before).begin;
  byte_range *after = tree_from(&p->by_end, &range);
  if (after && after->begin == range.end) range.end = withdraw(p, after).end;
  byte_range *unused = length_of(&range) ? malloc(sizeof *unused) : NULL;
  if (!unused) return;
  *unused = range;
  if (!tree_add(&p->by_end, unused) || !tree_add(&p->by_length, unused)) withdraw(p, unused);
}

static bool take(pool *p, uint64_t length, byte_range *out) {
  byte_range *shortest = tree_from(&p->by_length, &(byte_range){0, length});
  if (!shortest) return false;
  byte_range found = withdraw(p, shortest);
  *out = (byte_range){found.begin, found.begin + length};
  deposit(p, (byte_range){out->end, found.end});
  return true;
}

static bool take_with(pool *p, uint64_t length, uint64_t margin, address_place *out) {
  if (!take(p, length + 2 * margin, &out->extent)) return false;
  out->base = out->extent.begin + margin;
  return true;
}

// From `least` up to twice that, in an order that is the same in every run.
static uint64_t irregular(uint64_t least, uint64_t step) {
  return least + round_down((++draws * UINT64_C(0x9E3779B97F4A7C15) >> 32) % least, step);
}

static bool take_large(uint64_t size, address_place *out) {
  byte_range window = window_first();
  uint64_t length = round_up(size, DEVICE_GRANULE);
  uint64_t margin = lesser(length, round_down(length_of(&window) / 64, DEVICE_GRANULE)) +
                    irregular(LARGE_MARGIN, DEVICE_GRANULE);
  out->crowded = !take_with(&large, length, margin, out);
  return !out->crowded || take_with(&large, length, DEVICE_GRANULE, out);
}

static bool take_small(uint64_t size, address_place *out) {
  uint64_t margin = irregular(SMALL_MARGIN, ALIGNMENT);
  out->crowded = small_margins + 2 * margin > lesser(devices.capacity[0] / 64, 64 * MIB);
  if (out->crowded) margin = 0;
  address_place segment;
  while (!take_with(&small, size, margin, out)) {
    if (!take_with(&large, SEGMENT, 2 * (uint64_t)DEVICE_GRANULE, &segment)) return false;
    deposit(&small, (byte_range){segment.base, segment.base + SEGMENT});
  }
  small_margins += 2 * margin;
  return true;
}

cudaError_t addresses_take(uint64_t size, address_place *out) {
  TRY(windows_open());
  if (!is_open) deposit(&large, window_first());
  is_open = true;
  return allocated(size > LARGEST_SMALL ? take_large(size, out) : take_small(size, out));
}

void addresses_give_back(byte_range extent, uint64_t size) {
  if (size <= LARGEST_SMALL) small_margins -= length_of(&extent) - size;
  deposit(size > LARGEST_SMALL ? &large : &small, extent);
}

uint64_t addresses_cost(byte_range extent, uint64_t size) {
  return size > LARGEST_SMALL ? round_up(size, DEVICE_GRANULE) : length_of(&extent);
}

static void empty(pool *p) {
  tree_clear(&p->by_end, NULL);
  tree_clear(&p->by_length, free);
}

void addresses_close(void) {
  empty(&large);
  empty(&small);
  is_open = false;
  small_margins = draws = 0;
  windows_close();
}
