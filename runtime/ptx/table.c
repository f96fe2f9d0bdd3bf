#include "runtime/ptx/table.h"
#include <string.h>

typedef struct ptx_table_slot {
  ptx_span name;
  uint32_t scope;
  void *value; // NULL in an empty slot
} slot;

static slot *slot_for(const ptx_table *table, uint32_t scope, ptx_span name) {
  size_t length = ptx_span_length(name);
  uint64_t hash = 0xcbf29ce484222325 + scope * 0x9e3779b97f4a7c15;
  for (size_t i = 0; i < length; i++) hash = (hash ^ (uint8_t)name.begin[i]) * 0x100000001b3;
  for (hash ^= hash >> 32;; hash++) {
    slot *at = &table->slots[hash & (table->capacity - 1)];
    if (!at->value) return at;
    if (at->scope == scope && ptx_span_length(at->name) == length &&
        memcmp(at->name.begin, name.begin, length) == 0)
      return at;
  }
}

static bool grow(ptx_table *table, ptx_arena *arena) {
  ptx_table larger = {NULL, table->count, table->capacity ? table->capacity * 4 : 64};
  larger.slots = ptx_arena_allocate(arena, larger.capacity * sizeof(slot));
  if (!larger.slots) return false;
  for (size_t i = 0; i < table->capacity; i++) {
    const slot *old = &table->slots[i];
    if (old->value) *slot_for(&larger, old->scope, old->name) = *old;
  }
  *table = larger;
  return true;
}

void *ptx_table_find(const ptx_table *table, uint32_t scope, ptx_span name) {
  return table->count ? slot_for(table, scope, name)->value : NULL;
}

bool ptx_table_put(ptx_table *table, ptx_arena *arena, uint32_t scope, ptx_span name, void *value) {
  if (table->count >= table->capacity / 2 && !grow(table, arena)) return false;
  slot *at = slot_for(table, scope, name);
  if (!at->value) table->count++;
  *at = (slot){name, scope, value};
  return true;
}
