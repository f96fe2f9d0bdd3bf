// Writes whose footprints overlap. None may be lost, and none may be built from two others.
#include "tricky.h"

template <class T> __global__ void scatter(const int *to, T *out, const T *in) {
  if (INDEX % 3) out[to[INDEX]] = in[INDEX];
}

template <class T> void scatter_elements() {
  Array<int> to(N, shuffled);
  Array<T> in(N), out(N);
  for (size_t i = 0; i < in.bytes(); i++) ((char *)&in[0])[i] = char(noise(i));
  in.upload();
  scatter<T><<<BLOCKS, THREADS>>>(to, out, in);
  for (int i = 0; i < N; i++)
    if (i % 3) out[to[i]] = in[i];
  out.verify();
}

// split: scatter
SCENE(every_width) {
  scatter_elements<char>();
  scatter_elements<short>();
  scatter_elements<float>();
  scatter_elements<double>();
  scatter_elements<int4>();
  scatter_elements<char3>();
  scatter_elements<int3>();
}

__global__ void bytes_and_words(const int *to, unsigned *out) {
  int place = to[INDEX];
  if (place % 8 < 4)
    ((unsigned char *)out)[place] = place % 200 + 1;
  else if (place % 8 == 4)
    out[place / 4] = noise(place);
}

SCENE(mixed_widths_side_by_side) {
  Array<int> to(N, shuffled);
  Array<unsigned> out(N / 4);
  bytes_and_words<<<BLOCKS, THREADS>>>(to, out);
  for (int place = 0; place < N; place++) {
    if (place % 8 < 4) ((unsigned char *)&out[0])[place] = place % 200 + 1;
    if (place % 8 == 4) out[place / 4] = noise(place);
  }
  out.verify();
}

__global__ void race_beside_bytes(const int *to, unsigned long long *out) {
  if (threadIdx.x == 0) out[to[0]] = 1ull << 2 * blockIdx.x;
  ((char *)(out + 1))[to[INDEX]] = 1;
}

SCENE(a_wide_race_beside_narrow_stores) {
  Array<int> to(N, shuffled);
  Array<unsigned long long> out(N / 8 + 1);
  race_beside_bytes<<<BLOCKS, THREADS>>>(to, out);
  auto got = out.download();
  EXPECT(__builtin_popcountll(got[0]) == 1);
  for (int i = 1; i <= N / 8; i++) EXPECT(got[i] == 0x0101010101010101);
}

template <class T> __global__ void race(T *winner) {
  if (threadIdx.x == 0) *winner = T(1) << blockIdx.x * sizeof(T) / 4;
}

// split: race
SCENE(races_do_not_tear) {
  Array<unsigned short> narrow(1);
  Array<unsigned long long> wide(1);
  race<unsigned short><<<BLOCKS, 32>>>(narrow);
  race<unsigned long long><<<BLOCKS, 32>>>(wide);
  EXPECT(__builtin_popcount(narrow.download()[0]) == 1);
  EXPECT(__builtin_popcountll(wide.download()[0]) == 1);
}

struct alignas(16) Particle {
  double position;
  int cell;
  short kind;
  char alive, spare;
};

__global__ void move_particles(Particle *particles) {
  Particle &own = particles[INDEX];
  own.position += INDEX;
  own.cell = INDEX / 7;
  if (INDEX % 5) own.alive = 1;
}

// split: move_particles
// moved: 50000
SCENE(mixed_widths_that_stay_apart) {
  Array<Particle> particles(N, [](int i) { return Particle{i * 0.5, 0, short(i), 0, char(i)}; });
  for (int step = 0; step < 5; step++) {
    move_particles<<<BLOCKS, THREADS>>>(particles);
    for (int i = 0; i < N; i++)
      particles[i] = {particles[i].position + i, i / 7, short(i), i % 5 != 0, char(i)};
  }
  particles.verify();
}

__global__ void one_field_for_each_row(Particle *particles) {
  Particle &own = particles[INDEX];
  switch (blockIdx.y) {
  case 0: own.position = INDEX; break;
  case 1: own.cell = -INDEX; break;
  case 2: own.kind = 7; break;
  default: own.alive = 1;
  }
}

SCENE(fields_of_one_struct_from_different_blocks) {
  Array<Particle> particles(THREADS);
  one_field_for_each_row<<<dim3(1, 4), THREADS>>>(particles);
  for (int i = 0; i < THREADS; i++) particles[i] = {double(i), -i, 7, 1, 0};
  particles.verify();
}

__global__ void odd_stretches(char *out) {
  if (threadIdx.x < 13) out[blockIdx.x * 13 + threadIdx.x] = blockIdx.x + 1;
}

// split: odd_stretches
SCENE(parts_that_meet_inside_a_word) {
  Array<char> out(31 * 13 + 5, noise);
  odd_stretches<<<31, 32>>>(out + 1);
  for (int i = 0; i < 31 * 13; i++) out[i + 1] = i / 13 + 1;
  out.verify();
}

__global__ void interleave(short *out) {
  out[threadIdx.x * gridDim.x + blockIdx.x] += blockIdx.x;
}

// split: interleave
SCENE(blocks_interleaved_element_by_element) {
  Array<short> out(N, noise);
  for (int blocks : {4, 7, 32, 5}) {
    interleave<<<blocks, THREADS>>>(out);
    for (int i = 0; i < blocks * THREADS; i++) out[i] += i % blocks;
  }
  out.verify();
}

__global__ void flip_signs(const int *to, float *data) {
  data[to[INDEX]] = __uint_as_float(__float_as_uint(data[to[INDEX]]) ^ 0x80000000u);
}

// split: flip_signs
SCENE(zeros_and_nans_are_compared_by_their_bits) {
  Array<int> to(N, shuffled);
  Array<unsigned> bits(N, [](int i) { return i % 2 ? 0x7fc00000u + i : 0; });
  flip_signs<<<BLOCKS, THREADS>>>(to, (float *)bits.device);
  for (int i = 0; i < N; i++) bits[i] ^= 0x80000000u;
  bits.verify();
}

__global__ void rarely_write(const int *when, int *out) {
  if (when[INDEX] % 97 == 0) out[N - 1 - INDEX] = -1;
}

// split: rarely_write
SCENE(bytes_that_might_have_been_written_survive) {
  Array<int> when(N, noise), out(N, noise);
  scatter_over_devices(out);
  rarely_write<<<BLOCKS, THREADS>>>(when, out);
  for (int i = 0; i < N; i++)
    if (when[i] % 97 == 0) out[N - 1 - i] = -1;
  out.verify();
}

__global__ void toggle(const int *to, int *out, int value) {
  out[to[INDEX]] = value;
}

// split: toggle
SCENE(a_store_that_brings_back_an_older_value) {
  Array<int> forward(N, shuffled), backward(N, [](int i) { return shuffled(N - 1 - i); }), out;
  for (int step = 0; step < 6; step++)
    toggle<<<BLOCKS, THREADS>>>(step % 3 ? forward : backward, out, ~step % 2);
  std::fill(out.wanted.begin(), out.wanted.end(), ~5 % 2);
  out.verify();
}

__global__ void two_views(int *low, int *high) {
  low[2 * INDEX] = INDEX;
  high[2 * (N - 1 - INDEX)] = -INDEX;
}

// split: two_views
SCENE(two_arguments_into_one_array) {
  Array<int> out(2 * N);
  two_views<<<BLOCKS, THREADS>>>(out, out + 1);
  for (int i = 0; i < N; i++) out[2 * i] = i, out[2 * (N - 1 - i) + 1] = -i;
  out.verify();
}

__global__ void overlapping_tiles(int *out) {
  int i = blockIdx.x * 48 + threadIdx.x;
  out[i] = noise(i);
}

// split: overlapping_tiles
// moved: 2000
SCENE(tiles_that_write_the_same_rim) {
  Array<int> out(31 * 48 + 64);
  for (int step = 0; step < 3; step++) overlapping_tiles<<<BLOCKS, 64>>>(out);
  for (size_t i = 0; i < out.wanted.size(); i++) out[i] = noise(i);
  out.verify();
}

__global__ void copy_strings(const int *start, const char *text, char *out) {
  int own = shuffled(INDEX), length = start[own + 1] - start[own];
  if (own % 2)
    memcpy(out + start[own], text + start[own], length);
  else
    memset(out + start[own], '-', length);
}

// split: copy_strings
SCENE(memcpy_and_memset_in_a_kernel) {
  Array<int> start(N + 1, [](int i) { return 5 * i + noise(i) % 5; });
  Array<char> text(start[N], noise), out(start[N]);
  copy_strings<<<BLOCKS, THREADS>>>(start, text, out);
  for (int i = 0; i < N; i++)
    for (int k = start[i]; k < start[i + 1]; k++) out[k] = i % 2 ? text[k] : '-';
  out.verify();
}

__device__ char marks[1001];
__device__ bool any_marked;

__global__ void mark(const int *to) {
  if (to[INDEX] >= 1001) return;
  marks[to[INDEX]] = to[INDEX] % 100 + 1;
  if (to[INDEX] == 1000) any_marked = true;
}

// split: mark
SCENE(module_variables_of_odd_sizes) {
  mark<<<BLOCKS, THREADS>>>(Array<int>(N, shuffled));
  char got[1001];
  bool any;
  CHECK(cudaMemcpyFromSymbol(got, marks, sizeof got));
  CHECK(cudaMemcpyFromSymbol(&any, any_marked, 1));
  EXPECT(any);
  for (int i = 0; i < 1001; i++) EXPECT(got[i] == i % 100 + 1);
}

__global__ void relax_colour(int *cells, int side, int colour) {
  int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, at = y * side + x;
  if (x > 0 && y > 0 && x < side - 1 && y < side - 1 && (x + y) % 2 == colour)
    cells[at] = (cells[at - 1] + cells[at + 1] + cells[at - side] + cells[at + side]) / 4;
}

// split: relax_colour
// moved: 130000
SCENE(red_and_black_in_place) {
  const int side = 128;
  Array<int> cells(side * side, noise);
  for (int step = 0; step < 12; step++) {
    relax_colour<<<dim3(8, 16), dim3(16, 8)>>>(cells, side, step % 2);
    for (int y = 1; y < side - 1; y++)
      for (int x = 2 - (y + step) % 2, at = y * side + x; x < side - 1; x += 2, at += 2)
        cells[at] = (cells[at - 1] + cells[at + 1] + cells[at - side] + cells[at + side]) / 4;
  }
  cells.verify();
}

__global__ void exchange_pairs(int *data, int distance, int run) {
  int i = INDEX, other = i ^ distance;
  if (other > i && (data[i] > data[other]) == !(i & run)) {
    int kept = data[i];
    data[i] = data[other];
    data[other] = kept;
  }
}

// split: exchange_pairs
SCENE(bitonic_sort) {
  Array<int> data(N, noise);
  for (int run = 2; run <= N; run *= 2)
    for (int distance = run / 2; distance; distance /= 2)
      exchange_pairs<<<BLOCKS, THREADS>>>(data, distance, run);
  std::sort(data.wanted.begin(), data.wanted.end());
  data.verify();
}

__global__ void write_class(const int *to, int *out, int wanted) {
  if (to[INDEX] % 3 == wanted) out[to[INDEX]] = wanted + 1;
}

// split: write_class
SCENE(unordered_streams_write_one_array) {
  Array<int> to(N, shuffled), out(N + 64);
  CHECK(cudaDeviceSynchronize());
  cudaStream_t streams[4];
  for (cudaStream_t &stream : streams)
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int k = 0; k < 2; k++) write_class<<<BLOCKS, THREADS, 0, streams[k]>>>(to, out, k);
  CHECK(cudaMemset2DAsync(out + 2, 12, 1, 4, N / 3, streams[2]));
  CHECK(cudaMemsetAsync(out + N, 0xff, 256, streams[3]));
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < N + 64; i++) out[i] = i >= N ? -1 : i % 3 == 2 ? 0x01010101 : i % 3 + 1;
  out.verify();
}
