// The range arithmetic against brute force. A trial applies random operations and assumptions to
// three small symbols, while computing the same for each of their values. Every result must be
// covered, and no assumption may be called impossible while a thread satisfies it.
#include "runtime/footprint/domain/cover.h"
#include "tests/unit/check.h"
#include <stdlib.h>

enum { MAX_THREADS = 216, MAX_REGISTERS = 20, DEFAULT_TRIALS = 10000 };

typedef struct {
  form abstract;
  uint64_t concrete[MAX_THREADS];
} number;

typedef struct {
  const condition *abstract;
  bool concrete[MAX_THREADS];
} test;

typedef struct {
  uint64_t seed, first_seed;
  int bits, threads, count;
  bool active[MAX_THREADS];
  symbol_table table;
  facts known;
  number registers[MAX_REGISTERS];
} trial;

static int below(trial *t, int limit) {
  return (int)random_below(&t->seed, limit);
}

static wide held(uint64_t bits, integer_type type) {
  wide as_signed = wrapped(bits, type.bits);
  return as_signed < 0 && !type.is_signed ? as_signed + two_to(type.bits) : as_signed;
}

static uint64_t random_constant(trial *t) {
  uint64_t power = UINT64_C(1) << below(t, t->bits), any = random_below(&t->seed, UINT64_MAX);
  switch (below(t, 9)) {
  case 0: return power;
  case 1: return power - 1;
  case 2: return -power;
  case 3: return (UINT64_C(1) << (t->bits - 1)) + below(t, 9) - 4;
  case 4: return any;
  case 5: return -below(t, 12);
  case 6: return (uint64_t)divide_up(two_to(t->bits + below(t, 3)), 3 + below(t, 12));
  default: return below(t, 13);
  }
}

static number operand(trial *t, int percent_constant) {
  if (below(t, 100) >= percent_constant)
    return t->registers[below(t, 2) ? t->count - 1 - below(t, 3) : below(t, t->count)];
  uint64_t constant = random_constant(t);
  number made = {.abstract = form_constant((int64_t)constant)};
  for (int i = 0; i < t->threads; i++) made.concrete[i] = constant;
  return made;
}

static bool lattice_has(const lattice *a, int dimensions, wide rest) {
  if (rest < 0 || !dimensions) return rest == 0;
  lattice inner = *a;
  inner.dimensions = dimensions - 1;
  lattice_dimension top = a->along[dimensions - 1];
  wide depth = lattice_last(&inner) - inner.start;
  wide first = wide_max(0, divide_up(rest - depth, top.stride));
  wide last = wide_min(top.count - 1, rest / top.stride);
  if (last - first > 1000) return true; // too many ways to try
  for (wide i = first; i <= last; i++)
    if (lattice_has(a, dimensions - 1, rest - i * top.stride)) return true;
  return false;
}

static void check_covered(trial *t, const number *a) {
  integer_type type = {t->bits, below(t, 2)};
  form exact = integer_read(&t->known, &a->abstract, type);
  lattice_set set;
  interval hull = interval_meet(cover(&t->known, &exact, &set), range_of(&t->known, &exact));
  for (int i = 0; i < t->threads; i++) {
    wide real = held(a->concrete[i], type);
    bool found = set.overflowed;
    for (int j = 0; !found && j < set.count; j++)
      found = lattice_has(&set.items[j], set.items[j].dimensions, real - set.items[j].start);
    CHECK_THAT(!t->active[i] || (found && is_within(exactly(real), hull)),
               "seed %llu: register %d of thread %d escapes", (unsigned long long)t->first_seed,
               t->count, i);
  }
}

static test random_test(trial *t, int depth) {
  test made;
  if (depth && !below(t, 3)) {
    test a = random_test(t, depth - 1), b = random_test(t, depth - 1);
    int kind = below(t, 3);
    made.abstract = (kind == 0   ? condition_and
                     : kind == 1 ? condition_or
                                 : condition_xor)(&t->table, a.abstract, b.abstract);
    for (int i = 0; i < t->threads; i++) {
      int sum = a.concrete[i] + b.concrete[i];
      made.concrete[i] = kind == 0 ? sum == 2 : kind == 1 ? sum > 0 : sum == 1;
    }
    return made;
  }
  number sides[2] = {operand(t, 0), operand(t, 40)};
  if (!below(t, 3)) { // a limit that some threads are sure to meet
    uint64_t limit = sides[0].concrete[below(t, t->threads)];
    sides[1].abstract = form_constant((int64_t)limit);
    for (int i = 0; i < t->threads; i++) sides[1].concrete[i] = limit;
  }
  int first = below(t, 2);
  bool orders = below(t, 4);
  integer_type type = {t->bits, below(t, 2)};
  made.abstract = condition_compare(&t->table, orders ? CONDITION_LESS : CONDITION_EQUAL,
                                    form_kept(&t->table, &sides[first].abstract),
                                    form_kept(&t->table, &sides[!first].abstract), type);
  for (int i = 0; i < t->threads; i++) {
    wide a = held(sides[first].concrete[i], type), b = held(sides[!first].concrete[i], type);
    made.concrete[i] = orders ? a < b : a == b;
  }
  return made;
}

static form add(facts *known, const form *a, const form *b, integer_type type) {
  return integer_add(known, a, b, 1, type.bits);
}

static form subtract(facts *known, const form *a, const form *b, integer_type type) {
  return integer_add(known, a, b, -1, type.bits);
}

// Extends the low half.
static form extend(facts *known, const form *a, const form *b, integer_type type) {
  (void)b;
  return integer_read(known, a, (integer_type){type.bits / 2, type.is_signed});
}

static uint64_t machine_result(integer_operation *operation, uint64_t a, uint64_t b,
                               integer_type type) {
  wide x = held(a, type), y = held(b, type);
  int shift = (uint32_t)b < (uint32_t)type.bits ? (int)(uint32_t)b : type.bits;
  if (operation == add) return a + b;
  if (operation == subtract) return a - b;
  if (operation == extend) return (uint64_t)held(a, (integer_type){type.bits / 2, type.is_signed});
  if (operation == integer_multiply) return a * b;
  if (operation == integer_multiply_high)
    return (uint64_t)((unsigned __int128)x * (unsigned __int128)y >> type.bits);
  if (operation == integer_divide) return y ? (uint64_t)(x / y) : UINT64_MAX;
  if (operation == integer_remainder) return y ? (uint64_t)(x % y) : a;
  if (operation == integer_shift_left) return shift < 64 ? a << shift : 0;
  if (operation == integer_shift_right) return (uint64_t)(x >> shift);
  if (operation == integer_and) return a & b;
  if (operation == integer_or) return a | b;
  if (operation == integer_xor) return a ^ b;
  return (x < y) == (operation == integer_minimum) ? a : b;
}

static number random_operation(trial *t) {
  static integer_operation *const operations[] = {add,
                                                  add,
                                                  subtract,
                                                  integer_multiply,
                                                  integer_multiply,
                                                  integer_multiply_high,
                                                  extend,
                                                  integer_divide,
                                                  integer_remainder,
                                                  integer_shift_left,
                                                  integer_shift_right,
                                                  integer_and,
                                                  integer_or,
                                                  integer_xor,
                                                  integer_minimum,
                                                  integer_maximum};
  int chosen = below(t, sizeof operations / sizeof *operations);
  integer_operation *operation = operations[chosen];
  integer_type type = {t->bits, below(t, 2)};
  number a = operand(t, 5), b = operand(t, chosen < 3 ? 25 : 75), made;
  if (t->bits < 32 && (operation == integer_shift_left || operation == integer_shift_right)) {
    b.abstract = integer_read(&t->known, &b.abstract, type); // a count has 32 bits
    for (int i = 0; i < t->threads; i++) b.concrete[i] = (uint64_t)held(b.concrete[i], type);
  }
  made.abstract = operation(&t->known, &a.abstract, &b.abstract, type);
  for (int i = 0; i < t->threads; i++)
    made.concrete[i] = machine_result(operation, a.concrete[i], b.concrete[i], type);
  return made;
}

// Either as one instruction, or as two paths that join.
static number random_choice(trial *t) {
  test which = random_test(t, 1);
  number a = operand(t, 30), b = operand(t, 30), made;
  for (int i = 0; i < t->threads; i++)
    made.concrete[i] = (which.concrete[i] ? &a : &b)->concrete[i];
  facts first = t->known, second = t->known;
  if (below(t, 3) || !condition_assume(&first, which.abstract, true) ||
      !condition_assume(&second, which.abstract, false)) {
    made.abstract = condition_select(&t->known, which.abstract, &a.abstract, &b.abstract, t->bits);
    return made;
  }
  made.abstract = integer_join(&first, &a.abstract, &second, &b.abstract, t->bits);
  facts_join(&first, &second);
  t->known = first;
  return made;
}

static void assume_at_random(trial *t) {
  test which = random_test(t, 2);
  int witness = below(t, t->threads);
  while (!t->active[witness]) witness = (witness + 1) % t->threads;
  bool truth = which.concrete[witness];
  CHECK_THAT(condition_assume(&t->known, which.abstract, truth), "seed %llu: a path is lost",
             (unsigned long long)t->first_seed);
  for (int i = 0; i < t->threads; i++) t->active[i] &= which.concrete[i] == truth;
}

static void start_trial(trial *t, arena *memory, uint64_t seed) {
  t->seed = t->first_seed = seed;
  t->table = (symbol_table){.memory = memory};
  t->known = (facts){.table = &t->table};
  t->bits = 8 << below(t, 4);
  int sizes[3] = {2 + below(t, 5), 1 + below(t, 3), 2 + below(t, 11)}, period = 1;
  t->threads = sizes[0] * sizes[1] * sizes[2];
  for (t->count = 0; t->count < 3; period *= sizes[t->count++]) {
    int64_t first = below(t, 3) ? 0 : (int64_t)random_constant(t);
    number *made = &t->registers[t->count];
    made->abstract =
        integer_between(&t->known, (interval){first, (wide)first + sizes[t->count] - 1}, 1, false);
    for (int i = 0; i < t->threads; i++)
      made->concrete[i] = (uint64_t)first + i / period % sizes[t->count];
  }
}

static void follow_path(trial *t) {
  for (t->count = 3; t->count < MAX_REGISTERS; t->count++) {
    if (!below(t, 5)) assume_at_random(t);
    t->registers[t->count] = below(t, 8) ? random_operation(t) : random_choice(t);
    check_covered(t, &t->registers[t->count]);
    check_covered(t, &t->registers[below(t, t->count)]);
  }
}

// The second path makes much the same symbols as the first, under other facts.
static void run_trial(trial *t) {
  facts at_start = t->known;
  uint64_t path_seed = t->seed + 1;
  for (int path = 0; path < 2; path++) {
    t->known = at_start;
    for (int i = 0; i < t->threads; i++) t->active[i] = true;
    t->count = 3;
    if (!path) assume_at_random(t);
    t->seed = path_seed;
    follow_path(t);
  }
}

TEST(random_arithmetic_is_covered) {
  static trial t;
  static arena memory;
  const char *asked = getenv("INTEGER_TRIALS");
  CHECK(!setjmp(memory.escape));
  for (uint64_t seed = 1; seed <= (asked ? strtoull(asked, NULL, 10) : DEFAULT_TRIALS); seed++) {
    start_trial(&t, &memory, seed);
    run_trial(&t);
    arena_rewind(&memory);
  }
  arena_free(&memory);
}

static interval range_after(const form *a, const form *b, integer_operation *operation,
                            facts *known) {
  form result = operation(known, a, b, (integer_type){32, true});
  return range_of(known, &result);
}

TEST(a_guard_on_a_sum_bounds_what_is_made_from_it) {
  static arena memory;
  CHECK(!setjmp(memory.escape));
  symbol_table table = {.memory = &memory};
  facts known = {.table = &table};
  form block = integer_between(&known, (interval){0, 9}, 1, false);
  form thread = integer_between(&known, (interval){0, 31}, 1, false);
  form index = integer_add(&known, &thread, &block, 32, 32), seven = form_constant(7);
  CHECK(facts_assume(&known, &index, (interval){1, 299}));
  CHECK_EQUAL(range_after(&index, &seven, integer_multiply, &known).high, 7 * 299);
  CHECK_EQUAL(range_after(&index, &seven, integer_divide, &known).high, 42);
  CHECK_EQUAL(range_after(&index, &seven, integer_remainder, &known).high, 6);
  CHECK_EQUAL(range_after(&index, &seven, integer_minimum, &known).low, 1);
  CHECK(!facts_assume(&known, &index, at_least(300)));
  arena_free(&memory);
}
