// Forms: a constant plus a few multiples of symbols, each of which stands for some integer.
// A form is used either exactly, or modulo 2^bits as the content of a register.
//
// Factors are at most 2^56, constants 2^100 and symbols 2^64, so that no value leaves 128 bits.
// An operation that would pass a limit fails instead.
#pragma once
#include "runtime/footprint/domain/interval.h"

enum { FORM_MAX_TERMS = 10, FORM_FACTOR_BITS = 56, FORM_EXACT = 0 };

// Symbols are numbered in the order in which they were made.
typedef uint32_t symbol_id;

typedef struct {
  wide constant;
  int count;
  symbol_id symbols[FORM_MAX_TERMS]; // ascending
  int64_t factors[FORM_MAX_TERMS];   // never zero
} form;

static inline form form_constant(wide constant) {
  form made;
  made.constant = constant;
  made.count = 0;
  return made;
}

static inline form form_symbol(symbol_id symbol) {
  form made = form_constant(0);
  made.count = 1;
  made.symbols[0] = symbol;
  made.factors[0] = 1;
  return made;
}

// The form has a term.
static inline symbol_id form_newest(const form *a) {
  return a->symbols[a->count - 1];
}

// Appends a term whose symbol is newer than the others. There must be room.
static inline void form_append(form *a, symbol_id symbol, int64_t factor) {
  if (!factor) return;
  a->symbols[a->count] = symbol;
  a->factors[a->count++] = factor;
}

// 0 if it has no such term.
static inline int64_t form_factor(const form *a, symbol_id symbol) {
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] == symbol) return a->factors[i];
  return 0;
}

static inline bool form_same_terms(const form *a, const form *b) {
  if (a->count != b->count) return false;
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] != b->symbols[i] || a->factors[i] != b->factors[i]) return false;
  return true;
}

// out = a * a_times + b * b_times, modulo 2^bits unless that is FORM_EXACT. `out` may be an
// operand, and is unchanged on failure.
bool form_combine(form *out, const form *a, int64_t a_times, const form *b, int64_t b_times,
                  int bits);
bool form_scale(form *out, const form *a, int64_t times, int bits);

// Replaces a symbol by a form, on the terms of form_combine.
bool form_substitute(form *out, const form *a, symbol_id symbol, const form *by, int bits);

// The congruent form whose constant and factors are nearest to zero.
form form_wrapped(const form *a, int bits);

int64_t form_gcd(const form *a); // of the factors; 0 for a constant
bool form_equal(const form *a, const form *b);

// The m for which each term of `part`, times m, is a term of `whole`; 0 if there is none.
int64_t form_multiple(const form *whole, const form *part);
