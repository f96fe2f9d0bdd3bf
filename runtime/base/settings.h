// The MGPU_* variables.
#pragma once
#include "runtime/base/numbers.h"

#define RECORD_VARIABLE "CU2MGPU_RECORD"

typedef enum { DEVICES_ALL, DEVICES_LISTED, DEVICES_LANES, DEVICES_CPU } devices_kind;
typedef enum { SPLIT_AUTO, SPLIT_ALWAYS, SPLIT_NEVER } split_mode;

typedef struct {
  devices_kind kind;
  bool is_native;            // CPU devices compile their kernels
  int count;                 // of devices to use, unless all are
  int ordinals[MAX_DEVICES]; // those listed
  int lanes;                 // how many the GPU is divided into
  double link_rate;          // the bytes a second to which transfers between lanes are held, or 0
  split_mode split;
  uint64_t memory;       // the cap on each device; 0 for none
  bool shows_all_memory; // queries give the memory of all the devices, not the first one's
  bool peer;
  bool cluster;   // the ranks of an MPI job lend their devices to the first
  int mpi_direct; // whether MPI is given device addresses; -1 if that depends on the MPI
  bool report_table;
  const char *report_path; // NULL for none
  const char *trace_path;  // NULL for none
  const char *cache_path;  // of native kernels; NULL for the user's own cache
  const char *record_path; // for `cu2mgpu predict`, which sets RECORD_VARIABLE; NULL for none
  bool profiled;           // a tool such as Nsight listens for NVTX ranges
  bool hostile;            // CPU devices run queued work in an order that `seed` decides
  uint64_t seed;
} runtime_settings;

extern runtime_settings settings;

// Fills `settings` from the environment. False, after a message that names it, if a variable is
// malformed. An empty variable counts as unset.
bool settings_read(void);

// Whether they ask for something that even a single GPU cannot give without the runtime.
static inline bool settings_need_the_runtime(void) {
  return settings.kind == DEVICES_LANES || settings.memory || settings.record_path;
}
