// cuBLASLt's products against their definitions.
#include "array.h"

#include <cublasLt.h>

static cublasLtHandle_t lt;
static const cudaDataType F = CUDA_R_32F;

static cublasLtMatrixLayout_t layout_of(int64_t rows, int64_t columns, int64_t leading,
                                        int batches) {
  cublasLtMatrixLayout_t layout;
  const int64_t stride = leading * columns;
  SUCCEEDS(cublasLtMatrixLayoutCreate(&layout, F, rows, columns, leading));
  SUCCEEDS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
                                            sizeof batches));
  SUCCEEDS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &stride, sizeof stride));
  return layout;
}

template <typename T>
static void set(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t which, T value) {
  SUCCEEDS(cublasLtMatmulDescSetAttribute(product, which, &value, sizeof value));
}

// By turns it is in place or not, has its scalars on the device or not, and reads C or not.
static void check(lt_shape s, int turn) {
  const int64_t a_rows = s.op_a ? s.k : s.m, a_columns = s.op_a ? s.m : s.k,
                lda = a_rows + turn % 2 * 8;
  const int64_t b_rows = s.op_b ? s.n : s.k, b_columns = s.op_b ? s.k : s.n,
                ldd = s.m + turn % 3 * 8;
  array a(F, lda * a_columns * s.batches), b(F, s.k * s.n * s.batches), d(F, ldd * s.n * s.batches),
      apart(F, d.count);
  array bias(F, std::max(s.m, s.n)), scalars(F, 2), workspace(F, 1 << 16);
  const array &c = turn % 4 == 3 ? apart : d;
  const bool on_device = turn % 5 == 1 && !s.sums_b;
  scalars.host().set(0, s.sums_b ? 1 : 2);
  scalars.host().set(1, turn % 7 < 2 ? 0 : -3);
  scalars.upload();
  const float *factors = on_device ? scalars.at<float>() : (const float *)scalars.twin.data();

  cublasLtMatmulDesc_t product;
  SUCCEEDS(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, F));
  set(product, CUBLASLT_MATMUL_DESC_TRANSA, s.op_a);
  set(product, CUBLASLT_MATMUL_DESC_TRANSB, s.op_b);
  set(product, CUBLASLT_MATMUL_DESC_POINTER_MODE, int(on_device));
  const int epilogue = s.adds_bias * CUBLASLT_EPILOGUE_BIAS | s.rectifies * CUBLASLT_EPILOGUE_RELU |
                       s.sums_b * CUBLASLT_EPILOGUE_BGRADB;
  if (epilogue) set(product, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (s.adds_bias || s.sums_b) set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.at());
  const cublasLtMatrixLayout_t layouts[] = {layout_of(a_rows, a_columns, lda, s.batches),
                                            layout_of(b_rows, b_columns, b_rows, s.batches),
                                            layout_of(s.m, s.n, ldd, s.batches)};
  SUCCEEDS(cublasLtMatmul(lt, product, factors, a.at(), layouts[0], b.at(), layouts[1], factors + 1,
                          c.at(), layouts[2], d.at(), layouts[2], nullptr, workspace.at(),
                          workspace.count * 4, 0));
  naive_lt(s, scalars.host().get(0), a.host(lda, lda * a_columns), b.host(b_rows, s.k * s.n),
           scalars.host().get(1), c.host(ldd, ldd * s.n), d.host(ldd, ldd * s.n), bias.host());
  EXPECT(d.is_right() && bias.is_right() && apart.is_right());
  for (cublasLtMatrixLayout_t layout : layouts) SUCCEEDS(cublasLtMatrixLayoutDestroy(layout));
  SUCCEEDS(cublasLtMatmulDescDestroy(product));
}

// The shapes leave in turn only one axis that is worth cutting.
static void products() {
  const int64_t shapes[][4] = {{16, 136, 8, 1}, {136, 16, 8, 1}, {8, 8, 24, 9}};
  int turn = 0;
  for (int transposes = 0; transposes < 4; transposes++)
    for (const auto &[m, n, k, batches] : shapes)
      for (int epilogue = 0; epilogue < 4; epilogue++)
        check({transposes & 1, transposes / 2, m, n, k, batches, bool(epilogue & 1), epilogue > 1},
              turn++);
  check({0, 1, 8, 8, 1024, 1}, 2);
  check({0, 1, 8, 8, 1024, 1}, 0);
  check({0, 1, 72, 136, 24, 1, false, false, true}, 2);
}

int main(int argc, char **argv) {
  if (cublasLtCreate(&lt)) return puts("no handle"), 1;
  return run_scenario(argc, argv, {{"products", products}});
}
