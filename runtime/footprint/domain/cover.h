// The values that a form can take, as lattices: how an address becomes boxes.
#pragma once
#include "runtime/footprint/domain/condition.h"
#include "runtime/footprint/domain/lattice.h"

// Every value of the exact form that the facts allow is in `set`, and in the range returned.
interval cover(const facts *known, const form *exact, lattice_set *set);
