// qsort for lists that mostly have a few items, on which its own overhead would dominate.
#pragma once
#include <stdlib.h>
#include <string.h>

enum { SORT_FEW_ITEMS = 12, SORT_LARGEST_ITEM = 256 };

static inline void sort(void *items, size_t count, size_t size,
                        int (*compare)(const void *, const void *)) {
  char *first = items, held[SORT_LARGEST_ITEM];
  if (count > SORT_FEW_ITEMS || size > sizeof held) {
    qsort(items, count, size, compare);
    return;
  }
  for (size_t i = 1; i < count; i++) {
    size_t place = i;
    while (place && compare(first + (place - 1) * size, first + i * size) > 0) place--;
    if (place == i) continue;
    memcpy(held, first + i * size, size);
    memmove(first + (place + 1) * size, first + place * size, (i - place) * size);
    memcpy(first + place * size, held, size);
  }
}
