// A registered kernel: what its PTX says of it, and its code on each device.
#pragma once
#include "runtime/execute/module.h"
#include "runtime/footprint/footprint.h"
#include "runtime/ptx/variant.h"
#include "runtime/report/report.h"

#include "runtime/base/table.h"
#include "runtime/trips/trips.h"

// A kernel as it was compiled, or a variant with some of these changes: see ptx/variant.h.
typedef unsigned kernel_form;
enum {
  AS_COMPILED = 0,
  WITH_OFFSETS = 1, // every read of the block index sees the whole grid, as in any variant
  WITH_REBASE = 2,  // each access is moved to its device's window
  WITH_MARKS = 4,
  COUNTING = 8,
  SCOUTING = 9 | WITH_REBASE,
  KERNEL_FORMS,
};

static inline kernel_form counting_form(kernel_form form) {
  return COUNTING | (form & WITH_REBASE);
}

typedef struct {
  bool tried;
  detailed_reason refusal;
  ptx_variant variant; // without text if it could not be made
  device_module *loaded[MAX_DEVICES];
  device_function *functions[MAX_DEVICES];
  device_limits limits; // on device 0
  uint64_t refused;     // by these devices, of other architectures
} kernel_code;

typedef struct {
  enum cudaFuncAttribute attribute;
  int value;
} kernel_attribute;

typedef struct kernel kernel;

// A kernel's variant, rewritten so that it can be cut by trips.
typedef struct {
  ptx_variant variant;
  trip_kernel rewritten;
  kernel *original, *derived; // the second, made on demand, is launched as any other kernel is
  bool is_unusable;           // it could not be analysed or compiled
} kernel_trips;

struct kernel {
  module *module;
  const void *symbol; // as CUDA knows it
  kernel *twin;       // another file's copy of it
  bool signature_known;
  ptx_signature signature;
  LIST(ptx_parameter) driver_parameters; // for a kernel without PTX
  LIST(kernel_attribute) attributes;
  kernel_code *code[KERNEL_FORMS];

  bool studied;
  detailed_reason refusal;
  ptx_program *program;
  const ptx_function *ptx;
  kernel_analysis *analysis;
  kernel_traits traits;
  const scout *scout; // that its SCOUTING form is for, or NULL

  bool trips_were_tried;
  kernel_trips *trips; // NULL if it has none; the kernel that is derived shares its original's

  table strangers; // whether its PTX is the same, by architecture

  struct kernel_history *history;
  report_row *row;
  char name[];
};

static inline bool kernel_is_derived(const kernel *k) {
  return k->trips && k->trips->derived == k;
}

// Fills in the fields from `studied` on. A kernel whose PTX cannot be read is opaque.
cudaError_t kernel_study(kernel *k);

cudaError_t kernel_function(kernel *k, kernel_form form, int device, device_function **out);

// The PTX that the driver has yet to compile for that form, or NULL.
const char *kernel_text_to_load(kernel *k, kernel_form form);

bool kernel_renew_scout(kernel *k);                   // false if it has none
bool kernel_has_variant(kernel *k, kernel_form form); // as text, which is not compiled for this

// NULL if launches of that form with that many threads in a block can run, or else the reason.
const reason *kernel_try_form(kernel *k, kernel_form form, uint32_t threads);

// kernel_mixed.c, for GPUs of other architectures than the first. Footprints are those of the first
// one's PTX, so where the kernel was compiled from other PTX, only a variant may run.
bool kernel_differs_on(kernel *k, uint64_t which_devices);
bool kernel_runs_on(kernel *k, kernel_form form, uint32_t threads, uint64_t which_devices);

// kernel_trips.c. These give NULL for a studied kernel that cannot be cut by trips.
kernel_trips *kernel_find_trips(kernel *k);
kernel *kernel_derive(kernel *k);

kernel *kernel_new(module *m, const char *name); // that no symbol names; NULL for want of memory
void kernels_each(const module *m, void (*visit)(kernel *k)); // of all modules, if it is NULL
void kernel_close(kernel *k);
void kernel_unload(kernel *k); // for good

kernel *kernel_register(module *m, const void *symbol, const void *for_cuda, const char *name);
kernel *kernel_find(const void *symbol);

// Also answers, from the PTX, when the devices were never opened; false means that there is no
// PTX, and so no mgpu_part. With open devices it asks the driver then.
bool kernel_signature(kernel *k, ptx_signature *out);

// Applies it on every device, now or when the kernel is first used there.
cudaError_t kernel_set_attribute(kernel *k, enum cudaFuncAttribute attribute, int value);
cudaError_t kernel_limits(kernel *k, device_limits *out);
