// Flow in a periodic channel under a sliding lid, on a D2Q9 lattice. A step is one large kernel and
// three small ones that fill the ghost cells around the fluid.
// Usage: lattice_boltzmann [CELLS_PER_SIDE [STEPS]]
#include "sample.h"

constexpr int DIRECTIONS = 9;
constexpr float RELAXATION = 1.2f, LID_SPEED = 0.05f;
// The flow repeats along the channel, so the host can check all of it from one narrow strip.
constexpr int PERIOD = 8;

// Fluid fills 1..width and 1..height. Each direction has a plane of its own.
struct Lattice {
  float *planes;
  int width, height;

  __host__ __device__ float &at(int direction, int x, int y) const {
    return planes[(direction * (height + 2) + y) * (width + 2) + x];
  }
  size_t size() const {
    return (size_t)DIRECTIONS * (height + 2) * (width + 2);
  }
};

// The directions are the cells of a 3 x 3 square, so the opposite of d is 8 - d.
__host__ __device__ constexpr int along(int direction) {
  return direction % 3 - 1;
}

__host__ __device__ constexpr int across(int direction) {
  return direction / 3 - 1;
}

__host__ __device__ constexpr float weight(int direction) {
  return (along(direction) ? 1.0f : 4.0f) * (across(direction) ? 1.0f : 4.0f) / 36;
}

__host__ __device__ inline float equilibrium(int direction, float density, float u, float v) {
  float speed = along(direction) * u + across(direction) * v;
  return weight(direction) * density * (1 + speed * (3 + 4.5f * speed) - 1.5f * (u * u + v * v));
}

__host__ __device__ inline void start_cell(Lattice lattice, int x, int y) {
  float speed = 0.05f * random_real(y * PERIOD + x % PERIOD);
  for (int d = 0; d < DIRECTIONS; d++) lattice.at(d, x, y) = equilibrium(d, 1, speed, 0);
}

__host__ __device__ inline void update_cell(Lattice lattice, Lattice next, int x, int y) {
  float arriving[DIRECTIONS], density = 0, u = 0, v = 0;
  for (int d = 0; d < DIRECTIONS; d++) {
    arriving[d] = lattice.at(d, x - along(d), y - across(d));
    density += arriving[d];
    u += along(d) * arriving[d];
    v += across(d) * arriving[d];
  }
  u /= density;
  v /= density;
  for (int d = 0; d < DIRECTIONS; d++)
    next.at(d, x, y) = arriving[d] + RELAXATION * (equilibrium(d, density, u, v) - arriving[d]);
}

// What leaves one end of the channel enters at the other.
__host__ __device__ inline void wrap_row(Lattice lattice, int y) {
  for (int d = 0; d < DIRECTIONS; d += 3) {
    lattice.at(d, lattice.width + 1, y) = lattice.at(d, 1, y);
    lattice.at(d + 2, 0, y) = lattice.at(d + 2, lattice.width, y);
  }
}

// What leaves the fluid for a wall comes back reversed, and carried along if the wall slides.
template <bool LID> __host__ __device__ void bounce_column(Lattice lattice, int x) {
  const int y = LID ? lattice.height : 1, first = LID ? 0 : 6;
  for (int d = first; d < first + 3; d++) {
    float drag = LID ? 6 * weight(d) * along(d) * LID_SPEED : 0;
    lattice.at(d, x - along(d), y - across(d)) = lattice.at(8 - d, x, y) + drag;
  }
}

__host__ __device__ inline float momentum_of(Lattice lattice, int x, int y) {
  float momentum = 0;
  for (int d = 0; d < DIRECTIONS; d++) momentum += along(d) * lattice.at(d, x, y);
  return momentum;
}

__global__ void initialise(Lattice lattice) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y + 1;
  if (x <= lattice.width) start_cell(lattice, x, y);
}

__global__ void stream_and_collide(Lattice lattice, Lattice next) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y + 1;
  if (x <= lattice.width) update_cell(lattice, next, x, y);
}

__global__ void wrap(Lattice lattice) {
  int y = blockIdx.x * blockDim.x + threadIdx.x + 1;
  if (y <= lattice.height) wrap_row(lattice, y);
}

template <bool LID> __global__ void bounce(Lattice lattice) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + 1;
  if (x <= lattice.width) bounce_column<LID>(lattice, x);
}

__global__ void measure(Lattice lattice, float *momenta) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  if (x < lattice.width) momenta[y * lattice.width + x] = momentum_of(lattice, x + 1, y + 1);
}

static bool matches_host(const std::vector<float> &momenta, int width, int height, int steps) {
  Lattice strip = {nullptr, PERIOD, height}, next = strip;
  std::vector<float> storage(2 * strip.size());
  strip.planes = &storage[0];
  next.planes = &storage[strip.size()];
  for (int y = 1; y <= height; y++)
    for (int x = 1; x <= PERIOD; x++) start_cell(strip, x, y);
  for (int step = 0; step < steps; step++) {
    for (int y = 1; y <= height; y++) wrap_row(strip, y);
    for (int x = 1; x <= PERIOD; x++) {
      bounce_column<false>(strip, x);
      bounce_column<true>(strip, x);
    }
    for (int y = 1; y <= height; y++)
      for (int x = 1; x <= PERIOD; x++) update_cell(strip, next, x, y);
    std::swap(strip, next);
  }
  bool correct = true;
  for (int y = 0; y < height; y++)
    for (int phase = 0; phase < PERIOD; phase++) {
      const float expected = momentum_of(strip, phase + 1, y + 1);
      for (int x = phase; x < width; x += PERIOD)
        correct &= fabsf(momenta[y * width + x] - expected) < 2e-5f;
    }
  return correct;
}

static int solve(int n, int steps) {
  const int width = blocks_for(n, PERIOD) * PERIOD, threads = 128;
  Lattice lattice = {nullptr, width, n}, next = lattice;
  lattice.planes = allocate<float>(lattice.size());
  next.planes = allocate<float>(next.size());
  const dim3 grid(blocks_for(width, threads), n);
  initialise<<<grid, threads>>>(lattice);

  run_timed(steps, [&] {
    wrap<<<blocks_for(n, threads), threads>>>(lattice);
    bounce<false><<<grid.x, threads>>>(lattice);
    bounce<true><<<grid.x, threads>>>(lattice);
    stream_and_collide<<<grid, threads>>>(lattice, next);
    std::swap(lattice, next);
  });

  float *device_momenta = allocate<float>((size_t)width * n);
  measure<<<grid, threads>>>(lattice, device_momenta);
  CHECK(cudaGetLastError());
  const std::vector<float> momenta = download(device_momenta, (size_t)width * n);

  for (float *array : {lattice.planes, next.planes, device_momenta}) CHECK(cudaFree(array));
  return conclude(momenta, matches_host(momenta, width, n, steps));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"cells per side", 200, 1, 15000}, 9, solve);
}
