// A launch as an operation: what the files that propose, check and run its plans share.
#pragma once

#include "runtime/execute/history.h"
#include "runtime/execute/operation.h"

typedef struct {
  operation operation; // first
  const launch_request *request;
  shape *shape;    // NULL if its kernel may touch anything
  uint32_t sliced; // so many layers of blocks along its slowest axis have run already

  // Of its derived kernel, once trips_prepare has found that it can be cut by trips.
  launch_request trips_request;
  shape *trips_shape;
  bool is_grouped; // it is cut by trips, whether or not on several devices

  launch_plan reach; // if it has no footprints: see reach.h

  // Of its split.
  kernel_form split_form;
  enum {
    AS_PLANNED,
    CHECKED, // it also runs as one GPU would run it, and that result is kept
    IN_TURN, // its parts run one after another
  } manner;
  doubts doubts; // that a check is to settle
  bool fits_whole;

  // Of the plan that is running.
  launch_plan *running; // NULL if it may touch anything
  const launch_request *running_request;
  kernel_form form;
} launch_op;

static inline const launch_request *request_for(const launch_op *l, const launch_plan *planned) {
  return planned && planned->by_trips ? &l->trips_request : l->request;
}

static inline profile *profile_of(const launch_op *l) {
  return &l->operation.timed->profile;
}

// whole.c: on the device that holds most of its data.
cudaError_t whole_propose(operation *o, purpose why, proposal *out);
cudaError_t whole_fits(const launch_op *l, bool *out);

// cut.c finds the layout that moves least, and is told of the plan that then runs.
typedef struct {
  layout layout;
  launch_plan *planned; // NULL if no layout is safe
  const reason *why_not;
} split;

cudaError_t cut_find_best(launch_op *l, int width, split *out);
option cut_price(const launch_op *l, const launch_plan *planned);
void cut_note_run(const launch_op *l, const plan *p);

// split.c: by that layout.
cudaError_t split_propose(operation *o, int width, purpose why, proposal *out);

// observe.c may replace a loose plan for a layout, or with NULL for the whole, by a scouted one.
bool observe_is_possible(const launch_op *l, const launch_plan *s);
cudaError_t observe(launch_op *l, const layout *cut, move_cost at_stake, purpose why,
                    launch_plan *s);

// trips.c. The first sets `trips_shape`, unless the launch cannot be cut so, or its partials would
// be too many for that much data. The last follows so many groups.
cudaError_t trips_prepare(launch_op *l, double data_bytes);
cudaError_t trips_fix_grouping(launch_op *l);
const reason *trips_why_not_ready(const launch_op *l);
double trips_partial_bytes(const launch_op *l); // of one group
cudaError_t trips_finish(const launch_op *l, uint32_t groups);

// doubt.c lets a split go ahead only as far as the evidence allows. It sets the manner, or a
// `why_not`, and may renew the split's plan.
cudaError_t doubt_split(launch_op *l, purpose why, split *found);

// slice.c times the first blocks of a launch. The second gives the blocks of a part that are left.
cudaError_t slice_try(operation *o, const proposal *split_up, double patience);
part slice_rest_of(const launch_op *l, part p);

cudaError_t launch_record(launch_op *l); // record_launch.c

// check.c. The first may decline. The second is for data that no one device holds: each part sees
// all that those before it wrote.
cudaError_t check_launch(launch_op *l, launch_plan *split_up);
cudaError_t launch_in_turn(launch_op *l, unsigned flags);
bool check_fits(const plan *split_up); // the copy that it keeps of all that the launch may write

// parts.c gives each part the offsets, pointers and handles of its device.
cudaError_t parts_run(launch_op *l, launch_plan *planned, kernel_form form, unsigned flags);
cudaError_t parts_write_variables(const kernel *k, const ptx_variant *variant, int device,
                                  uint8_t *arguments);
cudaError_t parts_load(operation *o, int device);
cudaError_t parts_prepare(operation *o, queue *q);
cudaError_t parts_launch(operation *o, const part *p, queue *q);
