#include "runtime/base/table.h"

#include <stdlib.h>
#include <string.h>

#define ODD UINT64_C(0x9E3779B97F4A7C15)

table_key table_key_of(uint64_t scope, const void *bytes, size_t size) {
  const uint8_t *at = bytes, *end = at + size;
  uint64_t hash = 0, word;
  for (; end - at >= 8; at += 8) {
    memcpy(&word, at, sizeof word);
    hash = (hash ^ hash >> 29 ^ word) * ODD;
  }
  for (; at < end; at++) hash = (hash ^ hash >> 29 ^ *at) * ODD;
  return (table_key){(hash ^ hash >> 32) + scope, bytes, size};
}

static table_slot *slot_for(const table *t, table_key key) {
  for (size_t at = key.number * ODD >> 32;; at++) {
    table_slot *slot = &t->slots[at & (t->capacity - 1)];
    if (!slot->value || (slot->key.number == key.number && slot->key.size == key.size &&
                         (!key.size || memcmp(slot->key.bytes, key.bytes, key.size) == 0)))
      return slot;
  }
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

void *table_find(const table *t, table_key key) {
  return t->count ? slot_for(t, key)->value : NULL;
}

bool table_set(table *t, table_key key, void *value) {
  if (2 * t->count >= t->capacity && !grow(t)) return false;
  table_slot *slot = slot_for(t, key);
  t->count += !slot->value;
  *slot = (table_slot){key, value};
  return true;
}

void *table_remove(table *t, table_key key) {
  void *value = table_find(t, key);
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
