// Whether to split, and how widely. All of this folder is pure: it is handed plans, prices and
// measured times, keeps what it learns in the caller's structures, and calls no device and no
// clock.
#pragma once

#include "runtime/base/settings.h"
#include "runtime/plan/cost.h"
#include "runtime/policy/step.h"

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
  timeline hoped;     // had the program run so all along, with nothing but halos to move
  double lost;        // the time that it would have saved lately
  double unrehearsed; // what it promised of that since its last rehearsal
  double shortfall;   // the share of such promises that the rehearsal did not bear out
  double first_costs; // to prepare its work and move its data, as rehearsed
  double patience;    // what it must promise before the next; 0 before the first
} prospect;

// Whole steps, which are what is priced and timed.
typedef struct {
  uint64_t operations;
  double whole, spent; // on one device, and as it ran
  double promised;     // by the way that is being rehearsed
  double rehearsed, moves;
  double bytes; // that its operations use
} round_totals;

// What is known of the program as a whole.
typedef struct {
  const machine *machine;
  split_mode mode;
  uint64_t runs;            // of plans that compute
  double mirroring_seconds; // estimated, of every plan so far

  int way, next_way; // they differ while devices start
  int rehearsed_way; // ON_ONE while there is no rehearsal
  uint64_t era;      // grows with each change and rehearsal, which outdate homes and cuts
  unsigned rounds;   // in this era
  step_finder steps;
  round_totals round;
  prospect prospects[WAYS];
  timeline actual, rehearsed;
  slowness by_the_clock[2];         // of rounds: whole, and split
  double placed_bytes, placing;     // first put on a device: by earlier operations, and by this
  double regathering;               // the seconds that it would take to move the last round's data
  double rehearsing;                // the host's time that the present rehearsal has taken
  double unclocked, unclocked_gain; // spent and gained in this era, before the clock's word
  double gained;                    // since it was last whole
  double penalty;                   // for splits that lost

  division divisions[DIVISIONS_KEPT]; // the latest, by their ids
  uint64_t last_division;
  uint64_t upheavals; // times that bytes have changed their home
} policy;
