// Sets of integers as a few lattices: start + i0*stride0 + i1*stride1 + ..., each i in [0, count).
// Every operation gives a superset of the exact result. One that would need too many lattices
// marks the set as overflowed, and it then stands for all integers.
#pragma once
#include "runtime/footprint/domain/interval.h"

// Every range that is put into a set lies within 2^LATTICE_BITS of zero, and so do the sums.
enum { LATTICE_MAX_DIMENSIONS = 6, LATTICES_MAX = 40, LATTICE_BITS = 58 };

typedef struct {
  int64_t stride, count;
} lattice_dimension;

typedef struct {
  int64_t start;
  int dimensions;
  lattice_dimension along[LATTICE_MAX_DIMENSIONS]; // ascending strides, counts above 1
} lattice;

typedef struct {
  int count;
  bool overflowed;
  lattice items[LATTICES_MAX];
} lattice_set;

static inline void lattices_clear(lattice_set *set) {
  set->count = 0;
  set->overflowed = false;
}

static inline int64_t lattice_last(const lattice *a) {
  int64_t last = a->start;
  for (int i = 0; i < a->dimensions; i++) last += a->along[i].stride * (a->along[i].count - 1);
  return last;
}

void lattices_add(lattice_set *set, const lattice *added);

// Makes `set` the multiples by `times` of the integers in a range.
void lattices_of_range(lattice_set *set, interval range, int64_t times);

// Makes `set` all the sums of one of its members and such a multiple.
void lattices_extend(lattice_set *set, interval range, int64_t times);

// Adds the members of `from` that lie in a range.
void lattices_add_clipped(lattice_set *set, const lattice_set *from, interval range);

// Makes `set` all the sums of one of its members and `times` one of the other's.
void lattices_sum(lattice_set *set, const lattice_set *other, int64_t times);
