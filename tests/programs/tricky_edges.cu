// Addresses and pointers that lie outside their allocations, and do no harm on a GPU.
#include "tricky.h"

__global__ void count_from(const float *pitches, int *bins, int first) {
  atomicAdd(&bins[int(first + pitches[INDEX])], 1);
}

static void count_in_octaves(int bins) {
  Array<float> pitches(N, [&](int i) { return noise(i) % bins; });
  std::vector<Array<int>> octaves;
  for (int octave = 0; octave < 12; octave++) octaves.emplace_back(bins);
  for (int octave = 0; octave < 12; octave++) {
    count_from<<<BLOCKS, THREADS>>>(pitches, octaves[octave] - octave * bins, octave * bins);
    for (int i = 0; i < N; i++) octaves[octave][int(pitches[i])]++;
  }
  for (Array<int> &octave : octaves) octave.verify();
}

SCENE(pointers_moved_back_by_whole_arrays) {
  for (int bins : {256, 1000, 1 << 19}) count_in_octaves(bins);
}

// With so little memory, most small arrays lie side by side.
// env: MGPU_MEMORY=8M
SCENE(pointers_moved_onto_the_start_of_a_neighbour) {
  count_in_octaves(256);
}

__global__ void difference(const int *in, int *out, size_t step, long distance) {
  __shared__ int tile[THREADS];
  long other = INDEX * step + distance;
  tile[threadIdx.x] = in[other];
  __syncthreads();
  out[INDEX] = other >= 0 && other < long(N * step) ? tile[threadIdx.x] - in[INDEX * step] : 0;
}

static void read_and_discard(size_t step, long distance) {
  Array<int> before(N * step), in(N * step, noise), after(N * step), out;
  difference<<<BLOCKS, THREADS>>>(before, out, step, 0);
  difference<<<BLOCKS, THREADS>>>(after, out, step, 0);
  difference<<<BLOCKS, THREADS>>>(in, out, step, distance);
  for (long i = 0, other = distance; i < N; i++, other += step)
    out[i] = other >= 0 && other < long(N * step) ? in[other] - in[i * step] : 0;
  out.verify();
}

// split: difference
SCENE(reads_outside_are_discarded) {
  for (long sign : {1, -1}) {
    read_and_discard(1, sign * 700);
    read_and_discard(2048, sign * (3 << 18));
  }
}

SCENE(all_the_reads_of_a_part_are_discarded) {
  for (long sign : {1, -1}) read_and_discard(2048, sign * (3 << 19));
}
