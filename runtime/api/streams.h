// The program's streams. On a GPU their handles are CUDA's own, so that they stay good if splitting
// is turned off; until then CUDA's streams are idle.
#pragma once
#include "runtime/api/graph.h"

typedef struct capture capture;

typedef struct {
  cudaStream_t handle;
  stream *order;
  unsigned flags;
  int priority;
  unsigned long long id;
  hints hints;
  capture *capture;   // NULL unless it is being captured
  node_list frontier; // what its next captured work depends on
} user_stream;

cudaError_t user_stream_find(cudaStream_t handle, user_stream **out);
// For a call that puts work in it or waits for it, which the legacy stream may not during a
// capture.
cudaError_t user_stream_use(cudaStream_t handle, user_stream **out);
cudaError_t user_stream_finish(cudaStream_t handle, wait_mode mode);
bool user_stream_is_legacy(const user_stream *s);
void user_streams_close(void);
void user_streams_forget_threads(void); // so that none calls into the runtime as it ends
