// The per-device loop: mirror for each device, run each part, merge.
#pragma once
#include "runtime/launch/laps.h"
#include "runtime/launch/plan.h"
#include "runtime/launch/report.h"
#include "runtime/launch/stopwatch.h"
#include "runtime/order/hold.h"

// What is timed of one run. Any of them may be NULL.
typedef struct {
  stopwatch *work, *mirroring;
  laps *laps;
} timers;

typedef struct {
  const char *name; // for messages and traces; lasts as long as the process
  bool visible;     // to the host, apart from its use of host memory
  void *context;
  // Optional. Called for each device before anything moves, and again once it holds its data.
  cudaError_t (*load)(void *context, int device);
  cudaError_t (*prepare)(void *context, queue *q);
  // Puts one part's work in its device's queue.
  cudaError_t (*run)(void *context, const part *p, queue *q);
  report_row *row; // optional: gains its time, its axis, its merges and its bytes
  timers timers;
  hold_kind holds;
  bool prints;
  bool may_decline; // the caller has another way to run it
} work;

// The result for work that may decline, if its devices cannot take it. Nothing has run.
#define DECLINED ((cudaError_t)-2)
#define NO_ROOM_TO_SPLIT "its devices have no room for its split"

// If its data cannot fit, declines or fails with a message, and leaves all data intact.
cudaError_t run_plan(stream *s, plan *p, const work *w);

// For work that may touch anything: it runs as `whole` on device 0, which gets all data first.
cudaError_t run_opaque(stream *s, const part *whole, const work *w);

// Whether each of its devices has as much memory as it needs there.
bool plan_fits(const plan *p);
