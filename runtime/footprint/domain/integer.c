// Overflow, sums, products and quotients. The bitwise operations are in bitwise.c.
#include "runtime/footprint/domain/integer.h"

enum { REUSE_DISTANCE = 64 }; // how many of the latest reusable symbols are searched

form integer_between(facts *known, interval range, int64_t step, bool loose) {
  if (!is_below_power(range, 64)) range = type_range(64, true), step = 1;
  if (step < 1 || step > two_to(FORM_FACTOR_BITS)) step = 1;
  interval multiples = interval_divide(range, step);
  if (multiples.low >= multiples.high) return form_constant(multiples.low * step);
  symbol_id id;
  symbol_new(known->table, SYMBOL_FREE, multiples, &id)->loose = loose;
  form made = form_symbol(id);
  made.factors[0] = step;
  return made;
}

form integer_unknown(facts *known, int bits) {
  return integer_between(known, type_range(bits, true), 1, true);
}

interval integer_range(const facts *known, const form *exact) {
  interval range = range_of(known, exact);
  return is_empty(range) ? exactly(0) : range; // no thread comes this way, so any answer will do
}

static symbol *new_function(facts *known, symbol_kind kind, interval range, const form *operand,
                            wide number, symbol_id *id) {
  symbol *made = symbol_new(known->table, kind, range, id);
  made->operand = form_kept(known->table, operand);
  made->number = number;
  made->loose = is_loose(known, operand);
  made->cut |= cut_marks_of(known->table, operand);
  if (kind != SYMBOL_SCALED) ARENA_ADD(known->table->memory, known->table->reusable, *id);
  return made;
}

// Steps back through the reusable symbols of one kind whose operands have these terms.
static const symbol *next_reusable(const facts *known, symbol_kind kind, const form *operand,
                                   size_t *searched, symbol_id *id) {
  const symbol_table *table = known->table;
  while (*searched < table->reusable.count && *searched < REUSE_DISTANCE) {
    *id = table->reusable.items[table->reusable.count - ++*searched];
    const symbol *found = symbol_at(known, *id);
    if (found->kind == kind && form_same_terms(found->operand, operand)) return found;
  }
  return NULL;
}

static bool find_reusable(const facts *known, symbol_kind kind, const form *operand, wide number,
                          int bits, symbol_id *id) {
  size_t searched = 0;
  for (const symbol *found; (found = next_reusable(known, kind, operand, &searched, id));)
    if (found->operand->constant == operand->constant && found->number == number &&
        found->bits == bits)
      return true;
  return false;
}

static interval quotients_of(interval range, wide divisor) {
  return (interval){divide_down(range.low, divisor), divide_down(range.high, divisor)};
}

// The symbol for a quotient. Its own range ignores the facts, because other paths may reuse it.
static bool quotient_symbol(facts *known, symbol_kind kind, const form *a, int64_t divisor,
                            form *out) {
  interval here = quotients_of(integer_range(known, a), divisor);
  *out = form_constant(here.low);
  if (!is_below_power(here, 64)) return false;
  if (is_point(here)) return true;
  symbol_id id;
  if (!find_reusable(known, kind, a, divisor, 0, &id)) {
    interval anywhere = quotients_of(range_anywhere(known->table, a), divisor);
    anywhere = interval_meet(anywhere, (interval){-two_to(64), two_to(64)});
    symbol *made = new_function(known, kind, anywhere, a, divisor, &id);
    form remainder = form_symbol(id);
    if (form_combine(&remainder, a, 1, &remainder, -divisor, FORM_EXACT))
      symbol_add_law(known->table, made, &remainder, (interval){0, divisor - 1});
  }
  *out = form_symbol(id);
  return true;
}

static bool divide_form(facts *known, symbol_kind kind, const form *a, int64_t divisor, form *out);

// Builds on an earlier quotient of the same sum, so that an index which is taken apart into
// several coordinates yields a chain of digits rather than unrelated symbols.
static bool divide_further(facts *known, const form *a, int64_t divisor, form *out) {
  size_t searched = 0;
  symbol_id id;
  if (find_reusable(known, SYMBOL_QUOTIENT, a, divisor, 0, &id)) return false;
  for (const symbol *other; (other = next_reusable(known, SYMBOL_QUOTIENT, a, &searched, &id));) {
    int64_t by = (int64_t)other->number, apart = (int64_t)(a->constant - other->operand->constant);
    bool finer = divisor % by == 0 && apart % by == 0;
    form earlier, rest, digit;
    if (by == divisor || (!finer && by % divisor)) continue;
    if (!quotient_symbol(known, SYMBOL_QUOTIENT, other->operand, by, &earlier) || !earlier.count)
      continue;
    if (finer) {
      earlier.constant += apart / by;
      return divide_form(known, SYMBOL_QUOTIENT, &earlier, divisor / by, out);
    }
    return form_combine(&rest, a, 1, &earlier, -by, FORM_EXACT) &&
           quotient_symbol(known, SYMBOL_QUOTIENT, &rest, divisor, &digit) &&
           form_combine(out, &earlier, by / divisor, &digit, 1, FORM_EXACT);
  }
  return false;
}

// The terms that the divisor divides need no symbol.
static bool divide_form(facts *known, symbol_kind kind, const form *a, int64_t divisor, form *out) {
  form whole = form_constant(divide_down(a->constant, divisor));
  form rest = form_constant(a->constant - whole.constant * divisor), quotient;
  for (int i = 0; i < a->count; i++)
    if (a->factors[i] % divisor)
      form_append(&rest, a->symbols[i], a->factors[i]);
    else
      form_append(&whole, a->symbols[i], a->factors[i] / divisor);
  int64_t common = gcd(form_gcd(&rest), divisor);
  rest.constant = divide_down(rest.constant, common);
  for (int i = 0; i < rest.count; i++) rest.factors[i] /= common;
  return ((kind == SYMBOL_QUOTIENT && divide_further(known, &rest, divisor / common, &quotient)) ||
          quotient_symbol(known, kind, &rest, divisor / common, &quotient)) &&
         form_combine(out, &whole, 1, &quotient, 1, FORM_EXACT);
}

form integer_quotient(facts *known, const form *exact, wide divisor) {
  if (divisor == 1) return *exact;
  interval range = quotients_of(integer_range(known, exact), divisor);
  form quotient;
  if (!is_point(range) && divisor <= two_to(FORM_FACTOR_BITS) &&
      divide_form(known, SYMBOL_QUOTIENT, exact, (int64_t)divisor, &quotient))
    return quotient;
  return integer_between(known, range, 1, is_loose(known, exact));
}

// How often values in a range have overflowed the type.
static interval wraps_of(interval range, integer_type type) {
  wide least = type_range(type.bits, type.is_signed).low;
  return (interval){(range.low - least) >> type.bits, (range.high - least) >> type.bits};
}

// Leaves in `exact` a congruent form, which is the exact value if the count is 0.
static wide count_wraps(const facts *known, const form *a, integer_type type, form *exact) {
  *exact = form_wrapped(a, type.bits);
  if (!exact->count && exact->constant < 0 && !type.is_signed) exact->constant += two_to(type.bits);
  if (!exact->count || known->table->guessing) return 0;
  interval rough = range_roughly(known, exact);
  if (is_within(rough, type_range(type.bits, type.is_signed))) return 0;
  interval wraps = wraps_of(rough, type);
  if (!is_point(wraps)) wraps = wraps_of(integer_range(known, exact), type);
  if (wide_abs(wraps.low) > two_to(32)) return infinity();
  exact->constant -= wraps.low * two_to(type.bits);
  return wraps.high - wraps.low;
}

bool integer_fits(const facts *known, const form *a, integer_type type, form *exact) {
  return count_wraps(known, a, type, exact) == 0;
}

// Only the low bits that all its values share are kept.
static form read_as_symbol(facts *known, const form *a, integer_type type) {
  form held = form_wrapped(a, type.bits);
  int64_t common = form_gcd(&held), step = common & -common;
  symbol_id id;
  if (!find_reusable(known, SYMBOL_WRAPPED, &held, !type.is_signed, type.bits, &id)) {
    interval range = quotients_of(type_range(type.bits, type.is_signed), step);
    symbol *made = new_function(known, SYMBOL_WRAPPED, range, &held, !type.is_signed, &id);
    made->bits = type.bits;
    made->loose = true;
  }
  form value = form_constant(held.constant & (step - 1));
  form_append(&value, id, step);
  return value;
}

static bool subtract_wraps(facts *known, form *a, integer_type type) {
  form from_least = *a, wraps;
  from_least.constant -= type_range(type.bits, type.is_signed).low;
  int64_t period = INT64_C(1) << type.bits;
  return divide_form(known, SYMBOL_WRAPS, &from_least, period, &wraps) &&
         form_combine(a, a, 1, &wraps, -period, FORM_EXACT);
}

form integer_read(facts *known, const form *a, integer_type type) {
  form exact;
  wide wraps = count_wraps(known, a, type, &exact);
  if (!wraps || (wraps <= 2 && type.bits <= 32 && subtract_wraps(known, &exact, type)))
    return exact;
  // Both readings share the signed one's symbol, so that a guard on either bounds the other.
  form held = read_as_symbol(known, a, (integer_type){type.bits, true});
  if (type.is_signed) return held;
  if (integer_fits(known, &held, type, &exact) ||
      (type.bits <= 32 && subtract_wraps(known, &exact, type)))
    return exact;
  return read_as_symbol(known, a, type);
}

static const symbol *lone_symbol(const facts *known, const form *a, symbol_kind kind) {
  if (a->count != 1 || a->factors[0] != 1 || a->constant) return NULL;
  const symbol *subject = symbol_at(known, a->symbols[0]);
  return subject->kind == kind ? subject : NULL;
}

// exact * multiplier / 2^shift, rounded down, which must fit 64 bits. This is how compilers divide
// by a constant, and it is recognised wherever the multiplier's error is too small to show.
static form scale_down(facts *known, const form *exact, wide multiplier, int shift) {
  interval range = integer_range(known, exact);
  wide low, high, error;
  if (range.low >= 0 && multiplier > 0) {
    wide divisor = divide_up(two_to(shift), multiplier);
    if (!__builtin_mul_overflow(multiplier * divisor - two_to(shift), range.high, &error) &&
        error < two_to(shift))
      return integer_quotient(known, exact, divisor);
  }
  if (__builtin_mul_overflow(range.low, multiplier, &low) ||
      __builtin_mul_overflow(range.high, multiplier, &high))
    return integer_unknown(known, 64);
  range = (interval){wide_min(low, high) >> shift, wide_max(low, high) >> shift};
  if (is_point(range) || !is_below_power(range, 64)) return integer_between(known, range, 1, true);
  symbol_id id;
  new_function(known, SYMBOL_SCALED, range, exact, multiplier, &id)->bits = shift;
  return form_symbol(id);
}

// A multiplier too large for its register is applied in two steps, the second of them an add.
static bool add_back(facts *known, const form *scaled, const form *b, int bits, form *sum) {
  const symbol *product = lone_symbol(known, scaled, SYMBOL_SCALED);
  if (!product || product->bits != bits || product->number >= 0) return false;
  form operand = form_wrapped(product->operand, bits), added = form_wrapped(b, bits);
  if (!form_equal(&operand, &added)) return false;
  *sum = scale_down(known, product->operand, product->number + two_to(bits), bits);
  return true;
}

static form add_ranges(facts *known, const form *a, const form *b, int64_t times, int bits) {
  interval left = integer_range(known, a), right = integer_range(known, b);
  if (!can_scale(right, times)) return integer_unknown(known, bits);
  return integer_between(known, interval_add(left, interval_scale(right, times)), 1, true);
}

form integer_add(facts *known, const form *a, const form *b, int64_t times, int bits) {
  form sum;
  if (!b->count && (a->count != 1 || !lone_symbol(known, a, SYMBOL_SCALED))) {
    sum = *a;
    sum.constant = wrapped((uint64_t)a->constant + (uint64_t)b->constant * (uint64_t)times, bits);
    return sum;
  }
  if (times == 1 && (add_back(known, a, b, bits, &sum) || add_back(known, b, a, bits, &sum)))
    return sum;
  if (form_combine(&sum, a, 1, b, times, bits)) return sum;
  return add_ranges(known, a, b, times, bits);
}

form integer_times(facts *known, const form *a, int64_t times, int bits) {
  if (!a->count) return form_constant(wrapped((wide)(int64_t)a->constant * times, bits));
  form zero = form_constant(0);
  return integer_add(known, &zero, a, wrapped(times, bits), bits);
}

// The greatest number known to divide every value of a form.
static int64_t divisor_of(const form *a) {
  if (wide_abs(a->constant) > two_to(FORM_FACTOR_BITS)) return 1;
  return gcd(form_gcd(a), (int64_t)a->constant);
}

static bool multiply_ranges(interval a, interval b, interval *product) {
  if (!can_scale(a, b.low) || !can_scale(a, b.high)) return false;
  *product = interval_hull(interval_scale(a, b.low), interval_scale(a, b.high));
  return true;
}

form integer_multiply(facts *known, const form *a, const form *b, integer_type type) {
  if (!b->count) return integer_times(known, a, wrapped(b->constant, 64), type.bits);
  if (!a->count) return integer_times(known, b, wrapped(a->constant, 64), type.bits);
  interval left = integer_range(known, a), right = integer_range(known, b), product;
  if (is_point(right)) return integer_times(known, a, wrapped(right.low, 64), type.bits);
  if (is_point(left)) return integer_times(known, b, wrapped(left.low, 64), type.bits);
  if (!multiply_ranges(left, right, &product) || !is_below_power(product, 64))
    return integer_unknown(known, type.bits);
  wide step = (wide)divisor_of(a) * divisor_of(b);
  return integer_between(known, product, step < INT32_MAX ? (int64_t)step : 1,
                         is_loose(known, a) || is_loose(known, b));
}

form integer_multiply_high(facts *known, const form *a, const form *b, integer_type type) {
  form left = integer_read(known, a, type), right = integer_read(known, b, type);
  if (!right.count) return scale_down(known, &left, right.constant, type.bits);
  if (!left.count) return scale_down(known, &right, left.constant, type.bits);
  interval range = integer_range(known, &right), product;
  if (is_point(range)) return scale_down(known, &left, range.low, type.bits);
  if (!multiply_ranges(integer_range(known, &left), range, &product))
    return integer_unknown(known, type.bits);
  return integer_between(known, quotients_of(product, two_to(type.bits)), 1, true);
}

// Division truncates, so it is a quotient only where the dividend keeps one sign.
static bool divide_exactly(facts *known, const form *a, interval range, wide divisor, form *out) {
  if (range.low < 0 && range.high > 0) return false;
  form dividend = *a;
  if (range.low < 0) dividend.constant += wide_abs(divisor) - 1;
  *out = integer_quotient(known, &dividend, wide_abs(divisor));
  return divisor > 0 || form_scale(out, out, -1, FORM_EXACT);
}

form integer_divide(facts *known, const form *a, const form *b, integer_type type) {
  form dividend = integer_read(known, a, type), divisor = integer_read(known, b, type), quotient;
  interval top = integer_range(known, &dividend), by = integer_range(known, &divisor);
  if (is_point(by) && by.low && divide_exactly(known, &dividend, top, by.low, &quotient))
    return quotient;
  if (by.low <= 0) return integer_unknown(known, type.bits);
  interval range = {top.low / (top.low < 0 ? by.low : by.high),
                    top.high / (top.high < 0 ? by.high : by.low)};
  return integer_between(known, range, 1, is_loose(known, a) || is_loose(known, b));
}

form integer_remainder(facts *known, const form *a, const form *b, integer_type type) {
  form dividend = integer_read(known, a, type), divisor = integer_read(known, b, type), rest;
  interval top = integer_range(known, &dividend), by = integer_range(known, &divisor);
  if (by.low <= 0) return integer_unknown(known, type.bits);
  if (top.low >= 0 && top.high < by.low) return dividend;
  bool may_be_any = is_loose(known, &dividend) && top.high - top.low >= by.low; // as a hash's is
  if (!may_be_any && is_point(by) && by.low <= two_to(FORM_FACTOR_BITS) &&
      divide_exactly(known, &dividend, top, by.low, &rest) &&
      form_combine(&rest, &dividend, 1, &rest, -(int64_t)by.low, FORM_EXACT))
    return rest;
  interval range = {wide_max(wide_min(top.low, 0), 1 - by.high),
                    wide_min(wide_max(top.high, 0), by.high - 1)};
  return integer_between(known, range, 1, is_loose(known, a) || is_loose(known, b));
}

static interval shift_counts(facts *known, const form *count, int most) {
  form exact = integer_read(known, count, (integer_type){32, false});
  interval range = integer_range(known, &exact);
  return (interval){wide_max(0, wide_min(range.low, most)),
                    wide_max(0, wide_min(range.high, most))};
}

form integer_shift_left(facts *known, const form *a, const form *b, integer_type type) {
  if (!b->count && b->constant >= 0 && b->constant < type.bits)
    return integer_times(known, a, wrapped(two_to((int)b->constant), 64), type.bits);
  interval counts = shift_counts(known, b, type.bits);
  interval powers = {two_to((int)counts.low), two_to((int)counts.high)};
  form power = integer_between(known, powers, counts.low < 32 ? (int64_t)powers.low : 1, true);
  return integer_multiply(known, a, &power, type);
}

form integer_shift_right(facts *known, const form *a, const form *b, integer_type type) {
  interval counts = shift_counts(known, b, type.bits);
  form exact = integer_read(known, a, type);
  int shift = (int)counts.low;
  if (!is_point(counts)) {
    interval range = integer_range(known, &exact);
    range = interval_hull(quotients_of(range, two_to(shift)),
                          quotients_of(range, two_to((int)counts.high)));
    return integer_between(known, range, 1, true);
  }
  const symbol *scaled = lone_symbol(known, &exact, SYMBOL_SCALED);
  if (scaled && scaled->bits + shift < 126)
    return scale_down(known, scaled->operand, scaled->number, scaled->bits + shift);
  int64_t multiplier = divisor_of(&exact);
  if (exact.count && shift >= 16 && multiplier >> shift / 2 && multiplier < two_to(shift)) {
    exact.constant /= multiplier;
    for (int i = 0; i < exact.count; i++) exact.factors[i] /= multiplier;
    return scale_down(known, &exact, multiplier, shift);
  }
  return integer_quotient(known, &exact, two_to(shift));
}

form integer_join(facts *a_known, const form *a, facts *b_known, const form *b, int bits) {
  form left = form_wrapped(a, bits), right = form_wrapped(b, bits), shared = form_constant(0);
  for (int i = 0; i < left.count && shared.count < FORM_MAX_TERMS - 1; i++)
    if (form_factor(&right, left.symbols[i]) == left.factors[i])
      form_append(&shared, left.symbols[i], left.factors[i]);
  shared.constant = left.constant;
  if (!form_combine(&left, &left, 1, &shared, -1, bits) ||
      !form_combine(&right, &right, 1, &shared, -1, bits))
    return integer_unknown(a_known, bits);
  interval range = interval_hull(integer_range(a_known, &left), integer_range(b_known, &right));
  if (!is_below_power(range, 64)) return integer_unknown(a_known, bits);
  form rest = integer_between(a_known, range, gcd(divisor_of(&left), divisor_of(&right)), true);
  return integer_add(a_known, &shared, &rest, 1, bits);
}
