#include "runtime/footprint/evaluate/shifts.h"

// The members of a change_set. The first three do not change.
enum {
  ZERO = 1 << 0,
  NUMBER = 1 << 1,
  DISTANCE = 1 << 2,  // between two pointers that shift alike
  SCRAMBLED = 1 << 3, // it changes in some other way
  FAR = 1 << 4,       // a flag: it may include a 64-bit number that is an address in disguise
  FIXED = ZERO | NUMBER | DISTANCE,
  // Then a bit for each group, in each of three ways.
  PLUS = 8,                        // it gains the group's shift
  MINUS = PLUS + SHIFT_MAX_GROUPS, // it loses it
  LOW = MINUS + SHIFT_MAX_GROUPS,  // it is some low bits of what gains it
};

typedef struct {
  flow *code;
  shift_effects *effects;
  int alignment_bits[SHIFT_MAX_GROUPS];
} following;

static change_set groups_in(change_set a, int way) {
  return a >> way & ((1 << SHIFT_MAX_GROUPS) - 1);
}

static bool changes(change_set a) {
  return a & ~(change_set)(FIXED | FAR);
}

// Whether all that is in these groups shifts alike.
static bool is_one_group(change_set groups) {
  return groups && !(groups & (groups - 1)) && !(groups >> SHIFT_ODD_GROUP);
}

static change_set change_of_source(const shift_source *source) {
  if (source->kind != SOURCE_SHIFTED) return source->kind == SOURCE_NULL ? ZERO : NUMBER | FAR;
  return (change_set)1 << (PLUS + source->group);
}

static change_set truncated(change_set a) {
  change_set low = groups_in(a, PLUS) | groups_in(a, LOW);
  return (a & FIXED ? NUMBER : 0) | low << LOW |
         (a & SCRAMBLED || groups_in(a, MINUS) ? SCRAMBLED : 0);
}

static change_set change_of_argument(const following *all, const step *at) {
  uint32_t first, end;
  change_set sum = 0;
  flow_argument_span(all->code, at, &first, &end);
  uint32_t uncovered = end - first;
  for (size_t i = 0; i < all->code->address_words.count; i++) {
    uint32_t word = all->code->address_words.items[i];
    if (word >= end || word + 8 <= first) continue;
    change_set whole = change_of_source(&all->effects->sources[i]);
    if (at->bits == 64 && first % 8 == 0) {
      sum |= whole;
      uncovered -= 8;
    } else if (changes(whole)) {
      bool is_low = at->kind == STEP_ARGUMENT && first == word &&
                    at->bits == all->code->registers.items[at->result].bits;
      return is_low ? truncated(whole) : SCRAMBLED;
    }
  }
  return sum | (uncovered ? NUMBER | (at->bits == 64 ? FAR : 0) : 0);
}

static change_set negated(change_set a) {
  return (a & (FIXED | SCRAMBLED | FAR)) | groups_in(a, PLUS) << MINUS |
         groups_in(a, MINUS) << PLUS | (groups_in(a, LOW) ? SCRAMBLED : 0);
}

// The sum of two things that both change. Each is given by its groups in opposite ways.
static change_set cancellation(change_set a, change_set b) {
  bool is_opposite =
      a == b && (a == groups_in(a, PLUS) << PLUS || a == groups_in(a, MINUS) << MINUS);
  return is_opposite && is_one_group(groups_in(a, PLUS) | groups_in(a, MINUS)) ? DISTANCE
                                                                               : SCRAMBLED;
}

static change_set change_of_sum(change_set a, change_set b) {
  const change_set moving = ~(change_set)(FIXED | FAR);
  change_set sum = (a | b) & (SCRAMBLED | FAR);
  if (a & FIXED) sum |= b & moving;
  if (b & FIXED) sum |= a & moving;
  if (a & FIXED && b & FIXED) sum |= NUMBER | ((a | b) & DISTANCE);
  if (changes(a) && changes(b)) sum |= cancellation(a & moving, negated(b) & moving);
  return sum;
}

// Narrow arithmetic sees only the low bits of pointers.
static change_set change_of_narrow_sum(change_set a, change_set b, bool subtracts) {
  a = truncated(a);
  b = truncated(b);
  if (!subtracts || !changes(b)) return change_of_sum(a, b);
  return a == b && !(a & (FIXED | SCRAMBLED)) && is_one_group(groups_in(a, LOW)) ? NUMBER
                                                                                 : SCRAMBLED;
}

static bool is_below_alignment(const following *all, change_set a, uint64_t mask) {
  change_set groups = groups_in(a, PLUS) | groups_in(a, MINUS) | groups_in(a, LOW);
  for (int group = 0; group < SHIFT_MAX_GROUPS; group++)
    if (groups >> group & 1 && mask >> all->alignment_bits[group]) return false;
  return !(a & SCRAMBLED);
}

// The bits of an address below its shift's alignment stay as they are, so they may be inspected or
// altered.
static change_set change_of_bits(const following *all, const step *at, change_set a) {
  const flow_register *operand = &all->code->registers.items[at->in[1]];
  uint64_t all_bits = UINT64_MAX >> (64 - at->bits), mask = (uint64_t)operand->constant & all_bits;
  if (!operand->is_constant) return SCRAMBLED;
  if (at->kind == STEP_REMAINDER) {
    bool is_nonnegative = !at->is_signed || (at->bits == 64 && !groups_in(a, MINUS));
    bool keeps_low_bits = is_nonnegative && !(mask & (mask - 1));
    return keeps_low_bits && is_below_alignment(all, a, mask - 1) ? NUMBER : SCRAMBLED;
  }
  if (at->kind == STEP_AND && is_below_alignment(all, a, mask)) return NUMBER;
  if (at->kind == STEP_AND) mask = ~mask & all_bits;
  if (!is_below_alignment(all, a, mask)) return SCRAMBLED;
  return at->bits == 64 ? a | (a & ZERO ? NUMBER : 0) : truncated(a);
}

// Whether two values compare the same after the shift as before it.
static bool compare_alike(const step *at, change_set a, change_set b) {
  if (!changes(a) && !changes(b)) return true;
  if (at->bits != 64 || (a | b) & SCRAMBLED || groups_in(a | b, MINUS) || groups_in(a | b, LOW))
    return false;
  if (changes(a) && changes(b) && !is_one_group(groups_in(a | b, PLUS))) return false;
  // No pointer is null, unless something as large as itself was taken from it.
  bool a_safe = !(b & (NUMBER | DISTANCE)) && !(b & ZERO && a & FAR);
  bool b_safe = !(a & (NUMBER | DISTANCE)) && !(a & ZERO && b & FAR);
  return (!changes(a) || a_safe) && (!changes(b) || b_safe);
}

static change_set change_of_conversion(const following *all, const step *at, change_set a) {
  int result_bits = all->code->registers.items[at->result].bits;
  if (at->bits == 64 && result_bits == 64) return a;
  if (!changes(a)) return NUMBER;
  return result_bits <= at->bits ? truncated(a) : SCRAMBLED;
}

static change_set change_of_result(const following *all, const step *at) {
  const change_set *of = all->effects->changes;
  change_set a = of[at->in[0]], b = of[at->in[1]], inputs = a | b | of[at->in[2]];
  change_set plain = NUMBER | (at->bits == 64 ? inputs & FAR : 0);
  bool subtracts = at->kind == STEP_SUBTRACT;
  switch (at->kind) {
  case STEP_ARGUMENT:
  case STEP_ARGUMENT_AT: return change_of_argument(all, at) | (changes(a) ? SCRAMBLED : 0);
  case STEP_VARIABLE:
    return change_of_source(&all->effects->sources[all->code->address_words.count + at->index]);
  case STEP_LOAD:
  case STEP_ACCESS: return NUMBER | (at->bits == 64 ? FAR : 0);
  case STEP_MOVE:
  case STEP_CONVERT: return a ? change_of_conversion(all, at, a) : 0;
  case STEP_SELECT: return a | b | (changes(of[at->in[2]]) ? SCRAMBLED : 0);
  case STEP_ADD:
  case STEP_SUBTRACT:
    if (!a || !b) return 0;
    if (at->bits < 64) return change_of_narrow_sum(a, b, subtracts);
    return change_of_sum(a, subtracts ? negated(b) : b);
  case STEP_AND:
  case STEP_OR:
  case STEP_XOR:
  case STEP_REMAINDER:
    if (changes(inputs)) return change_of_bits(all, at, a);
    return a ? plain : 0;
  case STEP_MINIMUM:
  case STEP_MAXIMUM: return compare_alike(at, a, b) ? a | b : SCRAMBLED;
  case STEP_LESS:
  case STEP_EQUAL: return compare_alike(at, a, b) ? NUMBER : SCRAMBLED;
  case STEP_UNKNOWN: return changes(inputs) && !at->blind ? SCRAMBLED : NUMBER | FAR;
  default: return changes(inputs) ? SCRAMBLED : plain;
  }
}

static bool is_from_variable(const following *all, const step *at) {
  const shift_effects *effects = all->effects;
  uint32_t first, end;
  bool found = at->kind == STEP_VARIABLE;
  for (int i = 0; at->kind < STEP_SPECIAL && i < 3; i++) found |= effects->from_variable[at->in[i]];
  if (!flow_argument_span(all->code, at, &first, &end)) return found;
  for (size_t i = 0; i < all->code->address_words.count; i++) {
    uint32_t word = all->code->address_words.items[i];
    found |= word < end && word + 8 > first && effects->sources[i].is_variable;
  }
  return found;
}

static void settle(const following *all) {
  shift_effects *effects = all->effects;
  for (bool changed = true; changed;) {
    changed = false;
    LIST_EACH (at, all->code->steps) {
      if (!at->result) continue;
      change_set added = change_of_result(all, at);
      bool from_variable = changes(added) && is_from_variable(all, at);
      changed |= added & ~effects->changes[at->result] ||
                 from_variable > effects->from_variable[at->result];
      effects->changes[at->result] |= added;
      effects->from_variable[at->result] |= from_variable;
    }
  }
}

static void check_effect(shift_effects *effects, const step *at) {
  register_id seen = at->in[at->kind == STEP_STORE];
  if (at->kind == STEP_PRINT || !changes(effects->changes[seen])) return;
  if (at->kind == STEP_ACCESS && is_global(at)) return;
  bool stores = at->kind == STEP_STORE || at->kind == STEP_OBSERVE;
  effects->leaks_variable |= stores && effects->from_variable[seen];
  effects->unmovable = true;
}

void shifts_prepare(flow *code, shift_effects *effects) {
  size_t sources = code->address_words.count + code->variables.count;
  effects->sources = ARENA_NEW(&code->memory, shift_source, sources);
  effects->changes = ARENA_NEW(&code->memory, change_set, code->registers.count);
  effects->from_variable = flow_new_marks(code);
}

void shifts_follow(flow *code, const shift_source *sources, shift_effects *effects) {
  size_t count = code->address_words.count + code->variables.count;
  if (effects->is_current && !memcmp(sources, effects->sources, count * sizeof *sources)) return;
  memcpy(effects->sources, sources, count * sizeof *sources);
  following all = {.code = code, .effects = effects};
  for (int group = 0; group < SHIFT_MAX_GROUPS; group++) all.alignment_bits[group] = 63;
  for (const shift_source *source = sources; source < sources + count; source++)
    if (source->kind == SOURCE_SHIFTED &&
        source->alignment_bits < all.alignment_bits[source->group])
      all.alignment_bits[source->group] = source->alignment_bits;
  for (size_t i = 0; i < code->registers.count; i++) {
    const flow_register *each = &code->registers.items[i];
    effects->changes[i] = !each->is_constant ? 0 : each->constant ? NUMBER : ZERO;
    if (each->constant != (int32_t)each->constant) effects->changes[i] |= FAR;
    effects->from_variable[i] = false;
  }
  settle(&all);
  // A register that never got a value must not hide what it is combined with.
  for (size_t i = 1; i < code->registers.count; i++)
    if (!effects->changes[i]) effects->changes[i] = NUMBER;
  settle(&all);
  effects->unmovable = false;
  effects->leaks_variable = false;
  LIST_EACH (at, code->steps)
    if (at->kind >= STEP_STORE) check_effect(effects, at);
  effects->is_current = true;
}

bool shifts_follow_target(const shift_effects *effects, register_id address, int group,
                          bool by_source) {
  change_set actual = effects->changes[address] & ~(change_set)(FAR | ZERO);
  if (group == SHIFT_ODD_GROUP && !by_source) return false;
  change_set wanted = group < 0 ? NUMBER : (change_set)1 << (PLUS + group);
  if (actual == wanted || (group < 0 && !changes(actual))) return true;
  return by_source && actual & wanted && !(actual & (DISTANCE | SCRAMBLED)) &&
         !groups_in(actual, MINUS) && !groups_in(actual, LOW);
}
