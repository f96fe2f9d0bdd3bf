// Counts the values of the bytes in an array of 32-bit words. Usage: histogram [WORDS [STEPS]]
#include "sample.h"

constexpr int BINS = 256, THREADS = BINS, WORDS_PER_BLOCK = 32 * THREADS;
// The data repeats, so that the host can work out the counts without visiting all of it.
constexpr int PERIOD = 1000003;

using Count = unsigned long long;

__global__ void generate(unsigned *words, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) words[i] = (unsigned)random_bits(i % PERIOD);
}

__global__ void count_bytes(const unsigned *words, int n, Count *bins) {
  __shared__ unsigned block_bins[BINS];
  block_bins[threadIdx.x] = 0;
  __syncthreads();
  int start = blockIdx.x * WORDS_PER_BLOCK, end = min(start + WORDS_PER_BLOCK, n);
  for (int i = start + threadIdx.x; i < end; i += THREADS) {
    unsigned word = words[i];
    for (int shift = 0; shift < 32; shift += 8) atomicAdd(&block_bins[(word >> shift) % BINS], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], (Count)block_bins[threadIdx.x]);
}

static std::vector<Count> expected(int n) {
  std::vector<Count> bins(BINS);
  for (int i = 0; i < std::min(n, PERIOD); i++)
    for (int shift = 0; shift < 32; shift += 8)
      bins[(random_bits(i) >> shift) % BINS] += n / PERIOD + (i < n % PERIOD);
  return bins;
}

static int solve(int n, int steps) {
  unsigned *words = allocate<unsigned>(n);
  Count *device_bins = allocate<Count>(BINS);
  generate<<<blocks_for(n, THREADS), THREADS>>>(words, n);

  run_timed(steps, [&] {
    CHECK(cudaMemset(device_bins, 0, BINS * sizeof(Count)));
    count_bytes<<<blocks_for(n, WORDS_PER_BLOCK), THREADS>>>(words, n, device_bins);
  });
  const std::vector<Count> bins = download(device_bins, BINS);

  CHECK(cudaFree(words));
  CHECK(cudaFree(device_bins));
  return conclude(bins, bins == expected(n));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"words", 1 << 19, 1, 1 << 30}, 6, solve);
}
