#include "runtime/regions/sets.h"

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

bool sets_without(bytemap *out, const bytemap *sets, const bytemap *removed) {
  return bytemap_combine(out, sets, removed, without, 0);
}

bool sets_override(bytemap *out, const bytemap *sets, const bytemap *newer) {
  return bytemap_combine(out, sets, newer, newest, 0);
}

uint64_t sets_union(const bytemap *sets) {
  uint64_t all = 0;
  for (bytemap_cursor at = {.map = sets}; bytemap_next_amount(&at);) all |= at.value;
  return all;
}

void sets_add_bytes(const bytemap *sets, uint64_t bytes[MAX_DEVICES]) {
  for (bytemap_cursor at = {.map = sets}; bytemap_next_amount(&at);)
    EACH_DEVICE (device, at.value) bytes[device] += rect_bytes(at.rect);
}

bool directory_state_copy(directory_state *out, const directory_state *state) {
  return bytemap_copy(&out->holders, &state->holders) && bytemap_copy(&out->fills, &state->fills);
}

void directory_state_free(directory_state *state) {
  bytemap_free(&state->holders);
  bytemap_free(&state->fills);
}
