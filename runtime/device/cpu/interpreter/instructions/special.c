// Special registers. Clocks tick in nanoseconds, and blocks are dealt round the multiprocessors.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include <time.h>

enum { WARPS_PER_MULTIPROCESSOR = 64, GROUP_SCRATCH_OFFSET = 64 };

static uint64_t nanoseconds(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t common_value(const warp *w, ptx_special special, uint32_t axis) {
  const grid_run *run = w->run;
  const interpreter_launch *launch = run->launch;
  uint64_t workspace = launch->cooperative ? (uintptr_t)run->grid_workspace : 0;
  switch (special) {
  case PTX_SPECIAL_NTID: return launch->block[axis];
  case PTX_SPECIAL_CTAID: return w->block->place[axis];
  case PTX_SPECIAL_NCTAID: return launch->grid[axis];
  case PTX_SPECIAL_WARPID: return w->index;
  case PTX_SPECIAL_NWARPID: return WARPS_PER_MULTIPROCESSOR;
  case PTX_SPECIAL_SMID: return w->block->number % INTERPRETER_MULTIPROCESSORS;
  case PTX_SPECIAL_NSMID: return INTERPRETER_MULTIPROCESSORS;
  case PTX_SPECIAL_GRIDID: return run->module->launches;
  case PTX_SPECIAL_DYNAMIC_SMEM_SIZE: return launch->shared_bytes;
  case PTX_SPECIAL_TOTAL_SMEM_SIZE: return run->shared_bytes - RESERVED_SHARED_BYTES;
  case PTX_SPECIAL_RESERVED_SMEM_OFFSET_1: return GROUP_SCRATCH_OFFSET;
  case PTX_SPECIAL_ENVREG1: return workspace >> 32;
  case PTX_SPECIAL_ENVREG2: return (uint32_t)workspace;
  case PTX_SPECIAL_CLOCK_HI:
  case PTX_SPECIAL_GLOBALTIMER_HI: return nanoseconds() >> 32;
  default: return nanoseconds();
  }
}

static void read_common(warp *w, const step *s) {
  row values;
  row_fill(values, common_value(w, s->special, s->axis));
  row_commit(w, s->out[0], values);
}

static void read_thread_place(warp *w, const step *s) {
  row_commit(w, s->out[0], w->run->thread_places[w->index][s->axis]);
}

static uint32_t own_value(ptx_special special, uint32_t t) {
  uint32_t self = UINT32_C(1) << t, below = self - 1;
  switch (special) {
  case PTX_SPECIAL_LANEMASK_EQ: return self;
  case PTX_SPECIAL_LANEMASK_LT: return below;
  case PTX_SPECIAL_LANEMASK_LE: return below | self;
  case PTX_SPECIAL_LANEMASK_GT: return ~(below | self);
  case PTX_SPECIAL_LANEMASK_GE: return ~below;
  default: return t;
  }
}

static void read_own(warp *w, const step *s) {
  EACH_THREAD (t, w->mask) row_at(w, s->out[0])[t] = own_value(s->special, t);
}

static step_action *reader_of(ptx_special special) {
  if (special == PTX_SPECIAL_TID) return read_thread_place;
  bool is_mask = special >= PTX_SPECIAL_LANEMASK_EQ && special <= PTX_SPECIAL_LANEMASK_GE;
  return is_mask || special == PTX_SPECIAL_LANEID ? read_own : read_common;
}

void emit_special(decoder *d, row_id out, const ptx_operand *special) {
  step *s = emit(d, reader_of(special->index), PTX_U64, out, 0, 0);
  s->role = STEP_SPECIAL;
  s->special = special->index;
  s->axis = (uint32_t)special->value;
}
