#include "runtime/execute/trip_plan.h"

#include <math.h>
#include <string.h>

#include "runtime/base/settings.h"
#include "runtime/plan/cost.h"

enum { MOST_LAYERS = 1 << 30 };

static trip_arguments arguments_of(const launch_request *r) {
  trip_arguments own;
  memcpy(&own, r->arguments + r->kernel->signature.bytes - sizeof own, sizeof own);
  return own;
}

launch_request trip_request_as(const launch_request *request, trip_role role,
                               uint32_t group_count) {
  static _Alignas(64) uint8_t arguments[MAX_VARIANT_ARGUMENT_BYTES];
  uint32_t before = request->kernel->signature.bytes - sizeof(trip_arguments);
  trip_arguments own = arguments_of(request);
  launch_request copy = *request;
  own.role = role;
  own.group_count = group_count;
  own.first_key = own.end_key = -FARTHEST_KEY;
  copy.arguments = memcpy(arguments, request->arguments, before);
  memcpy(arguments + before, &own, sizeof own);
  return copy;
}

// The bytes of the lead's allocation at which some blocks have keys.
static cudaError_t find_hull(const launch_request *request, const part *blocks,
                             const allocation *lead, byte_range *out) {
  launch_request showing = trip_request_as(request, SHOW_KEYS, 1);
  launch_plan shown;
  *out = (byte_range){0, 0};
  TRY(launch_plan_make(&showing, blocks, 1, false, &shown));
  LIST_EACH (use, shown.plan.uses) {
    if (use->allocation == lead && !shown.why_opaque) *out = bytemap_hull(&use->by_device->reads);
  }
  launch_plan_free(&shown);
  return cudaSuccess;
}

cudaError_t key_range_find(const launch_request *request, key_range *out) {
  uint64_t pointer;
  byte_range all, of_one_block;
  memcpy(&pointer, request->arguments + request->kernel->trips->rewritten.lead_offset,
         sizeof pointer);
  const allocation *lead = allocation_at(pointer);
  part whole = part_whole(request);
  *out = (key_range){.is_known = true};
  if (!lead || lead->kind != IN_WINDOW) return cudaSuccess;
  TRY(find_hull(request, &whole, lead, &all));
  TRY(find_hull(request, &(part){.count = {1, 1, 1}}, lead, &of_one_block));
  if (of_one_block.end - of_one_block.begin <= (all.end - all.begin) / 3) return cudaSuccess;
  uint64_t keys = (all.end - all.begin + KEY_BYTES - 1) / KEY_BYTES;
  for (out->keys_in_a_layer = 1; keys / out->keys_in_a_layer > MOST_LAYERS;)
    out->keys_in_a_layer *= 2;
  out->first = (int64_t)(lead->base + all.begin - pointer) / KEY_BYTES;
  out->layers = (keys + out->keys_in_a_layer - 1) / out->keys_in_a_layer;
  return cudaSuccess;
}

layout key_range_layout(const key_range *keys, int width) {
  layout made = layout_even(BY_TRIPS, width);
  uint64_t unit = 1, begin = 0;
  while (unit * 256 * (uint64_t)width <= keys->layers) unit *= 2;
  for (int device = 0; device < width; device++) {
    uint64_t end =
        round_down(keys->layers * (uint64_t)(device + 1) / (uint64_t)width + unit / 2, unit);
    made.weights[device] = (uint32_t)((device + 1 < width ? end : keys->layers) - begin);
    begin = end;
  }
  return made;
}

static cudaError_t is_idle(const launch_request *request, part group, int axis, uint32_t first,
                           uint32_t end, bool *out) {
  launch_plan own;
  group.first[axis] = first;
  group.count[axis] = end - first;
  TRY(launch_plan_make(request, &group, 1, false, &own));
  *out = !own.why_opaque && !own.plan.uses.count;
  launch_plan_free(&own);
  return cudaSuccess;
}

// Drops the blocks at one end that have no trip in the group, but keeps one.
static cudaError_t trim(const launch_request *request, part *group, int axis, bool at_the_end) {
  uint32_t begin = group->first[axis], end = begin + group->count[axis], idle = 0,
           too_many = end - begin;
  for (uint32_t tried = 1; too_many - idle > 1; tried = idle + (too_many - idle) / 2) {
    bool is_so;
    TRY(is_idle(request, *group, axis, at_the_end ? end - tried : begin,
                at_the_end ? end : begin + tried, &is_so));
    *(is_so ? &idle : &too_many) = tried;
  }
  group->first[axis] += at_the_end ? 0 : idle;
  group->group.share *= (double)group->count[axis] / (group->count[axis] - idle);
  group->count[axis] -= idle;
  return cudaSuccess;
}

// Where threads make fewer trips than there are groups, most blocks have none in a given group.
static cudaError_t narrow(const launch_request *request, part *group) {
  int axis = 0;
  for (int other = 1; other < 3; other++)
    if (request->grid[other] > request->grid[axis]) axis = other;
  TRY(trim(request, group, axis, false));
  return trim(request, group, axis, true);
}

static cudaError_t make_groups(const launch_request *request, const key_range *keys,
                               const layout *l, part *groups, size_t *count) {
  const trip_kernel *rewritten = &request->kernel->trips->rewritten;
  layout_band bands[MAX_PARTS];
  *count = layout_bands(l, keys->layers, bands);
  for (uint32_t i = 0; i < *count; i++) {
    const layout_band *b = &bands[i];
    groups[i] = part_whole(request);
    groups[i].device = b->device;
    groups[i].group = (trip_group){
        i, (uint32_t)*count,
        i ? keys->first + (int64_t)(b->begin * keys->keys_in_a_layer) : -FARTHEST_KEY,
        i + 1 < *count ? keys->first + (int64_t)(b->end * keys->keys_in_a_layer) : FARTHEST_KEY,
        (double)(b->end - b->begin) / (double)keys->layers};
    if (!rewritten->bytes_for_a_thread) TRY(narrow(request, &groups[i]));
    if (!rewritten->skips) groups[i].group.share = fmax(groups[i].group.share, 0.5);
  }
  return cudaSuccess;
}

// A thread's trips have an order, so crossing is no race that a check could excuse.
static cudaError_t judge(const launch_request *request, launch_plan *groups) {
  const reason **refusal = &groups->plan.refusal;
  if (groups->plan.crosses || groups->needs_rebase) *refusal = WHY(TRIPS_DEPEND);
  if (settings.split == SPLIT_AUTO && plan_merges_reals(&groups->plan)) *refusal = WHY(SUM_SHOWS);
  if (launch_plan_why_not(groups) || !request->kernel->trips->rewritten.has_finish)
    return cudaSuccess;
  launch_request finishing = trip_request_as(request, FINISH, (uint32_t)groups->plan.parts.count);
  part whole = part_whole(request);
  launch_plan finish;
  TRY(launch_plan_make(&finishing, &whole, 1, false, &finish));
  if (launch_plan_why_not(&finish) || finish.needs_rebase ||
      plans_conflict(&groups->plan, &finish.plan, allocation_at(arguments_of(request).partials)))
    *refusal = WHY(TRIPS_DEPEND);
  launch_plan_free(&finish);
  return cudaSuccess;
}

cudaError_t trip_plan_make(const launch_request *request, const key_range *keys, const layout *l,
                           launch_plan *out) {
  part groups[MAX_DEVICES];
  size_t count;
  *out = (launch_plan){0};
  TRY(make_groups(request, keys, l, groups, &count));
  TRY(launch_plan_make(request, groups, count, false, out));
  out->wanted_bounds = false;
  return judge(request, out);
}
