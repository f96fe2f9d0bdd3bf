// Managed memory on separate GPUs. Nothing has to be mirrored, but a page that several GPUs use
// goes back and forth unless it is given a place. An allocation's `holders` are those places.
#pragma once
#include "runtime/plan/cost.h"

// Where the bytes of a use are to live, of those that do not yet. A byte with several devices is
// only read, and each gets a copy. False if they are best left where they are.
bool pages_to_move(const machine *on, const plan_use *use, bytemap *out);

move_cost cost_of_pages(const machine *on, const plan_use *use);
