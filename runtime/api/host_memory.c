// Pinned, registered and managed memory: one copy, which the host and all devices address alike.
#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/api/memory.h"

typedef enum { PINNED, REGISTERED, MANAGED } block_kind;

typedef struct {
  block_kind kind;
  unsigned flags;
  allocation *memory;
} host_block;

static table blocks; // by address

static cudaError_t give_back(block_kind kind, void *pointer) {
  if (kind == REGISTERED) return CUDA_IF_GPU(cudaHostUnregister, pointer);
  return kind == PINNED ? CUDA_OR_STAND_IN(cudaFreeHost, pointer)
                        : CUDA_OR_STAND_IN(cudaFree, pointer);
}

// Gives the memory back if it fails.
static cudaError_t adopt(block_kind kind, unsigned flags, void *pointer, size_t size) {
  host_block *block = calloc(1, sizeof *block);
  cudaError_t status = allocated(block && table_put(&blocks, (uintptr_t)pointer, block));
  if (status == cudaSuccess)
    status = allocation_adopt(ON_HOST, (uintptr_t)pointer, size, &block->memory);
  if (status != cudaSuccess) {
    table_take(&blocks, (uintptr_t)pointer);
    free(block);
    give_back(kind, pointer);
    return status;
  }
  *block = (host_block){kind, flags, block->memory};
  block->memory->owner = block;
  block->memory->is_managed = kind == MANAGED;
  return cudaSuccess;
}

static cudaError_t allocate(block_kind kind, unsigned flags, size_t size, void **out) {
  void *pointer;
  TRY(captures_allow_unsafe_call());
  *out = NULL;
  if (size == 0) return cudaSuccess;
  if (kind == MANAGED) {
    TRY(CUDA_OR_STAND_IN(cudaMallocManaged, &pointer, size, flags));
  } else {
    // Never write-combined: such memory may have another address on a device.
    TRY(CUDA_OR_STAND_IN(cudaHostAlloc, &pointer, size,
                         cudaHostAllocPortable | cudaHostAllocMapped));
  }
  TRY(adopt(kind, flags, pointer, size));
  *out = pointer;
  return cudaSuccess;
}

static cudaError_t release(block_kind kind, void *pointer, cudaError_t if_unknown) {
  host_block *block = table_get(&blocks, (uintptr_t)pointer);
  if (!block || block->kind != kind) return if_unknown;
  allocation_free(block->memory);
  free(table_take(&blocks, (uintptr_t)pointer));
  return give_back(kind, pointer);
}

cudaError_t managed_memory_free(void *pointer) {
  return release(MANAGED, pointer, cudaErrorInvalidValue);
}

// On a GPU, the reset that follows frees the memory itself.
static void forget(void *record) {
  host_block *block = record;
  if (!has_cuda()) give_back(block->kind, (void *)block->memory->base);
  allocation_free(block->memory);
  free(block);
}

void host_memory_close(void) {
  table_clear(&blocks, forget);
}

HANDLE(cudaHostAlloc, (void **, pointer), (size_t, size), (unsigned, flags)) {
  unsigned known = cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  TRY(valid(pointer && !(flags & ~known)));
  return allocate(PINNED, flags, size, pointer);
}

HANDLE(cudaMallocHost, (void **, pointer), (size_t, size)) {
  return handle_cudaHostAlloc(pointer, size, cudaHostAllocDefault);
}

HANDLE(cudaFreeHost, (void *, pointer)) {
  if (!pointer) return cudaSuccess;
  TRY(memory_await_users());
  return release(PINNED, pointer, cudaErrorInvalidValue);
}

HANDLE(cudaMallocManaged, (void **, pointer), (size_t, size), (unsigned, flags)) {
  TRY(valid(pointer && (flags == cudaMemAttachGlobal || flags == cudaMemAttachHost)));
  return allocate(MANAGED, flags, size, pointer);
}

HANDLE(cudaHostRegister, (void *, pointer), (size_t, size), (unsigned, flags)) {
  unsigned known = cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterIoMemory |
                   cudaHostRegisterReadOnly;
  TRY(valid(pointer && size && !(flags & ~known)));
  TRY(captures_allow_unsafe_call());
  const allocation *next = allocation_from((uintptr_t)pointer);
  if (next && next->base < (uintptr_t)pointer + size) {
    const host_block *block = next->kind == ON_HOST ? next->owner : NULL;
    return block && block->kind == REGISTERED ? cudaErrorHostMemoryAlreadyRegistered
                                              : cudaErrorInvalidValue;
  }
  int same_address = 1;
  TRY(CUDA_IF_GPU(cudaDeviceGetAttribute, &same_address,
                  cudaDevAttrCanUseHostPointerForRegisteredMem, mode_gpu()));
  if (!same_address)
    return mode_turn_off("registered memory, which this GPU addresses differently");
  TRY(CUDA_IF_GPU(cudaHostRegister, pointer, size, flags | cudaHostRegisterPortable));
  return adopt(REGISTERED, flags, pointer, size);
}

HANDLE(cudaHostUnregister, (void *, pointer)) {
  TRY(valid(pointer));
  TRY(memory_await_users());
  return release(REGISTERED, pointer,
                 allocation_at((uintptr_t)pointer) ? cudaErrorInvalidValue
                                                   : cudaErrorHostMemoryNotRegistered);
}

HANDLE(cudaHostGetDevicePointer, (void **, alias), (void *, pointer), (unsigned, flags)) {
  const allocation *a = allocation_at((uintptr_t)pointer);
  TRY(valid(alias && flags == 0 && a && a->kind == ON_HOST));
  *alias = pointer;
  return cudaSuccess;
}

HANDLE(cudaHostGetFlags, (unsigned *, flags), (void *, pointer)) {
  const allocation *a = allocation_at((uintptr_t)pointer);
  TRY(valid(flags && a && a->kind == ON_HOST && !a->is_managed));
  *flags = ((const host_block *)a->owner)->flags | cudaHostAllocMapped;
  return cudaSuccess;
}
