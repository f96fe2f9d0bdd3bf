// Copies and fills of every shape, against the same done on the host.
#include "api_kernels.h"

#include <cstring>

__device__ int table[COUNT];
__constant__ int offset = 5;

__global__ void add_offset(int *data) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  table[i] = data[i] + offset;
}

enum { WIDTH = 16, HEIGHT = 8, DEPTH = 8, ROW = WIDTH * sizeof(int) };

static int at(int x, int y, int z) {
  return (z * HEIGHT + y) * WIDTH + x;
}

static cudaPitchedPtr packed(int *values) {
  return make_cudaPitchedPtr(values, ROW, ROW, HEIGHT);
}

static void copy_box(cudaPitchedPtr to, cudaPos to_at, cudaPitchedPtr from, cudaPos from_at,
                     cudaExtent extent) {
  cudaMemcpy3DParms copy = {nullptr, from_at, from, nullptr, to_at, to, extent, cudaMemcpyDefault};
  OK(cudaMemcpy3D(&copy));
}

static void boxes() {
  int *flat = upload(counting(COUNT));
  add<<<BLOCKS, THREADS>>>(flat, 1);
  ints expected = counting(COUNT, 1), found(COUNT);
  cudaExtent whole = {ROW, HEIGHT, DEPTH};
  cudaPitchedPtr volume;
  OK(cudaMalloc3D(&volume, whole));
  EXPECT(volume.pitch >= ROW && volume.xsize == ROW && volume.ysize == HEIGHT);
  copy_box(volume, {}, packed(flat), {}, whole);

  const cudaExtent shapes[] = {{12, 3, 4}, {ROW - 8, 1, 5}, {8, HEIGHT - 2, 1}};
  for (cudaExtent shape : shapes) {
    copy_box(volume, {8, 2, 1}, packed(flat), {4, 0, 3}, shape);
    for (int z = 0; z < int(shape.depth); z++)
      for (int y = 0; y < int(shape.height); y++)
        for (int x = 0; x < int(shape.width / 4); x++)
          expected[at(2 + x, 2 + y, 1 + z)] = 1 + at(1 + x, y, 3 + z);
    copy_box(packed(found.data()), {}, volume, {}, whole);
    EXPECT(found == expected);
  }
  for (int height : {3, int(HEIGHT)}) {
    OK(cudaMemset3D(volume, height, {8, size_t(height), 2}));
    for (int z = 0; z < 2; z++)
      for (int y = 0; y < height; y++) memset(&expected[at(0, y, z)], height, 8);
    copy_box(packed(found.data()), {}, volume, {}, whole);
    EXPECT(found == expected);
  }
  OK(cudaFree(volume.ptr));
}

static void rows_in_a_stream() {
  cudaStream_t stream;
  int *data = upload(counting(COUNT)), *other = upload(ints(COUNT)), *pinned;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  OK(cudaMallocHost(&pinned, BYTES));
  OK(cudaMemset(pinned, 0, BYTES));
  add<<<BLOCKS, THREADS, 0, stream>>>(data, 7);
  OK(cudaMemset2DAsync(data + 1, ROW, 0, 4, COUNT / WIDTH, stream));
  OK(cudaMemcpyPeerAsync(other, 0, data, 0, BYTES, stream));
  OK(cudaMemcpy2DAsync(pinned, 8, other, ROW, 8, COUNT / WIDTH, cudaMemcpyDeviceToHost, stream));
  OK(cudaStreamSynchronize(stream));
  for (int row = 0; row < COUNT / WIDTH; row++)
    EXPECT(pinned[2 * row] == row * WIDTH + 7 && pinned[2 * row + 1] == 0);
  OK(cudaMemcpy(data, pinned, 8, cudaMemcpyHostToDevice));
  pinned[0] = -1; // the copy is done with it
  EXPECT(download(data, 1)[0] == 7);
}

static void symbols() {
  int *data = upload(counting(COUNT)), *address, nine = 9;
  size_t size;
  add_offset<<<BLOCKS, THREADS>>>(data);
  OK(cudaMemcpyFromSymbolAsync(data, table, BYTES, 0, cudaMemcpyDeviceToDevice));
  OK(cudaMemcpyToSymbolAsync(offset, &nine, sizeof nine));
  add_offset<<<BLOCKS, THREADS>>>(data);
  OK(cudaGetSymbolAddress((void **)&address, table));
  OK(cudaGetSymbolSize(&size, table));
  EXPECT(size == BYTES && download(address, COUNT) == counting(COUNT, 14));
}

static void batch() {
#if CUDART_VERSION >= 13000
  cudaStream_t stream;
  int *data = upload(counting(COUNT)), *other = upload(ints(COUNT));
  ints host = counting(COUNT / 2);
  void *to[] = {other, other + COUNT / 2};
  const void *from[] = {host.data(), data + COUNT / 2};
  size_t sizes[] = {BYTES / 2, BYTES / 2}, first = 0;
  cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderStream};
  OK(cudaStreamCreate(&stream));
  OK(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream));
  EXPECT(download(other, COUNT) == counting(COUNT));

  cudaMemcpy3DBatchOp box = {};
  box.src.type = box.dst.type = cudaMemcpyOperandTypePointer;
  box.src.op.ptr.ptr = data + 3;
  box.src.op.ptr.rowLength = ROW;
  box.dst.op.ptr.ptr = other;
  box.extent = {4, HEIGHT, DEPTH};
  box.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  OK(cudaMemcpy3DBatchAsync(1, &box, 0, stream));
  EXPECT(download(other, HEIGHT * DEPTH) == counting(HEIGHT * DEPTH, 3, WIDTH));
#endif
}

int main() {
  boxes();
  rows_in_a_stream();
  symbols();
  batch();
  return verdict();
}
