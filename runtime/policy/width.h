// Chooses the program's width: the number of devices that all its work is split over.
//
// Every operation is entered in a timeline for each width. The rule is to change when the time that
// another width would have saved exceeds the cost of changing, so the time lost is within twice the
// unavoidable. Those timelines only hope. So before the program leaves one device, either some
// steps are *rehearsed*: planned as they would be split, and priced with all their moves. Or one
// operation is priced, and pays by itself. Afterwards the clock says what the split saves, and the
// same rule leads back.
#pragma once

#include "runtime/policy/policy.h"

// What an operation asks for, before it is planned for any width.
typedef struct {
  double work;        // seconds on one device
  double least_share; // of that, which any part would take; 1 if it cannot be split
  bool needs_all;     // it is split over all the devices or none
  double bytes;       // that it uses
  double new_bytes;   // of those, that no device holds yet, and that a split would spread for free
  uint64_t *exact, *kind; // its tokens for step.h; NULL for a copy or a fill
} demand;

int width_of(const policy *all, int way);

// For each operation, in this order. The first enters the program's own time since the last one.
// The second enters its demand.
void width_pass(policy *all, double seconds, bool waited);
void width_expect(policy *all, const demand *d);

void width_revise(policy *all, const demand *d, double work); // that it has turned out to have

// Whether operations that take so long on one device would gain by any split.
bool width_is_promising(const policy *all, double work);
// The way that promises most, and what it would cost to start its devices.
int width_best_way(const policy *all);
double width_cost_of_starting(const policy *all, int way);
// Whether the latest operation could pay for a change by itself, if it had `more` work.
bool width_is_tempted(const policy *all, const demand *d, double more);
// Takes what that operation would really gain in the best way, and cost to prepare.
void width_offer(policy *all, const demand *d, double gain, double preparation);

// Sets `next_way` by the rule, or begins a rehearsal.
void width_judge(policy *all);
// Whether waiting for the devices of the next way loses nothing, for the work that is in hand.
bool width_can_wait(const policy *all, const demand *d);
// Whether they have taken so long that their cost has been lost a second time.
bool width_is_overdue(const policy *all);
void width_doubt(policy *all);  // the last rehearsal, since the machine is slower than it thought
void width_change(policy *all); // to the next way
// A bet leaves its uploads on the first device too, so going back is free until work is split. This
// takes what the first large operation would gain, with all its moves.
void width_settle_bet(policy *all, double gain);
void width_insist(policy *all); // on all the devices, since the data needs them

// What the operation takes in the way that is rehearsed, and what that took the host to find.
void width_rehearse(policy *all, duration d, const option *price, double host_seconds);
duration width_hope(const policy *all, const demand *d, int way); // what it would take at best

// After the operation. True if it ended a round.
bool width_conclude(policy *all);
// Takes the clock's time for a stretch of rounds in this era, and the model's for them on one
// device.
void width_learn(policy *all, double seconds, double whole, uint64_t operations);
