// The program's events. On a GPU their handles are CUDA's own, so that they stay good if splitting
// is turned off; until then CUDA's events are never recorded.
#pragma once
#include "runtime/api/graph.h"

typedef struct {
  cudaEvent_t handle;
  event *order;
  bool recorded;
  unsigned long long capture_id; // of the capture that last recorded it, or 0
  node_list frontier;
} user_event;

cudaError_t user_event_find(cudaEvent_t handle, user_event **out);
cudaError_t user_event_record(user_event *e, stream *s);
cudaError_t user_event_record_in(cudaEvent_t event_handle, cudaStream_t handle);
cudaError_t events_hand_over(void); // records CUDA's events, as splitting is turned off
cudaError_t events_record_captured(unsigned long long capture_id, cudaStream_t handle);
void events_close(void);
