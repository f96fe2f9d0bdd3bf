// Whether to split, and how widely. All of this folder is pure: it is handed plans, prices and
// measured times, keeps what it learns in the caller's structures, and calls no device and no
// clock.
#pragma once

#include "runtime/base/settings.h"
#include "runtime/plan/cost.h"
#include "runtime/policy/step.h"

// The share of its time that a program may lose by us. A way must promise to gain as much, and what
// is tried in vain is not tried again until it is that small a share of what it promises.
#define TOLERATED_LOSS 0.05

// For the driver to compile a variant.
#define SECONDS_TO_COMPILE 0.05

// Homes that were made to match one another: see homes.h.
typedef struct {
  uint64_t id;
  uint64_t uses, last_used; // by plans that it suits, and the policy's runs at the latest
  bool yields;              // a cut by trips made it, so its launch has another way
} division;

enum { DIVISIONS_KEPT = 256 };

// A measured time over the model's. A delay of the host's can only lengthen a time, so the lesser
// of the last two counts.
typedef struct {
  double last, believed; // 0 before any
} slowness;

static inline void slowness_learn(slowness *s, double seen) {
  *s = (slowness){seen, s->last > 0 && s->last < seen ? s->last : seen};
}

// The program's width is 1, 2, 4 and so on, or all the devices. A *way* is the number of one.
enum { WAYS = 7, ON_ONE = 0 };

// What one way has in store for the program: see width.h.
typedef struct {
  timeline hoped; // had the program run so all along, with nothing but halos to move
  double lost;    // the time that it would have saved lately
} prospect;

// Whole steps, which are what is priced and timed.
typedef struct {
  uint64_t operations;
  double whole, bytes;               // their time on one device, and the bytes that they use
  double promised, rehearsed, moves; // in the way that is being rehearsed
  double preparation;                // of each operation, times its rehearsed time
} round_totals;

typedef struct {
  int way; // ON_ONE while there is none
  timeline time;
  double host_seconds; // that it has taken

  double shortfall;   // the share of the promises that the last one did not bear out
  double first_costs; // to prepare the work and move its data, as it found them
  double promised;    // since then
  double patience;    // what must be promised before the next; 0 before the first
} rehearsal;

// What is known of the program as a whole.
typedef struct {
  const machine *machine;
  split_mode mode;
  uint64_t runs;            // of plans that compute
  double mirroring_seconds; // estimated, of every plan so far

  double scouting_seconds; // estimated, while on one device

  int way, next_way; // they differ while devices start
  bool is_offered;   // one operation called for the next, and no rehearsal
  bool is_bet;       // only new data called for this one, and no work has yet borne it out
  uint64_t era;      // grows with each change and rehearsal, which outdate homes and cuts
  unsigned rounds;   // in this era
  step_finder steps;
  round_totals round;
  prospect prospects[WAYS];
  rehearsal rehearsal;
  double backlog;               // the devices' seconds of work when this operation came
  double placed_bytes, placing; // first put on a device: by earlier operations, and by this one

  double unexplained[2]; // the clock's time beyond the model's, for each operation, in the last two
                         // stretches on one device
  slowness pace;         // of split stretches by the clock, over their time on one device
  unsigned stretches;    // that have been timed in this way
  double regathering;    // the seconds that it would take to move the last round's data
  double gained;         // since it was last on one device
  double penalty;        // for splits that lost

  division divisions[DIVISIONS_KEPT]; // the latest, by their ids
  uint64_t last_division;
  uint64_t upheavals; // times that bytes have changed their home
} policy;
