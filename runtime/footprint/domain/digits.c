// Gaussian elimination by the remainders of a form's quotients, from the finest to the coarsest.
#include "runtime/footprint/domain/digits.h"

typedef struct {
  symbol_id ids[FORM_MAX_TERMS];
  int count;
} quotient_list;

// Those in its dividends too.
static void add_quotients(const facts *known, const form *a, quotient_list *list) {
  for (int i = 0; i < a->count; i++) {
    const symbol *term = symbol_at(known, a->symbols[i]);
    bool is_new = term->kind == SYMBOL_QUOTIENT && list->count < FORM_MAX_TERMS;
    for (int j = 0; j < list->count; j++) is_new &= list->ids[j] != a->symbols[i];
    if (!is_new) continue;
    int place = list->count++;
    for (; place && symbol_at(known, list->ids[place - 1])->number > term->number; place--)
      list->ids[place] = list->ids[place - 1];
    list->ids[place] = a->symbols[i];
    add_quotients(known, term->operand, list);
  }
}

// Returns the multiple of the digit that it took from the form, or 0.
static int64_t eliminate(form *a, const digit *by) {
  int64_t own = form_factor(a, by->pivot);
  int64_t times = form_factor(&by->sum, by->pivot) > 0 ? own : -own; // that factor is 1 or -1
  return form_combine(a, a, 1, &by->sum, -times, FORM_EXACT) ? times : 0;
}

// The term with the least factor counts the digit. The quotient's own is the next one's.
static bool find_pivot(digit *made, symbol_id quotient) {
  int64_t common = form_gcd(&made->sum);
  bool is_found = false;
  made->sum.constant = 0;
  for (int i = 0; i < made->sum.count; i++) {
    made->sum.factors[i] /= common;
    if (made->sum.symbols[i] == quotient || wide_abs(made->sum.factors[i]) != 1) continue;
    made->pivot = made->sum.symbols[i];
    is_found = true;
  }
  return is_found;
}

int digits_take(const facts *known, form *rest, digit out[FORM_MAX_TERMS]) {
  quotient_list quotients = {.count = 0};
  int count = 0;
  add_quotients(known, rest, &quotients);
  for (int i = 0; quotients.count > 1 && i < quotients.count; i++) {
    const symbol *quotient = symbol_at(known, quotients.ids[i]);
    const form alone = form_symbol(quotients.ids[i]);
    digit *made = &out[count];
    if (!form_combine(&made->sum, quotient->operand, 1, &alone, -(int64_t)quotient->number,
                      FORM_EXACT))
      continue;
    for (int finer = 0; finer < count; finer++) eliminate(&made->sum, &out[finer]);
    if (!find_pivot(made, quotients.ids[i])) continue;
    made->times = eliminate(rest, made);
    count++;
  }
  return count;
}
