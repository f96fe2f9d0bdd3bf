// Scenes for the made-up machines of tests/test_machines.py.
#include "tricky.h"

#include <thread>

__global__ void smooth(const int *in, int *out, int n) {
  int i = INDEX;
  out[i] = (in[i] + (i > 0 ? in[i - 1] : 0) + (i + 1 < n ? in[i + 1] : 0)) % 1000;
}

static void smooth_on_host(std::vector<int> &values) {
  std::vector<int> in = values;
  for (size_t i = 0; i < in.size(); i++)
    values[i] = (in[i] + (i > 0 ? in[i - 1] : 0) + (i + 1 < in.size() ? in[i + 1] : 0)) % 1000;
}

static void run_stencil(int n = 16 * N, int steps = 4) {
  Array<int> now(n, noise), next(n);
  for (int step = 0; step < steps; step++) {
    smooth<<<n / THREADS, THREADS>>>(now, next, n);
    CHECK(cudaDeviceSynchronize());
    std::swap(now.device, next.device);
    smooth_on_host(now.wanted);
  }
  now.verify();
}

SCENE(stencil) {
  run_stencil();
}

// Two ranks meet before and after, as they would in MPI_Init and MPI_Finalize.
static void meet(const char *name) {
  FILE *file = fopen(name, "a");
  fputc('x', file);
  for (fflush(file); fseek(file, 0, SEEK_END) == 0 && ftell(file) < 2;) std::this_thread::yield();
  fclose(file);
}

SCENE(stencil_in_step) {
  meet("begun");
  run_stencil();
  meet("ended");
}

SCENE(long_stencil) {
  run_stencil(256 * N, 50);
}

SCENE(wide_stencil) {
  run_stencil(256 * N, 2);
}

SCENE(stencil_on_new_memory) {
  run_stencil();
  run_stencil(1024 * N, 2);
}

SCENE(only_asks) {
  cudaDeviceProp properties;
  int count;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(count == 1);
  exit(puts(properties.name) < 0);
}

SCENE(chooses_gpu_3) {
  cudaDeviceProp properties;
  int count;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  CHECK(cudaGetLastError());
  CHECK(cudaSetDevice(3));
  CHECK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(!strcmp(properties.name, "Made-up GPU 3"));
  std::thread([] { run_stencil(); }).join();
}

SCENE(chooses_again_after_a_reset) {
  CHECK(cudaSetDevice(1));
  run_stencil();
  CHECK(cudaDeviceReset());
  CHECK(cudaSetDevice(2));
  run_stencil();
}

SCENE(settings) {
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  run_stencil();
  CHECK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  CHECK(cudaFuncSetCacheConfig(smooth, cudaFuncCachePreferShared));
  run_stencil();
}

SCENE(large_heap) {
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2000 << 20));
  run_stencil(256 * N, 50);
}

SCENE(reset) {
  run_stencil();
  CHECK(cudaDeviceReset());
  exit(puts("right") < 0);
}

constexpr size_t STRETCH = 1 << 14;

__global__ void bump_some(int *data) {
  data[INDEX * STRETCH]++;
}

SCENE(much_data) {
  Array<int> data(4 * N * STRETCH, [](int i) { return i; });
  bump_some<<<4 * BLOCKS, THREADS>>>(data);
  for (size_t i = 0; i < 4 * N; i++) data[i * STRETCH]++;
  data.verify();
}

static void run_managed_stencil(int n, int steps) {
  std::vector<int> wanted(n);
  int *now, *next;
  CHECK(cudaMallocManaged(&now, n * sizeof(int)));
  CHECK(cudaMallocManaged(&next, n * sizeof(int)));
  for (int i = 0; i < n; i++) now[i] = wanted[i] = noise(i);
  for (int step = 0; step < steps; step++) {
    smooth<<<n / THREADS, THREADS>>>(now, next, n);
    CHECK(cudaDeviceSynchronize());
    std::swap(now, next);
    smooth_on_host(wanted);
  }
  EXPECT(std::equal(wanted.begin(), wanted.end(), now));
}

SCENE(managed) {
  run_managed_stencil(16 * N, 20);
}

SCENE(long_managed) {
  run_managed_stencil(256 * N, 50);
}

__global__ void add_in_turns(int *data) {
  data[INDEX % (N / 4)] = 7;
}

// The grid fills the first GPU, and its data lies on the last.
SCENE(cooperative) {
  Array<int> data(N, noise);
  cudaDeviceProp properties;
  int *last_quarter = data.device + 3 * N / 4, each;
  void *arguments[] = {&last_quarter};
  scatter_over_devices(data);
  CHECK(cudaGetDeviceProperties(&properties, 0));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, add_in_turns, 512, 0));
  CHECK(cudaLaunchCooperativeKernel(add_in_turns, each * properties.multiProcessorCount, 512,
                                    arguments));
  std::fill_n(&data[3 * N / 4], N / 4, 7);
  data.verify();
}

__device__ __noinline__ int doubled(int x) {
  return 2 * x;
}

__device__ __noinline__ int negated(int x) {
  return -x;
}

using Function = int (*)(int);

__global__ void store_functions(const int *data, Function *table) {
  table[INDEX] = data[INDEX] % 2 ? doubled : negated;
}

__global__ void call_reversed(const Function *table, int *data) {
  data[INDEX] = table[N - 1 - INDEX](INDEX);
}

SCENE(function_addresses) {
  Array<int> data(N, noise), out;
  Array<Function> table;
  scatter_over_devices(data);
  store_functions<<<BLOCKS, THREADS>>>(data, table);
  call_reversed<<<BLOCKS, THREADS>>>(table, out);
  for (int i = 0; i < N; i++) out[i] = data[N - 1 - i] % 2 ? 2 * i : -i;
  out.verify();
}

__global__ void read_by_architecture(const int *in, int *out) {
#if __CUDA_ARCH__ >= 800
  out[INDEX] = in[N - 1 - INDEX];
#else
  out[INDEX] = in[INDEX];
#endif
}

SCENE(code_that_differs) {
  Array<int> in(N, noise), out;
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  scatter_over_devices(in);
  read_by_architecture<<<BLOCKS, THREADS>>>(in, out);
  for (int i = 0; i < N; i++) out[i] = in[properties.major >= 8 ? N - 1 - i : i];
  out.verify();
}

__global__ void through_shared_memory(int *data) {
  extern __shared__ int staged[];
  staged[20000 + threadIdx.x] = data[INDEX];
  __syncthreads();
  data[INDEX] = staged[20000 + (threadIdx.x ^ 1)];
}

SCENE(much_shared_memory) {
  constexpr int BYTES = 100 << 10;
  Array<int> data(N, noise);
  scatter_over_devices(data);
  CHECK(cudaFuncSetAttribute(through_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             BYTES));
  through_shared_memory<<<BLOCKS, THREADS, BYTES>>>(data);
  for (int i = 0; i < N; i += 2) std::swap(data[i], data[i + 1]);
  data.verify();
}
