// Carries a periodic field along with a steady flow, by advancing the phase of each of its Fourier
// modes. Usage: spectral [CELLS_PER_SIDE [STEPS [DIMENSIONS]]]
//
// The flow is one cell a step: along the diagonal with 2 dimensions, and with 1 along each row,
// which is then a problem of its own.
#include "../sample.h"

#include <cufft.h>

constexpr int THREADS = 256;

static void check(cufftResult status) {
  if (status == CUFFT_SUCCESS) return;
  fprintf(stderr, "cuFFT failed with status %d\n", status);
  exit(EXIT_FAILURE);
}

__host__ __device__ inline float start_at(int row, int column, int n) {
  return (float)(random_bits((size_t)row * n + column) % 16);
}

__global__ void initialise(cufftComplex *field, int n) {
  int column = blockIdx.x * THREADS + threadIdx.x, row = blockIdx.y;
  if (column < n) field[(size_t)row * n + column] = {start_at(row, column, n), 0};
}

// Also undoes the scaling of the two transforms.
__global__ void advance(cufftComplex *modes, int n, int cells_down, float scale) {
  int column = blockIdx.x * THREADS + threadIdx.x, row = blockIdx.y;
  if (column >= n) return;
  int turn = column + cells_down * row;
  float sine, cosine;
  sincospif(-2.0f * (turn < n ? turn : turn - n) / n, &sine, &cosine);
  cufftComplex &mode = modes[(size_t)row * n + column];
  mode = cuCmulf(mode, {scale * cosine, scale * sine});
}

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"cells per side", 1024, 2, 32768});
  const int steps = argument(argc, argv, 2, {"steps", 12, 1, 10000});
  const int cells_down = argument(argc, argv, 3, {"dimensions", 2, 1, 2}) - 1;
  const size_t count = (size_t)n * n;
  const dim3 grid(blocks_for(n, THREADS), n);
  cufftComplex *field = allocate<cufftComplex>(count);
  cufftHandle plan;
  check(cells_down ? cufftPlan2d(&plan, n, n, CUFFT_C2C) : cufftPlan1d(&plan, n, CUFFT_C2C, n));

  initialise<<<grid, THREADS>>>(field, n);
  run_timed(steps, [&] {
    check(cufftExecC2C(plan, field, field, CUFFT_FORWARD));
    advance<<<grid, THREADS>>>(field, n, cells_down, 1.0f / (cells_down ? count : n));
    check(cufftExecC2C(plan, field, field, CUFFT_INVERSE));
  });

  // Rounding depends on the order of the dimensions, so the checksum is of the whole numbers.
  const std::vector<cufftComplex> end = download(field, count);
  std::vector<unsigned char> levels(count);
  const int back = n - steps % n;
  bool correct = true;
  for (size_t i = 0; i < count; i++) {
    float expected = start_at((i / n + cells_down * back) % n, (i % n + back) % n, n);
    correct &= fabsf(end[i].x - expected) < 0.1f && fabsf(end[i].y) < 0.1f;
    levels[i] = (unsigned char)lrintf(end[i].x);
  }
  check(cufftDestroy(plan));
  return conclude(levels, correct);
}
