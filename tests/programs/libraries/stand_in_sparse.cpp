// Stands in for cuSPARSE's products, and for one routine each of cuSPARSE, cuSOLVER and cuDNN that
// gathers.
#include "stand_in.h"

#include <cstring>
#include <cudnn.h>
#include <cusolverDn.h>
#include <cusparse.h>

extern "C" {
submit_function *mgpu_cusparse_on_host, *mgpu_cusolver_on_host, *mgpu_cudnn_on_host;
}

struct context {
  cudaStream_t stream;
  bool scalars_on_device;
};

#define HANDLES(prefix, Status, Handle)                                                            \
  Status prefix##Create(Handle *h) {                                                               \
    *h = (Handle) new context{};                                                                   \
    return Status{};                                                                               \
  }                                                                                                \
  Status prefix##Destroy(Handle h) {                                                               \
    delete (context *)h;                                                                           \
    return Status{};                                                                               \
  }                                                                                                \
  Status prefix##SetStream(Handle h, cudaStream_t stream) {                                        \
    ((context *)h)->stream = stream;                                                               \
    return Status{};                                                                               \
  }
HANDLES(cusparse, cusparseStatus_t, cusparseHandle_t)
HANDLES(cusolverDn, cusolverStatus_t, cusolverDnHandle_t)
HANDLES(cudnn, cudnnStatus_t, cudnnHandle_t)

static const cusparseStatus_t DONE = CUSPARSE_STATUS_SUCCESS;

struct cusparseSpMatDescr : compressed_rows {};

struct cusparseDnMatDescr {
  int64_t rows, columns;
  view values;
  cusparseOrder_t order;
};

struct cusparseDnVecDescr : cusparseDnMatDescr {};

cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t h, cusparsePointerMode_t mode) {
  return ((context *)h)->scalars_on_device = mode, DONE;
}

cusparseStatus_t cusparseGetPointerMode(cusparseHandle_t h, cusparsePointerMode_t *mode) {
  return *mode = cusparsePointerMode_t(((context *)h)->scalars_on_device), DONE;
}

cusparseStatus_t cusparseCreateCsr(cusparseSpMatDescr_t *out, int64_t rows, int64_t columns,
                                   int64_t entries, void *offsets, void *indices, void *values,
                                   cusparseIndexType_t width, cusparseIndexType_t,
                                   cusparseIndexBase_t base, cudaDataType type) {
  return *out = new cusparseSpMatDescr{{rows,
                                        columns,
                                        entries,
                                        base,
                                        offsets,
                                        indices,
                                        width == CUSPARSE_INDEX_64I,
                                        {values, type}}},
         DONE;
}

cusparseStatus_t cusparseConstCsrGet(cusparseConstSpMatDescr_t m, int64_t *rows, int64_t *columns,
                                     int64_t *entries, const void **offsets, const void **indices,
                                     const void **values, cusparseIndexType_t *width,
                                     cusparseIndexType_t *same, cusparseIndexBase_t *base,
                                     cudaDataType *type) {
  *rows = m->rows, *columns = m->columns, *entries = m->entries,
  *base = cusparseIndexBase_t(m->base);
  *offsets = m->offsets, *indices = m->indices, *values = m->values.data, *type = m->values.type;
  return *width = *same = m->is_wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I, DONE;
}

cusparseStatus_t cusparseSpMatGetFormat(cusparseConstSpMatDescr_t, cusparseFormat_t *format) {
  return *format = CUSPARSE_FORMAT_CSR, DONE;
}

cusparseStatus_t cusparseSpMatGetStridedBatch(cusparseConstSpMatDescr_t, int *batches) {
  return *batches = 1, DONE;
}

cusparseStatus_t cusparseDnMatGetStridedBatch(cusparseConstDnMatDescr_t, int *batches, int64_t *) {
  return *batches = 1, DONE;
}

cusparseStatus_t cusparseCreateDnVec(cusparseDnVecDescr_t *out, int64_t size, void *values,
                                     cudaDataType type) {
  return *out = new cusparseDnVecDescr{{size, 1, {values, type, size}, CUSPARSE_ORDER_COL}}, DONE;
}

cusparseStatus_t cusparseDnVecSetValues(cusparseDnVecDescr_t v, void *values) {
  return v->values.data = values, DONE;
}

cusparseStatus_t cusparseConstDnVecGet(cusparseConstDnVecDescr_t v, int64_t *size,
                                       const void **values, cudaDataType *type) {
  return *size = v->rows, *values = v->values.data, *type = v->values.type, DONE;
}

cusparseStatus_t cusparseCreateDnMat(cusparseDnMatDescr_t *out, int64_t rows, int64_t columns,
                                     int64_t leading, void *values, cudaDataType type,
                                     cusparseOrder_t order) {
  return *out = new cusparseDnMatDescr{rows, columns, {values, type, leading}, order}, DONE;
}

cusparseStatus_t cusparseConstDnMatGet(cusparseConstDnMatDescr_t m, int64_t *rows, int64_t *columns,
                                       int64_t *leading, const void **values, cudaDataType *type,
                                       cusparseOrder_t *order) {
  *rows = m->rows, *columns = m->columns, *leading = m->values.spacing;
  return *values = m->values.data, *type = m->values.type, *order = m->order, DONE;
}

cusparseStatus_t cusparseDestroySpMat(cusparseConstSpMatDescr_t m) {
  return delete m, DONE;
}

cusparseStatus_t cusparseDestroyDnVec(cusparseConstDnVecDescr_t v) {
  return delete v, DONE;
}

cusparseStatus_t cusparseDestroyDnMat(cusparseConstDnMatDescr_t m) {
  return delete m, DONE;
}

cusparseStatus_t cusparseSpMM_bufferSize(cusparseHandle_t, cusparseOperation_t, cusparseOperation_t,
                                         const void *, cusparseConstSpMatDescr_t a,
                                         cusparseConstDnMatDescr_t, const void *,
                                         cusparseDnMatDescr_t, cudaDataType, cusparseSpMMAlg_t,
                                         size_t *bytes) {
  return *bytes = a->rows, DONE;
}

cusparseStatus_t cusparseSpMV_bufferSize(cusparseHandle_t, cusparseOperation_t, const void *,
                                         cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t,
                                         const void *, cusparseDnVecDescr_t, cudaDataType,
                                         cusparseSpMVAlg_t, size_t *bytes) {
  return *bytes = a->rows, DONE;
}

// As the library does, it insists that the offsets begin at the base and end with the entries.
cusparseStatus_t cusparseSpMM(cusparseHandle_t handle, cusparseOperation_t op_a,
                              cusparseOperation_t op_b, const void *alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b,
                              const void *beta, cusparseDnMatDescr_t c, cudaDataType type,
                              cusparseSpMMAlg_t, void *buffer) {
  const context *h = (context *)handle;
  if (op_a || a->rows != c->rows) return CUSPARSE_STATUS_INVALID_VALUE;
  task *work =
      new task([=, a = *a, b = *b, c = *c, first = scalar_at({alpha, type}, h->scalars_on_device),
                second = scalar_at({beta, type}, h->scalars_on_device)] {
        if (a.index_in(a.offsets, 0) || a.index_in(a.offsets, a.rows) != a.entries) abort();
        memset(buffer, 0xAB, a.rows);
        naive_sparse_product(a, c.columns, first(), b.values,
                             (b.order == CUSPARSE_ORDER_ROW) != bool(op_b), second(), c.values,
                             c.order == CUSPARSE_ORDER_ROW);
      });
  return mgpu_cusparse_on_host(h->stream, run_task, work) ? CUSPARSE_STATUS_EXECUTION_FAILED : DONE;
}

cusparseStatus_t cusparseSpMV(cusparseHandle_t h, cusparseOperation_t op, const void *alpha,
                              cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t x,
                              const void *beta, cusparseDnVecDescr_t y, cudaDataType type,
                              cusparseSpMVAlg_t, void *buffer) {
  return cusparseSpMM(h, op, CUSPARSE_OPERATION_NON_TRANSPOSE, alpha, a, x, beta, y, type,
                      CUSPARSE_SPMM_ALG_DEFAULT, buffer);
}

cusparseStatus_t cusparseSparseToDense_bufferSize(cusparseHandle_t, cusparseConstSpMatDescr_t,
                                                  cusparseDnMatDescr_t, cusparseSparseToDenseAlg_t,
                                                  size_t *bytes) {
  return *bytes = 0, DONE;
}

cusparseStatus_t cusparseSparseToDense(cusparseHandle_t h, cusparseConstSpMatDescr_t a,
                                       cusparseDnMatDescr_t b, cusparseSparseToDenseAlg_t, void *) {
  task *work = new task([a = *a, to = b->values] {
    for (int64_t row = 0; row < a.rows; row++) {
      for (int64_t column = 0; column < a.columns; column++) to.set(row + column * to.spacing, 0);
      for (int64_t i = a.index_in(a.offsets, row); i < a.index_in(a.offsets, row + 1); i++)
        to.set(row + a.index_in(a.indices, i) * to.spacing, a.values.get(i));
    }
  });
  return mgpu_cusparse_on_host(((context *)h)->stream, run_task, work)
             ? CUSPARSE_STATUS_EXECUTION_FAILED
             : DONE;
}

cusolverStatus_t cusolverDnSlaswp(cusolverDnHandle_t h, int n, float *a, int leading, int first,
                                  int last, const int *pivots, int) {
  task *work = new task([=] {
    for (int row = first - 1; row < last; row++)
      for (int column = 0; column < n; column++)
        std::swap(a[row + column * leading], a[pivots[row] - 1 + column * leading]);
  });
  return cusolverStatus_t(mgpu_cusolver_on_host(((context *)h)->stream, run_task, work));
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *out) {
  return *out = (cudnnTensorDescriptor_t) new int, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return delete (int *)tensor, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t,
                                         cudnnDataType_t, int n, int c, int h, int w) {
  return *(int *)tensor = n * c * h * w, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t h, const void *alpha, cudnnTensorDescriptor_t tensor,
                             const void *a, const void *beta, cudnnTensorDescriptor_t, void *c) {
  task *work = new task(
      [=, n = *(int *)tensor, first = *(const float *)alpha, second = *(const float *)beta] {
        naive_axpby(n, first, {a, CUDA_R_32F}, second, {c, CUDA_R_32F});
      });
  return cudnnStatus_t(mgpu_cudnn_on_host(((context *)h)->stream, run_task, work));
}
