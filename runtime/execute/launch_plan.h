// Evaluates a launch's footprints against the program's real memory, and plans one way to run it.
#pragma once
#include "runtime/execute/kernel.h"
#include "runtime/execute/launch.h"
#include "runtime/plan/plan.h"

typedef struct {
  uint64_t handle;
  allocation *source;
  byte_range bytes;
} sampled_texture;

typedef struct {
  plan plan;                // first
  const reason *why_opaque; // it may touch anything, and there is no plan
  const reason *why_first;  // it can run only on device 0
  bool needs_rebase;        // elsewhere, it needs the program's own pointer values
  bool wanted_bounds;       // it would have asked about values in memory, had it been allowed
  allocation *awaited;      // it would have asked about this, had that not meant a long wait
  bool by_trips;            // its parts are groups, of the derived kernel
  bool uneven;              // some blocks may take far longer than others
  LIST(argument_word) words;
  LIST(sampled_texture) textures;
  uint64_t epoch;
} launch_plan;

// There are from 1 to MAX_PARTS parts. With `may_ask`, addresses that come from memory are bounded
// by what is there, which waits for the work that writes it.
cudaError_t launch_plan_make(const launch_request *request, const part *parts, size_t count,
                             bool may_ask, launch_plan *out);

void launch_write_group(const kernel *derived, const trip_group *group, uint8_t *arguments);

// Why its parts cannot run on their devices, or NULL.
const reason *launch_plan_why_not(const launch_plan *s);

// Whether it still describes a launch with the same grid and the same relevant arguments.
bool launch_plan_holds(const launch_plan *s);

void launch_plan_free(launch_plan *s);
