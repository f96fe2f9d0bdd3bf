// A stencil loads the plane after the last into shared memory, and never uses it.
// devices: 4
#include "../case.h"
const int plane = 512 * 256, planes = 63; // 31.5 MiB, so the extra plane lies in the array's last page
__global__ void difference(const int *in, int *out) {
  __shared__ int tile[2][256];
  int z = blockIdx.y, i = z * plane + blockIdx.x * 256 + threadIdx.x;
  tile[0][threadIdx.x] = in[i];
  tile[1][threadIdx.x] = in[i + plane];
  __syncthreads();
  out[i] = z < planes - 1 ? tile[1][threadIdx.x ^ 1] - tile[0][threadIdx.x] : 0;
}
int main() {
  int *in = upload(random_values<int>(planes * plane, 1000, 1)), *out = zeros<int>(planes * plane);
  difference<<<dim3(plane / 256, planes), 256>>>(in, out);
  show("out", out, planes * plane);
}
