// A stand-in for NVIDIA's driver, CUDA's runtime and NVML, which plays the machine that $MACHINE
// describes and runs kernels on the interpreter. Its rules are those of cuda.h and of the CUDA
// programming guide. It prints a line that begins with "machine:" for each that is broken, and
// notes what happens in $MACHINE_LOG, as a JSON object on each line.
//
// A description has a part for each GPU, with `;` between them, and each part has words:
//
//   sm=90 memory=4096 used=0   its architecture, and its MiB in all and in others' use
//   size=4                     its multiprocessors, which its memory's speed follows
//   island=0                   GPUs of one island are peers; with none, it has no peers
//   nvlink                     within the island
//   busy, busy_later           another process computes on it; from the second look on
//   unseen                     NVML shows neither that process nor its memory
//   exclusive, prohibited      its compute mode
//   watchdog, broken           it has a display; no context can be made on it
//   no_faults, no_rdma         no concurrent access to managed memory; no GPUDirect for mappings
//   refuses=N                  access to GPU N's memory is refused...
//   after=N                    ...once that has been granted so many times
//   drops=N, corrupts=N        what becomes of its transfers with GPU N
#pragma once
#include "runtime/base/list.h"
#include "runtime/device/cpu/cpu.h"

#include <cuda.h>

typedef struct {
  int index; // in the description, whatever CUDA_VISIBLE_DEVICES says
  int sm, memory, used, size, island, nvlink, busy, busy_later, unseen, exclusive, prohibited,
      watchdog, broken, no_faults, no_rdma, refuses, after, drops, corrupts;
  uint64_t allocated;
  CUcontext primary;
  unsigned primary_flags;
  int retains, contexts;
  device_queue *graph_queue;
} played_gpu;

extern played_gpu all_gpus[MAX_DEVICES];
extern int all_count, visible_count;
played_gpu *gpu_of(CUdevice ordinal); // NULL if there is none
CUdevice ordinal_of(const played_gpu *gpu);
bool can_be_peers(const played_gpu *one, const played_gpu *other);

struct CUctx_st {
  played_gpu *gpu;
  bool is_gone, is_stuck;
  LIST(CUcontext) peers; // whose memory it has been enabled to use
  LIST(CUstream) streams;
  CUstream null_stream;
  size_t limits[CU_LIMIT_MAX];
  CUfunc_cache cache;
};

struct CUstream_st {
  CUcontext context;
  device_queue *queue;
};

extern _Thread_local CUcontext current;
extern device_backend workers; // only its queues and events

// Each call holds one lock, apart from its waits.
int lock_machine(void);
void unlock_machine(const int *unused);
#define LOCKED const int locked_ __attribute__((cleanup(unlock_machine), unused)) = lock_machine()

#define REQUIRE(condition, error, rule)                                                            \
  if (!(condition)) return broken_rule(error, __func__, rule)
#define IN_A_CONTEXT                                                                               \
  LOCKED;                                                                                          \
  REQUIRE(current && !current->is_gone, CUDA_ERROR_INVALID_CONTEXT, "no context is current")
#define TRY_CU(call)                                                                               \
  do {                                                                                             \
    CUresult result_ = (CUresult)(call);                                                           \
    if (result_) return result_;                                                                   \
  } while (0)

CUresult broken_rule(CUresult error, const char *call, const char *rule);
void note(const char *event, const played_gpu *gpu, const char *format, ...)
    __attribute__((format(printf, 3, 4))); // the format gives more members, each after a comma

void *new_zeroed(size_t size);
CUstream stream_or_null(CUstream stream);
CUresult drain_context(CUcontext context);
void hang(CUstream stream); // from here on

// regions.c: all memory that GPUs can reach.
typedef enum { MAPPED, OF_CONTEXT, PINNED, MANAGED } region_kind;

typedef struct {
  int8_t place, preferred; // a GPU's index, or -1
  bool is_read_mostly;
} managed_page;

enum { PAGE_BYTES = 4096 };

typedef struct {
  byte_range range; // first
  region_kind kind;
  played_gpu *owner;
  CUcontext context; // of one that is OF_CONTEXT, or pinned and not portable
  uint64_t granted;  // by index, for a mapping
  managed_page *pages;
} region;

void region_add(region added);
bool region_at(uint64_t address, region *out);
bool region_take(uint64_t begin, region *out);
void region_grant(uint64_t begin, const played_gpu *gpu);
bool region_is_open_to(const region *r, CUcontext context);
bool context_has_peer(CUcontext context, CUcontext peer);
void touch_page(const region *r, uint64_t address, const played_gpu *gpu, bool writes);

// code.c
CUresult load_fat_binary(const void *wrapper, void *const *managed, CUmodule *out);
const stand_in_kernel *describe_function(CUfunction function);
CUcontext context_of(CUfunction function);
CUresult launch_in(const CUlaunchConfig *c, CUfunction f, void **pointers, void **extra,
                   device_queue *queue);
