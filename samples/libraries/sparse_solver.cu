// Conjugate gradients with cuSPARSE and cuBLAS, for a screened Poisson equation on a cube. A step
// is one whole solve. Usage: sparse_solver [CELLS_PER_SIDE [SOLVES]]
#include "../sample.h"

#include <cublas_v2.h>
#include <cusparse.h>

constexpr int ITERATIONS = 24;

static void check(int status, int line = __builtin_LINE()) {
  if (!status) return;
  fprintf(stderr, "%s:%d: status %d\n", __FILE__, line, status);
  exit(EXIT_FAILURE);
}

struct Problem {
  std::vector<int> starts, columns, solution;
  std::vector<double> values, right_side;
};

static int solution_at(int cell) {
  return random_bits(cell) % 19;
}

static Problem problem_of(int side) {
  const int n = side * side * side;
  Problem p;
  p.columns.reserve(7 * (size_t)n);
  p.values.reserve(7 * (size_t)n);
  for (int cell = 0; cell < n; cell++) {
    double sum = 0;
    p.starts.push_back(p.columns.size());
    for (int apart : {-side * side, -side, -1, 0, 1, side, side * side}) {
      const int place = apart ? cell / abs(apart) % side + apart / abs(apart) : 0;
      if (place < 0 || place >= side) continue;
      p.columns.push_back(cell + apart);
      p.values.push_back(apart ? -1 : 7);
      sum += p.values.back() * solution_at(cell + apart);
    }
    p.solution.push_back(solution_at(cell));
    p.right_side.push_back(sum);
  }
  p.starts.push_back(p.columns.size());
  return p;
}

static int solve(int side, int solves) {
  const Problem problem = problem_of(side);
  const int n = problem.solution.size();
  const double one = 1, zero = 0;
  int *starts = upload(problem.starts), *columns = upload(problem.columns);
  double *values = upload(problem.values), *b = upload(problem.right_side);
  double *x = allocate<double>(n), *r = allocate<double>(n), *p = allocate<double>(n),
         *q = allocate<double>(n);

  cublasHandle_t blas;
  cusparseHandle_t sparse;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t direction, product;
  size_t buffer_bytes;
  check(cublasCreate(&blas));
  check(cusparseCreate(&sparse));
  check(cusparseCreateCsr(&matrix, n, n, problem.columns.size(), starts, columns, values,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                          CUDA_R_64F));
  check(cusparseCreateDnVec(&direction, n, p, CUDA_R_64F));
  check(cusparseCreateDnVec(&product, n, q, CUDA_R_64F));
  check(cusparseSpMV_bufferSize(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, direction,
                                &zero, product, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT,
                                &buffer_bytes));
  char *buffer = allocate<char>(buffer_bytes + 1);

  run_timed(solves, [&] {
    double squares, curvature;
    CHECK(cudaMemset(x, 0, n * sizeof *x));
    check(cublasDcopy(blas, n, b, 1, r, 1));
    check(cublasDcopy(blas, n, b, 1, p, 1));
    check(cublasDdot(blas, n, r, 1, r, 1, &squares));
    for (int iteration = 0; iteration < ITERATIONS && squares > 0; iteration++) {
      check(cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, direction, &zero,
                         product, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, buffer));
      check(cublasDdot(blas, n, p, 1, q, 1, &curvature));
      const double length = squares / curvature, back = -length, before = squares;
      check(cublasDaxpy(blas, n, &length, p, 1, x, 1));
      check(cublasDaxpy(blas, n, &back, q, 1, r, 1));
      check(cublasDdot(blas, n, r, 1, r, 1, &squares));
      const double kept = squares / before;
      check(cublasDscal(blas, n, &kept, p, 1));
      check(cublasDaxpy(blas, n, &one, r, 1, p, 1));
    }
  });

  std::vector<int> rounded;
  bool correct = true;
  for (double value : download(x, n)) {
    correct &= fabs(value - problem.solution[rounded.size()]) < 1e-3;
    rounded.push_back(lround(value));
  }
  check(cusparseDestroySpMat(matrix));
  for (cusparseDnVecDescr_t vector : {direction, product}) check(cusparseDestroyDnVec(vector));
  check(cusparseDestroy(sparse));
  check(cublasDestroy(blas));
  for (void *array : std::vector<void *>{starts, columns, values, b, x, r, p, q, buffer})
    CHECK(cudaFree(array));
  return conclude(rounded, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"cells per side", 32, 2, 640}, 3, solve);
}
