// Whether to split, and how widely. All of this folder is pure: it is handed plans, prices and
// measured times, keeps what it learns in the caller's structures, and calls no device and no
// clock.
#pragma once

#include "runtime/base/settings.h"
#include "runtime/device/machine.h"

// Homes that were made to match one another: see homes.h.
typedef struct {
  uint64_t id;
  uint64_t uses, last_used; // by plans that it suits, and the policy's runs at the latest
  bool yields;              // a cut by trips made it, so its launch has another way
} division;

enum { DIVISIONS_KEPT = 256 };

// What is known of the program as a whole.
typedef struct {
  const machine *machine;
  split_mode mode;
  uint64_t runs, splits;    // of plans that compute
  uint64_t changes;         // of the way or the layout of any work
  uint64_t turns;           // launches that `auto` has placed
  double mirroring_seconds; // estimated, of every plan so far
  // Kernels that share data must decide alike. None goes narrower than one before it, and when
  // splitting one has slowed the program, none with less work than this is split.
  int widest;
  double least_work_to_split;

  division divisions[DIVISIONS_KEPT]; // the latest, by their ids
  uint64_t last_division;
  uint64_t upheavals; // times that bytes have changed their home
} policy;
