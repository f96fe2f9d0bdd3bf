// Kernels that would each cut the same arrays another way.
#include "tricky.h"

constexpr int LONG = 64 * N;

__global__ void add_place(int *data, int count) {
  if (INDEX < count) data[INDEX] += INDEX;
}

static void add_places(Array<int> &data, int first, int count) {
  add_place<<<(count + THREADS - 1) / THREADS, THREADS>>>(data + first, count);
  for (int i = 0; i < count; i++) data[first + i] += i;
}

__global__ void add_two(int *data) {
  data[INDEX] += 2;
}

// split: add_place
// whole: add_two
// moved: 2000
SCENE(a_boundary_stays_on_the_device_that_owns_it) {
  Array<int> data(LONG);
  for (int step = 0; step < 12; step++) {
    add_places(data, 0, LONG);
    add_places(data, 0, LONG);
    add_two<<<4, THREADS>>>(data + LONG - 4 * THREADS);
    for (int i = 1; i <= 4 * THREADS; i++) data[LONG - i] += 2;
  }
  data.verify();
}

// split: add_place
// moved: 100000
SCENE(a_slice_leaves_the_home_that_only_its_filling_used) {
  Array<int> data(LONG);
  add_places(data, 0, LONG);
  for (int step = 0; step < 12; step++) add_places(data, 0, LONG / 4);
  data.verify();
}

__global__ void add_three(int *data) {
  data[threadIdx.x] += 3;
}

// split: add_place
// moved: 30000
SCENE(an_arena_of_many_arrays_stays_in_pieces) {
  const int arrays = 60, each = 16 * THREADS;
  Array<int> arena(arrays * each);
  for (int step = 0; step < 3; step++) {
    for (int array = 0; array < arrays; array++)
      add_places(arena, array * each, each - array * array % 7 * 3 - array);
    add_three<<<1, THREADS>>>(arena + each - THREADS / 2); // on two devices
    for (int i = 0; i < THREADS; i++) arena[each - THREADS / 2 + i] += 3;
  }
  arena.verify();
}

__global__ void scale_fields(int *fields, int count, int points) {
#pragma unroll 1
  for (int field = 0; field < count; field++) fields[field * points + INDEX] += field;
}

__global__ void mix_fields(const int *fields, int *mixed, int count, int points) {
  unsigned mix = 0;
  for (int field = 0; field < count; field++) mix = mix * 3 + fields[field * points + INDEX];
  mixed[INDEX] = mix;
}

// The first kernel could be cut by fields, as the upload was, but the second cannot.
// split: scale_fields mix_fields
// moved: 420000
SCENE(the_kernel_with_a_choice_gives_way) {
  const int count = 8, points = LONG / count;
  Array<int> fields(LONG, noise), mixed(points);
  for (int step = 0; step < 12; step++) {
    scale_fields<<<points / THREADS, THREADS>>>(fields, count, points);
    mix_fields<<<points / THREADS, THREADS>>>(fields, mixed, count, points);
  }
  for (int i = 0; i < LONG; i++)
    mixed[i % points] = mixed[i % points] * 3u + (fields[i] += 12 * (i / points));
  fields.verify();
  mixed.verify();
}

__global__ void copy_in_strides(const int *from, int *to, int count) {
#pragma unroll 4
  for (size_t i = INDEX; i < count; i += gridDim.x * blockDim.x) to[i] = from[i] + 1;
}

__global__ void sum_in_shared_memory(const int *values, int *sums, int count) {
  __shared__ int own[THREADS];
  own[threadIdx.x] = 0;
  for (int i = INDEX; i < count; i += gridDim.x * blockDim.x) own[threadIdx.x] += values[i];
  __syncthreads();
  for (int other = 1; threadIdx.x == 0 && other < THREADS; other++) own[0] += own[other];
  if (threadIdx.x == 0) atomicAdd(sums, own[0]);
}

// Only partials move: 8 bytes for each of 256 threads, from 3 devices, 6 times.
// split: copy_in_strides sum_in_shared_memory
// moved: 37000
SCENE(strides_of_different_lengths_meet_in_slabs) {
  Array<int> a(LONG), b(LONG), sum(1);
  for (int step = 0; step < 6; step++) {
    copy_in_strides<<<LONG / 2 / THREADS, THREADS>>>(step % 2 ? b : a, step % 2 ? a : b, LONG);
    sum_in_shared_memory<<<4, THREADS>>>(step % 2 ? a : b, sum, LONG);
    sum[0] += (step + 1) * LONG;
  }
  sum.verify();
}

__global__ void sum_reals(const float *values, float *sums, int count) {
  float sum = 0;
  for (int i = INDEX; i < count; i += gridDim.x * blockDim.x) sum += values[i];
  sums[INDEX] = sum;
}

// Under these settings every second launch is split.
// needs: cpu
// env: MGPU_SPLIT=auto SABOTAGE_WAYS=1
SCENE(a_large_sum_has_the_same_bits_split_or_not) {
  const int count = 1 << 21;
  Array<float> values(count, [](int i) { return 1.0f / (1 + i % 977); }), sums(4 * THREADS);
  std::vector<float> in_order(4 * THREADS);
  for (int i = 0; i < count; i++) in_order[i % in_order.size()] += values[i];
  for (int step = 0; step < 4; step++) {
    sum_reals<<<4, THREADS>>>(values, sums, count);
    if (step == 0) sums.wanted = sums.download();
    sums.verify();
  }
  EXPECT(sums.wanted != in_order && std::abs(sums[7] / in_order[7] - 1) < 1e-4);
}
