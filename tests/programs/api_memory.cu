// Pooled, pinned and registered memory, what the queries say of them, and a reset.
#include "api_kernels.h"

__device__ int counter = 3;

static cudaMemoryType type_of(const void *pointer) {
  cudaPointerAttributes attributes = {};
  OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

static void pooled() {
  cudaStream_t stream;
  cudaMemPool_t pool, standard;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  unsigned long long keep = ~0ull, value = 0;
  int *a = upload(counting(COUNT));
  OK(cudaStreamCreate(&stream));
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaDeviceGetDefaultMemPool(&standard, 0));
  OK(cudaMemPoolSetAttribute(standard, cudaMemPoolAttrReleaseThreshold, &keep));
  OK(cudaMemPoolGetAttribute(standard, cudaMemPoolAttrReleaseThreshold, &value));
  EXPECT(value == keep);
  for (int round = 0; round < 4; round++) {
    int *scratch;
    OK(round % 2 ? cudaMallocAsync(&scratch, BYTES, stream)
                 : cudaMallocFromPoolAsync(&scratch, BYTES, pool, stream));
    reverse<<<BLOCKS, THREADS, 0, stream>>>(a, scratch);
    add<<<BLOCKS, THREADS, 0, stream>>>(scratch, 1);
    reverse<<<BLOCKS, THREADS, 0, stream>>>(scratch, a);
    OK(cudaFreeAsync(scratch, stream));
  }
  EXPECT(download(a, COUNT) == counting(COUNT, 4));
  OK(cudaStreamSynchronize(stream));
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value));
  EXPECT(value == BYTES);
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &value));
  EXPECT(value == 0);
  OK(cudaMemPoolTrimTo(standard, 0));
  OK(cudaMemPoolDestroy(pool));
  FAILS(cudaErrorInvalidValue, cudaMemPoolDestroy(standard));
}

static void seen_by_the_host() {
  ints host = counting(COUNT);
  int *pinned, *pinned_alias, *host_alias, *plain = upload(ints(COUNT));
  unsigned flags;
  EXPECT(type_of(host.data()) == cudaMemoryTypeUnregistered);
  OK(cudaHostRegister(host.data(), BYTES, cudaHostRegisterMapped));
  OK(cudaHostAlloc(&pinned, BYTES, cudaHostAllocMapped | cudaHostAllocWriteCombined));
  OK(cudaHostGetFlags(&flags, pinned));
  EXPECT(flags & cudaHostAllocWriteCombined);
  EXPECT(type_of(host.data() + 1) == cudaMemoryTypeHost && type_of(pinned) == cudaMemoryTypeHost);
  EXPECT(type_of(plain + COUNT - 1) == cudaMemoryTypeDevice);
  OK(cudaHostGetDevicePointer(&host_alias, host.data(), 0));
  OK(cudaHostGetDevicePointer(&pinned_alias, pinned, 0));
  reverse<<<BLOCKS, THREADS>>>(host_alias, plain);
  reverse<<<BLOCKS, THREADS>>>(plain, pinned_alias);
  add<<<BLOCKS, THREADS>>>(host_alias, 2);
  OK(cudaDeviceSynchronize());
  EXPECT(ints(pinned, pinned + COUNT) == counting(COUNT) && host == counting(COUNT, 2));
  OK(cudaHostUnregister(host.data()));
  OK(cudaFreeHost(pinned));
}

static void sizes() {
  size_t before, after, total, size = 64 << 20;
  cudaDeviceProp properties;
  void *block;
  OK(cudaGetDeviceProperties(&properties, 0));
  OK(cudaMemGetInfo(&before, &total));
  OK(cudaMalloc(&block, size));
  OK(cudaMemGetInfo(&after, &total));
  EXPECT(total == properties.totalGlobalMem && before <= total && before - after >= size);
  OK(cudaFree(block));
  OK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  OK(cudaDeviceGetLimit(&size, cudaLimitStackSize));
  EXPECT(size == 2048);
}

static void reset() {
  int value = 8;
  OK(cudaMemcpyToSymbol(counter, &value, sizeof value));
  OK(cudaDeviceReset());
  OK(cudaDeviceReset());
  OK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT(value == 3);
}

int main() {
  sizes();
  for (int round = 0; round < 2; round++) {
    pooled();
    seen_by_the_host();
    if (round == 0) reset();
  }
  return verdict();
}
