// Conjugate gradients on Poisson's equation in a cube, with the matrix in compressed sparse rows.
// Usage: conjugate_gradients [CELLS_PER_SIDE [STEPS]]
//
// Dot products are summed in a fixed order and stay on the GPU, so the host never waits for one.
#include "sample.h"

constexpr int THREADS = 256, TOTAL_THREADS = 1024;

struct Matrix {
  std::vector<int> starts, columns;
  std::vector<double> values;
};

__host__ __device__ inline double row_product(const int *starts, const int *columns,
                                              const double *values, const double *x, int row) {
  double sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
  return sum;
}

// Both terms are zero once the solution is exact.
__device__ double ratio(double numerator, double denominator) {
  return denominator == 0 ? 0 : numerator / denominator;
}

// q = A p, and each block's share of p·q.
__global__ void multiply(const int *starts, const int *columns, const double *values,
                         const double *p, double *q, double *shares, int rows) {
  int row = blockIdx.x * THREADS + threadIdx.x;
  double share = 0;
  if (row < rows) {
    double product = q[row] = row_product(starts, columns, values, p, row);
    share = product * p[row];
  }
  share = block_sum<THREADS>(share);
  if (threadIdx.x == 0) shares[blockIdx.x] = share;
}

// Moves x along p, updates the residual r, and gives each block's share of r·r.
__global__ void descend(double *x, double *r, const double *p, const double *q, const double *rr,
                        const double *pq, double *shares, int rows) {
  int row = blockIdx.x * THREADS + threadIdx.x;
  double share = 0;
  if (row < rows) {
    double alpha = ratio(*rr, *pq);
    x[row] += alpha * p[row];
    double residual = r[row] -= alpha * q[row];
    share = residual * residual;
  }
  share = block_sum<THREADS>(share);
  if (threadIdx.x == 0) shares[blockIdx.x] = share;
}

__global__ void turn(double *p, const double *r, const double *next_rr, const double *rr,
                     int rows) {
  int row = blockIdx.x * THREADS + threadIdx.x;
  if (row < rows) p[row] = r[row] + ratio(*next_rr, *rr) * p[row];
}

__global__ void total(const double *shares, int count, double *sum) {
  double share = 0;
  for (int i = threadIdx.x; i < count; i += TOTAL_THREADS) share += shares[i];
  share = block_sum<TOTAL_THREADS>(share);
  if (threadIdx.x == 0) *sum = share;
}

static Matrix poisson(int n) {
  const int rows = n * n * n;
  Matrix a;
  a.columns.reserve(7 * (size_t)rows);
  a.values.reserve(7 * (size_t)rows);
  const auto add = [&a](int column, double value) {
    a.columns.push_back(column);
    a.values.push_back(value);
  };
  for (int row = 0; row < rows; row++) {
    const int x = row % n, y = row / n % n, z = row / n / n;
    a.starts.push_back(a.columns.size());
    if (z > 0) add(row - n * n, -1);
    if (y > 0) add(row - n, -1);
    if (x > 0) add(row - 1, -1);
    add(row, 6);
    if (x < n - 1) add(row + 1, -1);
    if (y < n - 1) add(row + n, -1);
    if (z < n - 1) add(row + n * n, -1);
  }
  a.starts.push_back(a.columns.size());
  return a;
}

static double squared_residual(const Matrix &a, const std::vector<double> &x,
                               const std::vector<double> &b) {
  double sum = 0;
  for (size_t row = 0; row < b.size(); row++) {
    const double residual =
        b[row] - row_product(a.starts.data(), a.columns.data(), a.values.data(), x.data(), row);
    sum += residual * residual;
  }
  return sum;
}

static int solve(int n, int steps) {
  const int rows = n * n * n, blocks = blocks_for(rows, THREADS);

  const Matrix a = poisson(n);
  std::vector<double> b(rows);
  double bb = 0;
  for (int row = 0; row < rows; row++) {
    b[row] = random_real(row);
    bb += b[row] * b[row];
  }
  int *starts = upload(a.starts), *columns = upload(a.columns);
  double *values = upload(a.values), *r = upload(b), *p = upload(b);
  double *x = allocate<double>(rows), *q = allocate<double>(rows);
  double *rr = upload<double>({bb}), *next_rr = allocate<double>(1), *pq = allocate<double>(1);
  double *shares = allocate<double>(blocks);
  CHECK(cudaMemset(x, 0, rows * sizeof(double)));

  run_timed(steps, [&] {
    multiply<<<blocks, THREADS>>>(starts, columns, values, p, q, shares, rows);
    total<<<1, TOTAL_THREADS>>>(shares, blocks, pq);
    descend<<<blocks, THREADS>>>(x, r, p, q, rr, pq, shares, rows);
    total<<<1, TOTAL_THREADS>>>(shares, blocks, next_rr);
    turn<<<blocks, THREADS>>>(p, r, next_rr, rr, rows);
    std::swap(rr, next_rr);
  });

  // The true residual must have shrunk, and be the one that the iteration tracked.
  const std::vector<double> solution = download(x, rows);
  const double actual = sqrt(squared_residual(a, solution, b) / bb);
  const double tracked = sqrt(download(rr, 1)[0] / bb);
  const bool correct = actual < 1 && fabs(actual - tracked) < 1e-9;

  for (int *array : {starts, columns}) CHECK(cudaFree(array));
  for (double *array : {values, r, p, x, q, rr, next_rr, pq, shares}) CHECK(cudaFree(array));
  return conclude(solution, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"cells per side", 32, 1, 640}, 12, solve);
}
