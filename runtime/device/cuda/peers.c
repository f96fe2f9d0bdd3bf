// Which pairs of devices may exchange data directly. Some machines report success for peer
// transfers that corrupt the data, so a pattern goes by every route before it is relied on: a copy,
// a kernel's loads, and a kernel's stores.
#include "runtime/base/clock.h"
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
static uint64_t stuck;

bool cuda_is_stuck(int device) {
  return stuck & set_of(device);
}

static void part(int one, int other, const char *why) {
  static const char *said;
  if (why != said)
    notice("data between GPUs %d and %d goes through the host, and so will that of any other pair "
           "like them: %s",
           devices.ordinals[one], devices.ordinals[other], why);
  said = why;
  working[one] &= ~set_of(other);
  working[other] &= ~set_of(one);
  devices.links[one][other] = devices.links[other][one] = THROUGH_THE_HOST;
  if (abs(one - other) == 1) devices.measured_paces[one > other ? one : other] = 0;
  if (devices.managed == PAGES_ARE_PLACED) devices.managed = PAGES_THRASH;
}

static const char refused[] = "the driver refused one access to the other's memory";

void cuda_part_peers(int one, int other) {
  part(one, other, refused);
}

// Where an IOMMU drops the traffic between GPUs, a transfer never ends.
static cudaError_t await_briefly(const device_queue *queue) {
  const double limit = 2;
  CUresult result;
  cuda_settle(queue->device);
  for (double end = clock_seconds() + limit;
       (result = driver.cuStreamQuery(queue->stream)) == CUDA_ERROR_NOT_READY &&
       clock_seconds() < end;)
    clock_pause(10e-6);
  if (result == CUDA_ERROR_NOT_READY) stuck |= set_of(queue->device);
  return cuda_status(result);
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
  if (status == cudaSuccess) status = await_briefly(queue);
  if (!stuck) backend->queue_free(queue);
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
  if (!pattern_arrives(own.device, NULL, own, other)) return false;

  if (backend->load(own.device, &(device_code){.text = copy_words}, &module) != cudaSuccess)
    return false;
  bool works = backend->function(module, "copy_words", NULL, &kernel) == cudaSuccess &&
               pattern_arrives(own.device, kernel, own, other) &&
               pattern_arrives(own.device, kernel, other, own);
  if (!stuck) backend->unload(module);
  return works;
}

// Giving back what a stuck transfer uses would wait for it.
static bool test_pair(int later, int earlier) {
  uint64_t first, size = DEVICE_GRANULE;
  if (backend->reserve(later, 2 * size, &first) != cudaSuccess) return false;
  device_place one = {later, first, 0}, other = {earlier, first + size, 0};
  bool has_one = !backend->map(later, one.address, size),
       has_both = has_one && !backend->map(earlier, other.address, size);
  bool works = has_both && working[later] & set_of(earlier) && every_route_works(one, other) &&
               every_route_works(other, one);
  if (stuck) return false;
  if (has_both) backend->unmap(earlier, other.address, size);
  if (has_one) backend->unmap(later, one.address, size);
  backend->unreserve(later, first, 2 * size);
  return works;
}

// Without this, a copy between contexts goes through the host, whatever their mappings grant.
static bool enable(int visitor, int owner) {
  if (cuda_enter(owner) || cuda_enter(visitor)) return false;
  if (driver.cuCtxSynchronize() != CUDA_SUCCESS) return false; // the test is not to wait its turn
  if (cuda_gpu(visitor) == cuda_gpu(owner)) return true;
  CUresult result = driver.cuCtxEnablePeerAccess(cuda_context(owner), 0);
  return (!result || result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) &&
         cuda_grant(visitor, owner);
}

// The later device goes first, so that it is not device 0 which gets stuck. After that none is
// tried.
static void join(int later, int earlier) {
  tested[later] |= set_of(earlier);
  tested[earlier] |= set_of(later);
  if (stuck || gpu_link(cuda_gpu(later), cuda_gpu(earlier)) == THROUGH_THE_HOST ||
      gpu_link(cuda_gpu(earlier), cuda_gpu(later)) == THROUGH_THE_HOST) {
    devices.links[later][earlier] = devices.links[earlier][later] = THROUGH_THE_HOST;
    return;
  }
  working[later] |= set_of(earlier);
  working[earlier] |= set_of(later);
  if (!enable(later, earlier) || !enable(earlier, later))
    part(later, earlier, refused);
  else if (!test_pair(later, earlier) && working[later] & set_of(earlier))
    part(later, earlier, stuck ? "a test transfer never ended" : "a test transfer failed");
}

static bool are_peers(int to, int from, bool may_test) {
  if (!settings.peer || devices.are_lanes) return settings.peer;
  if (!(tested[to] & set_of(from)) && may_test) join(to > from ? to : from, to > from ? from : to);
  return working[to] & set_of(from);
}

static bool can_reach(int device, int other, bool may_test) {
  return other == HOST || other == device || are_peers(device, other, may_test);
}

void cuda_forget_peers(void) {
  cuda_forget_grants();
  stuck = 0;
  memset(tested, 0, sizeof tested);
  memset(working, 0, sizeof working);
}

void cuda_add_peers(device_backend *entries) {
  entries->are_peers = are_peers;
  entries->can_reach = can_reach;
}
