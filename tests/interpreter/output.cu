// printf, and then an assertion that fails.
#include <cassert>
#include <cstdio>

__constant__ char word[] = "constant";

__global__ void print(int limit) {
  char own[] = {char('a' + threadIdx.x), 0};
  printf("%d|%5u|%-4x|%lld|%hd|%c|%s|%.3s|%8.2f|%e|%*d|100%%\n", -1, threadIdx.x, 255, -(1ll << 40),
         (short)-2, 'z', own, word, 1.5f, 1e100, 4, 7);
  assert(threadIdx.x < limit);
}

int main() {
  print<<<1, 2>>>(2);
  cudaDeviceSynchronize();
  print<<<1, 1>>>(0);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
