// Memory that is released all at once. When there is no more, arena_try returns NULL. The other
// ways to take some jump to `escape` with ARENA_EXHAUSTED, so whoever sets that jump owns
// everything that must be freed.
#pragma once
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

enum { ARENA_EXHAUSTED = 1, ARENA_ALIGNMENT = 16 };

// A zeroed one is empty.
typedef struct {
  struct arena_chunk *chunks;
  char *next;
  size_t left;
  jmp_buf escape;
} arena;

bool arena_make_room(arena *memory, size_t bytes); // so that taking that many cannot fail

static inline void *arena_take(arena *memory, size_t bytes) {
  bytes = (bytes + ARENA_ALIGNMENT - 1) & -(size_t)ARENA_ALIGNMENT;
  if (bytes >= memory->left && !arena_make_room(memory, bytes))
    longjmp(memory->escape, ARENA_EXHAUSTED);
  void *taken = memory->next;
  memory->next += bytes;
  memory->left -= bytes;
  return taken;
}

void *arena_try(arena *memory, size_t bytes); // zeroed
void *arena_zeroed(arena *memory, size_t count, size_t size);
void arena_give_back(arena *memory, void *taken, size_t bytes); // frees it now, if it is large
void arena_rewind(arena *memory); // frees what was taken, but keeps a chunk for next time
void arena_free(arena *memory);

#define ARENA_NEW(memory, type, count) ((type *)arena_zeroed(memory, count, sizeof(type)))

// These append to a LIST of runtime/base/list.h whose items live in the arena. The first gives the
// address of the new item, which is yet to be set.
#define ARENA_APPEND(memory, list) (ARENA_MAKE_ROOM(memory, list), &(list).items[(list).count++])
#define ARENA_ADD(memory, list, ...)                                                               \
  (ARENA_MAKE_ROOM(memory, list), (void)((list).items[(list).count++] = (__VA_ARGS__)))

#define ARENA_MAKE_ROOM(memory, list)                                                              \
  ((list).count == (list).capacity                                                                 \
       ? arena_grow(memory, &(list).items, &(list).capacity, sizeof *(list).items)                 \
       : (void)0)

void arena_grow(arena *memory, void *items_address, size_t *capacity, size_t item_size);
