// What a library call reads and writes, as arrays over a few axes, and the plans that come of
// cutting it along one of them. A plan is refused unless its parts are independent.
//
// Every field here is a whole word, so that calls can be compared as bytes.
#pragma once

#include "runtime/plan/plan.h"

enum { AXES = 4, MAX_OPERANDS = 10 };

// In place of an axis: one that is never cut, and one with an element for each part.
enum { NO_AXIS = -1, EACH_PART = AXES };

// As in BLAS, a negative stride runs backwards from the far end of the array.
typedef struct {
  int64_t axis, stride, count;
} dimension;

enum {
  READS = 1,
  WRITES = 2,
  OVERWRITES = 4, // every byte, so that the old values need not be brought
  ANYWHERE = 8,   // in its allocation, whatever its dimensions
  SCRATCH = 16,   // every part has all of it to itself, and its values are nobody's
  BACKED = 32,    // all of it, for each part, whatever that reads
};

typedef struct {
  int64_t argument; // which of the call's is its address
  uint64_t address;
  allocation *allocation; // in which it lies; needed only for planning
  int64_t element_bytes, access;
  // If it is written and lacks the axis that is cut, the parts' results are added up as reals of
  // this size. All but one part of each element find zero there. 0 if they cannot be.
  int64_t real_bytes;
  dimension along[AXES]; // up to one with a count of 0
  // If not NULL, what each part reads of it, by the part's index, where its dimensions say too
  // much.
  const bytemap *of_parts;
} operand;

typedef struct {
  int64_t extent[AXES];
  int64_t granule; // every cut is at a multiple of it
  double instructions;
  int64_t operand_count;
  operand operands[MAX_OPERANDS];
  uint32_t granules[MAX_DEVICES]; // of each device along `uneven_axis`; all zero if it has none
  int64_t uneven_axis;
  int64_t has_fixed_shares; // that its extents alone decide
  int64_t version;          // tells calls apart whose `of_parts` differ
} array_call;

// Device i has part i of a call that is cut.
typedef struct {
  int axis, index; // NO_AXIS for the whole call
  int64_t first, count;
} share;

int array_call_width(const machine *on, const array_call *s,
                     int axis); // how many parts it is cut into
share array_call_share(const machine *on, const array_call *s, int axis, int index);

// The bytes of the operands that such a cut would not leave in one slab on each device.
double array_call_striped_bytes(const array_call *s, int axis);

bool operand_lies_within(const operand *o, const allocation *a);
// Where a share of it starts in its allocation.
int64_t operand_offset(const operand *o, const allocation *a, share part);

// Into an empty plan, which may get a refusal. False for want of memory.
bool plan_array_call(plan *p, const array_call *s, int axis);
