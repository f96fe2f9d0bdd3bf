// What CPU devices say of themselves: the limits of an sm_90 GPU.
#include "runtime/device/cpu/cpu.h"

#include <cuda_runtime_api.h>
#include <stdint.h>
#include <string.h>

#define FIELD(name)                                                                                \
  offsetof(struct cudaDeviceProp, name), sizeof(((struct cudaDeviceProp *)NULL)->name)
#if CUDART_VERSION >= 13000
#define FORMER_FIELD(name) 0, 0
#else
#define FORMER_FIELD FIELD
#endif

// All that is not here is zero.
static const struct {
  enum cudaDeviceAttr attribute;
  unsigned offset, size;
  int value;
} properties[] = {
    {cudaDevAttrMaxThreadsPerBlock, FIELD(maxThreadsPerBlock), 1024},
    {cudaDevAttrMaxBlockDimX, FIELD(maxThreadsDim[0]), 1024},
    {cudaDevAttrMaxBlockDimY, FIELD(maxThreadsDim[1]), 1024},
    {cudaDevAttrMaxBlockDimZ, FIELD(maxThreadsDim[2]), 64},
    {cudaDevAttrMaxGridDimX, FIELD(maxGridSize[0]), INT32_MAX},
    {cudaDevAttrMaxGridDimY, FIELD(maxGridSize[1]), 65535},
    {cudaDevAttrMaxGridDimZ, FIELD(maxGridSize[2]), 65535},
    {cudaDevAttrComputeCapabilityMajor, FIELD(major), 9},
    {cudaDevAttrComputeCapabilityMinor, FIELD(minor), 0},
    {cudaDevAttrWarpSize, FIELD(warpSize), 32},
    {cudaDevAttrMaxSharedMemoryPerBlock, FIELD(sharedMemPerBlock), 48 << 10},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, FIELD(sharedMemPerBlockOptin), 227 << 10},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, FIELD(sharedMemPerMultiprocessor), 228 << 10},
    {cudaDevAttrReservedSharedMemoryPerBlock, FIELD(reservedSharedMemPerBlock), 1 << 10},
    {cudaDevAttrTotalConstantMemory, FIELD(totalConstMem), 64 << 10},
    {cudaDevAttrMaxRegistersPerBlock, FIELD(regsPerBlock), 64 << 10},
    {cudaDevAttrMaxRegistersPerMultiprocessor, FIELD(regsPerMultiprocessor), 64 << 10},
    {cudaDevAttrMaxThreadsPerMultiProcessor, FIELD(maxThreadsPerMultiProcessor), 2048},
    {cudaDevAttrMaxBlocksPerMultiprocessor, FIELD(maxBlocksPerMultiProcessor), 32},
    {cudaDevAttrMaxPitch, FIELD(memPitch), INT32_MAX},
    {cudaDevAttrTextureAlignment, FIELD(textureAlignment), 512},
    {cudaDevAttrTexturePitchAlignment, FIELD(texturePitchAlignment), 32},
    {cudaDevAttrSurfaceAlignment, FIELD(surfaceAlignment), 512},
    {cudaDevAttrMaxTexture1DWidth, FIELD(maxTexture1D), 131072},
    {cudaDevAttrMaxTexture2DWidth, FIELD(maxTexture2D[0]), 131072},
    {cudaDevAttrMaxTexture2DHeight, FIELD(maxTexture2D[1]), 65536},
    {cudaDevAttrMaxTexture3DWidth, FIELD(maxTexture3D[0]), 16384},
    {cudaDevAttrMaxTexture3DHeight, FIELD(maxTexture3D[1]), 16384},
    {cudaDevAttrMaxTexture3DDepth, FIELD(maxTexture3D[2]), 16384},
    {cudaDevAttrMaxTexture2DLinearWidth, FIELD(maxTexture2DLinear[0]), 131072},
    {cudaDevAttrMaxTexture2DLinearHeight, FIELD(maxTexture2DLinear[1]), 65000},
    {cudaDevAttrMaxTexture2DLinearPitch, FIELD(maxTexture2DLinear[2]), 2097120},
    {cudaDevAttrMaxTexture1DLayeredWidth, FIELD(maxTexture1DLayered[0]), 32768},
    {cudaDevAttrMaxTexture1DLayeredLayers, FIELD(maxTexture1DLayered[1]), 2048},
    {cudaDevAttrMaxTexture2DLayeredWidth, FIELD(maxTexture2DLayered[0]), 32768},
    {cudaDevAttrMaxTexture2DLayeredHeight, FIELD(maxTexture2DLayered[1]), 32768},
    {cudaDevAttrMaxTexture2DLayeredLayers, FIELD(maxTexture2DLayered[2]), 2048},
    {cudaDevAttrGlobalMemoryBusWidth, FIELD(memoryBusWidth), 64},
    {cudaDevAttrL2CacheSize, FIELD(l2CacheSize), 1 << 20},
    {cudaDevAttrAsyncEngineCount, FIELD(asyncEngineCount), 2},
    {cudaDevAttrCanMapHostMemory, FIELD(canMapHostMemory), 1},
    {cudaDevAttrConcurrentKernels, FIELD(concurrentKernels), 1},
    {cudaDevAttrUnifiedAddressing, FIELD(unifiedAddressing), 1},
    {cudaDevAttrStreamPrioritiesSupported, FIELD(streamPrioritiesSupported), 1},
    {cudaDevAttrGlobalL1CacheSupported, FIELD(globalL1CacheSupported), 1},
    {cudaDevAttrLocalL1CacheSupported, FIELD(localL1CacheSupported), 1},
    {cudaDevAttrManagedMemory, FIELD(managedMemory), 1},
    {cudaDevAttrConcurrentManagedAccess, FIELD(concurrentManagedAccess), 1},
    {cudaDevAttrCanUseHostPointerForRegisteredMem, FIELD(canUseHostPointerForRegisteredMem), 1},
    {cudaDevAttrCooperativeLaunch, FIELD(cooperativeLaunch), 1},
    {cudaDevAttrHostRegisterSupported, FIELD(hostRegisterSupported), 1},
    {cudaDevAttrMemoryPoolsSupported, FIELD(memoryPoolsSupported), 1},
    {cudaDevAttrClockRate, FORMER_FIELD(clockRate), 1000000},
    {cudaDevAttrMemoryClockRate, FORMER_FIELD(memoryClockRate), 1000000},
    {cudaDevAttrGpuOverlap, FORMER_FIELD(deviceOverlap), 1},
    {cudaDevAttrMaxTexture1DLinearWidth, FORMER_FIELD(maxTexture1DLinear), 1 << 28},
    {cudaDevAttrSingleToDoublePrecisionPerfRatio, FORMER_FIELD(singleToDoublePrecisionPerfRatio),
     1},
};

enum { PROPERTY_COUNT = sizeof properties / sizeof *properties };

void cpu_properties(struct cudaDeviceProp *out) {
  *out = (struct cudaDeviceProp){.name = "cu2mgpu CPU device"};
  for (int i = 0; i < PROPERTY_COUNT; i++) {
    size_t wide = (size_t)properties[i].value;
    const void *value = properties[i].size == sizeof wide ? (void *)&wide : &properties[i].value;
    memcpy((char *)out + properties[i].offset, value, properties[i].size);
  }
}

cudaError_t cpu_attribute(int *out, enum cudaDeviceAttr attribute, int ordinal) {
  (void)ordinal;
  if (attribute <= 0 || attribute >= cudaDevAttrMax) return cudaErrorInvalidValue;
  *out = 0;
  for (int i = 0; i < PROPERTY_COUNT; i++)
    if (properties[i].attribute == attribute) *out = properties[i].value;
  return cudaSuccess;
}
