// From an address in any space to the bytes that it names. Nothing is touched unchecked.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

// The range around a byte that the kernel may touch; empty if it may not.
static permitted_range ask(grid_run *run, uint64_t address, bool write) {
  permitted_range workspace = {(uintptr_t)run->grid_workspace,
                               GRID_WORKSPACE_WORDS * sizeof(uint64_t)};
  if (covers(workspace, address, 1)) return workspace;
  if (covers(device_heap_range(), address, 1)) return device_heap_range();
  const interpreter_world *world = &run->launch->world;
  uint64_t begin = 0, end = 0;
  if (!world->permits(world->context, address, write, &begin, &end) || end < begin)
    return (permitted_range){0};
  return (permitted_range){begin, end - begin};
}

static permitted_range permitted(grid_run *run, uint64_t address, uint64_t bytes, bool write) {
  uint64_t hash = (address >> 7) * 0x9e3779b97f4a7c15 >> 32;
  permitted_range *known = &run->by_address[write][hash % RANGES_BY_ADDRESS];
  if (covers(*known, address, bytes)) return *known;
  permitted_range range = ask(run, address, write);
  while (covers(range, address, 1) && !covers(range, address, bytes)) {
    uint64_t end = range.begin + range.size;
    permitted_range next = ask(run, end, write);
    if (!covers(next, end, 1)) break;
    range.size = next.begin + next.size - range.begin;
  }
  return *known = range;
}

static ptx_space space_of(uint64_t address) {
  switch ((address - SHARED_APERTURE) / APERTURE_BYTES) {
  case 0: return PTX_SHARED;
  case 1: return PTX_LOCAL;
  case 2: return PTX_PARAM;
  default: return PTX_GLOBAL;
  }
}

static uint64_t aperture_of(ptx_space space) {
  return space == PTX_SHARED ? SHARED_APERTURE : space == PTX_LOCAL ? LOCAL_APERTURE : 0;
}

// A run of addresses that lie in order in the host's memory.
typedef struct {
  permitted_range range;
  uintptr_t host;  // of the first byte, for thread 0
  uint64_t stride; // from one thread's bytes to the next's
} stretch;

static stretch stretch_around(warp *w, ptx_space space, uint64_t address, uint64_t bytes,
                              bool write) {
  grid_run *run = w->run;
  uint64_t begin = 0;
  if (space == PTX_GENERIC) {
    space = space_of(address);
    begin = aperture_of(space);
  }
  switch (space) {
  case PTX_SHARED: return (stretch){{begin, run->shared_bytes}, (uintptr_t)w->block->shared, 0};
  case PTX_LOCAL:
    return (stretch){{begin, w->frame->stack_top}, (uintptr_t)w->stacks, w->stack_stride};
  case PTX_PARAM:
    return (stretch){
        {ARGUMENT_APERTURE, write ? 0 : run->argument_bytes}, (uintptr_t)run->arguments, 0};
  default: {
    permitted_range range = permitted(run, address, bytes, write);
    return (stretch){range, range.begin, 0};
  }
  }
}

static stretch checked_stretch(warp *w, const step *s, uint32_t t, ptx_space space,
                               uint64_t address, uint64_t bytes, bool write) {
  static const char *const names[] = {"generic", "global", "constant", "shared", "local", "param"};
  stretch found = stretch_around(w, space, address, bytes, write);
  if (!covers(found.range, address, bytes))
    machine_fault(w, s, t, INTERPRETER_ILLEGAL_ADDRESS,
                  "illegal %s of %u bytes at %s address %#llx", write ? "write" : "read",
                  (unsigned)bytes, names[space], (unsigned long long)address);
  return found;
}

static inline uint8_t *place_in(stretch found, uint32_t t, uint64_t address) {
  return (uint8_t *)(found.host + t * found.stride + (address - found.range.begin));
}

permitted_range address_readable(warp *w, const step *s, uint32_t t, uint64_t address,
                                 uint64_t bytes) {
  return checked_stretch(w, s, t, PTX_GLOBAL, address, bytes, false).range;
}

uint8_t *address_locate(warp *w, const step *s, uint32_t t, ptx_space space, uint64_t address,
                        uint64_t bytes, bool write) {
  return place_in(checked_stretch(w, s, t, space, address, bytes, write), t, address);
}

void address_locate_all(warp *w, const step *s, bool write, uint8_t *places[WARP_SIZE]) {
  const uint64_t *bases = row_at(w, s->in[0]);
  uint64_t bytes = (uint64_t)s->bytes * s->count, offset = s->offset;
  permitted_range *recent = &w->run->by_step[write][s->cache_slot];
  bool global = s->space <= PTX_CONST;
  stretch found = {0};
  if (global) found = (stretch){*recent, recent->begin, 0};
  EACH_THREAD (t, w->mask) {
    uint64_t address = bases[t] + offset;
    if (__builtin_expect((address & (bytes - 1)) != 0, 0))
      machine_fault(w, s, t, INTERPRETER_MISALIGNED_ADDRESS, "%#llx is not aligned to %u bytes",
                    (unsigned long long)address, (unsigned)bytes);
    if (__builtin_expect(!covers(found.range, address, bytes), 0))
      found = checked_stretch(w, s, t, s->space, address, bytes, write);
    places[t] = place_in(found, t, address);
  }
  if (global && found.host == found.range.begin) *recent = found.range;
}

ROW_ACTION(test_space, space_of(a) == s->space)

void decode_isspacep(decoder *d) {
  // Constant variables lie among the global ones.
  require(d, d->instruction->space != PTX_CONST);
  emit_plain(d, test_space, PTX_U64, 1)->space = d->instruction->space;
}

void decode_cvta(decoder *d) {
  expect_operands(d, 2);
  require(d, d->type == PTX_U64);
  uint64_t aperture = aperture_of(d->instruction->space);
  row_id address = input(d, 1, PTX_U64);
  emit_add(d, output(d), address, constant_row(d, take(d, PTX_MOD_TO) ? -aperture : aperture));
}
