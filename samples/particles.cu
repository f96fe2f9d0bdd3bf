// Lennard-Jones particles in a periodic box. Every twenty steps they are put in cells, from which
// each gets a list of its neighbours.
// Usage: particles [PARTICLES_PER_SIDE [STEPS]]
#include "sample.h"

constexpr float SPACING = 1.12f, CUTOFF = 2.5f, REACH = 2.8f, TIME_STEP = 0.004f;
constexpr int MOST_IN_A_CELL = 40, MOST_NEIGHBOURS = 96, STEPS_PER_LIST = 20, THREADS = 128;

struct Box {
  float length;
  int cells; // along each side
};

__device__ int3 cell_of(float4 place, Box box) {
  const float scale = box.cells / box.length;
  return {min(int(place.x * scale), box.cells - 1), min(int(place.y * scale), box.cells - 1),
          min(int(place.z * scale), box.cells - 1)};
}

__device__ int number_of(int x, int y, int z, Box box) {
  const auto wrapped = [&](int i) {
    return i < 0 ? i + box.cells : i >= box.cells ? i - box.cells : i;
  };
  return (wrapped(z) * box.cells + wrapped(y)) * box.cells + wrapped(x);
}

// To the nearest image.
__host__ __device__ float3 between(float4 from, float4 to, Box box) {
  const auto nearest = [&](float apart) { return apart - box.length * rintf(apart / box.length); };
  return {nearest(to.x - from.x), nearest(to.y - from.y), nearest(to.z - from.z)};
}

__host__ __device__ float squared(float3 v) {
  return v.x * v.x + v.y * v.y + v.z * v.z;
}

__host__ __device__ void add_force(float4 &force, float3 apart) {
  if (squared(apart) >= CUTOFF * CUTOFF) return;
  const float inverse = 1 / squared(apart), sixth = inverse * inverse * inverse;
  const float pull = 24 * inverse * sixth * (1 - 2 * sixth);
  force = {force.x + pull * apart.x, force.y + pull * apart.y, force.z + pull * apart.z, 0};
}

__global__ void put_in_cells(const float4 *places, int n, Box box, int *counts, int *members) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const int3 at = cell_of(places[i], box);
  const int cell = number_of(at.x, at.y, at.z, box), slot = atomicAdd(&counts[cell], 1);
  if (slot < MOST_IN_A_CELL) members[cell * MOST_IN_A_CELL + slot] = i;
}

// So that forces are added in the same order at every run.
__global__ void sort_cells(const int *counts, const int *members, int *sorted, int cells) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= cells) return;
  const int count = min(counts[cell], MOST_IN_A_CELL), *own = members + cell * MOST_IN_A_CELL;
  for (int i = 0, last = -1; i < count; i++) {
    int next = INT32_MAX;
    for (int j = 0; j < count; j++)
      if (own[j] > last) next = min(next, own[j]);
    sorted[cell * MOST_IN_A_CELL + i] = last = next;
  }
}

__global__ void list_neighbours(const float4 *places, int n, Box box, const int *counts,
                                const int *members, int *lengths, int *neighbours) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, length = 0;
  if (i >= n) return;
  const float4 own = places[i];
  const int3 at = cell_of(own, box);
  for (int near = 0; near < 27; near++) {
    const int cell =
        number_of(at.x + near % 3 - 1, at.y + near / 3 % 3 - 1, at.z + near / 9 - 1, box);
    for (int slot = 0; slot < min(counts[cell], MOST_IN_A_CELL); slot++) {
      const int j = members[cell * MOST_IN_A_CELL + slot];
      if (j != i && squared(between(own, places[j], box)) < REACH * REACH &&
          length < MOST_NEIGHBOURS)
        neighbours[length++ * n + i] = j;
    }
  }
  lengths[i] = length;
}

__global__ void find_forces(const float4 *places, int n, Box box, const int *lengths,
                            const int *neighbours, float4 *forces) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float4 own = places[i];
  float4 force = {};
  for (int k = 0; k < lengths[i]; k++)
    add_force(force, between(own, places[neighbours[k * n + i]], box));
  forces[i] = force;
}

__global__ void move(float4 *places, float4 *velocities, const float4 *forces, int n, Box box) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const auto moved = [&](float place, float speed) {
    place += TIME_STEP * speed;
    return place - box.length * floorf(place / box.length);
  };
  const float4 f = forces[i], old = velocities[i], p = places[i];
  const float4 v = velocities[i] = {old.x + TIME_STEP * f.x, old.y + TIME_STEP * f.y,
                                    old.z + TIME_STEP * f.z, 0};
  places[i] = {moved(p.x, v.x), moved(p.y, v.y), moved(p.z, v.z), 0};
}

// The forces on a few particles, from all the others.
static bool are_right(const std::vector<float4> &places, const std::vector<float4> &forces,
                      Box box) {
  for (uint64_t sample = 0; sample < 8; sample++) {
    const size_t i = sample ? random_bits(sample) % places.size() : 0;
    float4 wanted = {};
    for (size_t j = 0; j < places.size(); j++)
      if (j != i) add_force(wanted, between(places[i], places[j], box));
    if (!(squared({wanted.x - forces[i].x, wanted.y - forces[i].y, wanted.z - forces[i].z}) <
          1e-2f))
      return false;
  }
  return true;
}

static int solve(int side, int steps) {
  const Box box = {side * SPACING, int(side * SPACING / REACH)};
  const int n = side * side * side, cells = box.cells * box.cells * box.cells;
  std::vector<float4> lattice(n), speeds(n);
  for (int i = 0; i < n; i++) {
    lattice[i] = {(i % side + 0.5f) * SPACING, (i / side % side + 0.5f) * SPACING,
                  (i / side / side + 0.5f) * SPACING, 0};
    speeds[i] = {random_real(3 * i), random_real(3 * i + 1), random_real(3 * i + 2), 0};
  }
  float4 *places = upload(lattice), *velocities = upload(speeds), *forces = allocate<float4>(n);
  int *counts = allocate<int>(cells), *members = allocate<int>(cells * MOST_IN_A_CELL),
      *sorted = allocate<int>(cells * MOST_IN_A_CELL);
  int *lengths = allocate<int>(n), *neighbours = allocate<int>((size_t)n * MOST_NEIGHBOURS);

  const unsigned blocks = blocks_for(n, THREADS);
  int step = 0;
  run_timed(steps, [&] {
    if (step) move<<<blocks, THREADS>>>(places, velocities, forces, n, box);
    if (step++ % STEPS_PER_LIST == 0) {
      CHECK(cudaMemset(counts, 0, cells * sizeof(int)));
      put_in_cells<<<blocks, THREADS>>>(places, n, box, counts, members);
      sort_cells<<<blocks_for(cells, THREADS), THREADS>>>(counts, members, sorted, cells);
      list_neighbours<<<blocks, THREADS>>>(places, n, box, counts, sorted, lengths, neighbours);
    }
    find_forces<<<blocks, THREADS>>>(places, n, box, lengths, neighbours, forces);
  });

  const std::vector<float4> end = download(places, n);
  const bool correct = are_right(end, download(forces, n), box);
  for (void *array : std::vector<void *>{places, velocities, forces, counts, members, sorted,
                                         lengths, neighbours})
    CHECK(cudaFree(array));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"particles per side", 16, 8, 256}, 6, solve);
}
