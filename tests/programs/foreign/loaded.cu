// Loads a library in mid-run, and goes on using all that it made before.
#include "../api_kernels.h"

#include <dlfcn.h>

__device__ int step;

__global__ void add_texel(cudaTextureObject_t texture, int *data) {
  data[blockIdx.x * THREADS + threadIdx.x] += tex1D<int>(texture, 0) + step;
}

static cudaTextureObject_t texture_of(int value, cudaArray_t *array) {
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource = {};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture = 0;
  OK(cudaMallocArray(array, &format, 1));
  OK(cudaMemcpy2DToArray(*array, 0, 0, &value, 4, 4, 1, cudaMemcpyHostToDevice));
  resource.res.array.array = *array;
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

int main(int, char **words) {
  int *a = upload(counting(COUNT)), *b = upload(ints(COUNT)), hundred = 100;
  cudaArray_t array;
  cudaTextureObject_t texture = texture_of(10, &array);
  cudaStream_t stream;
  cudaEvent_t start, end;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  float milliseconds;
  OK(cudaMemcpyToSymbol(step, &hundred, sizeof hundred));
  OK(cudaStreamCreate(&stream));
  OK(cudaEventCreate(&start));
  OK(cudaEventCreate(&end));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_texel<<<BLOCKS, THREADS, 0, stream>>>(texture, a);
  OK(cudaMemcpyAsync(b, a, BYTES, cudaMemcpyDeviceToDevice, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  OK(cudaEventRecord(start, stream));
  add<<<BLOCKS, THREADS, 0, stream>>>(a, 1);

  void *library = dlopen(words[1], RTLD_NOW);
  if (!library) return puts(dlerror());
  auto triple = (int (*)(int *, int, cudaStream_t))dlsym(library, "triple_in_library");
  EXPECT(triple(a, COUNT, stream) == cudaSuccess);
  OK(cudaGraphLaunch(executable, stream));
  add<<<BLOCKS, THREADS, 0, stream>>>(b, 1000);
  OK(cudaEventRecord(end, stream));
  EXPECT(download(b, COUNT) == counting(COUNT, 1113, 3));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  OK(cudaGraphExecDestroy(executable));
  OK(cudaGraphDestroy(graph));
  OK(cudaDestroyTextureObject(texture));
  OK(cudaFreeArray(array));
  OK(cudaStreamDestroy(stream));
  OK(cudaFree(a));
  OK(cudaDeviceReset());
  EXPECT(download(upload({7}), 1)[0] == 7);
  return verdict();
}
