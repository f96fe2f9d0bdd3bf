// Graphs that are built node by node, and changed afterwards.
#include "api_kernels.h"

#if CUDART_VERSION >= 13000
#define ADD_EDGE(graph, from, to) cudaGraphAddDependencies(graph, &(from), &(to), nullptr, 1)
#else
#define ADD_EDGE(graph, from, to) cudaGraphAddDependencies(graph, &(from), &(to), 1)
#endif

__device__ int saved[COUNT];

static cudaKernelNodeParams launch_of(void *function, void **arguments) {
  return {function, BLOCKS, THREADS, 0, arguments, nullptr};
}

static void count_call(void *calls) {
  ++*static_cast<int *>(calls);
}

// The nodes are added in the opposite order to that in which they must run.
static void order_and_changes() {
  int *a = upload(ints(COUNT)), amount = 1, calls = 0;
  void *arguments[] = {&a, &amount};
  cudaGraph_t graph;
  cudaGraphNode_t fill, kernel, save, host;
  cudaKernelNodeParams launch = launch_of((void *)add, arguments), read_back;
  cudaMemsetParams pattern = {a, 0, 70000, sizeof(int), COUNT, 1};
  cudaHostNodeParams call = {count_call, &calls};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNodeToSymbol(&save, graph, nullptr, 0, saved, a, BYTES, 0,
                                    cudaMemcpyDeviceToDevice));
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &pattern));
  OK(cudaGraphAddHostNode(&host, graph, &save, 1, &call));
  OK(ADD_EDGE(graph, fill, kernel));
  OK(ADD_EDGE(graph, kernel, save));
  FAILS(cudaErrorInvalidValue, ADD_EDGE(graph, kernel, save));
  amount = 20;
  OK(cudaGraphKernelNodeGetParams(kernel, &read_back));
  EXPECT(read_back.gridDim.x == BLOCKS && *(int *)read_back.kernelParams[1] == 1);

  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph, 0));
  auto result = [&] {
    ints values(COUNT);
    OK(cudaGraphLaunch(executable, 0));
    OK(cudaMemcpyFromSymbol(values.data(), saved, BYTES));
    return values;
  };
  OK(cudaGraphKernelNodeSetParams(kernel, &launch));
  EXPECT(result() == ints(COUNT, 70001));
  OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  EXPECT(result() == ints(COUNT, 70020));
  OK(cudaGraphNodeSetEnabled(executable, fill, 0));
  EXPECT(result() == ints(COUNT, 70040));
  OK(cudaDeviceSynchronize());
  EXPECT(calls == 3);

  OK(ADD_EDGE(graph, host, fill));
  FAILS(cudaErrorInvalidValue, cudaGraphInstantiate(&executable, graph, 0));
}

static void children_and_clones() {
  int *a = upload(counting(COUNT)), *b = upload(ints(COUNT)), amount = 5;
  void *adding[] = {&a, &amount}, *reversing[] = {&a, &b};
  cudaKernelNodeParams first = launch_of((void *)add, adding),
                       last = launch_of((void *)reverse, reversing);
  cudaGraph_t child, parent, clone;
  cudaGraphNode_t inner, once, twice, recorded, turned, dropped;
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaGraphCreate(&child, 0));
  OK(cudaGraphCreate(&parent, 0));
  OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &first));
  OK(cudaGraphAddChildGraphNode(&once, parent, nullptr, 0, child));
  OK(cudaGraphAddChildGraphNode(&twice, parent, &once, 1, child));
  OK(cudaGraphAddKernelNode(&turned, parent, &twice, 1, &last));
  OK(cudaGraphAddEventRecordNode(&recorded, parent, &turned, 1, event));
  OK(cudaGraphDestroy(child));
  OK(cudaGraphClone(&clone, parent));
  OK(cudaGraphNodeFindInClone(&dropped, once, clone));
  OK(cudaGraphDestroyNode(dropped));
  for (cudaGraph_t graph : {parent, clone}) {
    cudaGraphExec_t executable;
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, 0));
    OK(cudaEventSynchronize(event));
  }
  EXPECT(download(b, COUNT) == counting(COUNT, COUNT - 1 + 15, -1));
}

static void pattern_in_rows() {
  int *a = upload(ints(COUNT));
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaMemsetParams pattern = {a, THREADS * sizeof(int), 0x0102, 2, 6, 7};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &pattern));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, 0));
  ints expected(COUNT);
  for (int i = 0; i < 3 * 7; i++) expected[i / 3 * THREADS + i % 3] = 0x01020102;
  EXPECT(download(a, COUNT) == expected);
}

static void packed_arguments() {
  struct {
    int *data, amount;
  } packed = {upload(ints(COUNT)), 5};
  size_t size = sizeof packed.data + sizeof packed.amount;
  void *extra[] = {(void *)1, &packed, (void *)2, &size, nullptr}; // the driver's CU_LAUNCH_PARAM_*
  cudaKernelNodeParams launch = {(void *)add, BLOCKS, THREADS, 0, nullptr, extra};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaGraphLaunch(executable, 0));
  EXPECT(download(packed.data, COUNT) == ints(COUNT, 5));
}

int main() {
  order_and_changes();
  children_and_clones();
  packed_arguments();
  pattern_in_rows();
  OK(cudaDeviceReset());
  pattern_in_rows();
  return verdict();
}
