// A hash table from handles and addresses to objects. A zeroed one is empty.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t key;
  void *value; // NULL in a free slot
} table_slot;

typedef struct {
  table_slot *slots;
  size_t count, capacity;
} table;

void *table_get(const table *t, uint64_t key);       // NULL if there is none
bool table_put(table *t, uint64_t key, void *value); // false for want of memory
void *table_take(table *t, uint64_t key);            // removes it, and returns what it was

// Empties the table, handing each value to `release` unless that is NULL.
void table_clear(table *t, void (*release)(void *value));
