// A program that carries on after CUDA errors. It forgets what a failed call was writing, and
// insists that every other download either fails or is right.
//
//   survivor SCENE     It prints how many calls failed, and exits with 1 on wrong data.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

constexpr int BLOCKS = 6, THREADS = 32, N = BLOCKS * THREADS;
#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)

static int errors;

static bool succeeded(cudaError_t status) {
  errors += status != cudaSuccess;
  cudaGetLastError();
  return status == cudaSuccess;
}

// N values, `stride` elements apart.
struct Array {
  std::vector<int> wanted = std::vector<int>(N);
  int *device = nullptr;
  int stride;
  bool known;

  explicit Array(int (*element)(int) = nullptr, int stride = 1) : stride(stride) {
    if (!succeeded(cudaMalloc(&device, N * pitch()))) device = nullptr;
    for (int i = 0; element && i < N; i++) wanted[i] = element(i);
    known = device && succeeded(element ? cudaMemcpy2D(device, pitch(), wanted.data(), sizeof(int),
                                                       sizeof(int), N, cudaMemcpyHostToDevice)
                                        : cudaMemset(device, 0, N * pitch()));
  }

  size_t pitch() const {
    return stride * sizeof(int);
  }

  ~Array() {
    std::vector<int> got(N);
    if (known &&
        succeeded(cudaMemcpy2D(got.data(), sizeof(int), device, pitch(), sizeof(int), N,
                               cudaMemcpyDeviceToHost)) &&
        got != wanted) {
      fprintf(stderr, "wrong data after %d errors\n", errors);
      exit(1);
    }
    succeeded(cudaFree(device));
  }
};

// `launch` writes `out` from `in`, as `on_host` does for each index.
template <class Launch, class OnHost>
void step(Array &in, Array &out, Launch launch, OnHost on_host) {
  if (!in.known || !out.known) return;
  launch();
  out.known = succeeded(cudaGetLastError());
  for (int i = 0; i < N; i++) on_host(i);
}

static int counting(int i) {
  return i;
}

static int shuffled(int i) {
  return i * 77 % N;
}

__global__ void add_reversed(const int *in, int *out, int stride) {
  out[INDEX * stride] += in[(N - 1 - INDEX) * stride] + 1;
}

static void add_reversed_to(Array &in, Array &out, cudaStream_t stream = 0) {
  step(
      in, out,
      [&] { add_reversed<<<BLOCKS, THREADS, 0, stream>>>(in.device, out.device, in.stride); },
      [&](int i) { out.wanted[i] += in.wanted[N - 1 - i] + 1; });
}

static void mirror() {
  Array a(counting), b, c;
  cudaStream_t stream = 0;
  if (!succeeded(cudaStreamCreate(&stream))) stream = 0;
  add_reversed_to(a, b);
  add_reversed_to(b, a, stream);
  add_reversed_to(b, c);
  if (a.known && b.known) {
    b.known = succeeded(cudaMemcpy(b.device, a.device, N * sizeof(int), cudaMemcpyDefault));
    b.wanted = a.wanted;
  }
  add_reversed_to(b, c, stream);
}

__global__ void scatter(const int *to, int *out) {
  out[to[INDEX]] += INDEX;
}

__global__ void count(const int *to, int *out) {
  atomicAdd(&out[to[INDEX] % 8], 1);
}

static void merge() {
  Array to(shuffled), placed(counting), counts(counting);
  for (int round = 0; round < 2; round++) {
    step(
        to, placed, [&] { scatter<<<BLOCKS, THREADS>>>(to.device, placed.device); },
        [&](int i) { placed.wanted[to.wanted[i]] += i; });
    step(
        to, counts, [&] { count<<<BLOCKS, THREADS>>>(to.device, counts.device); },
        [&](int i) { counts.wanted[to.wanted[i] % 8]++; });
  }
}

__device__ int *module_target;

__global__ void aim(int *target) {
  module_target = target;
}

__global__ void add_through_module(const int *in) {
  module_target[INDEX] += in[INDEX];
}

__global__ void take_tickets(const int *in, int *out) {
  if (atomicAdd(&out[INDEX], in[INDEX]) < 0) out[0] = 0;
}

// Bounds, a variant, a module variable and a launch that stays whole.
static void pointers() {
  Array in(counting), out;
  auto add = [&](int i) { out.wanted[i] += in.wanted[i]; };
  aim<<<1, 1>>>(out.device);
  bool aimed = succeeded(cudaGetLastError());
  for (int round = 0; round < 2 && aimed; round++) {
    step(
        in, out, [&] { add_through_module<<<BLOCKS, THREADS>>>(in.device); }, add);
    step(
        in, out, [&] { take_tickets<<<BLOCKS, THREADS>>>(in.device, out.device); }, add);
  }
}

// With MGPU_MEMORY=12M on three devices, the second launch has to drop the first one's chunks.
static void eviction() {
  const int stride = (7 << 20) / N / sizeof(int);
  Array a(counting, stride), b(nullptr, stride), c(nullptr, stride);
  add_reversed_to(a, b);
  add_reversed_to(b, c);
  add_reversed_to(c, a);
}

int main(int count, char **arguments) {
  const std::map<std::string, void (*)()> scenes = {
      {"mirror", mirror}, {"merge", merge}, {"pointers", pointers}, {"eviction", eviction}};
  scenes.at(count > 1 ? arguments[1] : "")();
  succeeded(cudaDeviceSynchronize());
  cudaDeviceReset();
  printf("%d errors\n", errors);
}
