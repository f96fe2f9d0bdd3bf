#include "lexer/arena.h"
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each allocation is a block of its own, so that an array can grow in place.
typedef struct arena_block {
  struct arena_block *older, *newer;
  alignas(max_align_t) char bytes[];
} block;

static block *checked(block *allocated) {
  if (allocated) return allocated;
  fputs("cu2mgpu: error: out of memory\n", stderr);
  exit(1);
}

void *arena_allocate(arena *memory, size_t bytes) {
  block *added = checked(calloc(1, sizeof *added + bytes));
  added->older = memory->newest;
  if (added->older) added->older->newer = added;
  memory->newest = added;
  return added->bytes;
}

void *arena_reserve(arena *memory, void *items, size_t *capacity, size_t wanted,
                    size_t item_bytes) {
  *capacity = wanted > 2 * *capacity ? wanted + 8 : 2 * *capacity;
  if (!items) items = arena_allocate(memory, 0);
  block *moved = (block *)((char *)items - offsetof(block, bytes));
  moved = checked(realloc(moved, sizeof *moved + *capacity * item_bytes));
  if (moved->older) moved->older->newer = moved;
  *(moved->newer ? &moved->newer->older : &memory->newest) = moved;
  return moved->bytes;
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

void arena_release(arena *memory) {
  while (memory->newest) {
    block *older = memory->newest->older;
    free(memory->newest);
    memory->newest = older;
  }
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
