// The value that one step gives.
#include "runtime/footprint/evaluate/evaluation.h"

enum {
  MAX_OR_DEPTH = 3, // how far `compare` looks into an or of ors
  TAG_BITS = 20,    // altering no higher bits of a pointer keeps it in its target
};

// Origins that name no target.
static const origin_set VAGUE = ORIGIN_INTEGER | ORIGIN_FOREIGN;

origin_set origins_of_number(int64_t number) {
  return !number ? 0 : number == (int32_t)number ? ORIGIN_INTEGER : ORIGIN_FOREIGN;
}

// Whatever is added to a pointer is an offset.
static origin_set origins_of_sum(origin_set a, origin_set b) {
  if (!a || !b) return a | b;
  if (!(a & VAGUE) || !(b & VAGUE)) return (a | b) & ~VAGUE;
  return ((a | b) & ~(origin_set)ORIGIN_INTEGER) | (a & b & ORIGIN_INTEGER);
}

// The distance between two pointers keeps the first's origin: it may be added to the second.
static origin_set origins_of_difference(origin_set a, const value *b) {
  bool is_small = !b->number.count && wide_abs(b->number.constant) < two_to(32);
  origin_set moved = b->origins & (ORIGIN_FOREIGN | ORIGIN_MOVED) && !is_small ? ORIGIN_MOVED : 0;
  return a | moved | (b->origins && (!a || b->origins & ~VAGUE) ? ORIGIN_INTEGER : 0);
}

// Rounding a pointer, or tagging its low bits, keeps it one.
static origin_set origins_of_bits(step_kind kind, const value *a, const value *b) {
  if (b->number.count || b->origins & ~VAGUE) return ORIGIN_INTEGER;
  uint64_t altered =
      kind == STEP_AND ? ~(uint64_t)b->number.constant : (uint64_t)b->number.constant;
  return altered >> TAG_BITS || !a->origins ? ORIGIN_INTEGER : a->origins;
}

static const value *predicate(evaluation *run, const condition *test) {
  value *made = value_new(run, form_constant(0), 0);
  made->test = test;
  return made;
}

static const condition *combine_tests(symbol_table *table, step_kind kind, const condition *a,
                                      const condition *b) {
  if (kind == STEP_AND) return condition_and(table, a, b);
  if (kind == STEP_OR) return condition_or(table, a, b);
  if (kind != STEP_XOR) return NULL;
  return b == condition_constant(true) ? condition_not(table, a) : condition_xor(table, a, b);
}

static bool is_number(const value *a, int bits, int64_t number) {
  return !a->number.count && wrapped(a->number.constant, bits) == number;
}

static bool is_power_of_two(const value *a, int bits) {
  int64_t number = wrapped(a->number.constant, bits);
  return !a->number.count && number > 0 && !(number & (number - 1));
}

// Compilers test two numbers at once by testing their bitwise or.
static const condition *compare(symbol_table *table, step_kind kind, integer_type type,
                                const value *a, const value *b, int depth) {
  const value *const *left = a->either[0] && depth ? a->either : NULL;
  const value *const *right = b->either[0] && depth ? b->either : NULL;
  bool orders = kind == STEP_LESS;
  if (left &&
      (orders && !type.is_signed ? is_power_of_two(b, type.bits) : is_number(b, type.bits, 0))) {
    const condition *first = compare(table, kind, type, left[0], b, depth - 1);
    const condition *second = compare(table, kind, type, left[1], b, depth - 1);
    bool tests_sign = orders && type.is_signed;
    return tests_sign ? condition_or(table, first, second) : condition_and(table, first, second);
  }
  if (right && orders && type.is_signed && is_number(a, type.bits, -1))
    return condition_and(table, compare(table, kind, type, a, right[0], depth - 1),
                         compare(table, kind, type, a, right[1], depth - 1));
  return condition_compare(table, orders ? CONDITION_LESS : CONDITION_EQUAL, &a->number, &b->number,
                           type);
}

static form lane_of_thread(evaluation *run, facts *known) {
  const uint32_t *size = run->query->block;
  form linear = integer_add(known, &run->threads[0], &run->threads[1], size[0], 32);
  linear = integer_add(known, &linear, &run->threads[2], (int64_t)size[0] * size[1], 32);
  form lanes = form_constant(32);
  return integer_remainder(known, &linear, &lanes, (integer_type){32, false});
}

static form special_register(evaluation *run, facts *known, const step *read) {
  bool has_axis = read->number >= 0 && read->number < 3;
  switch (has_axis ? read->index : PTX_SPECIAL_COUNT) {
  case PTX_SPECIAL_TID: return run->threads[read->number];
  case PTX_SPECIAL_CTAID: return run->blocks[read->number];
  case PTX_SPECIAL_NTID: return form_constant(run->query->block[read->number]);
  case PTX_SPECIAL_NCTAID: return form_constant(run->query->grid[read->number]);
  case PTX_SPECIAL_LANEID: return lane_of_thread(run, known);
  default: return integer_unknown(known, run->code->registers.items[read->result].bits);
  }
}

static const value *offset_from(evaluation *run, form base, int64_t offset, origin_set origins) {
  base.constant += offset;
  return value_new(run, base, origins);
}

static const value *unknown(evaluation *run, facts *known, const step *instruction) {
  int bits = run->code->registers.items[instruction->result].bits;
  if (bits == 1) return predicate(run, NULL);
  if (!instruction->number) return value_new(run, integer_unknown(known, bits), ORIGIN_INTEGER);
  form number = integer_between(known, (interval){0, instruction->number}, 1, false);
  return value_new(run, number, ORIGIN_INTEGER);
}

static const value *convert(evaluation *run, facts *known, const step *instruction,
                            const value *a) {
  int bits = run->code->registers.items[instruction->result].bits;
  if (bits == instruction->bits) return a;
  integer_type from = {instruction->bits, instruction->is_signed};
  form number =
      bits < from.bits ? form_wrapped(&a->number, bits) : integer_read(known, &a->number, from);
  return value_new(run, number, ORIGIN_INTEGER);
}

static integer_operation *operation_of(step_kind kind) {
  switch (kind) {
  case STEP_MULTIPLY: return integer_multiply;
  case STEP_MULTIPLY_HIGH: return integer_multiply_high;
  case STEP_DIVIDE: return integer_divide;
  case STEP_REMAINDER: return integer_remainder;
  case STEP_SHIFT_LEFT: return integer_shift_left;
  case STEP_SHIFT_RIGHT: return integer_shift_right;
  case STEP_AND: return integer_and;
  case STEP_OR: return integer_or;
  case STEP_XOR: return integer_xor;
  case STEP_MINIMUM: return integer_minimum;
  default: return integer_maximum;
  }
}

static const value *binary(evaluation *run, facts *known, const step *instruction, const value *a,
                           const value *b) {
  step_kind kind = instruction->kind;
  integer_type type = {instruction->bits, instruction->is_signed};
  if (type.bits == 1) return predicate(run, combine_tests(known->table, kind, a->test, b->test));
  if (kind == STEP_LESS || kind == STEP_EQUAL)
    return predicate(run, compare(known->table, kind, type, a, b, MAX_OR_DEPTH));
  if (kind == STEP_ADD)
    return value_new(run, integer_add(known, &a->number, &b->number, 1, type.bits),
                     origins_of_sum(a->origins, b->origins));
  if (kind == STEP_SUBTRACT)
    return value_new(run, integer_add(known, &a->number, &b->number, -1, type.bits),
                     origins_of_difference(a->origins, b));
  value *made =
      value_new(run, operation_of(kind)(known, &a->number, &b->number, type), ORIGIN_INTEGER);
  if (kind == STEP_MINIMUM || kind == STEP_MAXIMUM) made->origins = a->origins | b->origins;
  if (kind == STEP_AND || kind == STEP_OR || kind == STEP_XOR)
    made->origins = origins_of_bits(kind, a, b);
  if (kind == STEP_OR && made->number.count) {
    made->either[0] = a;
    made->either[1] = b;
  }
  return made;
}

static const value *choose(evaluation *run, state *at, const step *instruction) {
  const value *a = state_read(run, at, instruction->in[0]);
  const value *b = state_read(run, at, instruction->in[1]);
  const condition *test = state_read(run, at, instruction->in[2])->test;
  if (test == condition_constant(true)) return a;
  if (test == condition_constant(false)) return b;
  if (instruction->bits == 1) return predicate(run, NULL);
  form chosen = condition_select(&at->known, test, &a->number, &b->number, instruction->bits);
  bool is_a = form_equal(&chosen, &a->number), is_b = form_equal(&chosen, &b->number);
  return is_a != is_b ? (is_a ? a : b) : value_new(run, chosen, a->origins | b->origins);
}

const value *compute(evaluation *run, state *at, const step *instruction) {
  facts *known = &at->known;
  const value *a;
  switch (instruction->kind) {
  case STEP_UNKNOWN: return unknown(run, known, instruction);
  case STEP_SPECIAL:
    return value_new(run, special_register(run, known, instruction), ORIGIN_INTEGER);
  case STEP_OBJECT:
    return offset_from(run, run->objects[instruction->index], instruction->number, ORIGIN_PRIVATE);
  case STEP_VARIABLE:
    a = run->sources[run->code->address_words.count + instruction->index];
    if (!a) return value_new(run, integer_unknown(known, 64), ORIGIN_FOREIGN);
    return offset_from(run, a->number, instruction->number, a->origins);
  case STEP_ARGUMENT:
  case STEP_ARGUMENT_AT: return argument_value(run, at, instruction);
  case STEP_LOAD: return load_value(run, at, instruction);
  case STEP_SELECT: return choose(run, at, instruction);
  default: break;
  }
  if (instruction->is_noise) return predicate(run, NULL);
  a = state_read(run, at, instruction->in[0]);
  if (instruction->kind == STEP_MOVE) return a;
  if (instruction->kind == STEP_CONVERT) return convert(run, known, instruction, a);
  if (instruction->kind != STEP_WINDOW)
    return binary(run, known, instruction, a, state_read(run, at, instruction->in[1]));
  const form *window = &run->windows[instruction->space == PTX_SHARED];
  return value_new(run, integer_add(known, &a->number, window, instruction->number, 64),
                   ORIGIN_PRIVATE);
}
