// A shared object with a kernel and CUDA calls of its own.
__global__ void triple(int *data) {
  data[blockIdx.x * blockDim.x + threadIdx.x] *= 3;
}

extern "C" int triple_in_library(int *data, int count, cudaStream_t stream) {
  int version;
  cudaRuntimeGetVersion(&version); // these two are not wrapped
  if (cudaCreateChannelDesc<int>().x != 32) return -1;
  triple<<<count / 64, 64, 0, stream>>>(data);
  return cudaStreamSynchronize(stream);
}
