// A hash table from numbers, or from strings of bytes, to objects. A zeroed one is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t number;
  const void *bytes; // which must last as long as the entry
  size_t size;
} table_key;

typedef struct {
  table_key key;
  void *value; // NULL in a free slot
} table_slot;

typedef struct {
  table_slot *slots;
  size_t count, capacity;
} table;

// Equal bytes in different scopes are different keys.
table_key table_key_of(uint64_t scope, const void *bytes, size_t size);

void *table_find(const table *t, table_key key);      // NULL if there is none
bool table_set(table *t, table_key key, void *value); // false for want of memory
void *table_remove(table *t, table_key key);          // returns what it was

// The same, for handles and addresses.
#define table_get(t, handle) table_find(t, (table_key){.number = (handle)})
#define table_put(t, handle, value) table_set(t, (table_key){.number = (handle)}, value)
#define table_take(t, handle) table_remove(t, (table_key){.number = (handle)})

// Empties the table, handing each value to `release` unless that is NULL.
void table_clear(table *t, void (*release)(void *value));
