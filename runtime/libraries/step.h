// What a library call reads and writes, as arrays over a few axes, and the plans that come of
// cutting it along one of them. A plan is refused unless its parts are independent.
//
// Every field here is a whole word, so that steps can be compared as bytes.
#pragma once
#include "runtime/launch/plan.h"

enum { AXES = 4, MAX_OPERANDS = 6 };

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
};

typedef struct {
  int64_t argument; // which of the call's is its address
  uint64_t address;
  int64_t element_bytes, access;
  // If it is written and lacks the axis that is cut, the parts' results are added up as reals of
  // this size. All but one part of each element find zero there. 0 if they cannot be.
  int64_t real_bytes;
  dimension along[AXES]; // up to one with a count of 0
} operand;

typedef struct {
  int64_t extent[AXES];
  int64_t granule; // every cut is at a multiple of it
  double instructions;
  int64_t operand_count;
  operand operands[MAX_OPERANDS];
} step;

// Device i has part i of a step that is cut.
typedef struct {
  int axis, index; // NO_AXIS for the whole step
  int64_t first, count;
} share;

int library_devices(void); // how many can take part: those of this process

int step_width(const step *s, int axis); // how many parts it is cut into
share step_share(const step *s, int axis, int index);

// Whether each operand lies in one allocation. The functions below need that.
bool step_is_located(const step *s);

// The plan may have a refusal. One for the whole step may be on any device. It lasts until
// steps_tidy.
cudaError_t step_plan(const step *s, int axis, plan **out);

// Where a share of an operand starts on a device.
cudaError_t operand_address(const operand *o, share part, int device, int64_t *address);

void steps_tidy(void); // forgets the plans if they are out of date or too many
void steps_close(void);
