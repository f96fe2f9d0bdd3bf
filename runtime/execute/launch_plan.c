#include "runtime/execute/launch_plan.h"

#include "runtime/execute/bounds.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/plan/layout.h"

typedef struct {
  kernel *kernel;
  launch_plan *planned;
  bool may_ask;
} planner;

static bool describe(allocation *a, footprint_target *out) {
  static const char all_windows;
  if (!a) return false;
  *out = (footprint_target){.identity = a, .base = a->base, .size = a->size, .crowded = a->crowded};
  if (a->kind == IN_WINDOW) out->moves_with = &all_windows;
  if (a->kind == VARIABLE) out->moves_with = a;
  return true;
}

static bool find_target(void *unused, uint64_t address, footprint_target *out) {
  (void)unused;
  return describe(allocation_near(address), out);
}

static bool next_target(void *unused, uint64_t address, footprint_target *out) {
  (void)unused;
  allocation *a = allocation_from(address);
  while (a && a->use != BY_THE_PROGRAM) a = allocation_after(a);
  return describe(a, out);
}

static bool find_variable(void *data, size_t index, footprint_target *out) {
  const kernel *k = ((planner *)data)->kernel;
  allocation *a;
  return module_allocation(k->module, k->program, index, &a) == cudaSuccess && describe(a, out);
}

static bool ask(launch_plan *s, allocation *a, const bytemap *bytes, integer_kind kind,
                int64_t *least, int64_t *greatest) {
  if (!s->awaited && !bounds_are_at_hand(a, bytes, kind)) s->awaited = a;
  if (s->awaited || !bounds_of(a, bytes, kind, least, greatest)) return false;
  plan_use *use = plan_use_of(&s->plan, a);
  if (!use) return false;
  use->bounds_version = a->bounds_version;
  return bytemap_unite(&use->asked, &use->asked, bytes);
}

// The zeros that pad an allocation are no values of the program's.
static bool find_bounds(void *data, const footprint_target *target, const bytemap *bytes,
                        unsigned width, bool is_signed, bool are_pointers, int64_t *least,
                        int64_t *greatest) {
  const planner *c = data;
  allocation *a = target->identity;
  bytemap within = {0};
  byte_range window = window_first();
  c->planned->wanted_bounds = !c->may_ask;
  bool known =
      c->may_ask && bytemap_copy(&within, bytes) &&
      bytemap_set(&within, (byte_range){lesser(round_up(a->requested, width), a->size), a->size},
                  0) &&
      ask(c->planned, a, &within, (integer_kind){width, is_signed, are_pointers}, least, greatest);
  bytemap_free(&within);
  return known &&
         (!are_pointers || ((uint64_t)*least >= window.begin && (uint64_t)*greatest < window.end));
}

static bool add_texture(launch_plan *s, int device, uint64_t handle) {
  const texture *t = texture_find(handle);
  sampled_texture sampled = {.handle = handle};
  if (!t || !(sampled.source = texture_source(t, &sampled.bytes))) {
    s->why_opaque = WHY(UNKNOWN_TEXTURE);
    return true;
  }
  footprint_use use = {.target.identity = sampled.source};
  bool done = bytemap_from_rect(&use.reads, rect_of(sampled.bytes), 1) &&
              plan_add_use(&s->plan, device, &use) && plan_add_touch(&s->plan, &use) &&
              LIST_ADD(s->textures, sampled);
  bytemap_free(&use.reads);
  return done;
}

static bool add_textures(launch_plan *s, int device, const launch_footprints *prints,
                         const uint8_t *arguments) {
  for (size_t i = 0; i < prints->word_count; i++) {
    const argument_word *word = &prints->words[i];
    uint64_t handle;
    if (word->kind != WORD_TEXTURE) continue;
    memcpy(&handle, arguments + word->offset, sizeof handle);
    if (!add_texture(s, device, handle)) return false;
  }
  return true;
}

static bool has_word_at(const launch_plan *s, uint32_t offset) {
  LIST_EACH (word, s->words) {
    if (word->offset == offset) return true;
  }
  return false;
}

static bool add_part(launch_plan *s, part p, footprint *print) {
  p.instructions = print->instructions * (p.group.count ? p.group.share : 1);
  if (!plan_add_part(&s->plan, p)) return false;
  for (size_t i = 0; i < print->use_count; i++)
    if (!plan_add_touch(&s->plan, &print->uses[i]) ||
        !plan_take_use(&s->plan, p.device, &print->uses[i]))
      return false;
  return true;
}

static bool add_footprints(launch_plan *s, const part *parts, launch_footprints *prints,
                           const uint8_t *arguments) {
  if ((s->why_opaque = prints->why_opaque)) return true;
  if (prints->leaks_variable && !devices.are_lanes) s->why_first = WHY(LEAKED_VARIABLE);
  s->needs_rebase |= prints->unmovable;
  s->uneven = prints->uneven;
  for (size_t i = 0; i < prints->word_count; i++)
    if (!has_word_at(s, prints->words[i].offset) && !LIST_ADD(s->words, prints->words[i]))
      return false;
  for (size_t i = 0; i < prints->part_count && !s->why_opaque; i++)
    if (!add_part(s, parts[i], &prints->parts[i]) ||
        !add_textures(s, parts[i].device, prints, arguments))
      return false;
  return true;
}

// Rebasing covers the windows, and a variable lies outside them.
static bool points_at_a_variable(const launch_plan *s) {
  LIST_EACH (word, s->words) {
    if (word->kind == WORD_POINTER && ((allocation *)word->target.identity)->kind == VARIABLE)
      return true;
  }
  return false;
}

static bool add_parts(const launch_request *request, const part *parts, size_t count, planner *c) {
  footprint_memory memory = {c, find_target, next_target, find_variable, find_bounds};
  footprint_blocks blocks[MAX_PARTS];
  footprint_query query = {.arguments = request->arguments, .parts = blocks, .part_count = count};
  memcpy(query.grid, request->grid, sizeof query.grid);
  memcpy(query.block, request->block, sizeof query.block);
  for (size_t i = 0; i < count; i++) {
    memcpy(blocks[i].first, parts[i].first, sizeof blocks[i].first);
    memcpy(blocks[i].count, parts[i].count, sizeof blocks[i].count);
  }
  launch_footprints prints;
  if (!footprints_evaluate(c->kernel->analysis, &query, &memory, &prints)) return false;
  bool added = add_footprints(c->planned, parts, &prints, request->arguments);
  footprints_free(&prints);
  return added;
}

// Groups differ in their arguments.
static bool add_groups(const launch_request *request, const part *parts, size_t count, planner *c) {
  launch_request own = *request;
  uint8_t *arguments = malloc(request->kernel->signature.bytes);
  bool added = (own.arguments = arguments);
  for (size_t i = 0; added && i < count && !c->planned->why_opaque; i++) {
    memcpy(arguments, request->arguments, request->kernel->signature.bytes);
    launch_write_group(request->kernel, &parts[i].group, arguments);
    added = add_parts(&own, &parts[i], 1, c);
  }
  free(arguments);
  return added;
}

void launch_write_group(const kernel *derived, const trip_group *group, uint8_t *arguments) {
  trip_arguments own;
  uint8_t *at = arguments + derived->signature.bytes - sizeof own;
  memcpy(&own, at, sizeof own);
  own.first_key = group->first_key;
  own.end_key = group->end_key;
  own.group = group->number;
  memcpy(at, &own, sizeof own);
}

static bool evaluate(const launch_request *request, const part *parts, size_t count, planner *c) {
  launch_plan *s = c->planned;
  s->by_trips = parts->group.count;
  if (!(s->by_trips ? add_groups : add_parts)(request, parts, count, c)) return false;
  if (s->needs_rebase && points_at_a_variable(s)) s->why_first = WHY(VARIABLE_AS_NUMBER);
  if (s->plan.uses_host_memory && devices.node[devices.count - 1])
    s->why_first = WHY(REMOTE_HOST_MEMORY);
  s->plan.forbids_crossing = request->kernel->traits.rereads_after_barrier;
  return s->why_opaque || plan_finish(&s->plan);
}

cudaError_t launch_plan_make(const launch_request *request, const part *parts, size_t count,
                             bool may_ask, launch_plan *out) {
  *out = (launch_plan){.plan.machine = &devices, .epoch = allocations_epoch()};
  if (!evaluate(request, parts, count, &(planner){request->kernel, out, may_ask})) {
    launch_plan_free(out);
    return cudaErrorMemoryAllocation;
  }
  // Asking may have made room by releasing freed allocations, none of which a plan names.
  out->epoch = allocations_epoch();
  if (!out->plan.self_defeating) return cudaSuccess;
  launch_plan unasked;
  cudaError_t status = launch_plan_make(request, parts, count, false, &unasked);
  launch_plan_free(out);
  *out = unasked;
  out->wanted_bounds = false;
  return status;
}

const reason *launch_plan_why_not(const launch_plan *s) {
  if (s->why_opaque) return s->why_opaque;
  return s->why_first ? s->why_first : s->plan.refusal;
}

bool launch_plan_holds(const launch_plan *s) {
  if (s->epoch != allocations_epoch() || (s->awaited && !bounds_are_out_of_reach(s->awaited)))
    return false;
  LIST_EACH (use, s->plan.uses) {
    const allocation *a = use->allocation;
    if (!a->live || (use->asked.count && use->bounds_version != a->bounds_version)) return false;
  }
  LIST_EACH (sampled, s->textures) {
    const texture *t = texture_find(sampled->handle);
    byte_range bytes;
    if (!t || texture_source(t, &bytes) != sampled->source || bytes.begin != sampled->bytes.begin ||
        bytes.end != sampled->bytes.end)
      return false;
  }
  return true;
}

void launch_plan_free(launch_plan *s) {
  plan_free(&s->plan);
  LIST_FREE(s->words);
  LIST_FREE(s->textures);
  *s = (launch_plan){0};
}
