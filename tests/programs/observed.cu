// One kernel of each kind that the report tells apart. With an argument, it then launches one
// whose data cannot fit on a device of 8 MiB.
#include <cstdio>
#include <vector>

constexpr int SIDE = 256, COUNT = SIDE * SIDE;

__global__ void smooth(const int *in, int *out) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  out[y * SIDE + x] = in[max(y - 1, 0) * SIDE + x] + 1;
}

__global__ void add_up(const int *in, int *sum) {
  atomicAdd(sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void take_tickets(int *next, int *out, int rounds) {
  int ticket = atomicExch(next, 1);
  for (int round = 0; round < rounds; round++) ticket = ticket * ticket + round;
  out[blockIdx.x * blockDim.x + threadIdx.x] = ticket;
}

__global__ void read_it_all(const int *in, int count, int *out) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) out[blockIdx.x] += in[i];
}

static int *zeros(int count) {
  int *array;
  cudaMalloc(&array, count * sizeof(int));
  cudaMemset(array, 0, count * sizeof(int));
  return array;
}

static int first_of(const int *array) {
  int value = -1;
  cudaMemcpy(&value, array, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

int main(int argc, char **) {
  int *a = zeros(COUNT), *b = zeros(COUNT), *sum = zeros(1);
  for (int step = 0; step < 4; step++, std::swap(a, b))
    smooth<<<dim3(SIDE / 32, SIDE / 8), dim3(32, 8)>>>(a, b);
  add_up<<<COUNT / 256, 256>>>(a, sum);
  take_tickets<<<COUNT / 256, 256>>>(zeros(1), b, 2000);
  printf("sum %d\n", first_of(sum));
  cudaDeviceSynchronize();
  if (argc > 1) {
    read_it_all<<<4, 32>>>(zeros(3 << 20), 3 << 20, b);
    printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    printf("still %d\n", first_of(a + COUNT - 1));
  }
}
