// Judges the ways to run an operation by their prices.
#pragma once

#include "runtime/policy/profile.h"

// The seconds gained by splitting an operation at the program's width. Data that has yet to be
// spread is the whole program's cost, so a split's mirroring counts only if it `recurs`.
double choice_gain(const policy *all, const profile *p, const option *whole, const option *split,
                   bool recurs);

// Of two splits, the one with the lower score is better. It is the bytes that one moves now, with
// that weight on its mirroring, and a share of those that it will go on moving if data that several
// devices read changes.
double choice_score(const policy *all, option o, double mirroring_weight);
// Whether a score beats the least so far by more than noise, in which case it becomes that.
bool choice_is_better(double score, double *least);

// For calls whose cut shows in their result, and so may not depend on timings or on where data
// lies.
#define SHORTEST_PART_OF_A_CALL 10e-6
#define SHORTEST_GROUP_OF_TRIPS 20e-6
bool choice_is_to_group(const plan *whole, double shortest_part);
// Stages that exchange data are slower on one device than the whole call, so they must be likely to
// run on several.
bool choice_is_to_exchange(const plan *whole, double bytes);
double choice_score_by_shape(const machine *on, const option *o);

// Over how many devices an upload spreads the bytes of an allocation that no one holds.
int choice_of_homes(const policy *all, const allocation *a);
