// What the files for device, pooled and host memory share. An allocation's `owner` is a
// pooled_memory in a window, and a host_block on the host.
#pragma once
#include "runtime/api/work.h"

// Waits as cudaFree does. It lets go of the lock meanwhile.
cudaError_t memory_await_users(void);

cudaError_t window_memory_at(const void *pointer, allocation **out); // which must be its start
void window_memory_free(allocation *a);
// Without the lock: whether splitting was turned off in mid-run, and the pointer is from before.
bool window_memory_still_ours(const void *pointer);

// Memory from a pool. It lasts while the program holds it or a graph has a node for it. A graph may
// use it several times, one lease after another, and it takes up room only while it is held.
//
// These describe a graph's nodes. The first retains the memory, for the caller to release.
cudaError_t pooled_describe_allocation(work *out, const graph *g, cudaGraphNode_t const *after,
                                       size_t count, uint64_t size);
cudaError_t pooled_describe_free(work *out, const void *pointer);
uint64_t pooled_reusable_bytes(const pooled_memory *m, uint64_t lease); // 0 if it has a later one
allocation *pooled_allocation(const pooled_memory *m);
void pooled_set_held(pooled_memory *m, bool held);
void pooled_retain(pooled_memory *m);
void pooled_release(pooled_memory *m);
void pools_close(void);

cudaError_t managed_memory_free(void *pointer);
void host_memory_close(void);
void graphics_close(void);
cudaError_t
array_check_format(const struct cudaChannelFormatDesc *format); // may turn splitting off

// Replaces an alias of the program's device with CUDA's number for it.
cudaError_t location_for_cuda(struct cudaMemLocation *location);

void memory_take_site(allocation *a); // from this thread's last mgpu_allocation_site
