// Sound waves round a cylinder, by finite volumes on the vertices of a triangle mesh. The kernel
// knows the mesh only as lists of neighbours. Vertices are numbered front by front round the ring,
// so the last have neighbours among the first.
// Usage: unstructured_mesh [FRONTS [STEPS]]
#include "sample.h"
#include <utility>

constexpr float COURANT = 0.1f, DAMPING = 0.5f;

struct Mesh {
  std::vector<int> starts, neighbours;
  std::vector<float2> normals; // of the face to each neighbour, as long as it is
};

// A state is the pressure, the two velocities, and a dye that only spreads.
__host__ __device__ float4 advanced(int vertex, const int *starts, const int *neighbours,
                                    const float2 *normals, const float4 *state) {
  const float4 own = state[vertex];
  float4 next = own;
  for (int face = starts[vertex]; face < starts[vertex + 1]; face++) {
    const float4 other = state[neighbours[face]];
    const float2 n = normals[face];
    const float flow = (own.y + other.y) * n.x + (own.z + other.z) * n.y;
    next.x -= COURANT * (flow / 2 - DAMPING * (other.x - own.x));
    next.y -= COURANT * ((own.x + other.x) * n.x / 2 - DAMPING * (other.y - own.y));
    next.z -= COURANT * ((own.x + other.x) * n.y / 2 - DAMPING * (other.z - own.z));
    next.w += COURANT * DAMPING * (other.w - own.w);
  }
  return next;
}

__global__ void advance(const int *starts, const int *neighbours, const float2 *normals,
                        const float4 *state, float4 *next, int n) {
  int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex < n) next[vertex] = advanced(vertex, starts, neighbours, normals, state);
}

// Each quadrilateral between two fronts is cut along one of its diagonals, at random.
static Mesh ring_of(int side) {
  Mesh mesh;
  mesh.neighbours.reserve(6 * (size_t)side * side);
  mesh.normals.reserve(6 * (size_t)side * side);
  for (int vertex = 0; vertex < side * side; vertex++) {
    const int front = vertex / side, place = vertex % side;
    mesh.starts.push_back(mesh.neighbours.size());
    for (int along = -1; along <= 1; along++)
      for (int out = -1; out <= 1; out++) {
        if ((!along && !out) || place + out < 0 || place + out >= side) continue;
        const int quadrilateral = (front + side - (along < 0)) % side * side + place - (out < 0);
        if (along && out && (random_bits(quadrilateral) & 1) != (along == out)) continue;
        mesh.neighbours.push_back((front + along + side) % side * side + place + out);
        mesh.normals.push_back(along && out ? float2{along / 4.0f, out / 4.0f}
                                            : float2{along / 2.0f, out / 2.0f});
      }
  }
  mesh.starts.push_back(mesh.neighbours.size());
  return mesh;
}

static int solve(int side, int steps) {
  const int n = side * side;
  const Mesh mesh = ring_of(side);
  std::vector<float4> start(n);
  for (int i = 0; i < n; i++) start[i] = {random_real(i), 0, 0, 1 + random_real(n + i)};
  int *starts = upload(mesh.starts), *neighbours = upload(mesh.neighbours);
  float2 *normals = upload(mesh.normals);
  float4 *state = upload(start), *next = allocate<float4>(n);

  run_timed(steps, [&] {
    advance<<<blocks_for(n, 256), 256>>>(starts, neighbours, normals, state, next, n);
    std::swap(state, next);
  });

  const std::vector<float4> end = download(state, n), before = download(next, n);
  bool correct = true;
  for (int i = 0; i < n; i += 7) {
    const float4 wanted =
        advanced(i, mesh.starts.data(), mesh.neighbours.data(), mesh.normals.data(), before.data());
    correct &= fabsf(wanted.x - end[i].x) + fabsf(wanted.y - end[i].y) +
                   fabsf(wanted.z - end[i].z) + fabsf(wanted.w - end[i].w) <
               1e-4f;
  }
  for (void *array : std::vector<void *>{starts, neighbours, normals, state, next})
    CHECK(cudaFree(array));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"fronts", 256, 3, 16384}, 12, solve);
}
