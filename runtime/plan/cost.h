// Estimates, in seconds, of what a plan takes.
#pragma once
#include "runtime/plan/plan.h"

// Of its slowest device, from instruction counts and bytes alone. It is never 0, even for NULL.
double cost_of_work(const plan *p);

typedef struct {
  double bytes;   // between devices
  double seconds; // that the devices spend on it
  double calls;   // that the host makes for it
} move_cost;

// To mirror its data from where the directory says that it is now.
move_cost cost_of_mirroring(const plan *p);
move_cost cost_of_mirroring_use(const machine *on, plan_use *use);

move_cost cost_of_merging(const plan *p);
double merge_bytes_from_each(const plan *p, const merge *m); // of its other writers
double merge_mark_bytes(const merge *m);                     // of those, the marks
move_cost cost_of_halos(const machine *on, int width);       // of next to no bytes

// For each of that many devices to send every other an equal share of its part of the bytes.
move_cost cost_of_exchange(const machine *on, double bytes, int width);

// What it would take to run a launch or a library call one way.
typedef struct {
  int width;    // how many devices it runs on
  bool fits;    // in their memory
  double work;  // as cost_of_work has it
  double share; // of the instructions, that its busiest device has
  double calls;
  move_cost mirroring;
  move_cost exchange; // the mirroring between its stages, wherever its data lies
  move_cost merging;
  double replicated_bytes;
  double away_bytes;        // that it takes from their homes, and other work will take back
  double idle_instructions; // by which its busiest device exceeds an even share, by design
  double preparation;       // once: compiling, checking, readying a library
} option;

// The runtime's own bookkeeping for a split launch, on the host.
#define SECONDS_TO_SPLIT 8e-6

// The host queues the next operation while the devices run this one.
typedef struct {
  double host, devices;
} duration;

static inline double duration_alone(duration d) {
  return d.host > d.devices ? d.host : d.devices;
}

// `work` is in seconds, and takes the place of the option's estimate.
duration cost_of_option(const machine *on, const option *o, double work, move_cost mirroring);

// The time of a split's longest part, if the whole takes that long and was estimated so.
double cost_of_longest_part(const option *split, double seconds, double estimate);

// Of work that takes that long on one device, if it were shared evenly and only halos moved.
duration cost_at_best(const machine *on, double work, double least_share, int width);

// When the host and the devices will have done all that they have been given.
typedef struct {
  double host, devices;
} timeline;

// These return by how much that puts off the end. The second is for the program's own time, which
// may follow a wait for so many devices.
double timeline_add(timeline *t, duration d);
double timeline_pass(timeline *t, const machine *on, double seconds, int awaited);

// For a plan of one stage. The first leaves out all that depends on where data lies.
option option_by_shape(const plan *p);
option option_of(const plan *p);

double plan_data_bytes(const plan *p);
double plan_new_bytes(const plan *p); // that no device holds yet
uint64_t plan_pieces(const plan *p);  // the rectangles that its bytes are made of

// The largest share of an allocation's bytes that just two neighbouring devices want.
double plan_halo_share(const plan *p);

// The bytes that several devices want. Where those change, they must be moved at every launch.
double plan_replicated_bytes(const plan *p);

uint64_t plan_shared_bytes(const plan_use *use); // that devices touch, beyond the first for each

bool plan_merges_reals(const plan *p); // by adding them

// Whether its devices already hold all that it wants.
bool plan_is_in_place(const plan *p);

// The device that holds most of a one-device plan's data.
int plan_best_device(const plan *p);

static inline move_cost moves_added(move_cost a, move_cost b) {
  return (move_cost){a.bytes + b.bytes, a.seconds + b.seconds, a.calls + b.calls};
}

static inline move_cost moves_scaled(move_cost m, double factor) {
  return (move_cost){factor * m.bytes, factor * m.seconds, factor * m.calls};
}
