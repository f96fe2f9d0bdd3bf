// States, and how those that reach one block are merged.
#include "runtime/footprint/evaluate/evaluation.h"

enum { MAX_STATES_APART = 8 };

state *state_new(evaluation *run, const state *like) {
  size_t slots = run->code->slot_count * sizeof(value *);
  state *made = run->spare ? run->spare : arena_take(run->scratch, sizeof *made + slots);
  if (run->spare) run->spare = made->next;
  run->symbols.work += 1 + run->code->slot_count / 64;
  if (like)
    memcpy(made, like, sizeof *made + slots);
  else
    memset(made, 0, sizeof *made + slots);
  made->known.table = &run->symbols;
  made->next = NULL;
  return made;
}

void state_free(evaluation *run, state *done) {
  done->next = run->spare;
  run->spare = done;
}

// A register that one path never wrote may as well hold what the other gave it.
static bool agree(const value *a, const value *b) {
  if (a == b || !a || !b) return true;
  return a->test == b->test && a->origins == b->origins && form_equal(&a->number, &b->number) &&
         a->either[0] == b->either[0] && a->either[1] == b->either[1];
}

#define EACH_LIVE(slot, code, live)                                                                \
  for (uint32_t word_ = 0, slot; word_ <= (code)->lasting_slots / 64; word_++)                     \
    for (uint64_t left_ = (live)[word_];                                                           \
         left_ && ((slot) = 64 * word_ + __builtin_ctzll(left_), true); left_ &= left_ - 1)

static int disagreements(const flow *code, const uint64_t *live, const state *a, const state *b) {
  int count = 0;
  EACH_LIVE(slot, code, live) count += !agree(a->slots[slot], b->slots[slot]);
  return count;
}

static const trail *shared_trail(const trail *a, const trail *b) {
  while (a && b && a != b)
    if (a->length > b->length)
      a = a->earlier;
    else
      b = b->earlier;
  return a == b ? a : NULL;
}

static void absorb(evaluation *run, const uint64_t *live, state *into, state *other) {
  EACH_LIVE(slot, run->code, live) {
    const value *a = into->slots[slot], *b = other->slots[slot];
    if (agree(a, b)) {
      into->slots[slot] = a ? a : b;
      continue;
    }
    run->symbols.consulted = facts_differ_on_cut(&into->known, &other->known) ? FOLLOWS_CUT : 0;
    form number = integer_join(&into->known, &a->number, &other->known, &b->number,
                               run->code->slot_bits[slot]);
    into->slots[slot] = value_new(run, number, a->origins | b->origins);
  }
  facts_join(&into->known, &other->known);
  into->trail = shared_trail(into->trail, other->trail);
  state_free(run, other);
}

void state_merge(evaluation *run, state **list, state *added, uint32_t block) {
  const uint64_t *live = run->code->blocks.items[block].live;
  int room = run->effort == EFFORT_FULL && !run->symbols.guessing ? MAX_STATES_APART : 1;
  state *closest = NULL;
  int fewest = 0;
  for (; *list && (!closest || fewest); list = &(*list)->next, room--) {
    int count = disagreements(run->code, live, *list, added);
    run->symbols.work += 1 + run->code->lasting_slots / 64;
    if (closest && count >= fewest) continue;
    closest = *list;
    fewest = count;
  }
  if (closest && (!fewest || room <= 0)) {
    absorb(run, live, closest, added);
  } else {
    added->next = NULL;
    *list = added;
  }
}
