// One piece of the program's work: a launch, a library call, a copy or a fill. Its kind proposes
// plans, operation_run chooses among them, and run_plan carries one out.
#pragma once

#include "runtime/execute/timing.h"
#include "runtime/order/hold.h"
#include "runtime/order/stream.h"
#include "runtime/report/report.h"

typedef struct operation operation;

typedef enum {
  TO_WEIGH,   // its price is wanted, and any reason why it could not be split
  TO_RUN,     // the proposal holds until the next
  TO_CONFINE, // to run on device 0, whatever later work writes: see hold.h
} purpose;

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
  hold_kind holds;

  const reason *why_whole; // that is plain without a plan
  timed_profile *timed;    // NULL for one that is not weighed, and goes to its data if it can split
  const reason *why_not_yet; // under `auto`, it stays whole for now without being weighed
  double least_share;        // of the whole's time that any part would take
  bool is_new;               // no earlier launch shows that its split fits in memory

  bool is_weighed; // its profile chose its way
  timers timers;   // of the plan that is running
};

cudaError_t operation_run(operation *o);

// For a kind, before each plan that computes: tells the policy what it will move, and sets the
// timers. Of a call's stages, only the first `leads`.
void operation_account(operation *o, const plan *p, bool is_timed, bool leads);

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
