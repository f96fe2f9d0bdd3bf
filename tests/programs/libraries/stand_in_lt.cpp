// Stands in for cuBLASLt, with the epilogues that add a bias, apply ReLU, or sum B's columns.
#include "stand_in.h"

#include <cstring>
#include <cublasLt.h>
#include <map>

struct attribute {
  int64_t value;
  size_t bytes;
};

typedef std::map<int, attribute> attributes;

static cublasStatus_t set(void *object, int number, const void *value, size_t bytes) {
  attributes &all = *(attributes *)object;
  if (!all.count(number) || all[number].bytes != bytes) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(&all[number].value, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t get(void *object, int number, void *value, size_t room, size_t *bytes) {
  attributes &all = *(attributes *)object;
  if (!all.count(number) || (room && all[number].bytes != room)) return CUBLAS_STATUS_INVALID_VALUE;
  *bytes = all[number].bytes;
  if (room) memcpy(value, &all[number].value, room);
  return CUBLAS_STATUS_SUCCESS;
}

#define ACCESSORS(name, Object, Number)                                                            \
  cublasStatus_t cublasLt##name##SetAttribute(Object o, Number n, const void *value,               \
                                              size_t bytes) {                                      \
    return set(o, n, value, bytes);                                                                \
  }                                                                                                \
  cublasStatus_t cublasLt##name##GetAttribute(Object o, Number n, void *value, size_t room,        \
                                              size_t *bytes) {                                     \
    return get(o, n, value, room, bytes);                                                          \
  }                                                                                                \
  cublasStatus_t cublasLt##name##Destroy(Object o) {                                               \
    delete (attributes *)o;                                                                        \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }
ACCESSORS(MatmulDesc, cublasLtMatmulDesc_t, cublasLtMatmulDescAttributes_t)
ACCESSORS(MatrixLayout, cublasLtMatrixLayout_t, cublasLtMatrixLayoutAttribute_t)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *h) {
  *h = (cublasLtHandle_t)&mgpu_cublas_on_host;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  *out = (cublasLtMatmulDesc_t) new attributes{{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {compute, 4}},
                                               {CUBLASLT_MATMUL_DESC_SCALE_TYPE, {scale, 4}},
                                               {CUBLASLT_MATMUL_DESC_POINTER_MODE, {0, 4}},
                                               {CUBLASLT_MATMUL_DESC_TRANSA, {0, 4}},
                                               {CUBLASLT_MATMUL_DESC_TRANSB, {0, 4}},
                                               {CUBLASLT_MATMUL_DESC_EPILOGUE, {1, 4}},
                                               {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {0, 8}}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  *out = (cublasLtMatrixLayout_t) new attributes{
      {CUBLASLT_MATRIX_LAYOUT_TYPE, {type, 4}},
      {CUBLASLT_MATRIX_LAYOUT_ORDER, {0, 4}},
      {CUBLASLT_MATRIX_LAYOUT_ROWS, {int64_t(rows), 8}},
      {CUBLASLT_MATRIX_LAYOUT_COLS, {int64_t(columns), 8}},
      {CUBLASLT_MATRIX_LAYOUT_LD, {leading, 8}},
      {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {1, 4}},
      {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {0, 8}}};
  return CUBLAS_STATUS_SUCCESS;
}

static int64_t value_of(const void *object, int number) {
  return ((const attributes *)object)->at(number).value;
}

static view view_of(const void *data, cublasLtMatrixLayout_t layout) {
  return {data, cudaDataType(value_of(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
          value_of(layout, CUBLASLT_MATRIX_LAYOUT_LD),
          value_of(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t of_a, const void *b,
                              cublasLtMatrixLayout_t of_b, const void *beta, const void *c,
                              cublasLtMatrixLayout_t of_c, void *d, cublasLtMatrixLayout_t of_d,
                              const cublasLtMatmulAlgo_t *, void *workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  const bool on_device = value_of(product, CUBLASLT_MATMUL_DESC_POINTER_MODE);
  const int op_a = value_of(product, CUBLASLT_MATMUL_DESC_TRANSA),
            op_b = value_of(product, CUBLASLT_MATMUL_DESC_TRANSB);
  const int epilogue = value_of(product, CUBLASLT_MATMUL_DESC_EPILOGUE);
  const lt_shape shape = {
      op_a,
      op_b,
      value_of(of_d, CUBLASLT_MATRIX_LAYOUT_ROWS),
      value_of(of_d, CUBLASLT_MATRIX_LAYOUT_COLS),
      value_of(of_a, op_a ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS),
      value_of(of_d, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
      bool(epilogue & CUBLASLT_EPILOGUE_BIAS),
      bool(epilogue & CUBLASLT_EPILOGUE_RELU),
      epilogue == CUBLASLT_EPILOGUE_BGRADB};
  task *work = new task(
      [=, first = scalar_at({alpha, CUDA_R_32F}, on_device),
       second = scalar_at({beta, CUDA_R_32F}, on_device), a = view_of(a, of_a),
       b = view_of(b, of_b), c = view_of(c, of_c), d = view_of(d, of_d),
       bias = view{(void *)value_of(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER), CUDA_R_32F}] {
        if (workspace) memset(workspace, 0xAB, workspace_bytes);
        naive_lt(shape, first(), a, b, second(), c, d, bias);
      });
  return mgpu_cublas_on_host(stream, run_task, work) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                     : CUBLAS_STATUS_SUCCESS;
}
