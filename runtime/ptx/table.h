// A hash table from a scope and a name to a pointer. It keeps the names' spans, not copies.
// A table that is all zero is empty and ready.
#pragma once
#include "runtime/ptx/arena.h"
#include "runtime/ptx/ir.h"

typedef struct {
  struct ptx_table_slot *slots;
  size_t count, capacity;
} ptx_table;

void *ptx_table_find(const ptx_table *table, uint32_t scope, ptx_span name); // NULL if absent

// Adds or replaces. False for want of memory.
bool ptx_table_put(ptx_table *table, ptx_arena *arena, uint32_t scope, ptx_span name, void *value);
