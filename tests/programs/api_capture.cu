// Graphs that are captured from streams, and the rules of a capture.
#include "api_kernels.h"

static cudaStream_t main_stream, side_stream;
static cudaEvent_t forked, joined;

static void begin(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  OK(cudaStreamBeginCapture(main_stream, mode));
}

static cudaGraph_t end(cudaError_t expected = cudaSuccess) {
  cudaGraph_t graph = nullptr;
  FAILS(expected, cudaStreamEndCapture(main_stream, &graph));
  EXPECT(!graph == (expected != cudaSuccess));
  return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphDestroy(graph));
  return executable;
}

static void fork_side_stream() {
  OK(cudaEventRecord(forked, main_stream));
  OK(cudaStreamWaitEvent(side_stream, forked));
}

static void negate(void *values) {
  for (int i = 0; i < COUNT; i++) static_cast<int *>(values)[i] *= -1;
}

static void fork_and_join() {
  int *a = upload(counting(COUNT)), *b = upload(ints(COUNT)), *c = upload(ints(COUNT)), *pinned;
  OK(cudaMallocHost(&pinned, BYTES));
  begin();
  add<<<BLOCKS, THREADS, 0, main_stream>>>(a, 1);
  fork_side_stream();
  reverse<<<BLOCKS, THREADS, 0, side_stream>>>(a, b);
  OK(cudaMemsetAsync(c, 0, BYTES, main_stream));
  OK(cudaEventRecord(joined, side_stream));
  OK(cudaStreamWaitEvent(main_stream, joined));
  OK(cudaMemcpyAsync(pinned, b, BYTES, cudaMemcpyDeviceToHost, main_stream));
  OK(cudaLaunchHostFunc(main_stream, negate, pinned));
  OK(cudaMemcpyAsync(c, pinned, BYTES, cudaMemcpyHostToDevice, main_stream));
  cudaStreamCaptureStatus status;
  OK(cudaStreamIsCapturing(side_stream, &status));
  EXPECT(status == cudaStreamCaptureStatusActive);
  cudaGraph_t graph = end();
  size_t nodes, roots;
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  OK(cudaGraphGetRootNodes(graph, nullptr, &roots));
  EXPECT(nodes == 6 && roots == 1);
  cudaGraphExec_t executable = instantiate(graph);
  EXPECT(download(a, COUNT) == counting(COUNT));
  for (int round = 0; round < 4; round++)
    OK(cudaGraphLaunch(executable, round % 2 ? main_stream : side_stream));
  OK(cudaGraphExecDestroy(executable));
  EXPECT(download(c, COUNT) == counting(COUNT, -(COUNT + 3)));
}

static cudaGraph_t capture_adds(int *data, int amount, int launches) {
  begin();
  for (int i = 0; i < launches; i++) add<<<BLOCKS, THREADS, 0, main_stream>>>(data, amount);
  return end();
}

static void update() {
  int *a = upload(counting(COUNT));
  cudaGraphExec_t executable = instantiate(capture_adds(a, 1, 2));
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphLaunch(executable, main_stream));
  OK(cudaGraphExecUpdate(executable, capture_adds(a, 10, 2), &info));
  OK(cudaGraphLaunch(executable, main_stream));
  FAILS(cudaErrorGraphExecUpdateFailure,
        cudaGraphExecUpdate(executable, capture_adds(a, 100, 3), &info));
  EXPECT(info.result == cudaGraphExecUpdateErrorTopologyChanged);
  OK(cudaGraphLaunch(executable, 0));
  EXPECT(download(a, COUNT) == counting(COUNT, 42));
}

static void scratch_memory() {
  int *a = upload(counting(COUNT)), *scratch, *kept;
  begin();
  OK(cudaMallocAsync(&scratch, BYTES, main_stream));
  OK(cudaMallocAsync(&kept, BYTES, main_stream));
  reverse<<<BLOCKS, THREADS, 0, main_stream>>>(a, scratch);
  reverse<<<BLOCKS, THREADS, 0, main_stream>>>(scratch, kept);
  OK(cudaFreeAsync(scratch, main_stream));
  cudaGraphExec_t executable = instantiate(end());
  for (int round = 0; round < 2; round++) {
    add<<<BLOCKS, THREADS>>>(a, 1);
    OK(cudaGraphLaunch(executable, main_stream));
    if (round == 1) OK(cudaGraphExecDestroy(executable));
    EXPECT(download(kept, COUNT) == counting(COUNT, round + 1));
    OK(cudaFree(kept));
  }
}

static void rules() {
  int *a = upload(counting(COUNT));
  void *pointer;
  FAILS(cudaErrorStreamCaptureUnsupported,
        cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  end(cudaErrorIllegalState);

  begin();
  FAILS(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(main_stream));
  FAILS(cudaErrorStreamCaptureInvalidated, cudaMemsetAsync(a, 0, BYTES, main_stream));
  end(cudaErrorStreamCaptureInvalidated);

  begin();
  FAILS(cudaErrorStreamCaptureUnsupported, cudaMalloc(&pointer, 4 << 20));
  end(cudaErrorStreamCaptureInvalidated);
  begin(cudaStreamCaptureModeRelaxed);
  OK(cudaMalloc(&pointer, 4));
  end();

  begin();
  FAILS(cudaErrorStreamCaptureImplicit, cudaMemsetAsync(a, 0, BYTES, cudaStreamLegacy));
  end(cudaErrorStreamCaptureInvalidated);

  begin();
  OK(cudaEventRecord(forked, main_stream));
  FAILS(cudaErrorCapturedEvent, cudaEventSynchronize(forked));
  end(cudaErrorStreamCaptureInvalidated);

  begin();
  add<<<0, THREADS, 0, main_stream>>>(a, 1);
  EXPECT(cudaGetLastError() != cudaSuccess);
  end(cudaErrorStreamCaptureInvalidated);

  OK(cudaEventRecord(joined, side_stream));
  begin();
  FAILS(cudaErrorStreamCaptureIsolation, cudaStreamWaitEvent(main_stream, joined));
  end(cudaErrorStreamCaptureInvalidated);

  begin();
  fork_side_stream();
  add<<<BLOCKS, THREADS, 0, side_stream>>>(a, 1);
  end(cudaErrorStreamCaptureUnjoined);
  EXPECT(download(a, COUNT) == counting(COUNT));
}

int main() {
  OK(cudaStreamCreate(&main_stream));
  OK(cudaStreamCreate(&side_stream));
  OK(cudaEventCreate(&forked));
  OK(cudaEventCreate(&joined));
  fork_and_join();
  update();
  scratch_memory();
  rules();
  return verdict();
}
