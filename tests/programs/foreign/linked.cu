// Hands a linked library a buffer that a kernel has just written.
#include "../api_kernels.h"

extern "C" int triple_in_library(int *data, int count, cudaStream_t stream);

int main() {
  int *a = upload(counting(COUNT));
  add<<<BLOCKS, THREADS>>>(a, 1);
  EXPECT(triple_in_library(a, COUNT, 0) == cudaSuccess);
  EXPECT(download(a, COUNT) == counting(COUNT, 3, 3));
  return verdict();
}
