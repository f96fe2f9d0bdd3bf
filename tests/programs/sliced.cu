// Single long launches, which `auto` begins with a slice. Each block must run exactly once.
// Usage: sliced ROWS COLUMNS, in blocks.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int THREADS = 1024;

__global__ void count_runs(unsigned *runs) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  runs[block * THREADS + threadIdx.x] += block + 1;
}

int main(int, char **words) {
  const dim3 grid(atoi(words[2]), atoi(words[1]));
  std::vector<unsigned> found(size_t(grid.x) * grid.y * THREADS);
  const size_t bytes = found.size() * sizeof(unsigned);
  unsigned *runs;
  cudaMalloc(&runs, bytes);
  cudaMemset(runs, 0, bytes);
  count_runs<<<grid, THREADS>>>(runs);
  cudaMemcpy(found.data(), runs, bytes, cudaMemcpyDeviceToHost);
  size_t wrong = 0;
  for (size_t i = 0; i < found.size(); i++) wrong += found[i] != i / THREADS + 1;
  printf("%zu wrong\n", wrong);
  return cudaGetLastError();
}
