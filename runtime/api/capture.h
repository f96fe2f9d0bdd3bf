// Stream capture, with CUDA's rules on what may be called meanwhile. A call that breaks one spoils
// the capture, which then yields no graph.
#pragma once
#include "runtime/api/events.h"
#include "runtime/api/streams.h"

capture *capture_find(unsigned long long id); // NULL once it has ended
const graph *capture_graph(const capture *c);
cudaError_t capture_fail(capture *c, cudaError_t error); // spoils it, and returns the error

cudaError_t capture_add(user_stream *s, const work *w);
cudaError_t capture_record(user_stream *s, user_event *e);
cudaError_t capture_await(user_stream *s, const user_event *e); // either may be in a capture
void capture_drop_stream(user_stream *s);                       // it is being destroyed

cudaError_t captures_allow_legacy_stream(void);
cudaError_t captures_allow_device_wait(void);
cudaError_t captures_allow_unsafe_call(void); // such as cudaMalloc: it depends on their modes

void captures_abandon(void);
void captures_hand_over(void); // as splitting is turned off
