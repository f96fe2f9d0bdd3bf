// Loops with the shapes of real programs' loops. Only their launches matter, not their results.
// Usage: loops SCENE SIZE STEPS. Prints the milliseconds that a step takes in the second half, and
// those of the whole run.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

constexpr int THREADS = 128;
#define COLUMN int(blockIdx.x * THREADS + threadIdx.x)
#define ROW int(blockIdx.y)

__global__ void relax(const float *from, float *to, int n) {
  if (ROW > 0 && ROW < n - 1 && COLUMN > 0 && COLUMN < n - 1)
    to[ROW * n + COLUMN] = from[(ROW - 1) * n + COLUMN] + from[(ROW + 1) * n + COLUMN] +
                           from[ROW * n + COLUMN - 1] + from[ROW * n + COLUMN + 1];
}

__global__ void wrap_sides(float *cells, int n) {
  cells[COLUMN * n] = cells[COLUMN * n + n - 2];
  cells[COLUMN * n + n - 1] = cells[COLUMN * n + 1];
}

__global__ void copy_row(float *cells, int n, int to, int from) {
  cells[to * n + COLUMN] = cells[from * n + COLUMN];
}

__global__ void transpose(const float *from, float *to, int n) {
  to[COLUMN * n + ROW] = from[ROW * n + COLUMN];
}

// With a grid of one dimension, no cut spares it from moving nearly all of its data.
__global__ void shuffle(const float *from, float *to, int n) {
  to[COLUMN % n * n + COLUMN / n] = from[COLUMN];
}

__global__ void add_transpose(const float *from, float *to, int n) {
  to[ROW * n + COLUMN] = from[ROW * n + COLUMN] + from[COLUMN * n + ROW];
}

__global__ void scale(float *cells, int n) {
  cells[ROW * n + COLUMN] *= 0.5f;
}

// It has many threads, and by its instructions and bytes they do next to nothing.
__global__ void ponder(float *rows) {
  if (COLUMN == 0) rows[ROW] = 1;
}

// Until its indices are bounded, it may touch anything.
__global__ void look_up(const float *table, const int *indices, float *found) {
  found[threadIdx.x] = table[indices[threadIdx.x]];
}

__global__ void make_indices(int *indices) {
  indices[threadIdx.x] = 0;
}

__global__ void mix_rows(float *cells, int n, int bit) {
  int first = ((ROW >> bit) << (bit + 1)) + (ROW & ((1 << bit) - 1)), second = first + (1 << bit);
  float a = cells[first * n + COLUMN], b = cells[second * n + COLUMN];
  cells[first * n + COLUMN] = a + b;
  cells[second * n + COLUMN] = a - b;
}

// The used result of its atomic keeps it on one device.
__global__ void compact(const float *cells, float *kept, int *count, int n) {
  if (cells[ROW * n + COLUMN] > 0) kept[unsigned(atomicAdd(count, 1)) % 1024] = 1;
}

static void upload(float *cells, size_t bytes) {
  void *zeros = calloc(bytes, 1);
  cudaMemcpy(cells, zeros, bytes, cudaMemcpyHostToDevice);
  free(zeros);
}

static cudaEvent_t now() {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event);
  return event;
}

static float milliseconds_between(cudaEvent_t start, cudaEvent_t end) {
  float milliseconds = 0;
  cudaEventSynchronize(end);
  cudaEventElapsedTime(&milliseconds, start, end);
  return milliseconds;
}

// The median of the last five tenths, so that a start-up or a trial in one of them does not count.
static float milliseconds_a_step(const std::function<void()> &step, int steps) {
  const int tenth = std::max(1, steps / 10);
  std::vector<cudaEvent_t> marks;
  std::vector<float> times;
  for (int i = 0; i < steps; i++) {
    if (i >= steps / 2 && i % tenth == 0) marks.push_back(now());
    step();
    if (i % 10 == 0) cudaDeviceSynchronize();
  }
  marks.push_back(now());
  for (size_t i = 1; i < marks.size(); i++)
    times.push_back(milliseconds_between(marks[i - 1], marks[i]));
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] / float(tenth);
}

int main(int, char **argv) {
  const int n = atoi(argv[2]);
  const dim3 grid(n / THREADS, n);
  float *a, *b;
  int *count;
  cudaMalloc(&a, sizeof(float) * n * n);
  cudaMalloc(&b, sizeof(float) * n * n);
  cudaMalloc(&count, THREADS * sizeof(int));
  cudaEvent_t start = now();
  const std::string scene = argv[1];
  if (scene == "uploaded")
    upload(a, sizeof(float) * n * n);
  else if (scene != "alone")
    for (float *cells : {a, b}) scale<<<grid, THREADS>>>(cells, n);

  const auto stencil = [&] {
    relax<<<grid, THREADS>>>(a, b, n);
    std::swap(a, b);
  };
  const auto transposes = [&] {
    transpose<<<grid, THREADS>>>(a, b, n);
    std::swap(a, b);
  };
  const auto uploaded = [&] {
    add_transpose<<<grid, THREADS>>>(a, b, n);
    std::swap(a, b);
  };
  const auto shuffles = [&] {
    shuffle<<<grid.x * n, THREADS>>>(a, b, n);
    std::swap(a, b);
  };
  const auto boundaries = [&] {
    wrap_sides<<<grid.x, THREADS>>>(a, n);
    copy_row<<<grid.x, THREADS>>>(a, n, 0, 1);
    copy_row<<<grid.x, THREADS>>>(a, n, n - 1, n - 2);
    stencil();
  };
  const auto mixed = [&] {
    scale<<<grid, THREADS>>>(a, n);
    shuffles();
  };
  const auto butterflies = [&] {
    for (int bit = 0; 2 << bit <= n; bit++) mix_rows<<<dim3(grid.x, n / 2), THREADS>>>(a, n, bit);
  };
  const auto gathers = [&] {
    scale<<<grid, THREADS>>>(a, n);
    compact<<<grid, THREADS>>>(a, b, count, n);
  };
  const auto lookups = [&] {
    for (int i = 0; i < 32; i++) stencil();
    make_indices<<<1, THREADS>>>(count);
    look_up<<<1, THREADS>>>(a + 1, count, b);
  };
  const std::map<std::string, std::function<void()>> scenes = {{"stencil", stencil},
                                                               {"transposes", transposes},
                                                               {"boundaries", boundaries},
                                                               {"mixed", mixed},
                                                               {"butterflies", butterflies},
                                                               {"gathers", gathers},
                                                               {"shuffles", shuffles},
                                                               {"lookups", lookups},
                                                               {"uploaded", uploaded},
                                                               {"alone", [&] { ponder<<<dim3(4 * grid.x, n), THREADS>>>(a); }}};
  const float step = milliseconds_a_step(scenes.at(scene), atoi(argv[3]));
  printf("%f %f\n", step, milliseconds_between(start, now()));
  return cudaGetLastError();
}
