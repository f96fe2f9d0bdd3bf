#include "runtime/memory/directory.h"

#include "runtime/memory/bounds.h"

static const bytemap nothing;

static uint64_t label(uint64_t a, uint64_t b, uint64_t set) {
  return a | b ? set : 0;
}
static uint64_t masked(uint64_t a, uint64_t b, uint64_t allowed) {
  return (a | b) & allowed;
}

static uint64_t lowest(uint64_t a, uint64_t b, uint64_t unused) {
  (void)b, (void)unused;
  return a & -a;
}

static uint64_t without(uint64_t a, uint64_t b, uint64_t unused) {
  (void)unused;
  return a & ~b;
}

static uint64_t newest(uint64_t a, uint64_t b, uint64_t unused) {
  (void)unused;
  return b ? b : a;
}

bool sets_label(bytemap *out, const bytemap *bytes, uint64_t set) {
  return bytemap_combine(out, bytes, &nothing, label, set);
}

bool sets_select(bytemap *out, const bytemap *sets, uint64_t allowed) {
  return bytemap_combine(out, sets, &nothing, masked, allowed);
}

bool sets_lowest(bytemap *out, const bytemap *sets) {
  return bytemap_combine(out, sets, &nothing, lowest, 0);
}

bool sets_override(bytemap *out, const bytemap *sets, const bytemap *newer) {
  return bytemap_combine(out, sets, newer, newest, 0);
}

uint64_t sets_union(const bytemap *sets) {
  uint64_t all = 0;
  for (bytemap_cursor at = {.map = sets}; bytemap_next(&at);) all |= at.value;
  return all;
}

void sets_add_bytes(const bytemap *sets, uint64_t bytes[MAX_DEVICES]) {
  for (bytemap_cursor at = {.map = sets}; bytemap_next(&at);)
    EACH_DEVICE (device, at.value) bytes[device] += rect_bytes(at.rect);
}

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
  bytemap_free(&a->fresh);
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
  note_new_values(a);
  if (a->kind == IN_WINDOW) return bytemap_from_rect(&a->fills, all, 1);
  return a->kind != VARIABLE || (bytemap_from_rect(&a->holders, all, set_of(0)) &&
                                 bytemap_from_rect(&a->fresh, all, set_of(0)));
}

bool directory_missing(bytemap *out, const allocation *a, const bytemap *wanted) {
  return bytemap_combine(out, wanted, &a->holders, without, 0);
}

bool directory_add_holders(allocation *a, const bytemap *holders) {
  a->arrangement++;
  return bytemap_unite(&a->holders, &a->holders, holders);
}

bool directory_drop_holder(allocation *a, byte_range range, int device) {
  bytemap dropped = {0};
  a->arrangement++;
  bool done = bytemap_from_rect(&dropped, rect_of(range), set_of(device)) &&
              bytemap_combine(&a->holders, &a->holders, &dropped, without, 0);
  if (done && !bytemap_combine(&a->fresh, &a->fresh, &dropped, without, 0))
    bytemap_copy(&a->fresh, &a->holders);
  bytemap_free(&dropped);
  return done;
}

void directory_write(allocation *a, const bytemap *owners) {
  if (!owners->count) return;
  a->version++;
  if (a->bounds) bounds_outdate(a, owners);
}

bool directory_state_copy(directory_state *out, const directory_state *state) {
  return bytemap_copy(&out->holders, &state->holders) && bytemap_copy(&out->fills, &state->fills);
}

void directory_state_free(directory_state *state) {
  bytemap_free(&state->holders);
  bytemap_free(&state->fills);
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

bool directory_fill(allocation *a, const bytemap *fills, bytemap *owners) {
  if (!is_mirrored(a)) {
    if (!sets_label(owners, fills, set_of(0))) return false;
    directory_write(a, owners);
    return true;
  }
  bytemap all_fills = {0};
  size_t pieces = directory_pieces(a);
  if (!bytemap_intersect(owners, &a->holders, fills) || !sets_lowest(owners, owners) ||
      !sets_override(&all_fills, &a->fills, fills) ||
      !sets_override(&a->holders, &a->holders, owners)) {
    bytemap_free(&all_fills);
    return false;
  }
  bytemap_free(&a->fills);
  a->fills = all_fills;
  note_growth(a, pieces);
  a->arrangement++;
  a->version++;
  bounds_outdate(a, fills);
  return true;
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
