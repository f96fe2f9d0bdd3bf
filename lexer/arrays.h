// The command's arrays and strings, which live in an arena. When memory runs out, these say so and
// exit.
#pragma once
#include "runtime/base/arena.h"

#include <stddef.h>

void *arena_allocate(arena *memory, size_t bytes); // zeroed
char *arena_copy(arena *memory, const char *text, size_t length);
char *arena_format(arena *memory, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Returns `items`, moved if need be, with room for `wanted` items. The new room is not zeroed.
void *arena_reserve(arena *memory, void *items, size_t *capacity, size_t wanted, size_t item_bytes);

#define ARRAY(type)                                                                                \
  struct {                                                                                         \
    type *at; /* NOLINT(bugprone-macro-parentheses) */                                             \
    size_t count, capacity;                                                                        \
  }

#define RESERVE(memory, array, wanted)                                                             \
  ((wanted) <= (array).capacity                                                                    \
       ? (void)0                                                                                   \
       : (void)((array).at = arena_reserve(memory, (array).at, &(array).capacity, wanted,          \
                                           sizeof *(array).at)))

// The value must not depend on the array, which may move.
#define APPEND(memory, array, ...)                                                                 \
  (RESERVE(memory, array, (array).count + 1), (void)((array).at[(array).count++] = (__VA_ARGS__)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared.
#define EACH(item, array)                                                                          \
  for (__auto_type item = (array).at; (item) && (item) < (array).at + (array).count; (item)++)

// NOLINTEND(bugprone-macro-parentheses)

#define COUNT(table) (sizeof(table) / sizeof *(table))

typedef ARRAY(const char *) strings;

// Bytes, which may include NUL. One more always follows them, once anything has been appended.
typedef ARRAY(char) text;
void text_append(arena *memory, text *to, const char *bytes, size_t length);
void text_append_string(arena *memory, text *to, const char *string);
