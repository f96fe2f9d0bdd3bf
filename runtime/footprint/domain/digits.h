// A flat index that is taken apart by several divisions has digits, which vary independently. An
// address that puts them together in another order is tight only as a sum of those.
#pragma once

#include "runtime/footprint/domain/facts.h"

typedef struct {
  form sum;
  int64_t times;
  symbol_id pivot; // which later digits and the rest do not have
} digit;

// Moves multiples of digits out of `rest`, and returns how many. Their sum with it stays the same.
int digits_take(const facts *known, form *rest, digit out[FORM_MAX_TERMS]);
