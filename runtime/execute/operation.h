// One piece of the program's work: a launch, a library call, a copy or a fill. Its kind proposes
// plans, operation_run chooses among them, and run_plan carries one out.
#pragma once

#include "runtime/execute/timing.h"
#include "runtime/order/hold.h"
#include "runtime/order/stream.h"
#include "runtime/report/report.h"

#include "runtime/policy/width.h"

typedef struct operation operation;

typedef enum {
  TO_RUN,      // the proposal holds until the next
  TO_CONFINE,  // to run on device 0, whatever later work writes: see hold.h
  TO_DESCRIBE, // only a whole plan is wanted, as far as it can be had without a wait
  TO_WEIGH,    // its price is wanted, and any reason why it could not be split
  TO_REHEARSE, // so are those of a split, which claims homes as if it ran
} purpose;

// What is kept of operations with the same plans. It starts as zeros.
typedef struct {
  uint64_t token;         // see policy/step.h
  uint64_t era, launches; // in that era of the policy
  uint64_t lessons;       // of its profile, when it was last weighed
  bool splits;            // at the program's width, that is better than running whole
  bool is_unsettled;      // it is weighed again at its next launch
  bool has_split;         // so its data is where a split finds it
  double estimate, bytes; // of its whole plan
} habit;

// One way to run an operation. It starts as zeros.
typedef struct {
  plan *plan; // NULL if it may touch anything
  const reason *why_not;
  option price;
} proposal;

typedef struct {
  cudaError_t (*whole)(operation *o, purpose why, proposal *out);
  cudaError_t (*split)(operation *o, int width, purpose why, proposal *out); // over at most so many
  // Hands run_plan each plan of the chosen way, which is whole if it has a `why_not`.
  cudaError_t (*run)(operation *o, proposal *chosen);

  // Optional. Runs the first blocks of a split that has been weighed on one device, and teaches its
  // profile what the whole would take, unless that means a longer wait than `patience`.
  cudaError_t (*try_slice)(operation *o, const proposal *split, double patience);

  // run_plan calls these. The first two are optional, and are for each device before anything
  // moves, and again once it holds its data. A kind has one of the other two.
  cudaError_t (*load)(operation *o, int device);
  cudaError_t (*prepare)(operation *o, queue *q);
  cudaError_t (*run_part)(operation *o, const part *p, queue *q);
  cudaError_t (*run_copies)(operation *o, stream_op *op);
} operation_kind;

struct operation {
  const operation_kind *kind;
  stream *stream;
  const char *name; // for messages and traces; lasts as long as the process
  report_row *row;  // NULL for one that computes nothing
  const char *file; // where it stands in the source, or NULL
  int line;
  bool visible;   // to the host, apart from its use of host memory
  bool is_sequel; // it finishes another, and is not counted apart
  bool prints;
  bool recurs; // a launch of its shape has come before
  hold_kind holds;

  const reason *why_whole; // that is plain without a plan
  demand demand;           // its kind sets `least_share` and `needs_all`, or without `timed`, all
  timed_profile *timed;    // NULL for one that is not weighed, and goes to its data if it can split
  habit *habit;            // if it is timed

  bool is_weighed;          // the policy follows it
  double *recorded_seconds; // where to add its time on the device, for a record; or NULL

  // For the plan that is running.
  stopwatch *watch; // or NULL
  place notes; // where its parts leave theirs, on any device; without an allocation if they do not
  bool is_counting; // its parts are to count, and will run later
};

cudaError_t operation_run(operation *o);

enum {
  MAY_DECLINE = 1, // the caller has another way to run it
  UNREPORTED = 2,  // it is the runtime's own doing
};

// The result for a plan that may decline, if its devices cannot take it. Nothing has run.
#define DECLINED ((cudaError_t)-2)

// Mirrors, runs the parts and merges. If the data cannot fit, it declines or fails with a message,
// and leaves all data intact. With no plan there is one part, on device 0, which gets all data
// first.
cudaError_t run_plan(operation *o, plan *p, unsigned flags);
