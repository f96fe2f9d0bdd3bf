#include "lexer/arrays.h"
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *take_or_exit(arena *memory, size_t bytes) {
  if (arena_make_room(memory, bytes)) return arena_take(memory, bytes);
  fputs("cu2mgpu: error: out of memory\n", stderr);
  exit(1);
}

void *arena_allocate(arena *memory, size_t bytes) {
  return memset(take_or_exit(memory, bytes), 0, bytes);
}

void *arena_reserve(arena *memory, void *items, size_t *capacity, size_t wanted,
                    size_t item_bytes) {
  size_t held = *capacity * item_bytes;
  *capacity = wanted > 2 * *capacity ? wanted + 8 : 2 * *capacity;
  void *moved = take_or_exit(memory, *capacity * item_bytes);
  if (items) memcpy(moved, items, held);
  arena_give_back(memory, items, held);
  return moved;
}

char *arena_copy(arena *memory, const char *text, size_t length) {
  return memcpy(arena_allocate(memory, length + 1), text, length);
}

char *arena_format(arena *memory, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *result = arena_allocate(memory, bytes);
  va_start(arguments, format);
  vsnprintf(result, bytes, format, arguments);
  va_end(arguments);
  return result;
}

void text_append(arena *memory, text *to, const char *bytes, size_t length) {
  if (to->capacity - to->count <= length)
    to->at = arena_reserve(memory, to->at, &to->capacity, to->count + length + 1, 1);
  if (length) memcpy(to->at + to->count, bytes, length);
  to->count += length;
  to->at[to->count] = '\0';
}

void text_append_string(arena *memory, text *to, const char *string) {
  text_append(memory, to, string, strlen(string));
}
