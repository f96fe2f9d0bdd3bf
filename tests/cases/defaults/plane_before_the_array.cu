// A stencil on one of several fields loads the plane before the first, and never uses it.
#include "../case.h"
const int plane = 512 * 512, planes = 2; // 2 MiB each, so fields that are allocated in a row lie side by side
__global__ void difference(const int *in, int *out) {
  __shared__ int tile[2][256];
  int z = blockIdx.y, i = z * plane + blockIdx.x * 256 + threadIdx.x;
  tile[0][threadIdx.x] = in[i - plane];
  tile[1][threadIdx.x] = in[i];
  __syncthreads();
  out[i] = z > 0 ? tile[1][threadIdx.x] - tile[0][threadIdx.x ^ 1] : 0;
}
int main() {
  int *fields[6];
  for (int f = 0; f < 6; f++) fields[f] = upload(random_values<int>(planes * plane, 1000, f));
  difference<<<dim3(plane / 256, planes), 256>>>(fields[3], fields[5]);
  show("out", fields[5], planes * plane);
}
