// The one interface to devices. Everything above it is the same code on every back end.
//
// Devices are numbered from 0, and each starts when it is first used. Work in a queue runs in
// order, and queues are ordered only by events. Calls are made under the runtime's lock, except
// `finish`.
#pragma once
#include "runtime/base/numbers.h"
#include "runtime/base/status.h"
#include "runtime/footprint/bytemap.h"
#include "runtime/ptx/program.h"

#include <texture_types.h>

typedef struct device_queue device_queue;
typedef struct device_event device_event;
typedef struct device_module device_module;
typedef struct device_function device_function;
typedef struct device_array device_array;

enum { HOST = -1 }; // in place of a device: memory that the host and all devices address alike

typedef struct {
  int device;
  uint64_t address, pitch;
} device_place;

// One end at least is the queue's device. Between two devices, `are_peers` must hold.
typedef struct {
  device_place to, from;
  uint64_t width, rows;
  bool borrowed; // the source is the caller's again as soon as the call returns
} device_copy;

// A fat binary that the program registered, or else PTX of the runtime's own.
typedef struct {
  const char *text;     // NULL for a fat binary
  ptx_program *program; // a fat binary's PTX, which only CPU devices need
  void *const *managed; // for them, by variable: NULL, or the storage of a managed one
  const void *wrapper;  // the fat binary itself, for devices in other processes
} device_code;

// What a kernel may touch, which CPU devices enforce. The maps hold offsets from `address`.
typedef struct {
  uint64_t address, size;
  bytemap readable, writable;
} device_permit;

typedef struct {
  device_function *function;
  const uint8_t *arguments;
  size_t argument_bytes;
  uint32_t grid[3], block[3], shared_bytes;
  bool cooperative;
  const cudaLaunchAttribute *attributes;
  unsigned attribute_count;
  const device_permit *permits; // needed only where `devices.strict`
  size_t permit_count;
  bool trusted; // one of the runtime's own kernels, which needs no permits
} device_launch;

// What a launch of a function is validated against.
typedef struct {
  int architecture; // the virtual one that its code was compiled for, such as 90
  uint32_t max_threads, max_dynamic_shared_bytes;
  uint32_t registers; // of each thread
} device_limits;

// An array's shape, as cudaMalloc3DArray takes it.
typedef struct {
  struct cudaChannelFormatDesc format;
  struct cudaExtent extent;
  unsigned flags;
} device_array_shape;

typedef struct {
  cudaError_t (*array_new)(int device, const device_array_shape *shape, device_array **out);
  void (*array_free)(device_array *array);
  // Copies in all of its elements, which lie packed at `address` on the queue's device.
  cudaError_t (*array_load)(device_queue *queue, device_array *array, uint64_t address);
  // In `resource`, a pointer is an address on that device and an array is a device_array.
  cudaError_t (*texture_new)(int device, const struct cudaResourceDesc *resource,
                             const struct cudaTextureDesc *sampling,
                             const struct cudaResourceViewDesc *view, uint64_t *out);
  void (*texture_free)(int device, uint64_t handle);
} device_textures;

typedef enum {
  BY_THE_CALLER,
  BY_THREADS_IF_BUSY, // if such work has come lately
  BY_THREADS,         // borrowed copies too, whose sources are let go on leaving this state
} submission;

typedef struct {
  // Addresses, and memory behind them in multiples of DEVICE_GRANULE. What one call mapped, one
  // call unmaps. Reserving does not start the device.
  cudaError_t (*reserve)(int device, uint64_t size, uint64_t *address);
  void (*unreserve)(int device, uint64_t address, uint64_t size);
  cudaError_t (*map)(int device, uint64_t address, uint64_t size);
  void (*unmap)(int device, uint64_t address, uint64_t size);
  cudaError_t (*pin)(uint64_t size, void **out); // host memory that every device can reach
  void (*unpin)(void *memory);
  bool (*are_peers)(int to, int from);
  // Whether kernels on `device` may use the window of `other`, or with HOST, pinned memory.
  bool (*can_reach)(int device, int other);

  cudaError_t (*queue_new)(int device, int priority, device_queue **out);
  void (*queue_free)(device_queue *queue);
  cudaError_t (*copy)(device_queue *queue, const device_copy *copy);
  cudaError_t (*fill)(device_queue *queue, byte_rect addresses, uint8_t value);
  cudaError_t (*launch)(device_queue *queue, const device_launch *launch);
  cudaError_t (*call)(device_queue *queue, void (*function)(void *), void *argument);

  // An event is recorded only in queues of its own device; any queue may wait for it.
  cudaError_t (*event_new)(int device, bool timed, device_event **out);
  void (*event_free)(device_event *event);
  cudaError_t (*record)(device_queue *queue, device_event *event);
  cudaError_t (*wait)(device_queue *queue, device_event *event);
  cudaError_t (*query)(device_event *event);  // cudaErrorNotReady until it has happened
  cudaError_t (*finish)(device_event *event); // blocks until it has
  void (*drain)(device_queue *queue); // optional: the same for a queue, when no event is to be had
  void (*show_output)(int device);    // optional: of the kernels that have ended
  cudaError_t (*elapsed)(device_event *start, device_event *end, float *milliseconds);

  // `symbol` is the host's address for a registered kernel or variable, and otherwise NULL.
  // Functions and variables last as long as their module.
  cudaError_t (*load)(int device, const device_code *code, device_module **out);
  void (*unload)(device_module *module);
  cudaError_t (*function)(device_module *module, const char *name, const void *symbol,
                          device_function **out);
  cudaError_t (*variable)(device_module *module, const char *name, const void *symbol,
                          uint64_t *address);
  cudaError_t (*limits)(device_function *function, device_limits *out);
  cudaError_t (*parameter)(device_function *function, size_t index, ptx_parameter *out);
  cudaError_t (*set_attribute)(device_function *function, enum cudaFuncAttribute attribute,
                               int value);
  cudaError_t (*set_limit)(enum cudaLimit limit, size_t value); // on all devices

  const device_textures *textures;

  void (*submit)(submission how); // optional: see device_submit

  // Only in a back end that wraps another. See device_own_queue.
  cudaError_t (*own_queue)(device_queue *queue, device_queue **out);

  void (*leave)(void); // gives the calling thread back the context that it came with
  void (*close)(void);
} device_backend;

enum { DEVICE_GRANULE = 2 << 20 };

// Rough speeds of one device, from which the cost of a launch is estimated.
typedef struct {
  double instructions_per_second, memory_bytes_per_second, link_bytes_per_second;
  double seconds_per_call; // of the host's time, to queue one launch or copy
  double network_bytes_per_second, network_latency; // between machines
  int shared_links;      // if not 0, all copies between devices share this many links
  double calls_per_copy; // between devices
  double seconds_to_start;
  bool measured; // the link's speed, which is a guess at first
} device_speeds;

typedef struct {
  const device_backend *backend;
  int count;
  int first_ordinal;              // CUDA's number for the GPU of device 0
  int gpu_count;                  // visible GPUs, in use or not; 0 with CPU devices
  bool strict;                    // CPU devices
  bool share_variables;           // lanes: a module variable has one address on all of them
  int multiprocessors;            // of device 0
  uint64_t first_memory;          // all that device 0 has, in use or not
  uint64_t capacity[MAX_DEVICES]; // the bytes that each may map
  bool may_exceed_capacity;       // it is an estimate, and mapping more is worth a try
  int machine[MAX_DEVICES];       // 0 for those in this process, which device 0 is
  device_speeds speeds;
} device_set;

extern device_set devices;

// Fills `devices` as `settings` ask, and starts none of them. Explains a failure on stderr,
// unless it is that there is no GPU and none was asked for.
cudaError_t devices_open(void);

// The cuda or cpu back end's own queue behind one of a device in this process, for work that is put
// there past this interface. It holds all earlier work. The call may change the current context.
static inline cudaError_t device_own_queue(device_queue *queue, device_queue **out) {
  *out = queue;
  return devices.backend->own_queue ? devices.backend->own_queue(queue, out) : cudaSuccess;
}

// Says who may submit the work that is put in queues from now on. A thread may do so after the call
// has returned, and a failure then shows as a fault.
static inline void device_submit(submission how) {
  if (devices.backend->submit) devices.backend->submit(how);
}

// What CPU devices have interpreted so far, and the processor time that it took.
void cpu_totals(uint64_t *instructions, double *seconds);
