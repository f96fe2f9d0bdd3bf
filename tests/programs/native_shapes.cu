// Kernels whose values only look uniform or consecutive. Prints a hash of what each one wrote, for
// blocks of several shapes.
#include <cstdio>
#include <vector>

constexpr int COUNT = 1 << 16, LONG = 1 << 21;

__device__ int flat() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ int threads() {
  return blockDim.x * blockDim.y * blockDim.z;
}
__device__ int own() {
  return blockIdx.x * threads() + flat();
}

__global__ void wraps(const unsigned *in, unsigned *out, unsigned start) {
  unsigned below = threadIdx.x - 1, sum = in[(unsigned char)(threadIdx.x + start)];
  sum += (in + 40000)[(short)(threadIdx.x + start + 32500)];
  if (threadIdx.x > 0) sum += in[below];
  long long wide = (int)(threadIdx.x + start + 0x7fffff00);
  out[own()] = sum + (unsigned)(wide >> 32);
}

__global__ void leaves_late(const unsigned *in, unsigned *out, unsigned start) {
  unsigned trips = 0, last = start;
  const unsigned *before = in, *at = in + threadIdx.x;
  for (; in[trips + flat()] % 7; trips++) before = at, at += start, last = in[trips];
  unsigned chosen = flat() % 3 ? start : in[1];
  out[own()] = trips + last + *before + *at + chosen;
}

__global__ void waits(const unsigned *in, unsigned *out, unsigned start) {
  __shared__ unsigned ring[1024];
  ring[flat()] = in[own()];
  if (flat() % 5 == 4) {
    ring[flat()] = start;
    return;
  }
  unsigned sum = 0;
  for (unsigned round = 0; round < start % 7; round++) {
    sum += __syncthreads_count(in[flat() + round] & 1) + ring[(flat() + round + 1) % threads()];
    __syncthreads();
    ring[flat()] += sum;
  }
  out[own()] = sum;
}

// Its warps pause, and must not pass the barrier while others have trips to go.
__global__ void strides(const unsigned *in, unsigned *out, unsigned start) {
  __shared__ unsigned sums[1024];
  unsigned sum = 0;
  for (int i = threadIdx.x + blockIdx.x; i < LONG - flat() * 5000 - (int)start; i += 1 << 14)
    sum = 3 * sum + in[i];
  sums[flat()] = sum;
  sum = __syncthreads_count(sum & 1);
  out[own()] = sum + sums[threads() - 1 - flat()];
}

__device__ __noinline__ unsigned choose(unsigned which, const unsigned *from) {
  switch (which % 9) {
  case 0: return from[1];
  case 1: return which / 3;
  case 2: return __popc(*from);
  case 3: return from[2] ^ 5;
  case 4: return __brev(which);
  case 5: return *from >> 3;
  default: return 7;
  }
}

__global__ void calls(const unsigned *in, unsigned *out, unsigned start) {
  __shared__ unsigned near[1026];
  unsigned kept[8];
  for (int i = 0; i < 8; i++) kept[i] = in[own() + i];
  for (int i = flat(); i < 1026; i += threads()) near[i] = start + i;
  __syncthreads();
  const unsigned *from = flat() % 3 == 0   ? in + flat()
                         : flat() % 3 == 1 ? near + flat()
                                           : kept + start % 5;
  out[own()] =
      choose(in[own()], from) + __float_as_uint(__uint_as_float(in[own()] | 0x7f000000) * start);
}

// The two halves of a warp meet from different branches, so it is interpreted.
__global__ void swaps(const unsigned *in, unsigned *out, unsigned start) {
  __shared__ unsigned left[1024], right[1024];
  int self = flat(), other = (self ^ 1) < threads() ? self ^ 1 : self;
  if (self % 2) {
    left[self] = in[own()];
    asm volatile("bar.warp.sync -1; // odd" ::: "memory");
    out[own()] = other == self ? 0 : right[other] / start;
  } else {
    right[self] = in[own()] * 3;
    asm volatile("bar.warp.sync -1; // even" ::: "memory");
    out[own()] = other == self ? 0 : left[other] + 1;
  }
}

int main() {
  std::vector<unsigned> host(LONG);
  unsigned *in, *out, state = 1;
  for (unsigned &each : host) each = (state = state * 1664525 + 1013904223) >> 4;
  cudaMalloc(&in, LONG * sizeof *in);
  cudaMalloc(&out, COUNT * sizeof *out);
  cudaMemcpy(in, host.data(), LONG * sizeof *in, cudaMemcpyHostToDevice);
  for (auto kernel : {wraps, leaves_late, waits, strides, calls, swaps})
    for (dim3 block : {dim3(100), dim3(64, 2), dim3(16, 5), dim3(24, 2, 3), dim3(7, 9)}) {
      cudaMemset(out, 0, COUNT * sizeof *out);
      kernel<<<9, block>>>(in, out, 250);
      unsigned hash = cudaMemcpy(host.data(), out, COUNT * sizeof *out, cudaMemcpyDeviceToHost);
      for (int i = 0; i < COUNT; i++) hash = hash * 31 + host[i];
      printf("%x%c", hash, block.x == 7 ? '\n' : ' ');
    }
  return cudaGetLastError();
}
