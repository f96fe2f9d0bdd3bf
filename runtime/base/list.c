#include "runtime/base/list.h"

bool list_grow(void *items_address, size_t *capacity, size_t item_size) {
  void *items;
  memcpy(&items, items_address, sizeof items);
  size_t larger = *capacity ? 2 * *capacity : 4;
  items = reallocarray(items, larger, item_size);
  if (!items) return false;
  memcpy(items_address, &items, sizeof items);
  *capacity = larger;
  return true;
}
