// What is known about symbols, and the ranges of forms that follow from it.
//
// A symbol has a range and laws that hold wherever it is mentioned. Facts add what holds on one
// path through a kernel, as ranges of sums: 32*block + thread is in [1, 299]. Every answer contains
// all the values that satisfy both, and forgetting a fact is always safe.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/footprint/domain/form.h"

typedef struct {
  form sum; // no constant, no common divisor, and the newest factor is positive
  interval range;
} fact;

typedef enum {
  SYMBOL_FREE,     // anything in its range
  SYMBOL_COUNTER,  // the trips that a loop has completed
  SYMBOL_QUOTIENT, // operand / number, rounded down
  SYMBOL_WRAPS,    // likewise, counting how often the operand has overflowed its register
  SYMBOL_WRAPPED,  // operand as a register of `bits` holds it; signed unless `number`
  SYMBOL_SCALED,   // operand * number / 2^bits, rounded down
  SYMBOL_CHOICE,   // operand if `test` holds, else `otherwise`
} symbol_kind;

enum { SYMBOL_MAX_LAWS = 2 };

// What a symbol has to do with the cut: the block index along which parts differ, while one walk
// serves them all (see cut.c). The first two marks bear only on how tight footprints are.
enum {
  FOLLOWS_CUT = 1, // it was made from the cut
  BLURS_CUT = 2,   // and no law says how, so a walk of one part would give it a smaller range
  TIED_TO_CUT = 4, // it is the cut, or its laws or its cases may lead there
};

typedef struct {
  interval range;
  wide number;
  const form *operand, *otherwise;
  const struct condition *test;
  const fact *laws[SYMBOL_MAX_LAWS]; // in which it is the newest symbol
  symbol_kind kind;
  int bits;
  bool loose;  // it comes from memory or from a guess, so its range may be far too wide
  uint8_t cut; // its marks
} symbol;

typedef struct {
  arena *memory;
  LIST(const symbol *) all;
  LIST(symbol_id) reusable; // functions of other symbols, made only once
  uint64_t work;            // a measure of the time spent
  bool guessing;            // results need not be right: overflow is ignored
  int inferences;           // assumptions under way that follow from another
  uint8_t consulted;        // the marks of forms whose ranges the present step has asked for
} symbol_table;

enum { MAX_INFERENCES = 4 };

enum { FACTS_MAX = 48 }; // so that a word has a bit for each

typedef struct {
  symbol_table *table;
  int count;
  bool blur_cut; // a join has forgotten something that tells parts apart
  symbol_id newest[FACTS_MAX];
  const fact *items[FACTS_MAX];
} facts;

// The range must lie within 2^64 of zero.
symbol *symbol_new(symbol_table *table, symbol_kind kind, interval range, symbol_id *id);

// Records that a form, in which the symbol is the newest, always lies in a range.
void symbol_add_law(symbol_table *table, symbol *subject, const form *a, interval range);

static inline const symbol *symbol_at(const facts *known, symbol_id id) {
  return known->table->all.items[id];
}
static inline void facts_copy(facts *to, const facts *from) {
  to->table = from->table;
  to->count = from->count;
  to->blur_cut = from->blur_cut;
  for (int i = 0; i < from->count; i++) {
    to->newest[i] = from->newest[i];
    to->items[i] = from->items[i];
  }
}
static inline bool is_quotient(const symbol *subject) {
  return subject->kind == SYMBOL_QUOTIENT || subject->kind == SYMBOL_WRAPS;
}

static inline unsigned cut_marks_of(const symbol_table *table, const form *a) {
  unsigned marks = 0;
  for (int i = 0; i < a->count; i++) marks |= table->all.items[a->symbols[i]]->cut;
  return marks;
}

// Whether a form depends on the cut other than by a term of its own.
bool is_tied_to_cut(const symbol_table *table, const form *a, symbol_id cut);

// Whether two paths differ in what they know of the cut.
bool facts_differ_on_cut(const facts *a, const facts *b);

bool is_loose(const facts *known, const form *a);
const form *form_kept(const symbol_table *table, const form *a); // a copy that lasts

interval range_anywhere(const symbol_table *table, const form *a); // uses no facts
interval range_roughly(const facts *known, const form *a);         // term by term; never empty
interval range_of(const facts *known, const form *a); // empty only if the facts cannot hold

// False if the form cannot lie in that range.
bool facts_assume(facts *known, const form *a, interval range);

void facts_forget(facts *known, int index);

// Keeps what holds on either path.
void facts_join(facts *known, const facts *other);

// Whether two paths know the same about the symbols up to `newest`.
bool facts_agree(const facts *a, const facts *b, symbol_id newest);
