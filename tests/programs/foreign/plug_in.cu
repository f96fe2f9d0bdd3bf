// Returns VERSION, by way of a kernel, a variable and a stream of the calling thread's own.
__device__ int version = VERSION;

__global__ void fill(int *out) {
  out[blockIdx.x] = version == VERSION ? VERSION : 10 * VERSION + version;
}

extern "C" int run() {
  int *out, *variable, last = -1, held = -1;
  cudaMalloc(&out, 8 * sizeof(int));
  fill<<<8, 1, 0, cudaStreamPerThread>>>(out);
  cudaMemcpy(&last, out + 7, sizeof last, cudaMemcpyDeviceToHost);
  cudaGetSymbolAddress((void **)&variable, version);
  cudaMemcpy(&held, variable, sizeof held, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return held == VERSION ? last : -held;
}
