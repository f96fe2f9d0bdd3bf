// Judges the ways to run an operation by their prices.
#pragma once

#include "runtime/policy/profile.h"

// Under `auto`, in this order. The first settles what is plain without a look at any split, and
// otherwise leaves the width to try in the profile. No part takes less than `least_share` of the
// whole's time. The links' speed is a guess until the second says to measure it.
bool choice_needs_split(profile *p, const option *whole, double least_share);
bool choice_needs_links(const profile *p, const option options[2]);

// Of two splits, the one with the lower score is better. It is what one costs now, with that weight
// on its mirroring, and a share of what it will go on costing if data that several devices read
// changes.
double choice_score(const profile *p, option o, double mirroring_weight);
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
