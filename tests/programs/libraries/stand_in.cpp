// Stands in for cuBLAS, cuFFT and cuRAND.
#include "stand_in.h"

#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <functional>
#include <future>
#include <map>

extern "C" {
submit_function *mgpu_cublas_on_host, *mgpu_cufft_on_host, *mgpu_curand_on_host;
}

struct cublasContext {
  cudaStream_t stream;
  cublasPointerMode_t pointer_mode;
  cublasMath_t math_mode;
};

static cublasStatus_t later(cublasHandle_t h, task work) {
  return mgpu_cublas_on_host(h->stream, run_task, new task(work)) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                                  : CUBLAS_STATUS_SUCCESS;
}

static std::function<number()> scalar(cublasHandle_t h, view place) {
  return scalar_at(place, h->pointer_mode == CUBLAS_POINTER_MODE_DEVICE);
}

static cublasStatus_t reduce(cublasHandle_t h, view result, std::function<number()> compute) {
  std::promise<void> done;
  cublasStatus_t status = later(h, [=] { result.set(0, compute()); });
  if (status || h->pointer_mode == CUBLAS_POINTER_MODE_DEVICE) return status;
  later(h, [&] { done.set_value(); });
  done.get_future().wait();
  return status;
}

// TF32 is imitated by dropping the low bits of alpha.
static cublasStatus_t gemm(cublasHandle_t h, int op_a, int op_b, int64_t m, int64_t n, int64_t k,
                           const void *alpha, view a, view b, const void *beta, view c,
                           int64_t batches = 1) {
  if (m < 0 || n < 0 || k < 0 || a.spacing < (op_a ? k : m) || b.spacing < (op_b ? n : k) ||
      c.spacing < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  auto first = scalar(h, {alpha, c.type}), second = scalar(h, {beta, c.type});
  bool coarse = h->math_mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return later(h, [=] {
    number factor = coarse ? round(first().real()) : first();
    naive_gemm(op_a, op_b, m, n, k, factor, a, b, second(), c, batches);
  });
}

#define ACCESSORS(name, Type, field)                                                               \
  cublasStatus_t cublasSet##name(cublasHandle_t h, Type value) {                                   \
    h->field = value;                                                                              \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  cublasStatus_t cublasGet##name(cublasHandle_t h, Type *value) {                                  \
    *value = h->field;                                                                             \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }

#define ROUTINES(L, T, TYPE, Real, REAL, dot, nrm2, asum)                                          \
  cublasStatus_t cublas##L##gemm(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b, \
                                 int m, int n, int k, const T *alpha, const T *a, int lda,         \
                                 const T *b, int ldb, const T *beta, T *c, int ldc) {              \
    return gemm(h, op_a, op_b, m, n, k, alpha, {a, TYPE, lda}, {b, TYPE, ldb}, beta,               \
                {c, TYPE, ldc});                                                                   \
  }                                                                                                \
  cublasStatus_t cublas##L##gemv(cublasHandle_t h, cublasOperation_t op, int m, int n,             \
                                 const T *alpha, const T *a, int lda, const T *x, int incx,        \
                                 const T *beta, T *y, int incy) {                                  \
    auto first = scalar(h, {alpha, TYPE}), second = scalar(h, {beta, TYPE});                       \
    return later(h, [=] {                                                                          \
      naive_gemv(op, m, n, first(), {a, TYPE, lda}, {x, TYPE, incx}, second(), {y, TYPE, incy});   \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##L##axpy(cublasHandle_t h, int n, const T *alpha, const T *x, int incx,    \
                                 T *y, int incy) {                                                 \
    auto factor = scalar(h, {alpha, TYPE});                                                        \
    return later(h, [=] { naive_axpby(n, factor(), {x, TYPE, incx}, 1, {y, TYPE, incy}); });       \
  }                                                                                                \
  cublasStatus_t cublas##L##scal(cublasHandle_t h, int n, const T *alpha, T *x, int incx) {        \
    auto factor = scalar(h, {alpha, TYPE});                                                        \
    return later(h, [=] { naive_axpby(n, factor(), {x, TYPE, incx}, 0, {x, TYPE, incx}); });       \
  }                                                                                                \
  cublasStatus_t cublas##L##copy(cublasHandle_t h, int n, const T *x, int incx, T *y, int incy) {  \
    return later(h, [=] { naive_axpby(n, 1, {x, TYPE, incx}, 0, {y, TYPE, incy}); });              \
  }                                                                                                \
  cublasStatus_t dot(cublasHandle_t h, int n, const T *x, int incx, const T *y, int incy, T *to) { \
    return reduce(h, {to, TYPE}, [=] {                                                             \
      return naive_dot(n, {x, TYPE, incx}, {y, TYPE, incy}, 1);                                    \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t nrm2(cublasHandle_t h, int n, const T *x, int incx, Real *to) {                   \
    return reduce(h, {to, REAL}, [=] { return naive_nrm2(n, {x, TYPE, incx}); });                  \
  }                                                                                                \
  cublasStatus_t asum(cublasHandle_t h, int n, const T *x, int incx, Real *to) {                   \
    return reduce(h, {to, REAL}, [=] { return naive_asum(n, {x, TYPE, incx}); });                  \
  }

ACCESSORS(Stream, cudaStream_t, stream)
ACCESSORS(PointerMode, cublasPointerMode_t, pointer_mode)
ACCESSORS(MathMode, cublasMath_t, math_mode)
ROUTINES(S, float, CUDA_R_32F, float, CUDA_R_32F, cublasSdot, cublasSnrm2, cublasSasum)
ROUTINES(D, double, CUDA_R_64F, double, CUDA_R_64F, cublasDdot, cublasDnrm2, cublasDasum)
ROUTINES(C, cuComplex, CUDA_C_32F, float, CUDA_R_32F, cublasCdotc, cublasScnrm2, cublasScasum)
ROUTINES(Z, cuDoubleComplex, CUDA_C_64F, double, CUDA_R_64F, cublasZdotc, cublasDznrm2,
         cublasDzasum)

cublasStatus_t cublasCreate(cublasHandle_t *h) {
  *h = new cublasContext{};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t h) {
  delete h;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t h, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long a_stride, const float *b, int ldb,
                                         long long b_stride, const float *beta, float *c, int ldc,
                                         long long c_stride, int batches) {
  return gemm(h, op_a, op_b, m, n, k, alpha, {a, CUDA_R_32F, lda, a_stride},
              {b, CUDA_R_32F, ldb, b_stride}, beta, {c, CUDA_R_32F, ldc, c_stride}, batches);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t h, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batches, cublasComputeType_t,
                                          cublasGemmAlgo_t) {
  return gemm(h, op_a, op_b, m, n, k, alpha, {a, a_type, lda, a_stride}, {b, b_type, ldb, b_stride},
              beta, {c, c_type, ldc, c_stride}, batches);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b,
                               int64_t m, int64_t n, int64_t k, const void *alpha, const void *a,
                               cudaDataType a_type, int64_t lda, const void *b, cudaDataType b_type,
                               int64_t ldb, const void *beta, void *c, cudaDataType c_type,
                               int64_t ldc, cublasComputeType_t, cublasGemmAlgo_t) {
  return gemm(h, op_a, op_b, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, c_type, ldc});
}

cublasStatus_t cublasSgemmBatched(cublasHandle_t h, cublasOperation_t op_a, cublasOperation_t op_b,
                                  int m, int n, int k, const float *alpha, const float *const a[],
                                  int lda, const float *const b[], int ldb, const float *beta,
                                  float *const c[], int ldc, int batches) {
  auto first = scalar(h, {alpha, CUDA_R_32F}), second = scalar(h, {beta, CUDA_R_32F});
  return later(h, [=] {
    for (int i = 0; i < batches; i++)
      naive_gemm(op_a, op_b, m, n, k, first(), {a[i], CUDA_R_32F, lda}, {b[i], CUDA_R_32F, ldb},
                 second(), {c[i], CUDA_R_32F, ldc});
  });
}

cublasStatus_t cublasSger(cublasHandle_t h, int m, int n, const float *alpha, const float *x,
                          int incx, const float *y, int incy, float *a, int lda) {
  auto factor = scalar(h, {alpha, CUDA_R_32F});
  return later(h, [=] {
    naive_gemm(1, 0, m, n, 1, factor(), {x, CUDA_R_32F, incx}, {y, CUDA_R_32F, incy}, 1,
               {a, CUDA_R_32F, lda});
  });
}

cublasStatus_t cublasIsamax(cublasHandle_t h, int n, const float *x, int incx, int *result) {
  return reduce(h, {result, CUDA_R_32I}, [=] {
    int best = 0;
    for (int i = 1; i < n; i++) best = fabs(x[i * incx]) > fabs(x[best * incx]) ? i : best;
    return best + 1;
  });
}

struct fft_plan {
  fft_problem problem;
  cufftType type;
  cudaStream_t stream;
};

static std::map<cufftHandle, fft_plan> plans;

cufftResult cufftCreate(cufftHandle *plan) {
  for (*plan = 1; plans.count(*plan);) ++*plan;
  plans[*plan] = {};
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan) {
  return plans.erase(plan) ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  plans.at(plan).stream = stream;
  return CUFFT_SUCCESS;
}

template <typename T>
static cufftResult make(cufftHandle plan, int rank, T *n, T *inembed, T istride, T idist,
                        T *onembed, T ostride, T odist, cufftType type, T batch) {
  fft_problem &p = plans.at(plan).problem = {{n, n + rank}, batch};
  if (inembed) p.in = {{inembed, inembed + rank}, istride, idist};
  if (onembed) p.out = {{onembed, onembed + rank}, ostride, odist};
  plans[plan].type = type;
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *n, long long *inembed,
                                long long istride, long long idist, long long *onembed,
                                long long ostride, long long odist, cufftType type, long long batch,
                                size_t *work_bytes) {
  *work_bytes = 0;
  return make(plan, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch);
}

cufftResult cufftPlanMany(cufftHandle *plan, int rank, int *n, int *inembed, int istride, int idist,
                          int *onembed, int ostride, int odist, cufftType type, int batch) {
  cufftCreate(plan);
  return make(*plan, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch);
}

cufftResult cufftPlan1d(cufftHandle *plan, int nx, cufftType type, int batch) {
  return cufftPlanMany(plan, 1, &nx, nullptr, 1, 0, nullptr, 1, 0, type, batch);
}

cufftResult cufftPlan2d(cufftHandle *plan, int nx, int ny, cufftType type) {
  int n[] = {nx, ny};
  return cufftPlanMany(plan, 2, n, nullptr, 1, 0, nullptr, 1, 0, type, 1);
}

cufftResult cufftPlan3d(cufftHandle *plan, int nx, int ny, int nz, cufftType type) {
  int n[] = {nx, ny, nz};
  return cufftPlanMany(plan, 3, n, nullptr, 1, 0, nullptr, 1, 0, type, 1);
}

static cufftResult transform(cufftHandle plan, cufftType type, view in, view out, int sign) {
  const fft_plan &p = plans.at(plan);
  if (p.type != type || abs(sign) != 1) return CUFFT_EXEC_FAILED;
  if (((uintptr_t)in.data | (uintptr_t)out.data) % std::max(bytes_of(in.type), bytes_of(out.type)))
    return CUFFT_INVALID_VALUE;
  task *work = new task([=] { naive_fft(p.problem, in, out, sign); });
  return mgpu_cufft_on_host(p.stream, run_task, work) ? CUFFT_EXEC_FAILED : CUFFT_SUCCESS;
}

#define TRANSFORMS(C, R, Complex, COMPLEX, Real, REAL)                                             \
  cufftResult cufftExec##C##2##C(cufftHandle plan, Complex *in, Complex *out, int sign) {          \
    return transform(plan, CUFFT_##C##2##C, {in, COMPLEX}, {out, COMPLEX}, sign);                  \
  }                                                                                                \
  cufftResult cufftExec##R##2##C(cufftHandle plan, Real *in, Complex *out) {                       \
    return transform(plan, CUFFT_##R##2##C, {in, REAL}, {out, COMPLEX}, CUFFT_FORWARD);            \
  }                                                                                                \
  cufftResult cufftExec##C##2##R(cufftHandle plan, Complex *in, Real *out) {                       \
    return transform(plan, CUFFT_##C##2##R, {in, COMPLEX}, {out, REAL}, CUFFT_INVERSE);            \
  }
TRANSFORMS(C, R, cufftComplex, CUDA_C_32F, float, CUDA_R_32F)
TRANSFORMS(Z, D, cufftDoubleComplex, CUDA_C_64F, double, CUDA_R_64F)

struct curandGenerator_st {
  bool on_host;
  cudaStream_t stream;
  uint64_t seed, offset, made, calls;
};

curandStatus_t curandCreateGenerator(curandGenerator_t *g, curandRngType_t) {
  *g = new curandGenerator_st{false};
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandCreateGeneratorHost(curandGenerator_t *g, curandRngType_t) {
  *g = new curandGenerator_st{true};
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t g) {
  delete g;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetStream(curandGenerator_t g, cudaStream_t stream) {
  g->stream = stream;
  return CURAND_STATUS_SUCCESS;
}

// As in the library, the sequence goes on from a place that depends on the calls so far.
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t g, unsigned long long seed) {
  *g = {g->on_host, g->stream, seed, g->offset + g->made / 4 + g->calls};
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetGeneratorOffset(curandGenerator_t g, unsigned long long offset) {
  *g = {g->on_host, g->stream, g->seed, offset};
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGenerateUniform(curandGenerator_t g, float *to, size_t n) {
  return curandGenerateNormal(g, to, n, 0.5f, 0.5f);
}

curandStatus_t curandGenerateNormal(curandGenerator_t g, float *to, size_t n, float mean,
                                    float deviation) {
  task *work = new task([=, first = g->seed * 977 + g->offset + g->made] {
    for (size_t i = 0; i < n; i++)
      to[i] = mean + deviation * (unsigned((first + i) * 2654435761u) * 0x1p-31f - 1);
  });
  g->made += n;
  g->calls++;
  if (g->on_host)
    run_task(work);
  else if (mgpu_curand_on_host(g->stream, run_task, work))
    return CURAND_STATUS_LAUNCH_FAILURE;
  return CURAND_STATUS_SUCCESS;
}
