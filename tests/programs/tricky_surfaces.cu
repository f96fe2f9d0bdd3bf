// Arrays that kernels write through surfaces, between kernels that split.
#include "tricky.h"

__global__ void paint(cudaSurfaceObject_t surface, const int *values) {
  int x = threadIdx.x * sizeof(int), y = blockIdx.x;
  surf2Dwrite(surf2Dread<int>(surface, x, y) + values[INDEX], surface, x, y);
}

__global__ void sample(cudaTextureObject_t texture, int *out) {
  out[INDEX] = tex2D<int>(texture, threadIdx.x, blockIdx.x);
}

// needs: gpu
// split: add_one
SCENE(a_surface_is_painted_copied_and_sampled) {
  constexpr size_t ROW = THREADS * sizeof(int);
  Array<int> values(N, noise), image(N, shuffled), seen;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaArray_t &array = resource.res.array.array;
  cudaTextureDesc sampling = {};
  cudaSurfaceObject_t surface;
  cudaTextureObject_t texture;
  CHECK(cudaMallocArray(&array, &format, THREADS, BLOCKS, cudaArraySurfaceLoadStore));
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, image, ROW, ROW, BLOCKS, cudaMemcpyDeviceToDevice));
  sample<<<BLOCKS, THREADS>>>(texture, seen);
  CHECK(cudaCreateSurfaceObject(&surface, &resource));
  for (int round = 0; round < 4; round++) {
    scatter_over_devices(values);
    paint<<<BLOCKS, THREADS>>>(surface, values);
    for (int i = 0; i < N; i++) image[i] += values[i];
    if (round == 1) {
      CHECK(cudaMemcpy2DToArray(array, 0, 0, values, ROW, ROW, 1, cudaMemcpyDeviceToDevice));
      std::copy_n(values.wanted.begin(), THREADS, image.wanted.begin());
    }
    sample<<<BLOCKS, THREADS>>>(texture, seen);
    seen.wanted = image.wanted;
    seen.verify();
  }
  CHECK(cudaMemcpy2DFromArray(image, ROW, array, 0, 0, ROW, BLOCKS, cudaMemcpyDeviceToDevice));
  image.verify();
  CHECK(cudaDestroySurfaceObject(surface));
  CHECK(cudaFreeArray(array));
}
