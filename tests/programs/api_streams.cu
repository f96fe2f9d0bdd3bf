// Streams, events and callbacks keep the order that the program asks for.
#include "api_kernels.h"

#include <atomic>

static std::atomic<bool> gate_open;

static void wait_at_gate(void *) {
  while (!gate_open) {
  }
}

static void properties() {
  cudaStream_t stream;
  int least, greatest, priority;
  unsigned flags;
  OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest - 10));
  OK(cudaStreamGetPriority(stream, &priority));
  OK(cudaStreamGetFlags(stream, &flags));
  EXPECT(greatest < least && priority == greatest && flags == cudaStreamNonBlocking);
  OK(cudaStreamDestroy(stream));
}

static void legacy_stream_orders_blocking_streams() {
  cudaStream_t first, second;
  int *a = upload(counting(COUNT)), *b = upload(ints(COUNT));
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreate(&second));
  add<<<BLOCKS, THREADS, 0, first>>>(a, 1);
  OK(cudaStreamDestroy(first));
  reverse<<<BLOCKS, THREADS>>>(a, b);
  reverse<<<BLOCKS, THREADS, 0, second>>>(b, a);
  EXPECT(download(a, COUNT) == counting(COUNT, 1));
}

static void not_ready_is_no_error() {
  cudaStream_t held, free_to_run;
  cudaEvent_t start, end;
  float milliseconds = -1;
  OK(cudaStreamCreate(&held));
  OK(cudaStreamCreateWithFlags(&free_to_run, cudaStreamNonBlocking));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaEventRecord(start, held));
  OK(cudaLaunchHostFunc(held, wait_at_gate, nullptr));
  OK(cudaEventRecord(end, held));
  EXPECT(cudaStreamQuery(held) == cudaErrorNotReady);
  EXPECT(cudaEventQuery(end) == cudaErrorNotReady);
  EXPECT(cudaGetLastError() == cudaSuccess);
  FAILS(cudaErrorNotReady, cudaEventElapsedTime(&milliseconds, start, end));
  OK(cudaStreamSynchronize(free_to_run));
  gate_open = true;
  OK(cudaEventSynchronize(end));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds >= 0);
}

static void double_all(cudaStream_t, cudaError_t status, void *values) {
  EXPECT(status == cudaSuccess);
  for (int i = 0; i < COUNT; i++) static_cast<int *>(values)[i] *= 2;
}

static void through_the_host_and_another_stream() {
  cudaStream_t down, up;
  cudaEvent_t doubled;
  int *a = upload(counting(COUNT)), *b = upload(ints(COUNT)), *pinned;
  OK(cudaMallocHost(&pinned, BYTES));
  OK(cudaStreamCreateWithFlags(&down, cudaStreamNonBlocking));
  OK(cudaStreamCreateWithFlags(&up, cudaStreamNonBlocking));
  OK(cudaEventCreateWithFlags(&doubled, cudaEventDisableTiming));
  reverse<<<BLOCKS, THREADS, 0, down>>>(a, b);
  OK(cudaMemcpyAsync(pinned, b, BYTES, cudaMemcpyDeviceToHost, down));
  OK(cudaStreamAddCallback(down, double_all, pinned, 0));
  OK(cudaEventRecord(doubled, down));
  OK(cudaStreamWaitEvent(up, doubled));
  OK(cudaEventDestroy(doubled));
  OK(cudaMemcpyAsync(b, pinned, BYTES, cudaMemcpyHostToDevice, up));
  reverse<<<BLOCKS, THREADS, 0, up>>>(b, a);
  OK(cudaStreamSynchronize(up));
  EXPECT(download(a, COUNT) == counting(COUNT, 0, 2));
}

int main() {
  properties();
  legacy_stream_orders_blocking_streams();
  not_ready_is_no_error();
  through_the_host_and_another_stream();
  return verdict();
}
