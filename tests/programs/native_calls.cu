// Functions that cannot be inlined. Prints what they return, or with an argument, makes a fault.
#include <cstdio>
#include <cstring>

constexpr int COUNT = 3 * 80;

struct span {
  double low;
  short high[3];
};

__device__ span halves(span given, int depth);

__noinline__ __device__ span thirds(span given, int depth) {
  given.high[depth % 3] += depth;
  return depth ? halves(given, depth - 1) : given;
}

__noinline__ __device__ span halves(span given, int depth) {
  given.low /= 2;
  span first = thirds(given, depth / 2);
  for (int i = 0; i < depth % 3; i++) first.high[i] ^= thirds(first, depth - 1).high[2 - i];
  return first;
}

// Each frame points into its caller's.
__noinline__ __device__ int chain(const int *outer, int depth, int *calls) {
  int own[4];
  for (int i = 0; i < 4; i++) own[i] = outer[(i + depth) % 4] * 3 + i;
  atomicAdd(calls, 1);
  return depth ? chain(own, depth - 1, calls) - own[depth % 4] : own[1];
}

__device__ int negated(int x) {
  return -x;
}
__device__ int told(int x) {
  if (x == 101) printf("told by %d of %d\n", threadIdx.x, blockIdx.x);
  return x + threadIdx.x * blockIdx.x;
}
__device__ int again(int x);
__device__ int (*steps[])(int) = {negated, told, again, nullptr};
__device__ int again(int x) {
  return x ? steps[x % 3](x / 3) + 1 : 7;
}

__global__ void calls(int *out) {
  __shared__ int count;
  int t = blockIdx.x * blockDim.x + threadIdx.x, start[] = {t, 1, 2, 3};
  count = 0;
  __syncthreads();
  span found = halves({1024.0 * t, {1, 2, 3}}, t % 7);
  int sum = int(found.low) + found.high[t % 3] + chain(start, t % 5, &count);
  if (t % 4) sum += steps[t % 3](t);
  __syncthreads();
  out[t] = __shfl_xor_sync(0xffff << (threadIdx.x & 16), sum, 3) + count;
}

__global__ void overflows(int *out) {
  out[0] = chain(out, 1 << 30, out);
}

__global__ void calls_nothing(int *out) {
  out[0] = steps[threadIdx.x](1);
}

int main(int count, char **words) {
  int *out, found[COUNT];
  cudaMalloc(&out, sizeof found);
  cudaMemset(out, 0, sizeof found);
  if (count > 1) {
    (strcmp(words[1], "overflows") ? calls_nothing : overflows)<<<1, 4>>>(out);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
    return 0;
  }
  calls<<<3, COUNT / 3>>>(out);
  if (cudaMemcpy(found, out, sizeof found, cudaMemcpyDeviceToHost)) return 1;
  for (int each : found) printf("%d\n", each);
}
