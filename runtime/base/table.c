#include "runtime/base/table.h"

#include <stdlib.h>

static size_t home_of(const table *t, uint64_t key) {
  return (size_t)(key * 0x9E3779B97F4A7C15ULL >> 32) & (t->capacity - 1);
}

static table_slot *slot_for(const table *t, uint64_t key) {
  size_t at = home_of(t, key);
  while (t->slots[at].value && t->slots[at].key != key) at = (at + 1) & (t->capacity - 1);
  return &t->slots[at];
}

static bool grow(table *t) {
  table larger = {.count = t->count, .capacity = t->capacity ? 2 * t->capacity : 16};
  larger.slots = calloc(larger.capacity, sizeof *larger.slots);
  if (!larger.slots) return false;
  for (size_t i = 0; i < t->capacity; i++)
    if (t->slots[i].value) *slot_for(&larger, t->slots[i].key) = t->slots[i];
  free(t->slots);
  *t = larger;
  return true;
}

void *table_get(const table *t, uint64_t key) {
  return t->count ? slot_for(t, key)->value : NULL;
}

bool table_put(table *t, uint64_t key, void *value) {
  if (2 * t->count >= t->capacity && !grow(t)) return false;
  table_slot *slot = slot_for(t, key);
  t->count += !slot->value;
  *slot = (table_slot){key, value};
  return true;
}

void *table_take(table *t, uint64_t key) {
  void *value = table_get(t, key);
  if (!value) return NULL;
  size_t at = (size_t)(slot_for(t, key) - t->slots);
  t->slots[at].value = NULL;
  t->count--;
  // Those that follow may have been pushed past the slot that is now free.
  while (t->slots[at = (at + 1) & (t->capacity - 1)].value) {
    table_slot moved = t->slots[at];
    t->slots[at].value = NULL;
    *slot_for(t, moved.key) = moved;
  }
  return value;
}

void table_clear(table *t, void (*release)(void *value)) {
  table old = *t;
  *t = (table){0};
  for (size_t i = 0; release && i < old.capacity; i++)
    if (old.slots[i].value) release(old.slots[i].value);
  free(old.slots);
}
