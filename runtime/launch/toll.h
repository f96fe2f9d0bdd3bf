// What a launch pays for its data, and what it makes other work pay. All of it is estimated.
#pragma once
#include "runtime/launch/cost.h"

typedef struct {
  move_cost mirroring;
  double blame; // the seconds that work on one device spent on gathering its results
} toll;

// Call it for each plan that is about to run. `own` may be NULL. If not, it goes on gaining blame
// until toll_forget.
void toll_take(toll *own, const plan *chosen);
void toll_forget(const toll *own);

// For work that may touch anything.
void toll_take_of_all(void);

// The seconds that every plan so far has spent on mirroring.
double tolls_total(void);

// Moves a mean that much of the way to the latest.
void toll_average(toll *mean, const toll *latest, double weight);
