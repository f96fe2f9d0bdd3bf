// The N-body kernel, its data and its check, which the hand-written version uses too.
#pragma once
#include "sample.h"

constexpr Parameter BODIES = {"bodies", 1024, 1, 1 << 26};
constexpr int THREADS = 256;
constexpr float SOFTENING = 0.01f, TIME_STEP = 0.01f;

// Moves `count` bodies under the pull of `n` sources. Each is a position and, in w, a mass.
__global__ void advance(const float4 *sources, int n, const float4 *bodies, float4 *next,
                        float4 *velocities, int count) {
  __shared__ float4 tile[THREADS];
  const float4 nothing = {0, 0, 0, 0};
  int i = blockIdx.x * THREADS + threadIdx.x;
  float4 body = i < count ? bodies[i] : nothing;
  float3 pull = {0, 0, 0};
  for (int start = 0; start < n; start += THREADS) {
    int j = start + threadIdx.x;
    tile[threadIdx.x] = j < n ? sources[j] : nothing;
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
  if (i >= count) return;
  float4 v = velocities[i];
  v = {v.x + TIME_STEP * pull.x, v.y + TIME_STEP * pull.y, v.z + TIME_STEP * pull.z, 0};
  velocities[i] = v;
  next[i] = {body.x + TIME_STEP * v.x, body.y + TIME_STEP * v.y, body.z + TIME_STEP * v.z, body.w};
}

inline std::vector<float4> random_bodies(int n) {
  std::vector<float4> bodies(n);
  for (int i = 0; i < n; i++)
    bodies[i] = {random_real(3 * i), random_real(3 * i + 1), random_real(3 * i + 2), 1.0f / n};
  return bodies;
}

inline double3 pull_on(float4 body, const std::vector<float4> &bodies) {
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
inline bool step_is_correct(const std::vector<float4> &bodies, const std::vector<float4> &before,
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
