// The shallow-water equations with a dye, in a walled basin: Rusanov's fluxes, one direction at a
// time. Arrays have a rim of one cell, which the walls fill.
#pragma once
#include "sample.h"

constexpr Parameter SIDE = {"cells on a side", 96, 8, 32766};
constexpr float GRAVITY = 9.81f, COURANT = 0.4f;
constexpr int THREADS = 256;

enum Field { DEPTH, EAST, NORTH, DYE, FIELDS }; // the last three are multiplied by the depth
enum Axis { X, Y };

struct Basin {
  int columns, rows;
  float *state[FIELDS], *flux[FIELDS];
  float *signal; // the fastest wave's speed along the present axis

  __host__ __device__ int pitch() const {
    return columns + 2;
  }
  size_t cells() const {
    return size_t(pitch()) * (rows + 2);
  }
};

// The cells from (left, top) up to (right, bottom), a thread for each.
struct Window {
  int left, top, right, bottom;

  dim3 grid() const {
    return {blocks_for(right - left, THREADS), unsigned(bottom - top)};
  }
  __device__ int cell(const Basin &b) const {
    const int x = left + blockIdx.x * THREADS + threadIdx.x;
    return x < right ? int(top + blockIdx.y) * b.pitch() + x : -1;
  }
};

// A mound of dyed water, off centre. The basin's first row is `first_row` of all.
__global__ void fill(Basin b, Window w, int first_row) {
  const int i = w.cell(b);
  if (i < 0) return;
  const float x = float(i % b.pitch()) / b.columns - 0.3f,
              y = float(i / b.pitch() + first_row) / b.columns - 0.4f;
  const float mound = fmaxf(0, 1 - 16 * (x * x + y * y));
  b.state[DEPTH][i] = 1 + mound * mound;
  b.state[EAST][i] = b.state[NORTH][i] = 0;
  b.state[DYE][i] = mound;
}

template <Axis A, bool FAR, int SIGN> __global__ void wall(Basin b, float *values) {
  const int along = 1 + blockIdx.x * THREADS + threadIdx.x,
            inward = (A == X ? 1 : b.pitch()) * (FAR ? -1 : 1);
  if (along > (A == X ? b.rows : b.columns)) return;
  const int i =
      A == X ? along * b.pitch() + FAR * (b.columns + 1) : FAR * (b.rows + 1) * b.pitch() + along;
  values[i] = SIGN * values[i + inward];
}

template <Axis A> __device__ float velocity(const Basin &b, int i) {
  return b.state[A == X ? EAST : NORTH][i] / b.state[DEPTH][i];
}

template <Axis A> __global__ void find_signals(Basin b, Window w) {
  const int i = w.cell(b);
  if (i >= 0) b.signal[i] = fabsf(velocity<A>(b, i)) + sqrtf(GRAVITY * b.state[DEPTH][i]);
}

template <Axis A, Field F> __device__ float carried(const Basin &b, int i) {
  const float depth = b.state[DEPTH][i],
              pressure = F == (A == X ? EAST : NORTH) ? GRAVITY / 2 * depth * depth : 0;
  return b.state[F][i] * velocity<A>(b, i) + pressure;
}

// Through the face between a cell and the next.
template <Axis A, Field F> __global__ void find_flux(Basin b, Window w) {
  const int i = w.cell(b), next = i + (A == X ? 1 : b.pitch());
  if (i < 0) return;
  const float jump = b.state[F][next] - b.state[F][i];
  b.flux[F][i] =
      (carried<A, F>(b, i) + carried<A, F>(b, next) - fmaxf(b.signal[i], b.signal[next]) * jump) /
      2;
}

template <Axis A>
__global__ void apply_flux(Basin b, Window w, float *values, const float *flux, float dt) {
  const int i = w.cell(b);
  if (i >= 0) values[i] -= dt * (flux[i] - flux[i - (A == X ? 1 : b.pitch())]);
}

// A grid that just fills the device strides over the cells. Each block leaves its greatest speed.
__global__ void find_fastest(Basin b, int first, int end, float *fastest) {
  __shared__ float of_thread[THREADS];
  float own = 0;
  for (int i = first + blockIdx.x * THREADS + threadIdx.x; i < end; i += gridDim.x * THREADS) {
    const int x = i % b.pitch();
    const float depth = b.state[DEPTH][i],
                flow = fmaxf(fabsf(b.state[EAST][i]), fabsf(b.state[NORTH][i]));
    own = fmaxf(own, x == 0 || x > b.columns ? 0 : flow / depth + sqrtf(GRAVITY * depth));
  }
  of_thread[threadIdx.x] = own;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      of_thread[threadIdx.x] = fmaxf(of_thread[threadIdx.x], of_thread[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) fastest[blockIdx.x] = of_thread[0];
}

inline int blocks_to_fill(int columns, int multiprocessors) {
  return std::min(8 * multiprocessors, std::max(2, columns / 32));
}

// A wall turns back the flow across it, and mirrors all else.
template <Axis A, bool FAR> void fill_wall(const Basin &b, cudaStream_t stream) {
  const unsigned blocks = blocks_for(A == X ? b.rows : b.columns, THREADS);
  for (int f = 0; f < FIELDS; f++)
    if (f == (A == X ? EAST : NORTH))
      wall<A, FAR, -1><<<blocks, THREADS, 0, stream>>>(b, b.state[f]);
    else
      wall<A, FAR, 1><<<blocks, THREADS, 0, stream>>>(b, b.state[f]);
}

// The rim across the axis must be filled.
template <Axis A> void sweep(const Basin &b, float dt, cudaStream_t stream) {
  const Window cells = {1, 1, b.columns + 1, b.rows + 1};
  const Window faces = {A != X, A != Y, cells.right, cells.bottom};
  const Window both_sides = {faces.left, faces.top, cells.right + (A == X),
                             cells.bottom + (A == Y)};
  find_signals<A><<<both_sides.grid(), THREADS, 0, stream>>>(b, both_sides);
  find_flux<A, DEPTH><<<faces.grid(), THREADS, 0, stream>>>(b, faces);
  find_flux<A, EAST><<<faces.grid(), THREADS, 0, stream>>>(b, faces);
  find_flux<A, NORTH><<<faces.grid(), THREADS, 0, stream>>>(b, faces);
  find_flux<A, DYE><<<faces.grid(), THREADS, 0, stream>>>(b, faces);
  for (int f = 0; f < FIELDS; f++)
    apply_flux<A><<<cells.grid(), THREADS, 0, stream>>>(b, cells, b.state[f], b.flux[f], dt);
}

inline void start(const Basin &b, int first_row, cudaStream_t stream) {
  const Window all = {0, 0, b.columns + 2, b.rows + 2};
  fill<<<all.grid(), THREADS, 0, stream>>>(b, all, first_row);
}

// The depths of its own rows, rims and all.
inline std::vector<float> depths_of(const Basin &b) {
  return download(b.state[DEPTH] + b.pitch(), size_t(b.rows) * b.pitch());
}

// No water is lost, and it has moved.
inline int judge(const std::vector<float> &before, const std::vector<float> &after, int columns) {
  double volume = 0, change = 0;
  for (size_t i = 0; i < after.size(); i++) {
    const int x = i % (columns + 2);
    if (x == 0 || x > columns) continue;
    volume += before[i];
    change += double(after[i]) - before[i];
  }
  return conclude(after, std::fabs(change) < 1e-6 * volume && before != after);
}
