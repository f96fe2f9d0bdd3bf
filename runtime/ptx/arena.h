// Memory that is freed all at once. An arena that is all zero is empty and ready.
// It never jumps or exits: a program's arena outlives the reader, and is used outside it.
#pragma once
#include <stddef.h>

typedef struct {
  struct ptx_arena_chunk *newest;
  size_t used, capacity; // of the newest chunk
} ptx_arena;

// Zeroed and aligned for any scalar. NULL for want of memory.
void *ptx_arena_allocate(ptx_arena *arena, size_t bytes);
void ptx_arena_free(ptx_arena *arena);
