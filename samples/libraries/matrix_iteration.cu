// Solves X = A X + B by iterating until nothing changes, with cuBLAS and kernels taking turns on
// the same matrices. Usage: matrix_iteration [ROWS [SOLVES]]
#include "../sample.h"

#include <cublas_v2.h>

constexpr int THREADS = 256;
constexpr float TOLERANCE = 0.02f;

static void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fprintf(stderr, "cuBLAS failed with status %d\n", status);
  exit(EXIT_FAILURE);
}

__host__ __device__ inline float solution_at(size_t i) {
  return (float)(random_bits(~i) % 8);
}

// A is small enough for the iteration to contract.
__global__ void set_up(float *a, float *x, float *b, size_t count, float scale) {
  size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
  if (i >= count) return;
  a[i] = scale * random_real(i);
  x[i] = b[i] = solution_at(i);
}

__global__ void copy(const float *from, float *to, size_t count) {
  size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
  if (i < count) to[i] = from[i];
}

__global__ void find_change(const float *x, const float *next, size_t count, int *changed) {
  size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
  if (i < count && fabsf(next[i] - x[i]) > TOLERANCE) *changed = 1;
}

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"rows", 1024, 1, 32768});
  const int solves = argument(argc, argv, 2, {"solves", 3, 1, 1000000});
  const size_t count = (size_t)n * n;
  const unsigned blocks = blocks_for(count, THREADS);
  const float one = 1, minus_one = -1;
  float *a = allocate<float>(count), *b = allocate<float>(count);
  float *x = allocate<float>(count), *next = allocate<float>(count);
  int *changed = allocate<int>(1);
  cublasHandle_t blas;
  check(cublasCreate(&blas));

  // B is chosen so that the solution is known, and is whole numbers.
  set_up<<<blocks, THREADS>>>(a, x, b, count, 0.1f / sqrtf(n));
  check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &minus_one, a, n, x, n, &one, b, n));

  run_timed(solves, [&] {
    copy<<<blocks, THREADS>>>(b, x, count);
    do {
      copy<<<blocks, THREADS>>>(b, next, count);
      check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, x, n, &one, next, n));
      CHECK(cudaMemset(changed, 0, sizeof(int)));
      find_change<<<blocks, THREADS>>>(x, next, count, changed);
      std::swap(x, next);
    } while (download(changed, 1)[0]);
  });

  // Rounding depends on how the products are grouped, so the checksum is of the whole numbers.
  std::vector<float> result = download(x, count);
  bool correct = true;
  for (size_t i = 0; i < count; i++) {
    correct &= fabsf(result[i] - solution_at(i)) < TOLERANCE;
    result[i] = fabsf(roundf(result[i]));
  }
  check(cublasDestroy(blas));
  return conclude(result, correct);
}
