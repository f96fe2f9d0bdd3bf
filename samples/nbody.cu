// Gravity between all pairs of bodies. Usage: nbody [BODIES [STEPS]]
#include "sample.h"

constexpr int THREADS = 256;
constexpr float SOFTENING = 0.01f, TIME_STEP = 0.01f;

// A body is its position and, in w, its mass.
__global__ void advance(const float4 *bodies, float4 *next, float4 *velocities, int n) {
  __shared__ float4 tile[THREADS];
  const float4 nothing = {0, 0, 0, 0};
  int i = blockIdx.x * THREADS + threadIdx.x;
  float4 body = i < n ? bodies[i] : nothing;
  float3 pull = {0, 0, 0};
  for (int start = 0; start < n; start += THREADS) {
    int j = start + threadIdx.x;
    tile[threadIdx.x] = j < n ? bodies[j] : nothing;
    __syncthreads();
#pragma unroll 8
    for (int k = 0; k < THREADS; k++) {
      float4 other = tile[k];
      float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
      float inverse = rsqrtf(SOFTENING + dx * dx + dy * dy + dz * dz);
      float strength = other.w * inverse * inverse * inverse;
      pull = {pull.x + dx * strength, pull.y + dy * strength, pull.z + dz * strength};
    }
    __syncthreads();
  }
  if (i >= n) return;
  float4 v = velocities[i];
  v = {v.x + TIME_STEP * pull.x, v.y + TIME_STEP * pull.y, v.z + TIME_STEP * pull.z, 0};
  velocities[i] = v;
  next[i] = {body.x + TIME_STEP * v.x, body.y + TIME_STEP * v.y, body.z + TIME_STEP * v.z, body.w};
}

static double3 pull_on(float4 body, const std::vector<float4> &bodies) {
  double3 pull = {0, 0, 0};
  for (float4 other : bodies) {
    const double dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
    const double squared = SOFTENING + dx * dx + dy * dy + dz * dz;
    const double strength = other.w / (squared * sqrt(squared));
    pull = {pull.x + dx * strength, pull.y + dy * strength, pull.z + dz * strength};
  }
  return pull;
}

// Checks some bodies' change of velocity over one step against the host's sum.
static bool step_is_correct(const std::vector<float4> &bodies, const std::vector<float4> &before,
                            const std::vector<float4> &after) {
  bool correct = true;
  for (size_t i = 0; i < bodies.size(); i += bodies.size() / 64 + 1) {
    const double3 pull = pull_on(bodies[i], bodies);
    correct &= fabs(after[i].x - before[i].x - TIME_STEP * pull.x) < 2e-6 &&
               fabs(after[i].y - before[i].y - TIME_STEP * pull.y) < 2e-6 &&
               fabs(after[i].z - before[i].z - TIME_STEP * pull.z) < 2e-6;
  }
  return correct;
}

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"bodies", 1024, 1, 1 << 26});
  const int steps = steps_argument(argc, argv, 6);

  std::vector<float4> start(n);
  for (int i = 0; i < n; i++)
    start[i] = {random_real(3 * i), random_real(3 * i + 1), random_real(3 * i + 2), 1.0f / n};
  float4 *bodies = upload(start), *next = allocate<float4>(n), *velocities = allocate<float4>(n);
  CHECK(cudaMemset(velocities, 0, n * sizeof(float4)));

  const auto step = [&] {
    advance<<<blocks_for(n, THREADS), THREADS>>>(bodies, next, velocities, n);
    std::swap(bodies, next);
  };
  run_timed(steps, step);

  const std::vector<float4> end = download(bodies, n), before = download(velocities, n);
  step();
  const bool correct = step_is_correct(end, before, download(velocities, n));

  CHECK(cudaFree(bodies));
  CHECK(cudaFree(next));
  CHECK(cudaFree(velocities));
  return conclude(end, correct);
}
