#include "runtime/plan/route.h"

#include <stdlib.h>

// Neighbours are likeliest to share a link, and it spreads the load.
int nearest_holder(uint64_t holders, int device) {
  int nearest = lowest_of(holders);
  EACH_DEVICE (holder, holders)
    if (abs(holder - device) < abs(nearest - device)) nearest = holder;
  return nearest;
}

static uint64_t source_for(uint64_t holders, uint64_t missing, uint64_t device) {
  return holders && missing & device ? set_of(nearest_holder(holders, lowest_of(device))) : 0;
}

static uint64_t fill_for(uint64_t fill, uint64_t missing, uint64_t device) {
  return missing & device ? fill : 0;
}

// Filled bytes are made anew on the device, even if another holds them.
static bool add_legs(route *r, const allocation *a, int device) {
  bytemap sources = {0}, fills = {0};
  bool done = bytemap_combine(&sources, &a->holders, &r->missing, source_for, set_of(device)) &&
              (!a->fills.count ||
               (bytemap_combine(&fills, &a->fills, &r->missing, fill_for, set_of(device)) &&
                bytemap_subtract(&sources, &sources, &fills)));
  for (bytemap_cursor at = {.map = &fills}; done && bytemap_next(&at);)
    done = LIST_ADD(r->legs, (leg){device, FROM_A_FILL, (uint8_t)(at.value - 1), at.rect});
  for (bytemap_cursor at = {.map = &sources}; done && bytemap_next(&at);)
    done = LIST_ADD(r->legs, (leg){device, lowest_of(at.value), 0, at.rect});
  bytemap_free(&sources);
  bytemap_free(&fills);
  return done;
}

bool route_find(route *r, const allocation *a, const bytemap *wanted) {
  if (r->has_legs && bytemap_same(&r->before.holders, &a->holders) &&
      bytemap_same(&r->before.fills, &a->fills))
    return true;
  r->has_legs = r->has_end = false;
  r->legs.count = 0;
  if (!bytemap_copy(&r->before.holders, &a->holders) ||
      !bytemap_copy(&r->before.fills, &a->fills) || !sets_without(&r->missing, wanted, &a->holders))
    return false;
  uint64_t receivers = sets_union(&r->missing);
  EACH_DEVICE (device, receivers) {
    if (!add_legs(r, a, device)) return false;
  }
  return r->has_legs = true;
}

bool route_find_end(route *r, const bytemap *owners) {
  if (r->has_end) return true;
  bytemap *holders = &r->after.holders, *fills = &r->after.fills;
  r->has_end =
      (r->missing.count ? bytemap_unite(holders, &r->before.holders, &r->missing)
                        : bytemap_copy(holders, &r->before.holders)) &&
      (!owners->count || sets_override(holders, holders, owners)) &&
      (owners->count && r->before.fills.count ? bytemap_subtract(fills, &r->before.fills, owners)
                                              : bytemap_copy(fills, &r->before.fills));
  return r->has_end;
}

void route_free(route *r) {
  LIST_FREE(r->legs);
  bytemap_free(&r->missing);
  directory_state_free(&r->before);
  directory_state_free(&r->after);
  *r = (route){0};
}
