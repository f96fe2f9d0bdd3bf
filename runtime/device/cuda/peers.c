// Which pairs of devices may exchange data directly. Some machines report success for peer
// transfers that corrupt the data, so a pattern goes by every route before it is relied on: a copy,
// a kernel's loads, and a kernel's stores.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"

#include <string.h>

enum { WORDS = 16384, THREADS = 256 };

static const char copy_words[] =
    ".version 7.0\n.target sm_60\n.address_size 64\n"
    ".visible .entry copy_words(.param .u64 to, .param .u64 from) {\n"
    "  .reg .b32 %r<4>; .reg .b64 %a<3>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2; mul.wide.u32 %a0, %r0, 4;\n"
    "  ld.param.u64 %a1, [from]; add.u64 %a1, %a1, %a0; ld.u32 %r3, [%a1];\n"
    "  ld.param.u64 %a2, [to]; add.u64 %a2, %a2, %a0; st.u32 [%a2], %r3;\n"
    "  ret;\n}\n";

static uint64_t tested[MAX_DEVICES], working[MAX_DEVICES]; // for each device, sets of others
static bool distrusted;

bool cuda_has_peer_access(CUdevice visitor, CUdevice owner) {
  int can = 0;
  return visitor == owner ||
         (driver.cuDeviceCanAccessPeer(&can, visitor, owner) == CUDA_SUCCESS && can);
}

void cuda_distrust_peers(void) {
  distrusted = true;
}

// With a kernel, or else with the copy engine.
static cudaError_t copy_and_wait(int device, device_function *kernel, device_place to,
                                 device_place from) {
  uint64_t arguments[] = {to.address, from.address};
  device_launch launch = {.function = kernel,
                          .arguments = (const uint8_t *)arguments,
                          .argument_bytes = sizeof arguments,
                          .grid = {WORDS / THREADS, 1, 1},
                          .block = {THREADS, 1, 1}};
  device_queue *queue;
  TRY(backend->queue_new(device, 0, &queue));
  cudaError_t status =
      kernel ? backend->launch(queue, &launch)
             : backend->copy(queue, &(device_copy){to, from, sizeof(uint32_t[WORDS]), 1, true});
  cuda_settle(device);
  if (status == cudaSuccess) status = cuda_status(driver.cuStreamSynchronize(queue->stream));
  backend->queue_free(queue);
  return status;
}

static bool pattern_arrives(int copier, device_function *kernel, device_place to,
                            device_place from) {
  static uint32_t sent[WORDS], received[WORDS];
  static uint32_t next = 1;
  for (int i = 0; i < WORDS; i++) sent[i] = next = next * 1664525 + 1013904223;
  device_place out = {HOST, (uintptr_t)sent, 0}, back = {HOST, (uintptr_t)received, 0};
  return copy_and_wait(from.device, NULL, from, out) == cudaSuccess &&
         copy_and_wait(copier, kernel, to, from) == cudaSuccess &&
         copy_and_wait(to.device, NULL, back, to) == cudaSuccess &&
         memcmp(sent, received, sizeof sent) == 0;
}

static bool every_route_works(device_place own, device_place other) {
  device_module *module;
  device_function *kernel;
  if (distrusted || !pattern_arrives(own.device, NULL, own, other)) return false;

  if (backend->load(own.device, &(device_code){.text = copy_words}, &module) != cudaSuccess)
    return false;
  bool works = backend->function(module, "copy_words", NULL, &kernel) == cudaSuccess &&
               pattern_arrives(own.device, kernel, own, other) &&
               pattern_arrives(own.device, kernel, other, own);
  backend->unload(module);
  return works;
}

static bool test_pair(int device, int other) {
  uint64_t first, size = DEVICE_GRANULE;
  if (backend->reserve(device, 2 * size, &first) != cudaSuccess) return false;
  bool works = false;
  if (backend->map(device, first, size) == cudaSuccess) {
    if (backend->map(other, first + size, size) == cudaSuccess) {
      works = every_route_works((device_place){device, first, 0},
                                (device_place){other, first + size, 0});
      if (!works)
        notice(
            "a test transfer between devices %d and %d failed, so their data goes through the host",
            device, other);
      backend->unmap(other, first + size, size);
    }
    backend->unmap(device, first, size);
  }
  backend->unreserve(device, first, 2 * size);
  return works;
}

static bool are_peers(int to, int from, bool may_test) {
  if (!settings.peer || devices.are_lanes) return settings.peer;
  if (!(tested[to] & set_of(from)) && !may_test) return false;
  if (!(tested[to] & set_of(from)) && cuda_has_peer_access(cuda_gpu(to), cuda_gpu(from)) &&
      test_pair(to, from))
    working[to] |= set_of(from);
  tested[to] |= set_of(from);
  return working[to] & set_of(from) && !distrusted;
}

static bool can_reach(int device, int other, bool may_test) {
  return other == HOST || other == device || are_peers(device, other, may_test);
}

void cuda_forget_peers(void) {
  distrusted = false;
  memset(tested, 0, sizeof tested);
  memset(working, 0, sizeof working);
}

void cuda_add_peers(device_backend *entries) {
  entries->are_peers = are_peers;
  entries->can_reach = can_reach;
}
