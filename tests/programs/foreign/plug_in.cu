// Returns VERSION, by way of a kernel and a stream of the calling thread's own.
__global__ void fill(int *out) {
  out[blockIdx.x] = VERSION;
}

extern "C" int run() {
  int *out, last = -1;
  cudaMalloc(&out, 8 * sizeof(int));
  fill<<<8, 1, 0, cudaStreamPerThread>>>(out);
  cudaMemcpy(&last, out + 7, sizeof last, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return last;
}
