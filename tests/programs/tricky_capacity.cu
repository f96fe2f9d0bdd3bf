// More data than one device holds. Elements are wide and sparse, so that few threads cover it.
#include "tricky.h"

constexpr size_t MIB = 1 << 20, CELL = 4096 / sizeof(int);

static Array<int> numbered(size_t mebibytes) {
  return Array<int>(mebibytes * MIB / sizeof(int), noise);
}

static size_t cells_in(const Array<int> &array) {
  return array.wanted.size() / CELL;
}

__global__ void bump(int *data, int by) {
  data[INDEX * CELL] += by;
}

static void bump_cells(Array<int> &array, size_t first, size_t cells, int by) {
  bump<<<cells / THREADS, THREADS>>>(array + first * CELL, by);
  for (size_t i = first; i < first + cells; i++) array[i * CELL] += by;
}

// env: MGPU_MEMORY=16M
// split: bump
SCENE(many_arrays_that_only_fit_together) {
  std::vector<Array<int>> arrays;
  for (int i = 0; i < 5; i++) arrays.push_back(numbered(8));
  for (int step = 1; step < 3; step++)
    for (Array<int> &array : arrays) bump_cells(array, 0, cells_in(array), step);
  for (Array<int> &array : arrays) array.verify();
}

// env: MGPU_MEMORY=16M
// split: bump
SCENE(a_window_that_slides_over_the_data) {
  Array<int> data = numbered(40);
  for (size_t first = 0; first + 2048 <= cells_in(data); first += 768)
    bump_cells(data, first, 2048, 1);
  data.verify();
}

__global__ void add_from(const int *in, int *out, int cells, bool backward) {
  out[INDEX * CELL] += in[(backward ? cells - 1 - INDEX : INDEX) * CELL];
}

static void add_cells(Array<int> &in, Array<int> &out, bool backward) {
  size_t cells = cells_in(out);
  add_from<<<cells / THREADS, THREADS>>>(in, out, cells, backward);
  for (size_t i = 0; i < cells; i++) out[i * CELL] += in[(backward ? cells - 1 - i : i) * CELL];
}

// env: MGPU_MEMORY=16M
// split: add_from
SCENE(data_that_changes_sides) {
  Array<int> a = numbered(24), b = numbered(24);
  for (int step = 0; step < 4; step++, std::swap(a, b)) add_cells(a, b, step != 1);
  a.verify();
  b.verify();
}

__global__ void add_all(const int *table, int cells, int *sums) {
  for (int cell = threadIdx.x; cell < cells; cell += THREADS) sums[INDEX] += table[cell * CELL];
}

// env: MGPU_MEMORY=16M
// split: add_all
SCENE(replicas_make_way_for_one_another) {
  Array<int> tables[] = {numbered(6), numbered(6), numbered(6), numbered(6)}, sums;
  for (int step = 0; step < 8; step++) {
    Array<int> &table = tables[step % 4];
    bump_cells(table, 0, cells_in(table), step);
    add_all<<<BLOCKS, THREADS>>>(table, cells_in(table), sums);
    for (int i = 0; i < N; i++)
      for (size_t cell = i % THREADS; cell < cells_in(table); cell += THREADS)
        sums[i] += table[cell * CELL];
  }
  sums.verify();
  for (Array<int> &table : tables) table.verify();
}

// env: MGPU_MEMORY=16M
// split: bump
SCENE(copies_and_fills_of_it_all) {
  Array<int> a = numbered(24), b(a.wanted.size());
  bump_cells(a, 0, cells_in(a), 1);
  CHECK(cudaMemcpy(b, a, a.bytes(), cudaMemcpyDeviceToDevice));
  b.wanted = a.wanted;
  CHECK(cudaMemset(a + 1000, 0, 20 * MIB));
  std::fill_n(&a[1000], 20 * MIB / sizeof(int), 0);
  bump_cells(b, 0, cells_in(b), 2);
  bump_cells(a, 0, cells_in(a), 3);
  a.verify();
  b.verify();
}

__global__ void histogram(const int *data, int *bins) {
  atomicAdd(&bins[data[INDEX * CELL] % 64], 1);
}

__global__ void gather_cells(const int *from, const int *in, int *out) {
  out[INDEX] = in[from[INDEX] * CELL];
}

// env: MGPU_MEMORY=16M
// split: histogram gather_cells
SCENE(irregular_kernels_over_it_all) {
  Array<int> data = numbered(40), bins(64);
  int cells = cells_in(data);
  Array<int> from(cells, [&](int i) { return std::min(cells - 1, i + noise(i) % 50); }), out(cells);
  histogram<<<cells / THREADS, THREADS>>>(data, bins);
  gather_cells<<<cells / THREADS, THREADS>>>(from, data, out);
  for (int i = 0; i < cells; i++) bins[data[i * CELL] % 64]++, out[i] = data[from[i] * CELL];
  bins.verify();
  out.verify();
}

__global__ void take_tickets(const int *data, int *counter, int *out) {
  out[atomicInc((unsigned *)counter, ~0u)] = data[INDEX * CELL];
}

// env: MGPU_MEMORY=16M
SCENE(a_launch_that_cannot_fit_fails_and_loses_nothing) {
  Array<int> data = numbered(40), counter(1), out(cells_in(data));
  bump_cells(data, 0, cells_in(data), 1);
  take_tickets<<<cells_in(data) / THREADS, THREADS>>>(data, counter, out);
  EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);
  bump_cells(data, 0, cells_in(data), 1);
  data.verify();
  counter.verify();
}

// env: MGPU_MEMORY=16M
// split: bump
SCENE(freed_memory_comes_back) {
  for (int round = 0; round < 4; round++) {
    Array<int> data = numbered(round % 2 ? 40 : 48);
    bump_cells(data, 0, cells_in(data), round);
    data.verify();
    CHECK(cudaFree(data));
  }
  void *too_much;
  EXPECT(cudaMalloc(&too_much, 65 * MIB) == cudaErrorMemoryAllocation);
  EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);
}

// env: MGPU_MEMORY=12M
SCENE(a_random_walk_under_pressure) {
  std::vector<Array<int>> arrays = {numbered(10), numbered(7), numbered(9), numbered(1)};
  unsigned draws = 0;
  auto below = [&](size_t limit) { return noise(noise(draws++)) % limit; };
  for (int step = 0; step < 150; step++) {
    Array<int> &to = arrays[below(4)], &from = arrays[below(4)];
    size_t cells = 256 * (1 + below(std::min(cells_in(to), cells_in(from)) / 256));
    size_t target = below(cells_in(to) - cells + 1) * CELL;
    size_t source = below(cells_in(from) - cells + 1) * CELL;
    size_t kind = below(&to == &from ? 4 : 7), count = cells * CELL - below(CELL);
    if (kind == 0) bump_cells(to, target / CELL, cells, step);
    if (kind == 1) to.verify();
    if (kind == 2) {
      CHECK(cudaMemset(to + target, step, count * sizeof(int)));
      memset(&to[target], step, count * sizeof(int));
    }
    if (kind == 3) {
      std::reverse(&to[target], &to[target] + count);
      CHECK(cudaMemcpy(to + target, &to[target], count * sizeof(int), cudaMemcpyDefault));
    }
    if (kind == 4) {
      CHECK(cudaMemcpy(to + target, from + source, count * sizeof(int), cudaMemcpyDefault));
      std::copy_n(&from[source], count, &to[target]);
    }
    if (kind < 5) continue;
    add_from<<<cells / THREADS, THREADS>>>(from + source, to + target, cells, kind == 5);
    CHECK(cudaGetLastError());
    for (size_t i = 0; i < cells; i++)
      to[target + i * CELL] += unsigned(from[source + (kind == 5 ? cells - 1 - i : i) * CELL]);
  }
  for (Array<int> &array : arrays) array.verify();
}

__global__ void store_far_apart(int *data, unsigned stride) {
  if (threadIdx.x == 0) data[blockIdx.x * stride] = blockIdx.x + 1;
}

__global__ void add_at(int *data, const unsigned *places) {
  if (threadIdx.x == 0) data[places[blockIdx.x]] += 100;
}

// env: MGPU_MEMORY=2G
// split: store_far_apart
// moved: 100000
SCENE(offsets_past_four_gibibytes) {
  const unsigned stride = 400 * MIB;
  int *data, got;
  CHECK(cudaMalloc(&data, 5120 * MIB));
  store_far_apart<<<4, 32>>>(data, stride);
  add_at<<<1, 32>>>(data, Array<unsigned>(1, [&](int) { return 3 * stride; }));
  for (size_t i = 0; i < 4; i++) {
    CHECK(cudaMemcpy(&got, data + i * stride, sizeof got, cudaMemcpyDefault));
    EXPECT(got == int(i + 1 + (i == 3) * 100));
  }
}

__global__ void first_of_each(int **arrays, int *count, int *out) {
  out[atomicAdd(count, 1)] = arrays[blockIdx.x][0];
}

static void fill_one_device(size_t bytes_each, int count) {
  Array<int *> arrays(count, [&](int) {
    return Array<int>(bytes_each / sizeof(int), [](int) { return 3; }).device;
  });
  Array<int> counter(1), out(count);
  first_of_each<<<count, 1>>>(arrays, counter, out);
  std::fill(out.wanted.begin(), out.wanted.end(), 3);
  out.verify();
}

// env: MGPU_MEMORY=32M
SCENE(whole_granules_take_no_more) {
  fill_one_device(2 * MIB, 15);
}

// env: MGPU_MEMORY=32M
SCENE(middling_allocations_are_packed) {
  fill_one_device(MIB / 4, 120);
}

// env: MGPU_MEMORY=32M
SCENE(queries_give_one_device) {
  size_t available, total;
  Array<int> data = numbered(8);
  CHECK(cudaMemGetInfo(&available, &total));
  EXPECT(total == 32 * MIB && available == 24 * MIB);
  Array<int> more = numbered(40);
  CHECK(cudaMemGetInfo(&available, &total));
  EXPECT(total == 32 * MIB && available == 0);
}

// env: MGPU_MEMORY=32M MGPU_SHOWN_MEMORY=all
SCENE(queries_give_all_devices_if_asked) {
  size_t available, total;
  cudaDeviceProp properties;
  Array<int> data = numbered(8);
  CHECK(cudaMemGetInfo(&available, &total));
  CHECK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(total >= 128 * MIB && available == total - 8 * MIB && properties.totalGlobalMem == total);
}

// No scratch is large enough for the next, so none is used again.
// env: MGPU_MEMORY=16M
SCENE(a_graph_holds_only_the_memory_that_is_in_use) {
  Array<int> total(THREADS * CELL);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int step = 0; step < 20; step++) {
    int *scratch;
    CHECK(cudaMallocAsync(&scratch, 6 * MIB + step * 4096, stream));
    CHECK(cudaMemcpyAsync(scratch, total, total.bytes(), cudaMemcpyDeviceToDevice, stream));
    bump<<<1, THREADS, 0, stream>>>(scratch, 1);
    CHECK(cudaMemcpyAsync(total, scratch, total.bytes(), cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaFreeAsync(scratch, stream));
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int launch = 0; launch < 2; launch++) CHECK(cudaGraphLaunch(executable, stream));
  for (int i = 0; i < THREADS; i++) total[i * CELL] = 40;
  total.verify();
}
