// Puts a kernel's footprints beside the bytes that the interpreter really touches. A program has
// one rig, whose targets are host memory.
#pragma once
#include "runtime/footprint/footprint.h"

enum { RIG_MAX_PARTS = 8, RIG_MAX_TARGETS = 64 };

// Starts afresh, with no targets. The path is relative to the build's tests folder.
void rig_load(const char *path);
void rig_load_text(const char *text);

// A zeroed target. The rig's bounds answer for it unless rig_refuse_bounds has been called.
void *rig_buffer(size_t bytes);
void *rig_variable(const char *name);
void rig_refuse_bounds(void);

const kernel_traits *rig_traits(const char *kernel);

typedef struct {
  const char *kernel;
  uint32_t grid[3], block[3]; // 0 stands for 1
  int axis, parts;            // 0 parts stands for 4
  uint64_t arguments[12];     // one for each parameter, or a pointer to one of more than 8 bytes
  bool predicts_only;         // the kernel is not run
  bool is_scouted;            // its loose accesses are set apart, so it only predicts
} rig_launch;

typedef struct {
  launch_footprints prints;
  const reason *why_opaque;
  bool unmovable;
  bool writes_disjoint;
  uint64_t reads, writes; // bytes in the footprints, over all parts; reductions are writes
  uint64_t real_reads, real_writes; // bytes touched
  double instructions, real_instructions;
  int questions;
  // With each part evaluated in a query of its own:
  uint64_t reads_apart, writes_apart;
  bool is_same_apart;                      // the footprints have the very same bytes
  double microseconds, microseconds_apart; // of processor time, for all the parts
} rig_result;

// Fails the test if a part touches a byte outside its footprint. Good until the next call.
const rig_result *rig_split(rig_launch launch);

// NULL if that part does not use the target.
const footprint_use *rig_use(const rig_result *result, int part, const void *target);
