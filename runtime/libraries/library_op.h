// A library call as an operation: whole, or split in one of the ways that it offers.
//
// How a call is cut shows in the last bits of its result. So under MGPU_SPLIT=auto its shape alone
// decides that, and timings decide only whether the parts run on several devices or on one.
#pragma once

#include "runtime/execute/operation.h"
#include "runtime/libraries/call_plans.h"
#include "runtime/libraries/library.h"

#include "runtime/base/table.h"

enum { MAX_STAGES = 2 };

// To make a handle and load a kernel or two, on one more device.
#define SECONDS_TO_READY_A_LIBRARY 0.004

typedef struct {
  array_call *arrays; // NULL for none
  int axis;
} stage;

// A way to split a call: stages that run one after the other.
typedef struct {
  stage stages[MAX_STAGES];
  double exchanged_bytes; // of which each device sends every other a share between the stages
} method;

// What has been learnt of calls that are alike. A zeroed one is new.
typedef struct {
  timed_profile *timed;
  habit habit;
  int method;
} call_history;

typedef struct library_op library_op;

// One library call to make. `words` are the program's, with the operands' addresses replaced.
typedef struct {
  const array_call *arrays;
  share share;
  queue *queue;
  int64_t stream;
  int64_t words[MAX_ARGUMENTS];
} library_part;

struct library_op {
  operation operation; // first
  library_call *call;
  cudaError_t (*run)(library_op *j, library_part *p); // sets the call's status

  // These are for library_op_run.
  array_call *whole;
  method methods[AXES];
  int method_count;
  const reason *why_indivisible; // a better reason than its size, if no method divides it
  bool is_entrywise;             // however it is cut, its result has the same bits
  call_history *history;
  double preparation; // the seconds that it would take to ready the library for a first split

  bool is_grouped; // it runs by its one method, whether or not on several devices
  int method;      // of its split
  stage stage;     // that is running
  int share;       // if one device runs all the stage's shares, the one that is running; else -1
  int parts_run;   // of its last stage
};

// For a library with a handle on each device that it has used, and 0 on the others.
double library_preparation(const int64_t handles[MAX_DEVICES]);
void library_close_handles(int64_t handles[MAX_DEVICES], const library_function *destroy);

// Each of its stages must be located.
cudaError_t library_op_run(library_op *j, stream *s);

// Runs it on device 0, which first gets every allocation that one of these arguments points into,
// or all of them if an argument points to addresses. `arguments` has a bit for each.
cudaError_t library_op_gather(library_op *j, stream *s, uint64_t arguments, const reason *why_not);

// The two steps of that, which are false if the call may touch anything. The second is for an
// address that is no argument.
bool library_op_add_arguments(library_op *j, uint64_t arguments, array_call *all);
bool library_op_add_address(array_call *all, uint64_t address, bool is_written);

// The same for these operands, or with NULL for all allocations.
cudaError_t library_op_gather_arrays(library_op *j, stream *s, array_call *all,
                                     const reason *why_not);

// Of calls that differ only in their addresses, and little in their sizes. NULL for want of memory.
call_history *call_history_in(table *histories, const library_call *call, const array_call *s);
void call_histories_forget(table *histories); // but keeps them

void call_history_forget(call_history *h); // also lets go of what it has on the devices
