#include "runtime/ptx/arena.h"
#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { CHUNK_BYTES = 1 }; // each allocation has a chunk of its own, so that an overrun shows
#else
enum { CHUNK_BYTES = 32 * 1024 };
#endif

struct ptx_arena_chunk {
  struct ptx_arena_chunk *older;
  alignas(max_align_t) char bytes[];
};

void *ptx_arena_allocate(ptx_arena *arena, size_t bytes) {
  if (bytes > SIZE_MAX / 2) return NULL;
  bytes = (bytes + alignof(max_align_t) - 1) & -alignof(max_align_t);
  if (!arena->newest || bytes > arena->capacity - arena->used) {
    size_t capacity = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
    struct ptx_arena_chunk *chunk = calloc(1, sizeof *chunk + capacity);
    if (!chunk) return NULL;
    chunk->older = arena->newest;
    *arena = (ptx_arena){chunk, 0, capacity};
  }
  arena->used += bytes;
  return arena->newest->bytes + arena->used - bytes;
}

void ptx_arena_free(ptx_arena *arena) {
  for (struct ptx_arena_chunk *chunk = arena->newest, *older; chunk; chunk = older) {
    older = chunk->older;
    free(chunk);
  }
  *arena = (ptx_arena){0};
}
