// Parts that may read or overwrite what others write. CPU devices start blocks strictly in order,
// so small grids win there the races that only large ones win on a GPU.
#include "tricky.h"

constexpr int FRAME = N / 4;

__global__ void add_earlier_frame(int *video) {
  video[FRAME + INDEX] += video[INDEX];
}

static void add_frames(Array<int> &video) {
  add_earlier_frame<<<BLOCKS, THREADS>>>(video);
  for (int i = 0; i < N; i++) video[FRAME + i] += video[i];
}

// races: yes
// needs: cpu
// whole: add_earlier_frame
SCENE(blocks_read_what_earlier_ones_wrote) {
  Array<int> video(N + FRAME, [](int i) { return noise(i) % 7; });
  for (int step = 0; step < 5; step++) add_frames(video);
  video.verify();
}

// races: yes
// needs: cpu
// whole: add_earlier_frame
SCENE(the_race_shows_only_with_new_data) {
  Array<int> video(N + FRAME);
  for (int step = 0; step < 20; step++) add_frames(video);
  for (int i = 0; i < N; i++) video[i] = noise(i) % 7;
  video.upload();
  for (int step = 0; step < 3; step++) add_frames(video);
  video.verify();
}

__global__ void replay(const int *log, int *state) {
  if (log[INDEX]) state[log[INDEX] >> 8 & 3] = log[INDEX] & 15;
}

// races: yes
// needs: cpu
SCENE(the_last_writer_restores_the_first_value) {
  Array<int> log(N), state(4);
  log[10] = log[N / 2] = 0x111;
  log[N - 10] = 0x110;
  log.upload();
  for (int step = 0; step < 3; step++) replay<<<BLOCKS, THREADS>>>(log, state);
  state.verify();
}

// races: yes
// needs: cpu
// whole: add_earlier_frame
SCENE(a_race_in_managed_memory) {
  int *video;
  CHECK(cudaMallocManaged(&video, (N + FRAME) * sizeof(int)));
  std::fill_n(video, N + FRAME, 1);
  add_earlier_frame<<<BLOCKS, THREADS>>>(video);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < N + FRAME; i++) EXPECT(video[i] == 1 + i / FRAME);
}

__global__ void shorten_paths(int *lengths, int side, int via) {
  int to = INDEX, from = blockIdx.y, around = lengths[from * side + via] + lengths[via * side + to];
  if (around < lengths[from * side + to]) lengths[from * side + to] = around;
}

// split: shorten_paths
SCENE(floyd_warshall_in_place) {
  const int side = THREADS;
  Array<int> lengths(side * side,
                     [](int i) { return i / side == i % side ? 0 : 1 + noise(i) % 99; });
  for (int via = 0; via < side; via++) {
    shorten_paths<<<dim3(1, side), THREADS>>>(lengths, side, via);
    for (int i = 0; i < side * side; i++)
      lengths[i] =
          std::min(lengths[i], lengths[i / side * side + via] + lengths[via * side + i % side]);
  }
  lengths.verify();
}

constexpr int CELL = 1024; // so that few threads cover much memory

__global__ void add_earlier_cells(int *cells, int distance) {
  cells[(distance + INDEX) * CELL] += cells[INDEX * CELL];
}

// races: yes
// needs: cpu
// env: MGPU_MEMORY=16M
SCENE(a_race_over_more_than_one_device_holds) {
  const int count = 5120, distance = 512;
  Array<int> cells((count + distance) * CELL, [](int i) { return noise(i) % 7; });
  for (int step = 0; step < 3; step++) {
    add_earlier_cells<<<count / THREADS, THREADS>>>(cells, distance);
    for (int i = 0; i < count; i++) cells[(distance + i) * CELL] += cells[i * CELL];
  }
  cells.verify();
}

// Each thread has a sum to itself, so their order is fixed. Footprints cannot tell.
__global__ void add_to_own_sum(const int *own, float *sums) {
  for (int k = 1; k < 4; k++) atomicAdd(&sums[own[INDEX]], 1.0f / (INDEX + 3 * k));
}

// races: yes
// env: MGPU_SPLIT=auto SABOTAGE_WAYS=1
// whole: add_to_own_sum
SCENE(sums_that_had_fixed_bits_keep_them) {
  Array<int> own(N, shuffled);
  Array<float> sums(N, [](int i) { return 0.1f * i; });
  for (int step = 0; step < 12; step++) {
    add_to_own_sum<<<BLOCKS, THREADS>>>(own, sums);
    for (int i = 0; i < N; i++)
      for (int k = 1; k < 4; k++) sums[own[i]] += 1.0f / (i + 3 * k);
  }
  sums.verify();
}

__global__ void count_plainly(const int *values, int *hits, size_t *total) {
  if (values[INDEX]) ++*hits, total[1] += values[INDEX];
}

// No two threads of a warp count, so CPU devices lose nothing.
// needs: cpu
// split: count_plainly
SCENE(a_counter_without_atomics_is_summed) {
  Array<int> values(N, [](int i) { return i % 100 ? 0 : i + 1; }), hits(1, [](int) { return 5; });
  Array<size_t> total(2, [](int) { return 1ul << 40; });
  for (int step = 0; step < 3; step++) {
    count_plainly<<<BLOCKS, THREADS>>>(values, hits, total);
    for (int i = 0; i < N; i += 100) hits[0]++, total[1] += i + 1;
  }
  hits.verify();
  total.verify();
}

__global__ void number_plainly(int *values, int *hits) {
  if (values[INDEX]) values[INDEX] = ++*hits;
}

// races: yes
// needs: cpu
// whole: number_plainly
SCENE(a_counter_whose_value_is_used_is_not) {
  Array<int> values(N, [](int i) { return i % 100 == 0; }), hits(1);
  for (int step = 0; step < 2; step++) {
    number_plainly<<<BLOCKS, THREADS>>>(values, hits);
    for (int i = 0; i < N; i += 100) values[i] = ++hits[0];
  }
  values.verify();
  hits.verify();
}
