// The one interface to devices. Everything above it is the same code on every back end.
//
// Devices are numbered from 0, and each starts when it is first used. Work in a queue runs in
// order, and queues are ordered only by events. Calls are made under the runtime's lock, except
// `finish`.
#pragma once
#include "runtime/base/numbers.h"
#include "runtime/base/status.h"
#include "runtime/device/machine.h"
#include "runtime/ptx/program.h"
#include "runtime/regions/bytemap.h"

#include <texture_types.h>

typedef struct device_queue device_queue;
typedef struct device_event device_event;
typedef struct device_module device_module;
typedef struct device_function device_function;
typedef struct device_array device_array;
typedef struct device_graph device_graph;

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
  const void *image;    // what the driver can load in place of either; or NULL
  ptx_program *program; // a fat binary's PTX, for a back end that `interprets`
  void *const *managed; // for them, by variable: NULL, or the storage of a managed one
  const void *wrapper;  // the fat binary itself, for devices in other processes
} device_code;

// What a kernel may touch, which CPU devices enforce. The maps hold offsets from `address`.
typedef struct {
  uint64_t address, size;
  bytemap readable, writable;
} access_bounds;

typedef struct {
  device_function *function;
  const uint8_t *arguments;
  size_t argument_bytes;
  uint32_t grid[3], block[3], shared_bytes;
  bool cooperative;
  const cudaLaunchAttribute *attributes;
  unsigned attribute_count;
  const access_bounds *bounds; // only for a back end with an `audit`
  size_t bounds_count;
  double seconds; // that it takes, for a back end that has `time_of`
  bool trusted;   // one of the runtime's own kernels, which needs no bounds
} device_launch;

enum { MAX_NODE_WAITS = 2 * MAX_DEVICES };

// One of a graph's launches, which has no attributes and is not cooperative.
typedef struct {
  int device;
  device_launch launch;
  const uint16_t *after; // the earlier nodes that it waits for
  size_t after_count;
} device_node;

// Launches on any devices of this process, which one call puts in one queue as a single piece of
// work. A graph's launches follow one another.
typedef struct {
  cudaError_t (*make)(const device_node *nodes, size_t count, device_graph **out);
  // For its later launches. Only the node's arguments may differ.
  cudaError_t (*update)(device_graph *graph, size_t index, const device_node *node);
  cudaError_t (*launch)(device_queue *queue, device_graph *graph);
  void (*free)(device_graph *graph); // its launches go on
} device_graphs;

// These pass as a limit, and as a function's attribute. Their value is a cudaFuncCache.
#define CACHE_OF_DEVICE ((enum cudaLimit)7)
#define CACHE_OF_FUNCTION cudaFuncAttributeMax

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

  // Optional. The first is array_load's reverse. The second takes in an array of device 0 that
  // CUDA made, which array_free then only forgets.
  cudaError_t (*array_store)(device_queue *queue, device_array *array, uint64_t address);
  cudaError_t (*array_adopt)(device_array *array, const device_array_shape *shape);
} device_textures;

// A second account, apart from the directory, of the devices on which each byte of an allocation is
// `current`. It follows the work that was really queued, so a kernel that would read a stale byte
// faults instead.
typedef struct {
  void (*arrived)(bytemap *current, int device, byte_rect bytes);
  void (*written)(bytemap *current, const bytemap *owners); // every other replica goes stale
  void (*filled)(bytemap *current, const bytemap *bytes);   // every replica does
  void (*keep_current)(const bytemap *current, int device, bytemap *bytes);
} device_audit;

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
  // The first answer for a pair may take a test, which waits for all work. Without `may_test`, such
  // a pair are not peers yet.
  bool (*are_peers)(int to, int from, bool may_test);
  // Whether kernels on `device` may use the window of `other`, or with HOST, pinned memory.
  bool (*can_reach)(int device, int other, bool may_test);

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

  // Optional: see devices_admit.
  void (*admit)(int width);
  // With PAGES_ARE_PLACED. Managed memory is to live on the queue's device, or if it `is_shared`,
  // to be copied there until it is written.
  cudaError_t (*place_pages)(device_queue *queue, byte_range addresses, bool is_shared);

  // Optional. The first begins to start a device, or else to compile PTX for `load`, and returns at
  // once. The second says whether all that has been done.
  void (*prepare)(int device, const char *text);
  bool (*is_prepared)(void);

  device_graphs graphs; // optional
  const device_textures *textures;
  const device_audit *audit; // NULL unless the devices check the runtime's work
  bool interprets;
  // Only in a back end that computes nothing: how long that share of the present launch takes.
  double (*time_of)(double share);
  void (*submit)(submission how); // optional: see device_submit

  // For libraries, whose work passes this interface, on the devices of this process. The first
  // makes a device's context current. The second gives the stream that holds a queue's work so far.
  cudaError_t (*enter)(int device);
  cudaError_t (*native_stream)(device_queue *queue, int64_t *out);
  // Enters it and waits for its default stream, which also shows what its kernels have printed.
  cudaError_t (*settle)(int device);
  void (*leave)(void); // gives the calling thread back the context that it came with
  void (*close)(void);
} device_backend;

// Each back end has a file for each of these groups, in which the functions have the same names.
#define SET_MEMORY_ENTRIES(to)                                                                     \
  ((to)->reserve = reserve, (to)->unreserve = unreserve, (to)->map = map, (to)->unmap = unmap,     \
   (to)->pin = pin, (to)->unpin = unpin)
#define SET_QUEUE_ENTRIES(to)                                                                      \
  ((to)->queue_new = queue_new, (to)->queue_free = queue_free, (to)->call = call,                  \
   (to)->event_new = event_new, (to)->event_free = event_free, (to)->record = record,              \
   (to)->wait = wait_for, (to)->query = query, (to)->finish = finish, (to)->elapsed = elapsed)
#define SET_CODE_ENTRIES(to)                                                                       \
  ((to)->load = load, (to)->unload = unload, (to)->function = find_function,                       \
   (to)->variable = find_variable, (to)->limits = limits, (to)->parameter = parameter,             \
   (to)->set_attribute = set_attribute, (to)->launch = launch)

extern machine devices;
extern const device_backend *backend; // NULL while the devices are closed

void devices_forget(void); // once they are closed

// Comes before any plan for so many devices is run. It starts those, and drops any that cannot work
// from `devices`, so that later ones take their numbers. The first never goes.
static inline void devices_admit(int width) {
  if (backend->admit && devices.admitted < width) backend->admit(width);
}

// Says who may submit the work that is put in queues from now on. A thread may do so after the call
// has returned, and a failure then shows as a fault.
static inline void device_submit(submission how) {
  if (backend->submit) backend->submit(how);
}
