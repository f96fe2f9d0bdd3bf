// Sends work to its data.
//
// The directory says where bytes are now. Their *home* says where the program's large operations
// want them: slabs, each of one device. A split that shares its work evenly gives homes to bytes
// that have none, so arrays that are used together get matching ones. Others are then cut where
// those homes are cut, however unevenly that shares their own work.
#pragma once

#include "runtime/plan/layout.h"
#include "runtime/policy/policy.h"

// The bytes that it would take from homes which other work would take them back to.
double homes_bytes_away(const policy *all, const plan *p);

// How many slabs it makes of its largest array, or 0 if its stripes are too fine to count as such.
size_t homes_count_slabs(const plan *p);

// Changes the layout that a plan was made by to one that follows the homes of its data, on at most
// `width` devices. False if there is none, or that is the same.
bool homes_follow(const policy *all, const plan *p, uint64_t layers, int width, layout *l);

// For a plan that is about to run. It gives homes to its bytes that have none. With `may_replace`,
// it also replaces those that are finer than its own slabs, that are no longer in use, or whose
// maker has another way. Returns the division to confirm at each of its runs, or 0.
uint64_t homes_claim(policy *all, const plan *p, bool may_replace);
void homes_confirm(policy *all, uint64_t id);
