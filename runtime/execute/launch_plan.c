#include "runtime/execute/launch_plan.h"

#include "runtime/execute/bounds.h"
#include "runtime/execute/marks.h"
#include "runtime/execute/scene.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/plan/cost.h"
#include "runtime/plan/layout.h"

typedef struct {
  kernel *kernel;
  launch_plan *planned;
  bool may_ask;
  footprint_view view;
  const ptx_slice *slice;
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

bool launch_plan_rest_on(launch_plan *s, allocation *a, const bytemap *bytes) {
  plan_use *use = plan_use_of(&s->plan, a);
  if (!use) return false;
  use->bounds_version = a->bounds_version;
  return bounds_watch(a, bytes) && bytemap_unite(&use->asked, &use->asked, bytes);
}

static bool ask(launch_plan *s, allocation *a, const bytemap *bytes, integer_kind kind,
                int64_t *least, int64_t *greatest) {
  if (!s->awaited && !bounds_are_at_hand(a, bytes, kind)) s->awaited = a;
  return !s->awaited && bounds_of(a, bytes, kind, least, greatest) &&
         LIST_ADD(s->answers, (answer){a, {.kind = kind, *least, *greatest}}) &&
         bytemap_copy(&s->answers.items[s->answers.count - 1].bounds.bytes, bytes) &&
         launch_plan_rest_on(s, a, bytes);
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
  if (texture_stays_first(t)) s->why_first = WHY(SURFACE_TEXTURE);
  footprint_use use = {.target.identity = sampled.source};
  bool done = bytemap_from_rect(&use.reads, rect_of(sampled.bytes), 1) &&
              plan_add_use(&s->plan, device, &use) &&
              plan_add_touch(&s->plan, s->plan.parts.count - 1, &use) &&
              LIST_ADD(s->textures, sampled);
  bytemap_free(&use.reads);
  return done;
}

bool launch_plan_add_all(launch_plan *s, int device, allocation *a, bool writes) {
  footprint_use use = {.target.identity = a, .outside = {UINT64_MAX, UINT64_MAX}};
  bool done = bytemap_from_rect(&use.reads, rect_of((byte_range){0, a->size}), 1) &&
              (!writes || bytemap_copy(&use.writes, &use.reads)) &&
              plan_add_use(&s->plan, device, &use);
  for (size_t i = 0; i < s->plan.parts.count; i++)
    done = done && (s->plan.parts.items[i].device != device || plan_add_touch(&s->plan, i, &use));
  bytemap_free(&use.reads);
  bytemap_free(&use.writes);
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
    if (!plan_add_touch(&s->plan, s->plan.parts.count - 1, &print->uses[i]) ||
        !plan_take_use(&s->plan, p.device, &print->uses[i]))
      return false;
  return true;
}

static bool add_footprints(launch_plan *s, const part *parts, launch_footprints *prints,
                           const uint8_t *arguments) {
  s->is_loose |= prints->is_loose;
  s->has_lost_site |= prints->has_lost_site;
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
bool launch_plan_points_at_a_variable(const launch_plan *s) {
  LIST_EACH (word, s->words) {
    if (word->kind == WORD_POINTER && ((allocation *)word->target.identity)->kind == VARIABLE)
      return true;
  }
  return false;
}

static bool add_parts(const launch_request *request, const part *parts, size_t count, planner *c) {
  footprint_memory memory = {c, find_target, next_target, find_variable, find_bounds};
  footprint_blocks blocks[MAX_PARTS];
  footprint_query query = {.arguments = request->arguments,
                           .parts = blocks,
                           .part_count = count,
                           .view = c->view,
                           .slice = c->slice};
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

static cudaError_t begin(const launch_request *request, const part *parts, size_t count,
                         planner *c) {
  launch_plan *s = c->planned;
  *s = (launch_plan){.plan.machine = &devices, .by_trips = parts->group.count};
  if (!(s->by_trips ? add_groups : add_parts)(request, parts, count, c)) {
    launch_plan_free(s);
    return cudaErrorMemoryAllocation;
  }
  // Asking may have made room by releasing freed allocations, none of which a plan names.
  s->epoch = allocations_epoch();
  if (request->kernel->traits.reads_objects && !s->why_opaque) scene_complete_plan(request, s);
  if (s->needs_rebase && launch_plan_points_at_a_variable(s))
    s->why_first = WHY(VARIABLE_AS_NUMBER);
  if (s->plan.uses_host_memory && devices.node[devices.count - 1])
    s->why_first = WHY(REMOTE_HOST_MEMORY);
  return cudaSuccess;
}

cudaError_t launch_plan_begin(const launch_request *request, const part *parts, size_t count,
                              footprint_view view, const ptx_slice *slice, launch_plan *out) {
  return begin(request, parts, count, &(planner){request->kernel, out, true, view, slice});
}

static bool is_in_order(const plan *p, int slowest) {
  LIST_EACH (one, p->parts) {
    LIST_EACH (other, p->parts) {
      if (one->device < other->device && one->first[slowest] >= other->first[slowest]) return false;
    }
  }
  return true;
}

// Its parts count before any of them runs, so what they count must not depend on what they write.
static cudaError_t check_counting(const launch_request *request, launch_plan *s) {
  launch_plan counting;
  TRY(launch_plan_begin(request, s->plan.parts.items, s->plan.parts.count, READS_OF_SLICE,
                        request->kernel->traits.counting, &counting));
  if (counting.why_opaque || counting.plan.uses_host_memory || s->plan.crosses_by_reading ||
      plans_conflict(&s->plan, &counting.plan, NULL))
    s->plan.refusal = WHY(ATOMIC_RESULT);
  launch_plan_free(&counting);
  return cudaSuccess;
}

static bool writes_overlap(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (plan_use_crosses(p, use)) return true;
  }
  return false;
}

cudaError_t launch_plan_finish(const launch_request *request, launch_plan *s) {
  plan *p = &s->plan;
  kernel *k = request->kernel;
  if (s->why_opaque) return cudaSuccess;
  p->forbids_crossing = k->traits.rereads_after_barrier;
  p->why_local = k->traits.why_local;
  p->may_mark = s->is_loose && !s->by_trips && marks_are_possible() && writes_overlap(p) &&
                kernel_has_variant(k, WITH_MARKS | (s->needs_rebase ? WITH_REBASE : 0));
  p->is_in_order = p->may_mark && is_in_order(p, launch_slowest_axis(request));
  cudaError_t status = allocated(plan_finish(p));
  if (!status && !p->refusal && p->counted->allocation) status = check_counting(request, s);
  if (status) launch_plan_free(s);
  return status;
}

// Where loose footprints hardly meet, a scout could find nothing better.
static void want_sites(const kernel *k, const launch_plan *s) {
  if (launch_plan_why_not(s)) analysis_want_sites(k->analysis, NULL);
  LIST_EACH (use, s->plan.uses) {
    if (plan_is_worth_observing((double)plan_shared_bytes(use)))
      analysis_want_sites(k->analysis, use->allocation);
  }
}

cudaError_t launch_plan_make(const launch_request *request, const part *parts, size_t count,
                             bool may_ask, launch_plan *out) {
  TRY(begin(request, parts, count, &(planner){request->kernel, out, .may_ask = may_ask}));
  TRY(launch_plan_finish(request, out));
  if (out->is_loose && count > 1 && !parts->is_repeated) want_sites(request->kernel, out);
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

static bool answers_stand(const launch_plan *s, allocation *a) {
  LIST_EACH (each, s->answers) {
    const value_bounds *old = &each->bounds;
    int64_t least, greatest;
    if (each->allocation == a && !(bounds_are_at_hand(a, &old->bytes, old->kind) &&
                                   bounds_of(a, &old->bytes, old->kind, &least, &greatest) &&
                                   least == old->least && greatest == old->greatest))
      return false;
  }
  return true;
}

static bool has_the_scouts_arguments(const launch_plan *s, const launch_request *request) {
  for (uint32_t i = 0; i < request->kernel->signature.bytes; i++)
    if (s->relevant[i] && s->arguments[i] != request->arguments[i]) return false;
  return true;
}

bool launch_plan_holds(launch_plan *s, const launch_request *request) {
  if (s->epoch != allocations_epoch() || (s->awaited && !bounds_are_out_of_reach(s->awaited)) ||
      (s->scene_epoch && s->scene_epoch != scene_epoch()) ||
      (s->plan.marked->allocation && !marks_are_possible()) ||
      (s->plan.is_scouted && !has_the_scouts_arguments(s, request)))
    return false;
  LIST_EACH (use, s->plan.uses) {
    allocation *a = use->allocation;
    if (!a->live) return false;
    if (!use->asked.count || use->bounds_version == a->bounds_version) continue;
    if (s->plan.is_scouted || !answers_stand(s, a) || s->epoch != allocations_epoch()) return false;
    use->bounds_version = a->bounds_version;
  }
  LIST_EACH (sampled, s->textures) {
    const texture *t = texture_find(sampled->handle);
    byte_range bytes;
    if (!t || texture_source(t, &bytes) != sampled->source || bytes.begin != sampled->bytes.begin ||
        bytes.end != sampled->bytes.end || (texture_stays_first(t) && !s->why_first))
      return false;
  }
  return true;
}

void launch_plan_free(launch_plan *s) {
  plan_free(&s->plan);
  free(s->arguments);
  LIST_EACH (each, s->answers) bytemap_free(&each->bounds.bytes);
  LIST_FREE(s->answers);
  LIST_FREE(s->words);
  LIST_FREE(s->textures);
  *s = (launch_plan){0};
}
