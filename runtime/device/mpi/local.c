#include "runtime/device/mpi/local.h"

#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/device/local/open.h"
#include "runtime/device/mpi/cluster.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/siblings.h"

// A smaller piece is staged even where MPI takes device addresses, as its queue then need not wait.
#define LEAST_DIRECT_BYTES (256 * KIB)
#define LEAST_BUFFER_BYTES (16 * KIB)

const device_backend *local;

static bool direct;
static bytemap mappings;               // each has its own address as its value
static LIST(void *) spare_buffers[64]; // by the logarithm of their size

static gpu_share own_share(int gpu_count) {
  launcher l = launcher_read();
  if (l.local_size > 1) siblings_narrow(&l);
  return launcher_share(&l, gpu_count);
}

uint64_t cluster_share_gpus(int gpu_count) {
  gpu_share share = own_share(gpu_count);
  return set_below(share.count) << share.first;
}

// Each of the ranks that share a GPU has measured all of its memory.
static uint64_t capacity_of(int device) {
  int sharers = has_cuda() && !settings.memory ? own_share(devices.gpu_count).sharers : 1;
  return round_down(devices.capacity[device] / (uint64_t)sharers, DEVICE_GRANULE);
}

// A network card can be given only memory that was made for it.
static bool can_be_direct(void) {
  bool can = has_cuda() && job.world.takes_device_addresses;
  for (int device = 0; device < devices.count; device++)
    can = can && cuda_can_share_with_networks(cuda_gpu(device));
  return can;
}

static const char *why_not_on(int architecture) {
  (void)architecture;
  return "a rank offers GPUs of one architecture";
}

cudaError_t local_open_first(offer *out) {
  launcher l = launcher_read();
  TRY(devices_open_local(
      &(gpu_wishes){-1, cluster_share_gpus, why_not_on, l.local_rank, l.local_size}));
  devices_admit(devices.count);
  local = backend;
  direct = settings.mpi_direct < 0 ? can_be_direct() : settings.mpi_direct;
  *out = (offer){devices.count, devices.architectures[0], settings.is_native, {0}, {0}};
  for (int to = 0; to < devices.count; to++) {
    out->capacity[to] = capacity_of(to);
    for (int from = 0; from < devices.count; from++)
      if (from == to || local->are_peers(to, from, true)) out->peers[to] |= set_of(from);
  }
  return cudaSuccess;
}

static bool has_gpu(void) {
  return cuda_load_driver() == cudaSuccess && gpus_count() > 0;
}

void local_warm_up(void) {
  if (settings.kind != DEVICES_CPU) has_gpu();
}

cudaError_t local_open_agent(const offer *first, offer *out) {
  *out = (offer){0};
  if (settings.kind == DEVICES_ALL && !first->architecture) {
    settings.kind = DEVICES_CPU;
    settings.is_native = first->is_native;
    settings.count = first->count;
  }
  return settings.kind == DEVICES_CPU || has_gpu() ? local_open_first(out) : cudaSuccess;
}

void local_close(void) {
  if (!local) return;
  for (size_t i = 0; i < sizeof spare_buffers / sizeof *spare_buffers; i++) {
    LIST_EACH (buffer, spare_buffers[i]) {
      local->unpin(*buffer);
    }
    LIST_FREE(spare_buffers[i]);
  }
  bytemap_free(&mappings);
  local->close();
  local = NULL;
}

void local_map(int device, uint64_t address, uint64_t size) {
  cudaError_t status = local->map(device, address, size);
  if (status == cudaErrorMemoryAllocation)
    job_fail("is out of memory: its device %d has no room for %llu MiB more", device,
             (unsigned long long)(size / MIB));
  if (status != cudaSuccess) job_fail("cannot map memory: CUDA error %d", status);
  if (direct) job_need(bytemap_set(&mappings, (byte_range){address, address + size}, address));
}

void local_unmap(int device, uint64_t address, uint64_t size) {
  local->unmap(device, address, size);
  if (direct) job_need(bytemap_set(&mappings, (byte_range){address, address + size}, 0));
}

// MPI registers the allocation around an address, so a message must not run into the next.
bool local_is_direct(const piece *p) {
  uint64_t size = p->width * p->rows;
  if (!direct || p->place.device == HOST || size < LEAST_DIRECT_BYTES) return false;
  if (p->rows > 1 && p->place.pitch != p->width) return false;
  uint64_t mapping = bytemap_at(&mappings, p->place.address, NULL);
  return mapping && mapping == bytemap_at(&mappings, p->place.address + size - 1, NULL);
}

void local_prepare_for_mpi(void) {
  if (local && direct) local->enter(0);
}

static int size_class(uint64_t size) {
  return 64 - __builtin_clzll(greater(size, LEAST_BUFFER_BYTES) - 1);
}

void *buffer_take(uint64_t size) {
  int class = size_class(size);
  void *buffer;
  if (spare_buffers[class].count) return spare_buffers[class].items[--spare_buffers[class].count];
  cudaError_t status = local->pin(UINT64_C(1) << class, &buffer);
  if (status == cudaErrorMemoryAllocation) job_fail("is out of memory that it can pin");
  if (status != cudaSuccess) job_fail("cannot pin memory: CUDA error %d", status);
  return buffer;
}

void buffer_give_back(void *buffer, uint64_t size) {
  job_need(LIST_ADD(spare_buffers[size_class(size)], buffer));
}

void buffer_retire(void *buffer) {
  static LIST(void *) retired; // so that a leak checker finds them held
  job_need(LIST_ADD(retired, buffer));
}
