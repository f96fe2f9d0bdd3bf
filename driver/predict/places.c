#include "driver/predict/places.h"

#include "runtime/base/clock.h"
#include "runtime/base/table.h"
#include "runtime/base/tree.h"
#include "runtime/memory/addresses.h"

typedef struct {
  byte_range extent; // as recorded; first, since they are ordered by it
  uint64_t base;
  allocation *allocation;
  ARRAY(recorded_bounds) bounds;
} placed;

static tree by_address = {order_by_end, NULL};
static table by_allocation;

static placed *near(uint64_t address) {
  placed *p = tree_from(&by_address, &(byte_range){.end = address + 1});
  return p && p->extent.begin <= address && address < p->extent.end ? p : NULL;
}

// A variable's name, where it lies in the record, serves as its symbol.
static cudaError_t allocate(const entry *e, module *owner, allocation **out) {
  const recorded_allocation *made = e->parts.at[0].bytes;
  if (made->kind == IN_WINDOW) return allocation_new(made->size, made->use, out);
  if (made->kind == ON_HOST) return allocation_adopt(ON_HOST, e->id, made->size, out);
  const char *name = e->parts.at[1].bytes;
  TRY(allocated(variable_register(owner, name, name, name, made->size)));
  return variable_find(name, out);
}

cudaError_t places_add(arena *memory, const entry *made, module *owner) {
  placed *p = arena_allocate(memory, sizeof *p);
  *p = (placed){((const recorded_allocation *)made->parts.at[0].bytes)->extent, .base = made->id};
  TRY(allocate(made, owner, &p->allocation));
  return allocated(tree_add(&by_address, p) &&
                   table_put(&by_allocation, (uintptr_t)p->allocation, p));
}

// A variable lasts as long as its module.
void places_free(uint64_t base) {
  placed *p = near(base);
  if (!p) return;
  tree_remove(&by_address, p);
  table_take(&by_allocation, (uintptr_t)p->allocation);
  if (p->allocation->kind == IN_WINDOW || p->allocation->kind == ON_HOST)
    allocation_free(p->allocation);
}

uint64_t places_moved(uint64_t address) {
  const placed *p = near(address);
  if (!p) p = near(address - 1);
  return p ? address - p->base + p->allocation->base : address;
}

void places_move_words(uint8_t *arguments, size_t size) {
  for (uint64_t at = 0, word; at + sizeof word <= size; at += sizeof word) {
    memcpy(&word, arguments + at, sizeof word);
    word = places_moved(word);
    memcpy(arguments + at, &word, sizeof word);
  }
}

static bool meets(const recorded_bounds *known, byte_range bytes, integer_kind kind) {
  return known->bytes.begin < bytes.end && bytes.begin < known->bytes.end &&
         known->kind.width == kind.width && known->kind.is_signed == kind.is_signed &&
         known->kind.skips_zeros == kind.skips_zeros;
}

void places_note_bounds(arena *memory, uint64_t base, const recorded_bounds *bounds) {
  placed *p = near(base);
  size_t kept = 0;
  if (!p) return;
  EACH(known, p->bounds) {
    if (!meets(known, bounds->bytes, bounds->kind)) p->bounds.at[kept++] = *known;
  }
  p->bounds.count = kept;
  APPEND(memory, p->bounds, *bounds);
}

static void take_in(value_bounds *out, int64_t value) {
  if (out->kind.width == sizeof value) value = (int64_t)places_moved((uint64_t)value);
  if (value < out->least) out->least = value;
  if (value > out->greatest) out->greatest = value;
}

static int64_t between(int64_t from, int64_t to, uint64_t bytes, const recorded_bounds *slice) {
  double share = (double)bytes / (double)(slice->bytes.end - slice->bytes.begin);
  return from + (int64_t)(share * ((double)to - (double)from));
}

// Indices mostly rise through an array, so a slice's least is taken to rise evenly to the next
// one's, and its greatest from the last one's.
static void take_in_slice(value_bounds *out, const placed *p, const recorded_bounds *own,
                          byte_range asked) {
  const recorded_bounds *last = own > p->bounds.at ? own - 1 : own;
  const recorded_bounds *next = own + 1 < p->bounds.at + p->bounds.count ? own + 1 : own;
  int64_t least = own->least, greatest = own->greatest;
  bool rises = !out->kind.skips_zeros && last->bytes.end == own->bytes.begin &&
               own->bytes.end == next->bytes.begin && last->greatest <= greatest &&
               least <= next->least && next->least <= next->greatest &&
               last->least <= last->greatest;
  if (rises && asked.begin > own->bytes.begin)
    least = between(least, next->least, asked.begin - own->bytes.begin, own);
  if (rises && asked.end < own->bytes.end)
    greatest = between(greatest, last->greatest, own->bytes.end - asked.end, own);
  take_in(out, least);
  take_in(out, greatest);
}

cudaError_t places_find_bounds(const allocation *a, value_bounds *out) {
  const double round_trip = 20e-6;
  const placed *p = table_get(&by_allocation, (uintptr_t)a);
  byte_range asked = bytemap_hull(&out->bytes);
  if (!p) return cudaErrorNotSupported;
  clock_pause(round_trip +
              (double)bytemap_bytes(&out->bytes) / devices.speeds.memory_bytes_per_second);
  EACH(known, p->bounds) {
    if (known->least <= known->greatest && meets(known, asked, out->kind))
      take_in_slice(out, p, known, asked);
  }
  return cudaSuccess;
}
