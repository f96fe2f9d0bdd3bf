#include "runtime/memory/builtin_kernels.h"

#include "runtime/base/settings.h"
#include "runtime/order/hold.h"
#include "runtime/order/span.h"

static const char ptx[] = {
#include "runtime/memory/kernels.ptx.inc"
    0};

// For the usual GPUs, so that no program waits for the driver to compile them.
static const _Alignas(16) unsigned char image[] = {
#include "runtime/memory/kernels.fatbin.inc"
};

static const struct {
  const char *name, *label;
} kernels[] = {[MERGE_CHANGES] = {"merge_changes", "merge"},
               [MERGE_REDUCTIONS] = {"merge_reductions", "merge"},
               [MERGE_MARKED] = {"merge_marked", "merge"},
               [DEAL_COUNTERS] = {"deal_counters", "merge"},
               [FILL_IDENTITY] = {"fill_identity", "fill"},
               [SUBTRACT] = {"subtract", "offsets"},
               [FIND_BOUNDS] = {"find_bounds", "bounds"},
               [COPY_FUSED] = {FUSED_COPY_KERNEL, "mirror"},
               [ADD_DIGEST] = {"add_digest", "check"},
               [AWAIT_LINKS] = {"await_links", "link"}};

enum { THREADS = 256, UNITS_PER_THREAD = 8, BLOCKS_PER_MULTIPROCESSOR = 8 };

static struct {
  device_module *module;
  device_function *functions[sizeof kernels / sizeof *kernels];
} loaded[MAX_DEVICES];

static uint64_t ready; // the devices on which all are loaded
static bool refused;
static uint64_t link_clocks;

// A function is loaded when it is looked up.
static cudaError_t load(int device) {
  if (ready & set_of(device)) return cudaSuccess;
  if (!loaded[device].module)
    TRY(backend->load(device, &(device_code){.text = ptx, .image = image}, &loaded[device].module));
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
    TRY(backend->function(loaded[device].module, kernels[i].name, NULL,
                          &loaded[device].functions[i]));
  ready |= set_of(device);
  return cudaSuccess;
}

const reason *builtins_why_not(uint64_t set) {
  if (!refused && set & ~ready && !holds_end_soon()) return WHY(HOLD);
  refused = refused || (!ready && load(0) != cudaSuccess);
  return refused ? WHY(OLD_DRIVER) : NULL;
}

uint32_t builtin_blocks(const kernel_region *region) {
  uint64_t units = region->width / region->unit * region->rows;
  uint64_t to_fill = BLOCKS_PER_MULTIPROCESSOR * (uint64_t)devices.multiprocessors;
  return (uint32_t)lesser(lesser(BUILTIN_MAX_BLOCKS, to_fill),
                          1 + units / THREADS / UNITS_PER_THREAD);
}

static cudaError_t launch_grid(queue *q, builtin_kernel which, const void *arguments, size_t size,
                               uint32_t columns, uint32_t rows, uint64_t bytes) {
  TRY(load(q->device));
  device_launch launch = {.function = loaded[q->device].functions[which],
                          .arguments = arguments,
                          .argument_bytes = size,
                          .grid = {columns, rows, 1},
                          .block = {which == AWAIT_LINKS ? MAX_PACED_TRANSFERS : THREADS, 1, 1},
                          .seconds = 3 * (double)bytes / devices.speeds.memory_bytes_per_second,
                          .trusted = true};
  span *timed = span_open(q, which == FIND_BOUNDS || which == ADD_DIGEST
                                 ? (span_label){.name = kernels[which].label, .bytes = bytes}
                                 : span_of_transfer(kernels[which].label, bytes));
  cudaError_t status = queue_launch(q, &launch);
  span_close(timed);
  return status;
}

cudaError_t builtin_launch(queue *q, builtin_kernel which, const void *arguments, size_t size) {
  const kernel_region *region = arguments;
  return launch_grid(q, which, arguments, size, builtin_blocks(region), 1,
                     region->width * region->rows);
}

// A thread waits long for each load from another device, so it is given few.
cudaError_t builtin_copy(queue *q, const copy_arguments *copies) {
  enum { BYTES_PER_THREAD = 16 };
  uint64_t largest = 0, bytes = 0;
  for (const fused_copy *c = copies->copies; c < copies->copies + copies->count; c++) {
    largest = greater(largest, c->width * c->rows);
    bytes += c->width * c->rows;
  }
  uint64_t blocks =
      lesser(1 + largest / THREADS / BYTES_PER_THREAD, 4 * (uint64_t)devices.multiprocessors);
  return launch_grid(q, COPY_FUSED, copies, sizeof *copies, (uint32_t)blocks,
                     (uint32_t)copies->count, bytes);
}

// All lanes use the clocks of the first.
cudaError_t builtin_await_links(queue *q, pace_arguments *pace) {
  if (!pace->count) return cudaSuccess;
  TRY(load(0));
  if (!link_clocks) TRY(backend->variable(loaded[0].module, "link_clocks", NULL, &link_clocks));
  pace->clocks = link_clocks;
  cudaError_t status = launch_grid(q, AWAIT_LINKS, pace, sizeof *pace, 1, 1, 0);
  pace->count = 0;
  return status;
}

cudaError_t builtin_note_transfer(queue *q, pace_arguments *pace, int to, int from,
                                  uint64_t bytes) {
  if (!settings.link_rate || to == from || to == HOST || from == HOST ||
      builtins_why_not(set_of(0) | set_of(q->device)))
    return cudaSuccess;
  if (pace->count == MAX_PACED_TRANSFERS) TRY(builtin_await_links(q, pace));
  pace->transfers[pace->count++] = (paced_transfer){
      (uint32_t)to, (uint32_t)from, (uint64_t)(1e9 * (double)bytes / settings.link_rate)};
  return cudaSuccess;
}

void builtins_close(void) {
  for (int device = 0; device < devices.count; device++)
    if (loaded[device].module) backend->unload(loaded[device].module);
  memset(loaded, 0, sizeof loaded);
  ready = link_clocks = 0;
  refused = false;
}
