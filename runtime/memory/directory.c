#include "runtime/memory/directory.h"

#include "runtime/memory/known_bounds.h"

static void note_growth(allocation *a, size_t pieces_before) {
  size_t pieces = directory_pieces(a);
  if (pieces > pieces_before)
    a->patches++;
  else
    a->patches -= (unsigned)lesser(a->patches, (pieces_before - pieces) / 4);
}

void directory_note_renewal(allocation *a, uint64_t bytes) {
  static uint64_t last;
  if (bytes >= a->size / 2) a->renewal = ++last;
}

void directory_free(allocation *a) {
  bytemap_free(&a->holders);
  bytemap_free(&a->fills);
  bytemap_free(&a->homes);
  bytemap_free(&a->current);
  directory_state_free(&a->rehearsed);
  a->rehearsed_era = 0;
}

static void note_new_values(allocation *a) {
  a->version++;
  bounds_forget(a);
}

bool directory_start(allocation *a) {
  byte_rect all = rect_of((byte_range){0, a->size});
  directory_free(a);
  a->arrangement++;
  a->patches = 0;
  a->placed_by = NULL;
  note_new_values(a);
  if (a->kind == IN_WINDOW) return bytemap_from_rect(&a->fills, all, 1);
  return a->kind != VARIABLE || (bytemap_from_rect(&a->holders, all, set_of(0)) &&
                                 bytemap_from_rect(&a->current, all, set_of(0)));
}

bool directory_add_holders(allocation *a, const bytemap *holders) {
  a->arrangement++;
  return bytemap_unite(&a->holders, &a->holders, holders);
}

bool directory_drop_holder(allocation *a, byte_range range, int device) {
  bytemap dropped = {0};
  a->arrangement++;
  bool done = bytemap_from_rect(&dropped, rect_of(range), set_of(device)) &&
              sets_without(&a->holders, &a->holders, &dropped);
  if (done && !sets_without(&a->current, &a->current, &dropped))
    bytemap_copy(&a->current, &a->holders);
  bytemap_free(&dropped);
  return done;
}

void directory_write(allocation *a, const bytemap *owners) {
  if (!owners->count) return;
  a->version++;
  if (a->bounds) bounds_outdate(a, owners);
}

void directory_swap(allocation *a, directory_state *state) {
  directory_state old = {a->holders, a->fills};
  a->arrangement +=
      !bytemap_same(&a->holders, &state->holders) || !bytemap_same(&a->fills, &state->fills);
  a->holders = state->holders;
  a->fills = state->fills;
  *state = old;
  note_growth(a, old.holders.count + old.fills.count);
}

bool directory_fill(allocation *a, const bytemap *fills, const bytemap *owners) {
  directory_state after = {0};
  bool done = sets_override(&after.fills, &a->fills, fills) &&
              sets_override(&after.holders, &a->holders, owners);
  if (done) {
    directory_swap(a, &after);
    directory_write(a, fills);
    AUDIT(a, filled, fills);
  }
  directory_state_free(&after);
  return done;
}

bool directory_is_all_on(const allocation *a, int device) {
  byte_range run;
  return !a->fills.count && bytemap_at(&a->holders, 0, &run) == set_of(device) &&
         run.end >= a->size;
}

bool directory_give_all_to(allocation *a, int device) {
  if (is_mirrored(a) && !directory_is_all_on(a, device)) {
    if (!bytemap_from_rect(&a->holders, rect_of((byte_range){0, a->size}), set_of(device)))
      return false;
    bytemap_free(&a->fills);
    a->arrangement++;
  }
  note_new_values(a);
  return true;
}
