// cuBLAS calls against their definitions.
#include "array.h"

#include <cublas_v2.h>
#include <thread>

static cublasHandle_t blas;
static const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, operations[] = {N, T, CUBLAS_OP_C};
static const cudaDataType F = CUDA_R_32F;
static const float one = 1, two = 2;

// Alpha and beta, wherever the handle's pointer mode wants them.
struct scalars {
  array values;
  bool on_device;

  scalars(cudaDataType type, bool on_device, bool zero_beta)
      : values(type, 2), on_device(on_device) {
    values.host().set(0, {2, -1});
    values.host().set(1, zero_beta ? 0 : number(-3, 1));
    values.upload();
    SUCCEEDS(cublasSetPointerMode(blas, (cublasPointerMode_t)on_device));
  }
  number value(int which) const {
    return values.host().get(which);
  }
  template <typename E = void> const E *at(int which) const {
    return on_device ? values.at<E>(which) : (const E *)values.host(1, 0, which).data;
  }
};

// The shapes leave in turn only one axis that is worth cutting.
template <typename E, typename Gemm> static void check_gemm(cudaDataType type, Gemm gemm) {
  const int shapes[][3] = {{37, 41, 9}, {70, 1, 1}, {75, 2, 6}, {1, 66, 1}, {2, 3, 500}};
  int turn = 0;
  for (auto op_a : operations)
    for (auto op_b : operations)
      for (const auto &[m, n, k] : shapes) {
        const int lda = (op_a ? k : m) + turn % 3, ldb = (op_b ? n : k) + turn % 2 * 5;
        const int ldc = m + turn % 4;
        array a(type, 3 + lda * (op_a ? m : k)), b(type, ldb * (op_b ? k : n)),
            c(type, 1 + ldc * n);
        scalars s(type, turn % 2, turn % 7 < 2);
        SUCCEEDS(gemm(blas, op_a, op_b, m, n, k, s.at<E>(0), a.at<E>(3), lda, b.at<E>(), ldb,
                      s.at<E>(1), c.at<E>(1), ldc));
        naive_gemm(op_a, op_b, m, n, k, s.value(0), a.host(lda, 0, 3), b.host(ldb), s.value(1),
                   c.host(ldc, 0, 1));
        EXPECT(c.is_right());
        turn++;
      }
}

template <typename E, typename Gemv> static void check_gemv(cudaDataType type, Gemv gemv) {
  const int shapes[][2] = {{53, 47}, {300, 1}, {1, 300}},
            increments[][2] = {{1, 1}, {2, -3}, {-1, 2}};
  int turn = 0;
  for (auto op : operations)
    for (const auto &[m, n] : shapes)
      for (const auto &[incx, incy] : increments) {
        const int lda = m + turn % 4;
        array a(type, lda * n), x(type, (op ? m : n) * abs(incx)),
            y(type, (op ? n : m) * abs(incy));
        scalars s(type, turn % 2, turn % 5 == 0);
        SUCCEEDS(gemv(blas, op, m, n, s.at<E>(0), a.at<E>(), lda, x.at<E>(), incx, s.at<E>(1),
                      y.at<E>(), incy));
        naive_gemv(op, m, n, s.value(0), a.host(lda), x.host(incx), s.value(1), y.host(incy));
        EXPECT(y.is_right());
        turn++;
      }
}

template <typename E, typename Call>
static void check_result(cudaDataType type, bool on_device, number expected, double tolerance,
                         Call call) {
  array result(type, 3);
  SUCCEEDS(call(on_device ? result.at<E>(1) : (E *)result.host(1, 0, 1).data));
  if (!on_device) result.upload();
  result.host().set(1, expected);
  EXPECT(result.is_right(tolerance));
}

template <typename E, typename Real, typename Axpy, typename Scal, typename Copy, typename Dot,
          typename Reduce>
static void check_vectors(cudaDataType type, Axpy axpy, Scal scal, Copy copy, Dot dot, Reduce nrm2,
                          Reduce asum) {
  const cudaDataType real = sizeof(Real) == 4 ? F : CUDA_R_64F;
  const int n = 1003, increments[][2] = {{1, 1}, {3, -2}, {2, 1}};
  for (bool on_device : {false, true})
    for (const int *pair : increments) {
      const int incx = pair[0], incy = pair[1];
      array x(type, n * incx), y(type, n * abs(incy));
      scalars s(type, on_device, false);
      SUCCEEDS(axpy(blas, n, s.at<E>(0), x.at<E>(), incx, y.at<E>(), incy));
      naive_axpby(n, s.value(0), x.host(incx), 1, y.host(incy));
      SUCCEEDS(scal(blas, n, s.at<E>(1), x.at<E>(), incx));
      naive_axpby(n, s.value(1), x.host(incx), 0, x.host(incx));
      check_result<E>(type, on_device, naive_dot(n, x.host(incx), y.host(incy), true), 0,
                      [&](E *to) { return dot(blas, n, x.at<E>(), incx, y.at<E>(), incy, to); });
      check_result<Real>(real, on_device, naive_nrm2(n, x.host(incx)), 1e-3,
                         [&](Real *to) { return nrm2(blas, n, x.at<E>(), incx, to); });
      check_result<Real>(real, on_device, naive_asum(n, x.host(incx)), 0,
                         [&](Real *to) { return asum(blas, n, x.at<E>(), incx, to); });
      EXPECT(x.is_right() && y.is_right());
      SUCCEEDS(copy(blas, n, x.at<E>(), incx, y.at<E>(), incy));
      naive_axpby(n, 1, x.host(incx), 0, y.host(incy));
      EXPECT(y.is_right());
    }
}

static void check_mixed(cudaDataType narrow, cudaDataType wide, cublasComputeType_t compute) {
  const int m = 144, n = 20, k = 48, batches = 9;
  array a(narrow, m * k), b(narrow, (k * n + 16) * batches), c(wide, (m * n + 8) * batches);
  for (bool on_device : {false, true}) {
    scalars s(wide, on_device, false);
    SUCCEEDS(cublasGemmEx_64(blas, T, N, m, n, k, s.at(0), a.at(), narrow, k, b.at(), narrow, k,
                             s.at(1), c.at(), wide, m, compute, CUBLAS_GEMM_DEFAULT));
    naive_gemm(T, N, m, n, k, s.value(0), a.host(k), b.host(k), s.value(1), c.host(m));
    EXPECT(c.is_right());
    SUCCEEDS(cublasGemmStridedBatchedEx(blas, T, N, m, n, k, s.at(0), a.at(), narrow, k, 0, b.at(),
                                        narrow, k, k * n + 16, s.at(1), c.at(), wide, m, m * n + 8,
                                        batches, compute, CUBLAS_GEMM_DEFAULT));
    naive_gemm(T, N, m, n, k, s.value(0), a.host(k), b.host(k, k * n + 16), s.value(1),
               c.host(m, m * n + 8), batches);
    EXPECT(c.is_right());
  }
}

static void products() {
  check_gemm<float>(F, cublasSgemm);
  check_gemm<double>(CUDA_R_64F, cublasDgemm);
  check_gemm<cuComplex>(CUDA_C_32F, cublasCgemm);
  check_gemm<cuDoubleComplex>(CUDA_C_64F, cublasZgemm);
  check_mixed(CUDA_R_16F, F, CUBLAS_COMPUTE_32F);
  check_mixed(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  check_mixed(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F);
}

static void vectors() {
  check_gemv<float>(F, cublasSgemv);
  check_gemv<cuDoubleComplex>(CUDA_C_64F, cublasZgemv);
  check_vectors<float, float>(F, cublasSaxpy, cublasSscal, cublasScopy, cublasSdot, cublasSnrm2,
                              cublasSasum);
  check_vectors<double, double>(CUDA_R_64F, cublasDaxpy, cublasDscal, cublasDcopy, cublasDdot,
                                cublasDnrm2, cublasDasum);
  check_vectors<cuComplex, float>(CUDA_C_32F, cublasCaxpy, cublasCscal, cublasCcopy, cublasCdotc,
                                  cublasScnrm2, cublasScasum);
}

// The update of a blocked LU factorization, whose three operands lie in one matrix.
static void submatrices() {
  const int n = 96, block = 16, rest = n - block;
  array a(F, n * n);
  SUCCEEDS(cublasSgemm(blas, N, N, rest, rest, block, &two, a.at<float>(block), n,
                       a.at<float>(block * n), n, &one, a.at<float>(block * n + block), n));
  naive_gemm(N, N, rest, rest, block, 2, a.host(n, 0, block), a.host(n, 0, block * n), 1,
             a.host(n, 0, block * n + block));
  SUCCEEDS(cublasSaxpy(blas, n, &two, a.at<float>(1), n, a.at<float>(2), n));
  naive_axpby(n, 2, a.host(n, 0, 1), 1, a.host(n, 0, 2));
  EXPECT(a.is_right());
}

// Kernels have left B and C by columns, and every device keeps its copy of A.
static void repeated() {
  const int n = 64;
  array a(F, n * n), b(F, n * n), c(F, n * n);
  for (int i = 0; i < 50; i++) {
    SUCCEEDS(cublasSgemm(blas, N, N, n, n, n, &one, a.at<float>(), n, b.at<float>(), n, &one,
                         c.at<float>(), n));
    naive_gemm(N, N, n, n, n, 1, a.host(n), b.host(n), 1, c.host(n));
  }
  EXPECT(c.is_right());
}

static void gathered() {
  const int n = 40;
  array a(F, n * n), b(F, n * n), c(F, n * n), table(CUDA_R_64F, 3);
  SUCCEEDS(cublasSger(blas, n, n, &two, b.at<float>(), 1, c.at<float>(), 2, a.at<float>(), n));
  naive_gemm(T, N, n, n, 1, 2, b.host(1), c.host(2), 1, a.host(n));
  a.host().set(1234, 1000);
  OK(cudaMemcpy(a.at(1234), a.host(1, 0, 1234).data, 4, cudaMemcpyHostToDevice));
  EXPECT(a.is_right());
  int largest = 0;
  SUCCEEDS(cublasIsamax(blas, n * n, a.at<float>(), 1, &largest));
  EXPECT(largest == 1235);

  float *addresses[] = {a.at<float>(), b.at<float>(), c.at<float>()};
  OK(cudaMemcpy(table.at(), addresses, sizeof addresses, cudaMemcpyHostToDevice));
  a.spread(), b.spread(), c.spread();
  SUCCEEDS(cublasSgemmBatched(blas, N, T, n, n, n, &one, table.at<float *>(0), n,
                              table.at<float *>(1), n, &two, table.at<float *>(2), n, 1));
  naive_gemm(N, T, n, n, n, 1, a.host(n), b.host(n), 2, c.host(n));
  EXPECT(c.is_right());

  float sum = 1;
  SUCCEEDS(cublasSasum(blas, n, a.at<float>(), -1, &sum));
  EXPECT(sum == 0);
  SUCCEEDS(cublasSaxpy(blas, n, &one, b.at<float>(), 0, a.at<float>(), 1));
  naive_axpby(n, 1, b.host(0), 1, a.host());
  EXPECT(a.is_right());
}

// The result of the copy is undefined, so only its row in the report counts.
static void refused() {
  array a(F, 4096);
  EXPECT(cublasSgemm(blas, N, N, 32, 32, 32, &one, a.at<float>(), 31, a.at<float>(1024), 32, &one,
                     a.at<float>(2048), 32) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(cublasSscal(nullptr, 9, &two, a.at<float>(), 1) == CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT(a.is_right());
  SUCCEEDS(cublasScopy(blas, 4000, a.at<float>(), 1, a.at<float>(7), 1));
  OK(cudaDeviceSynchronize());
}

static void transfers() {
  const int n = 30;
  array a(F, 40 * n), source(F, 50 * n), back(F, 50 * n);
  SUCCEEDS(cublasSetMatrix(n, n, 4, source.host().data, 50, a.at(), 40));
  for (int j = 0; j < n; j++) naive_axpby(n, 1, source.host(1, 0, 50 * j), 0, a.host(1, 0, 40 * j));
  SUCCEEDS(cublasSetVectorAsync(n, 4, source.host().data, 2, a.at(35), 40, 0));
  naive_axpby(n, 1, source.host(2), 0, a.host(40, 0, 35));
  EXPECT(a.is_right());
  SUCCEEDS(cublasGetMatrix_64(n, n, 4, a.at(), 40, (void *)back.host().data, 50));
  SUCCEEDS(cublasGetVector(n, 4, a.at(35), 40, (void *)back.host(1, 0, 49).data, 50));
  for (int j = 0; j < n; j++)
    EXPECT(back.host().get(50 * j + j) == source.host().get(50 * j + j) &&
           back.host().get(50 * j + 49) == source.host().get(2 * j));
}

// Each thread has a handle and a stream of its own.
static void streams() {
  auto work = [](array *x) {
    cublasHandle_t own;
    cudaStream_t stream, told;
    float sum;
    SUCCEEDS(cublasCreate(&own));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    SUCCEEDS(cublasSetStream(own, stream));
    EXPECT(cublasGetStream(own, &told) == 0 && told == stream);
    for (int i = 0; i < 6; i++) {
      rewrite<<<x->count / 64, 64, 0, stream>>>(x->device, x->count, 0);
      SUCCEEDS(cublasSscal(own, x->count, &two, x->at<float>(), 1));
      naive_axpby(x->count, 2, x->host(), 0, x->host());
      SUCCEEDS(cublasSasum(own, x->count, x->at<float>(), 1, &sum));
      EXPECT(sum == naive_asum(x->count, x->host()));
    }
    SUCCEEDS(cublasDestroy(own));
  };
  array x(F, 4096), y(F, 2048);
  std::thread other(work, &x);
  work(&y);
  other.join();
}

// A graph keeps the scalar that it was captured with.
static void graph() {
  array x(F, 4096), y(F, 4096);
  cudaStream_t stream;
  cudaGraph_t captured;
  cudaGraphExec_t executable;
  float alpha = 3;
  OK(cudaStreamCreate(&stream));
  SUCCEEDS(cublasSetStream(blas, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SUCCEEDS(cublasSaxpy(blas, 4096, &alpha, x.at<float>(), 1, y.at<float>(), 1));
  rewrite<<<64, 64, 0, stream>>>(y.device, 4096, 0);
  OK(cudaStreamEndCapture(stream, &captured));
  OK(cudaGraphInstantiate(&executable, captured, 0));
  OK(cudaGraphDestroy(captured));
  alpha = 100;
  EXPECT(y.is_right());
  for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, stream));
  naive_axpby(4096, 6, x.host(), 1, y.host());
  EXPECT(y.is_right());
}

// For the stand-in, which rounds alpha in this mode. The devices' handles serve both.
static void math_mode() {
  const int n = 16;
  const float alpha = 1.25f;
  array a(F, n * n), c(F, n * n);
  cublasHandle_t coarse;
  SUCCEEDS(cublasCreate(&coarse));
  SUCCEEDS(cublasSetMathMode(coarse, CUBLAS_TF32_TENSOR_OP_MATH));
  for (cublasHandle_t h : {blas, coarse, blas}) {
    SUCCEEDS(cublasSgemm(h, N, N, n, n, n, &alpha, a.at<float>(), n, a.at<float>(), n, &one,
                         c.at<float>(), n));
    naive_gemm(N, N, n, n, n, h == coarse ? 1 : alpha, a.host(n), a.host(n), 1, c.host(n));
  }
  EXPECT(c.is_right());
}

// No order of adding these is exact. They are just enough to be worth grouping.
static void same_bits() {
  const int n = strncmp(getenv("MGPU_DEVICES"), "cpu", 3) ? 1 << 27 : 1 << 21, rows = 4;
  std::vector<float> host(n);
  for (int i = 0; i < n; i++) host[i] = 1.0f / float(1 + i % 977) - 0.004f;
  float *x, *out, first[2 + rows * rows], later[2 + rows * rows];
  const float zero = 0;
  OK(cudaMalloc(&x, n * sizeof(float)));
  OK(cudaMalloc(&out, rows * rows * sizeof(float)));
  OK(cudaMemcpy(x, host.data(), n * sizeof(float), cudaMemcpyDefault));
  for (float *results : {first, later, later, later}) {
    SUCCEEDS(cublasSdot(blas, n, x, 1, x, 1, results));
    SUCCEEDS(cublasSnrm2(blas, n, x, 1, results + 1));
    SUCCEEDS(
        cublasSgemm(blas, N, T, rows, rows, n / rows, &one, x, rows, x, rows, &zero, out, rows));
    OK(cudaMemcpy(results + 2, out, rows * rows * sizeof(float), cudaMemcpyDefault));
    EXPECT(memcmp(results, first, sizeof first) == 0);
  }
}

static void reset() {
  submatrices();
  SUCCEEDS(cublasDestroy(blas));
  OK(cudaDeviceReset());
  SUCCEEDS(cublasCreate(&blas));
  submatrices();
}

int main(int argc, char **argv) {
  if (cublasCreate(&blas)) return puts("no handle"), 1;
  return run_scenario(argc, argv,
                      {{"products", products},
                       {"vectors", vectors},
                       {"submatrices", submatrices},
                       {"repeated", repeated},
                       {"gathered", gathered},
                       {"refused", refused},
                       {"transfers", transfers},
                       {"streams", streams},
                       {"graph", graph},
                       {"math_mode", math_mode},
                       {"same_bits", same_bits},
                       {"reset", reset}});
}
