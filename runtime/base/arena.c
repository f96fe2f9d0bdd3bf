#include "runtime/base/arena.h"
#include "runtime/base/numbers.h"
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { LARGEST_CHUNK = 0 }; // each allocation has a chunk of its own, so that an overrun shows
#else
enum { LARGEST_CHUNK = 4 << 20 };
#endif
enum { FIRST_CHUNK = 32 << 10, LARGEST_KEPT = 256 << 10 };

struct arena_chunk {
  struct arena_chunk *older;
  size_t size;
  _Alignas(ARENA_ALIGNMENT) char bytes[];
};

bool arena_make_room(arena *memory, size_t bytes) {
  if (bytes > SIZE_MAX / 2) return false;
  bytes = round_up(bytes, ARENA_ALIGNMENT);
  if (bytes < memory->left) return true;
  size_t size = lesser(memory->chunks ? 2 * memory->chunks->size : FIRST_CHUNK, LARGEST_CHUNK);
  size = greater(size, bytes + 1);
  struct arena_chunk *chunk = malloc(sizeof *chunk + size);
  if (!chunk) return false;
  *chunk = (struct arena_chunk){memory->chunks, size};
  memory->chunks = chunk;
  memory->next = chunk->bytes;
  memory->left = size;
  return true;
}

void *arena_try(arena *memory, size_t bytes) {
  return arena_make_room(memory, bytes) ? arena_zeroed(memory, 1, bytes) : NULL;
}

// So large a piece has a chunk to itself. The newest chunk is still in use.
void arena_give_back(arena *memory, void *taken, size_t bytes) {
  for (struct arena_chunk *newer = memory->chunks, *chunk;
       bytes > LARGEST_CHUNK && (chunk = newer->older); newer = chunk) {
    if (chunk->bytes != taken) continue;
    newer->older = chunk->older;
    free(chunk);
    return;
  }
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
