#include "runtime/footprint/arena.h"
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK = 32 << 10, LARGEST_KEPT = 256 << 10 };

struct arena_chunk {
  struct arena_chunk *older;
  size_t size;
  _Alignas(ARENA_ALIGNMENT) char bytes[];
};

void arena_add_chunk(arena *memory, size_t at_least) {
  size_t size = memory->chunks ? 2 * memory->chunks->size : FIRST_CHUNK;
  if (size < at_least) size = at_least;
  struct arena_chunk *chunk = malloc(sizeof *chunk + size);
  if (!chunk) longjmp(memory->escape, ARENA_EXHAUSTED);
  chunk->older = memory->chunks;
  chunk->size = size;
  memory->chunks = chunk;
  memory->next = chunk->bytes;
  memory->left = size;
}

void *arena_zeroed(arena *memory, size_t count, size_t size) {
  return memset(arena_take(memory, count * size), 0, count * size);
}

void arena_grow(arena *memory, void *items_address, size_t *capacity, size_t item_size) {
  size_t larger = *capacity ? 2 * *capacity : 16;
  void *items, *moved = arena_take(memory, larger * item_size);
  memcpy(&items, items_address, sizeof items);
  if (*capacity) memcpy(moved, items, *capacity * item_size);
  memcpy(items_address, &moved, sizeof moved);
  *capacity = larger;
}

static void release(arena *memory, size_t largest_kept) {
  struct arena_chunk *kept = NULL;
  for (struct arena_chunk *chunk = memory->chunks, *older; chunk; chunk = older) {
    older = chunk->older;
    if (!kept && chunk->size <= largest_kept)
      kept = chunk;
    else
      free(chunk);
  }
  if (kept) kept->older = NULL;
  memory->chunks = kept;
  memory->next = kept ? kept->bytes : NULL;
  memory->left = kept ? kept->size : 0;
}

void arena_rewind(arena *memory) {
  release(memory, LARGEST_KEPT);
}

void arena_free(arena *memory) {
  release(memory, 0);
}
