// One piece of a stream's work, described apart from the call that asked for it, so that it can be
// carried out at once or kept in a graph.
#pragma once
#include "runtime/execute/launch.h"

typedef struct graph graph;
typedef struct pooled_memory pooled_memory;

typedef struct {
  const void *symbol;
  launch_request request;
  void **pointers; // to each argument; only in a copy
} kernel_work;

// The start of a library's call, which is `size` bytes in all and may be copied as such.
typedef struct captured_call {
  size_t size;
  cudaError_t (*run)(const struct captured_call *call, stream *s);
  cudaError_t (*run_directly)(const struct captured_call *call, cudaStream_t handle);
} captured_call;

typedef struct {
  enum cudaGraphNodeType type;
  union {
    kernel_work kernel;
    struct cudaMemcpy3DParms copy;
    struct cudaMemsetParams fill;
    struct cudaHostNodeParams host;
    graph *child;
    cudaEvent_t event;
    struct {
      pooled_memory *memory;
      uint64_t lease, bytes; // which of the graph's uses of it this is, and that one's size
    };
    captured_call *library; // in an empty node; or NULL
  };
} work;

// Carries it out in the stream, or adds it to the stream's capture.
cudaError_t work_submit(cudaStream_t handle, const work *w);
// In CUDA's own stream, for graphs that were made before splitting was turned off.
cudaError_t work_run_directly(cudaStream_t handle, const work *w);

// Work borrows what it points to, but a copy has its own and must be freed.
cudaError_t work_copy(work *out, const work *w);
void work_free(work *w);
