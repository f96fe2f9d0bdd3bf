// Does some kind of small operation COUNT times and then ten times as often, and prints what each
// round cost: its microseconds or, in a runtime that counts them, its steps.
// Usage: growth KIND COUNT
#include "../sample.h"

#include <functional>
#include <map>
#include <string>

extern "C" __attribute__((weak)) unsigned long long mgpu_steps_taken();

constexpr int WORDS = 1 << 20;

__global__ void bump(int *counters) {
  counters[blockIdx.x * blockDim.x + threadIdx.x]++;
}

static void at_scattered_places(int count, const std::function<void(int *, int)> &operate) {
  int *array = allocate<int>(WORDS);
  CHECK(cudaMemset(array, 0, WORDS * sizeof(int)));
  for (int i = 0; i < count; i++) operate(array + random_bits(i) % WORDS, i);
  CHECK(cudaFree(array));
}

static void uploads(int count) {
  at_scattered_places(
      count, [](int *at, int i) { CHECK(cudaMemcpy(at, &i, sizeof i, cudaMemcpyDefault)); });
}

static void downloads(int count) {
  at_scattered_places(
      count, [](int *at, int i) { CHECK(cudaMemcpy(&i, at, sizeof i, cudaMemcpyDefault)); });
}

static void fills(int count) {
  at_scattered_places(count, [](int *at, int i) { CHECK(cudaMemset(at, i, sizeof i)); });
}

static void launches(int count) {
  at_scattered_places(count, [](int *at, int) { bump<<<1, 1>>>(at); });
}

static void streams(int count) {
  std::vector<cudaStream_t> all(count);
  int *counters = allocate<int>(count);
  for (cudaStream_t &stream : all) CHECK(cudaStreamCreate(&stream));
  for (int i = 0; i < count; i++) bump<<<1, 1, 0, all[i]>>>(counters + i);
  for (int i = 0; i < count; i++) bump<<<1, 1>>>(counters + i);
  for (cudaStream_t stream : all) CHECK(cudaStreamDestroy(stream));
  CHECK(cudaFree(counters));
}

static void allocations(int count) {
  std::vector<int *> all(count);
  for (int *&each : all) each = allocate<int>(128);
  for (int i = 0; i < count; i += 2) {
    CHECK(cudaFree(all[i]));
    all[i] = allocate<int>(512);
  }
  for (int *each : all) CHECK(cudaFree(each));
}

// A chain, and a last node that depends on all of it.
static void nodes(int count) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  std::vector<cudaGraphNode_t> all(count + 1);
  CHECK(cudaGraphCreate(&graph, 0));
  for (int i = 0; i < count; i++)
    CHECK(cudaGraphAddEmptyNode(&all[i], graph, &all[i] - (i > 0), i > 0));
  CHECK(cudaGraphAddEmptyNode(&all[count], graph, all.data(), count));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaGraphExecDestroy(executable));
  for (int i = count + 1; i-- > 0;) CHECK(cudaGraphDestroyNode(all[i]));
  CHECK(cudaGraphDestroy(graph));
}

static double cost_so_far() {
  wait_for_device();
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return mgpu_steps_taken ? mgpu_steps_taken()
                          : std::chrono::duration<double, std::micro>(now).count();
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)(int)> kinds = {
      {"uploads", uploads}, {"downloads", downloads},     {"fills", fills}, {"launches", launches},
      {"streams", streams}, {"allocations", allocations}, {"nodes", nodes}};
  const int count = argument(argc, argv, 2, {"operations", 1000, 1, 100000});
  if (argc < 2 || !kinds.count(argv[1])) {
    fprintf(stderr,
            "usage: %s uploads|downloads|fills|launches|streams|allocations|nodes [COUNT]\n",
            argv[0]);
    return 2;
  }
  kinds.at(argv[1])(count);
  for (int times : {1, 10}) {
    const double before = cost_so_far();
    kinds.at(argv[1])(times * count);
    printf("cost_%dx %.0f\n", times, cost_so_far() - before);
  }
}
