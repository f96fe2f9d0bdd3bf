// For `cu2mgpu doctor`: lists the GPUs, and times and checks a copy over every link.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) check((call), #call)

static const size_t BYTES = 64 << 20;

static void check(cudaError_t status, const char *call) {
  if (status == cudaSuccess) return;
  printf("%s: %s\n", call, cudaGetErrorString(status));
  exit(1);
}

static void wait_for(int gpu) {
  CHECK(cudaSetDevice(gpu));
  CHECK(cudaDeviceSynchronize());
}

// In GB/s: the best of three, since the first also sets the link up.
template <class Copy> static double speed_of(Copy copy) {
  double best = 0;
  for (int round = 0; round < 3; round++) {
    auto start = std::chrono::steady_clock::now();
    copy();
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (BYTES / taken.count() > best) best = BYTES / taken.count();
  }
  return best / 1e9;
}

// Returns a buffer on that GPU, which holds the pattern.
static char *describe(int gpu, const char *pattern, char *spare) {
  cudaDeviceProp is;
  char *buffer;
  CHECK(cudaGetDeviceProperties(&is, gpu));
  printf("GPU %-6d %s, sm_%d%d, %d multiprocessors, %.0f GiB\n", gpu, is.name, is.major, is.minor,
         is.multiProcessorCount, is.totalGlobalMem / double(1 << 30));
  CHECK(cudaSetDevice(gpu));
  CHECK(cudaMalloc(&buffer, BYTES));
  double up = speed_of([&] { CHECK(cudaMemcpy(buffer, pattern, BYTES, cudaMemcpyHostToDevice)); });
  double down = speed_of([&] { CHECK(cudaMemcpy(spare, buffer, BYTES, cudaMemcpyDeviceToHost)); });
  printf("%-10s %.0f GB/s from the host, %.0f GB/s to it\n", "", up, down);
  return buffer;
}

static bool try_link(int from, int to, const std::vector<char *> &buffers, const char *pattern,
                     char *spare) {
  int is_peer;
  CHECK(cudaDeviceCanAccessPeer(&is_peer, to, from));
  CHECK(cudaSetDevice(to));
  if (is_peer) CHECK(cudaDeviceEnablePeerAccess(from, 0));
  CHECK(cudaMemset(buffers[to], 0, BYTES));
  wait_for(to);
  double speed = speed_of([&] {
    CHECK(cudaMemcpyPeer(buffers[to], to, buffers[from], from, BYTES));
    wait_for(from);
    wait_for(to);
  });
  CHECK(cudaMemcpy(spare, buffers[to], BYTES, cudaMemcpyDeviceToHost));
  bool is_intact = !memcmp(spare, pattern, BYTES);
  printf("link       %d to %d: %.0f GB/s, %s%s\n", from, to, speed,
         is_peer ? "peer access" : "no peer access",
         is_intact ? "" : ", CORRUPTS DATA: set MGPU_PEER=0");
  CHECK(cudaMemcpy(buffers[to], pattern, BYTES, cudaMemcpyHostToDevice));
  if (is_peer) CHECK(cudaDeviceDisablePeerAccess(from));
  return is_intact;
}

int main() {
  int count, version;
  char *pattern, *spare;
  CHECK(cudaDriverGetVersion(&version));
  printf("driver     for CUDA %d.%d\n", version / 1000, version % 1000 / 10);
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaHostAlloc(&pattern, BYTES, cudaHostAllocPortable));
  CHECK(cudaHostAlloc(&spare, BYTES, cudaHostAllocPortable));
  for (size_t i = 0; i < BYTES; i++) pattern[i] = char(1 + i % 251);

  std::vector<char *> buffers;
  for (int gpu = 0; gpu < count; gpu++) buffers.push_back(describe(gpu, pattern, spare));
  bool are_intact = true;
  for (int from = 0; from < count; from++)
    for (int to = 0; to < count; to++)
      if (from != to) are_intact &= try_link(from, to, buffers, pattern, spare);
  return !are_intact;
}
