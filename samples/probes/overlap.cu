// Uploads, transforms and downloads pinned data in chunks: first in one stream, and then in four,
// so that copies overlap kernels. It prints the time a pass of each.
// Usage: overlap [VALUES_IN_A_CHUNK [PASSES]]
#include "../sample.h"

constexpr int CHUNKS = 16, STREAMS = 4, THREADS = 256;

// Enough rounds for a large GPU to take about as long as the copy of the same values.
__host__ __device__ inline unsigned churned(unsigned value, int rounds) {
  for (int i = 0; i < rounds; i++) value = value * value + 12345;
  return value;
}

__global__ void churn(unsigned *values, int count, int rounds) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < count) values[i] = churned(values[i], rounds) + values[i];
}

static int solve(int count, int passes) {
  const size_t total = (size_t)CHUNKS * count, bytes = count * sizeof(unsigned);
  const int rounds = 1200;
  unsigned *in, *out, *values = allocate<unsigned>(total);
  cudaStream_t streams[STREAMS];
  CHECK(cudaMallocHost(&in, CHUNKS * bytes));
  CHECK(cudaMallocHost(&out, CHUNKS * bytes));
  for (size_t i = 0; i < total; i++) in[i] = i;
  for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));

  for (int used : {1, STREAMS})
    run_timed(passes, [&] {
      for (size_t at = 0; at < total; at += count) {
        cudaStream_t stream = streams[at / count % used];
        CHECK(cudaMemcpyAsync(values + at, in + at, bytes, cudaMemcpyHostToDevice, stream));
        churn<<<blocks_for(count, THREADS), THREADS, 0, stream>>>(values + at, count, rounds);
        CHECK(cudaMemcpyAsync(out + at, values + at, bytes, cudaMemcpyDeviceToHost, stream));
      }
    });

  const std::vector<unsigned> result(out, out + total);
  bool correct = true;
  for (size_t i = 0; i < total; i += 1 + total / 4096)
    correct &= result[i] == churned(in[i], rounds) + in[i];
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
  CHECK(cudaFreeHost(in));
  CHECK(cudaFreeHost(out));
  CHECK(cudaFree(values));
  return conclude(result, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"values in a chunk", 300, 1, 1 << 26}, 3, solve);
}
