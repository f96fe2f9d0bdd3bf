// What the files of the cuda back end share. It is written over contexts, so GPUs, repeated
// contexts and lanes differ only in how their contexts are made.
#pragma once
#include "runtime/device/cuda/gpus.h"
#include "runtime/device/device.h"

#include <cuda.h>

// The driver is loaded at run time, so that a program also starts on a machine without one.
// clang-format off
#define CUDA_DRIVER_FUNCTIONS(F)                                                                   \
  F(cuInit) F(cuDeviceGetCount) F(cuDeviceGet) F(cuDeviceGetAttribute) F(cuDeviceTotalMem)         \
  F(cuDeviceCanAccessPeer) F(cuDevicePrimaryCtxRetain) F(cuDevicePrimaryCtxRelease)                \
  F(cuCtxDestroy) F(cuCtxGetCurrent) F(cuCtxSetCurrent) F(cuCtxSetLimit) F(cuMemGetInfo)           \
  F(cuMemAddressReserve) F(cuMemAddressFree) F(cuMemCreate) F(cuMemRelease) F(cuMemMap)            \
  F(cuMemUnmap) F(cuMemSetAccess) F(cuMemHostAlloc) F(cuMemFreeHost)                               \
  F(cuStreamCreateWithPriority) F(cuStreamDestroy) F(cuStreamWaitEvent) F(cuStreamSynchronize)     \
  F(cuEventCreate) F(cuEventDestroy) F(cuEventRecord) F(cuEventQuery) F(cuEventSynchronize)        \
  F(cuEventElapsedTime) F(cuMemcpyAsync) F(cuMemcpy2DAsync) F(cuMemcpyPeerAsync)                   \
  F(cuMemcpy3DPeerAsync) F(cuMemsetD8Async) F(cuMemsetD2D8Async) F(cuLaunchKernelEx)               \
  F(cuLaunchHostFunc) F(cuModuleLoadData) F(cuModuleUnload) F(cuModuleGetFunction)                 \
  F(cuModuleGetGlobal) F(cuFuncGetModule) F(cuFuncGetAttribute) F(cuFuncSetAttribute)              \
  F(cuFuncGetParamInfo) F(cuDeviceGetDevResource) F(cuDevSmResourceSplitByCount)                   \
  F(cuDevResourceGenerateDesc) F(cuGreenCtxCreate) F(cuGreenCtxDestroy) F(cuCtxFromGreenCtx)       \
  F(cuArray3DCreate) F(cuArrayDestroy) F(cuMemcpy3DAsync) F(cuTexObjectCreate)                     \
  F(cuTexObjectDestroy) F(cuMemGetAllocationGranularity) F(cuDeviceGetP2PAttribute)                \
  F(cuLinkCreate) F(cuLinkAddData) F(cuLinkComplete) F(cuLinkDestroy) F(cuGraphCreate)             \
  F(cuGraphAddKernelNode) F(cuGraphInstantiateWithFlags) F(cuGraphExecKernelNodeSetParams)         \
  F(cuGraphLaunch) F(cuGraphExecDestroy) F(cuGraphDestroy) F(cuDeviceGetPCIBusId)                  \
  F(cuDevicePrimaryCtxGetState) F(cuDevicePrimaryCtxSetFlags) F(cuCtxSetCacheConfig)               \
  F(cuFuncSetCacheConfig) F(cuCtxEnablePeerAccess) F(cuCtxSynchronize) F(cuStreamQuery)            \
  F(cuMemAdvise_v2) F(cuMemPrefetchAsync_v2) F(cuDriverGetVersion) F(cuDeviceGetName)
// clang-format on

typedef struct {
#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses): a member
  CUDA_DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
  // cuCtxCreate as every driver has it: the header's takes other arguments from one CUDA to the
  // next.
  CUresult (*create_context)(CUcontext *context, unsigned flags, CUdevice gpu);
} cuda_driver;

extern cuda_driver driver;

// The driver's codes and the runtime's agree wherever both have one.
static inline cudaError_t cuda_status(CUresult result) {
  return (cudaError_t)result;
}
#define TRY_DRIVER(call) TRY(cuda_status(driver.call))

struct device_queue {
  int device;
  CUstream stream;
};

struct device_event {
  int device;
  CUevent event;
  _Atomic uint64_t recorded, submitted; // records that were asked for, and that reached the driver
};

// Makes the device's context current until the lock is let go, and starts the device if need be.
cudaError_t cuda_enter(int device);
// These two are for any thread. The second makes the first GPU's primary context current.
cudaError_t cuda_start(int device);
cudaError_t cuda_enter_first_gpu(void);
CUcontext cuda_context(int device); // once it has been entered
CUdevice cuda_gpu(int device);
CUfunction cuda_function(const device_function *f);

// cudaErrorNoDevice if there is no driver or no GPU, cudaErrorInsufficientDriver if it is too old.
cudaError_t cuda_load_driver(void);
cudaError_t cuda_open(const gpu_wishes *wishes); // explains a cudaErrorInvalidDevice itself

void cuda_add_device(int ordinal, const CUdevResource *lane); // the second is NULL for a whole GPU
cudaError_t cuda_start_first_gpu(uint64_t *free_bytes);
void cuda_describe_machine(bool has_submitters);

CUdevice gpu_at(int ordinal);
int gpu_attribute(CUdevice gpu, CUdevice_attribute attribute);
int gpu_architecture(CUdevice gpu);
uint64_t gpu_memory(CUdevice gpu);
link_class gpu_link(CUdevice visitor, CUdevice owner);

// Each file fills in its own entries.
void cuda_add_contexts(device_backend *entries);
void cuda_add_memory(device_backend *entries);
void cuda_add_peers(device_backend *entries);
void cuda_add_queues(device_backend *entries);
void cuda_add_code(device_backend *entries);
void cuda_add_preparations(device_backend *entries);
void cuda_add_graphs(device_backend *entries);
void cuda_add_submitters(device_backend *entries); // last, since it stands before the others
void cuda_settle(int device); // waits until the device's thread has submitted all that it was given
void cuda_settle_all(void);
bool cuda_can_map(CUdevice gpu);                 // in multiples of DEVICE_GRANULE
bool cuda_can_share_with_networks(CUdevice gpu); // its mapped memory
// Lets one device use all that another has mapped, and will. A later refusal parts them.
bool cuda_grant(int visitor, int owner);
void cuda_part_peers(int one, int other);
bool cuda_is_stuck(int device); // in a transfer that never ended
void cuda_forget_peers(void);
void cuda_forget_grants(void);
// For the current context's GPU, which is of that architecture. The image lasts until the
// preparations are forgotten.
cudaError_t cuda_compile(const char *text, int architecture, void **image);
void cuda_forget_preparations(void);
extern const device_textures cuda_textures;
