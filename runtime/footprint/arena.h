// Memory that is released all at once. When there is no more, allocation jumps to `escape` with
// ARENA_EXHAUSTED, so whoever sets that jump owns everything that must be freed.
#pragma once
#include <setjmp.h>
#include <stddef.h>

enum { ARENA_EXHAUSTED = 1 };

// A zeroed one is empty.
typedef struct {
  struct arena_chunk *chunks;
  char *next;
  size_t left;
  jmp_buf escape;
} arena;

void *arena_take(arena *memory, size_t bytes);
void *arena_zeroed(arena *memory, size_t count, size_t size);
void arena_rewind(arena *memory); // frees what was taken, but keeps a chunk for next time
void arena_free(arena *memory);

#define ARENA_NEW(memory, type, count) ((type *)arena_zeroed(memory, count, sizeof(type)))

// Appends to a LIST of runtime/base/list.h whose items live in the arena.
#define ARENA_ADD(memory, list, ...)                                                               \
  ((list).count == (list).capacity                                                                 \
       ? arena_grow(memory, &(list).items, &(list).capacity, sizeof *(list).items)                 \
       : (void)0,                                                                                  \
   (void)((list).items[(list).count++] = (__VA_ARGS__)))

void arena_grow(arena *memory, void *items_address, size_t *capacity, size_t item_size);
