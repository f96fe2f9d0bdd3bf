// Evaluates a launch's footprints against the program's real memory, and plans one way to run it.
#pragma once
#include "runtime/execute/kernel.h"
#include "runtime/execute/launch.h"
#include "runtime/memory/known_bounds.h"
#include "runtime/plan/plan.h"

typedef struct {
  uint64_t handle;
  allocation *source;
  byte_range bytes;
} sampled_texture;

typedef struct {
  allocation *allocation;
  value_bounds bounds;
} answer;

typedef struct {
  plan plan;                // first
  const reason *why_opaque; // it may touch anything, and there is no plan
  const reason *why_first;  // it can run only on device 0
  bool needs_rebase;        // elsewhere, it needs the program's own pointer values
  bool wanted_bounds;       // it would have asked about values in memory, had it been allowed
  allocation *awaited;      // it would have asked about this, had that not meant a long wait
  bool samples_any;         // of the textures and surfaces, by the handles of device 0
  uint64_t scene_epoch;     // 0 unless its kernel reads objects
  bool by_trips;            // its parts are groups, of the derived kernel
  bool uneven;              // some blocks may take far longer than others
  bool is_loose;            // a scout might find less
  bool has_lost_site;       // its scout must watch every allocation
  bool was_scouted;         // in vain, unless its plan says that it is
  uint8_t *arguments;       // with which its scout ran
  const bool *relevant;     // of those
  LIST(answer) answers;     // that it rests on
  LIST(argument_word) words;
  LIST(sampled_texture) textures;
  uint64_t epoch;
} launch_plan;

// There are from 1 to MAX_PARTS parts. With `may_ask`, addresses that come from memory are bounded
// by what is there, which waits for the work that writes it.
cudaError_t launch_plan_make(const launch_request *request, const part *parts, size_t count,
                             bool may_ask, launch_plan *out);

// The two halves of that, with another view of the footprints, to which more may be added between.
cudaError_t launch_plan_begin(const launch_request *request, const part *parts, size_t count,
                              footprint_view view, const ptx_slice *slice, launch_plan *out);
cudaError_t launch_plan_finish(const launch_request *request, launch_plan *s);

// The parts on that device may read all of an allocation, and perhaps write it.
bool launch_plan_add_all(launch_plan *s, int device, allocation *a, bool writes);

bool launch_plan_points_at_a_variable(const launch_plan *s);

// Makes it rest on what is in those bytes now.
bool launch_plan_rest_on(launch_plan *s, allocation *a, const bytemap *bytes);

void launch_write_group(const kernel *derived, const trip_group *group, uint8_t *arguments);

// Why its parts cannot run on their devices, or NULL.
const reason *launch_plan_why_not(const launch_plan *s);

// Whether it still describes a launch with the same grid and the same relevant arguments. Bounds of
// bytes that have been written since are asked for again.
bool launch_plan_holds(launch_plan *s, const launch_request *request);

void launch_plan_free(launch_plan *s);
