// Growable arrays. A zeroed one is empty. The macros evaluate `list` more than once.
#pragma once
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items; /* NOLINT(bugprone-macro-parentheses): a type */                                  \
    size_t count, capacity;                                                                        \
  }

#define LIST_EACH(item, list)                                                                      \
  for (__typeof__((list).items[0]) *(item) = (list).items;                                         \
       (item) && (item) < (list).items + (list).count; (item)++)

// These two are false for want of memory, and have then changed nothing.
#define LIST_ADD(list, ...)                                                                        \
  (LIST_MAKE_ROOM(list) && ((list).items[(list).count++] = (__VA_ARGS__), true))
#define LIST_INSERT(list, index, ...)                                                              \
  (LIST_MAKE_ROOM(list) && (memmove((list).items + (index) + 1, (list).items + (index),            \
                                    ((list).count++ - (index)) * sizeof *(list).items),            \
                            (list).items[index] = (__VA_ARGS__), true))

#define LIST_REMOVE(list, index)                                                                   \
  memmove((list).items + (index), (list).items + (index) + 1,                                      \
          (--(list).count - (index)) * sizeof *(list).items)
#define LIST_FREE(list) (free((list).items), memset(&(list), 0, sizeof(list)))

#define LIST_MAKE_ROOM(list)                                                                       \
  ((list).count < (list).capacity ||                                                               \
   list_grow(&(list).items, &(list).capacity, sizeof *(list).items))

bool list_grow(void *items_address, size_t *capacity, size_t item_size);
