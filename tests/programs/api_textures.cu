// Arrays and texture objects follow the data that copies and kernels put under them.
#include "api_kernels.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { ROW = THREADS * sizeof(int) };

__global__ void from_rows(cudaTextureObject_t texture, int *out) {
  out[blockIdx.x * THREADS + threadIdx.x] = tex2D<int>(texture, threadIdx.x, blockIdx.x);
}

__global__ void from_line(cudaTextureObject_t texture, int *out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  out[i] = tex1Dfetch<int>(texture, COUNT - 1 - i);
}

__global__ void from_volume(cudaTextureObject_t texture, int *out) {
  out[blockIdx.x * THREADS + threadIdx.x] =
      tex3D<int>(texture, threadIdx.x % 8, threadIdx.x / 8, blockIdx.x);
}

__global__ void from_layers(cudaTextureObject_t texture, int *out) {
  out[blockIdx.x * THREADS + threadIdx.x] = tex1DLayered<int>(texture, threadIdx.x, blockIdx.x);
}

__global__ void between_texels(cudaTextureObject_t texture, int *out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  out[i] = 2 * tex1D<float>(texture, i + 1.0f);
}

__global__ void from_stored_handle(const cudaTextureObject_t *texture, int *out) {
  out[blockIdx.x * THREADS + threadIdx.x] = tex2D<int>(*texture, threadIdx.x, blockIdx.x);
}

static const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();

static cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling = {}) {
  cudaTextureObject_t texture = 0;
  OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

static cudaResourceDesc over(cudaArray_t array) {
  cudaResourceDesc resource = {};
  resource.res.array.array = array;
  return resource;
}

static void array_that_changes() {
  cudaArray_t array, twin;
  int *data = upload(counting(COUNT));
  OK(cudaMallocArray(&array, &format, THREADS, BLOCKS));
  OK(cudaMallocArray(&twin, &format, THREADS, BLOCKS));
  cudaTextureObject_t texture = texture_of(over(array)), *stored;
  OK(cudaMalloc(&stored, sizeof texture));
  OK(cudaMemcpy(stored, &texture, sizeof texture, cudaMemcpyHostToDevice));
  for (int round = 0; round < 4; round++) {
    add<<<BLOCKS, THREADS>>>(data, 1);
    OK(cudaMemcpy2DToArrayAsync(array, 0, 0, data, ROW, ROW, BLOCKS, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(data, 0, BYTES));
    if (round == 2)
      from_stored_handle<<<BLOCKS, THREADS>>>(stored, data);
    else
      from_rows<<<BLOCKS, THREADS>>>(texture, data);
  }
  EXPECT(download(data, COUNT) == counting(COUNT, 4));

  ints found(4), run = counting(3 * THREADS, -500), all = counting(COUNT, 4);
  OK(cudaMemcpy2DArrayToArray(twin, 4, 2, array, 8, 1, 8, 2));
  OK(cudaMemcpy2DFromArray(found.data(), 8, twin, 4, 2, 8, 2, cudaMemcpyDeviceToHost));
  EXPECT(found == ints{THREADS + 6, THREADS + 7, 2 * THREADS + 6, 2 * THREADS + 7});
  OK(cudaMemcpyToArray(array, 20, 1, run.data(), 3 * ROW, cudaMemcpyHostToDevice));
  std::copy(run.begin(), run.end(), all.begin() + THREADS + 5);
  from_rows<<<BLOCKS, THREADS>>>(texture, data);
  EXPECT(download(data, COUNT) == all);

  cudaResourceDesc resource;
  cudaExtent extent;
  OK(cudaGetTextureObjectResourceDesc(&resource, texture));
  OK(cudaArrayGetInfo(nullptr, &extent, nullptr, resource.res.array.array));
  EXPECT(extent.width == THREADS && extent.height == BLOCKS && extent.depth == 0);
  OK(cudaDestroyTextureObject(texture));
  OK(cudaFreeArray(array));
}

static cudaTextureObject_t counting_volume(cudaExtent extent, unsigned flags) {
  ints host = counting(COUNT);
  cudaMemcpy3DParms copy = {};
  OK(cudaMalloc3DArray(&copy.dstArray, &format, extent, flags));
  copy.extent = {extent.width, extent.height ? extent.height : 1, extent.depth};
  copy.srcPtr = {host.data(), extent.width * sizeof(int), extent.width, copy.extent.height};
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  return texture_of(over(copy.dstArray));
}

static void volumes() {
  int *a = upload(ints(COUNT)), *b = upload(ints(COUNT));
  from_volume<<<BLOCKS, THREADS>>>(counting_volume({8, 8, BLOCKS}, 0), a);
  from_layers<<<BLOCKS, THREADS>>>(counting_volume({THREADS, 0, BLOCKS}, cudaArrayLayered), b);
  EXPECT(download(a, COUNT) == counting(COUNT) && download(b, COUNT) == counting(COUNT));
}

static void filtered() {
  cudaArray_t array;
  cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  ints whole = counting(COUNT + 1);
  std::vector<float> host(whole.begin(), whole.end());
  size_t size = host.size() * sizeof(float);
  OK(cudaMallocArray(&array, &floats, host.size()));
  OK(cudaMemcpy2DToArray(array, 0, 0, host.data(), size, size, 1, cudaMemcpyHostToDevice));
  cudaTextureDesc sampling = {};
  sampling.filterMode = cudaFilterModeLinear;
  int *out = upload(ints(COUNT));
  between_texels<<<BLOCKS, THREADS>>>(texture_of(over(array), sampling), out);
  EXPECT(download(out, COUNT) == counting(COUNT, 1, 2));
}

static void memory_that_kernels_write() {
  int *data, *out = upload(ints(COUNT)), *source = upload(counting(COUNT));
  OK(cudaMalloc(&data, BYTES));
  cudaResourceDesc line = {cudaResourceTypeLinear}, rows = {cudaResourceTypePitch2D};
  line.res.linear = {data, format, BYTES};
  rows.res.pitch2D = {data, format, THREADS, BLOCKS, ROW};
  cudaTextureObject_t over_line = texture_of(line), over_rows = texture_of(rows);
  reverse<<<BLOCKS, THREADS>>>(source, data);
  from_line<<<BLOCKS, THREADS>>>(over_line, out);
  EXPECT(download(out, COUNT) == counting(COUNT));
  add<<<BLOCKS, THREADS>>>(data, 1);
  from_rows<<<BLOCKS, THREADS>>>(over_rows, out);
  EXPECT(download(out, COUNT) == counting(COUNT, COUNT, -1));
}

int main() {
  array_that_changes();
  volumes();
  filtered();
  memory_that_kernels_write();
  OK(cudaDeviceReset());
  volumes();
  return verdict();
}
