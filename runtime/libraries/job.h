// Chooses how a library call runs, whole or split in one of the ways that it offers, and runs it.
//
// How a call is cut shows in the last bits of its result. So under MGPU_SPLIT=auto its shape alone
// decides that, and timings decide only whether the parts run on several devices or on one.
#pragma once
#include "runtime/launch/pace.h"
#include "runtime/libraries/library.h"
#include "runtime/libraries/step.h"

enum { MAX_STAGES = 2 };

typedef struct {
  const step *step; // NULL for none
  int axis;
} stage;

// A way to split a call: stages that run one after the other.
typedef struct {
  stage stages[MAX_STAGES];
  double exchanged_bytes; // of which each device sends every other a share between the stages
} method;

// What has been learnt of calls that are alike. A zeroed one is new.
typedef struct {
  pace *pace;
  int method;
} habit;

typedef struct job job;

// One library call to make. `words` are the program's, with the operands' addresses replaced.
typedef struct {
  const step *step;
  share share;
  queue *queue;
  int64_t stream;
  int64_t words[MAX_ARGUMENTS];
} job_part;

struct job {
  library_call *call;
  cudaError_t (*run)(job *j, job_part *p); // sets the call's status
  bool visible;                            // the host could see it overtake earlier work

  // These are for job_run.
  const step *whole;
  method methods[AXES];
  int method_count;
  const char *why_indivisible; // a better reason than its size, if no method divides it
  bool is_entrywise;           // however it is cut, its result has the same bits
  habit *habit;
  double preparation; // the seconds that it would take to ready the library for a first split

  pace *paced;       // the habit's, if that chose how it runs
  bool is_grouped;   // it runs by its one method, whether or not on several devices
  stopwatch *timing; // of the stage that is running
  int parts_run;     // of its last stage
};

// Every step must be located.
cudaError_t job_run(job *j, stream *s);

// Runs it on device 0, which first gets every allocation that one of these arguments points into,
// or all of them if an argument points to addresses. `arguments` has a bit for each.
cudaError_t job_gather(job *j, stream *s, uint32_t arguments, const char *why_not);

void habit_forget(habit *h); // also lets go of what it has on the devices
