// cuSPARSE's products against their definitions, and calls of cuSPARSE, cuSOLVER and cuDNN that
// gather.
#include "array.h"

#include <algorithm>
#include <cudnn.h>
#include <cusolverDn.h>
#include <cusparse.h>

static cusparseHandle_t sparse;
static const cudaDataType F = CUDA_R_32F, I = CUDA_R_32I;
static const cusparseOperation_t N = CUSPARSE_OPERATION_NON_TRANSPOSE;

// Each row has up to three entries near its diagonal, which wraps round at the ends.
struct matrix {
  int64_t rows, columns, base;
  bool is_wide;
  array offsets, indices, values;
  cusparseSpMatDescr_t descriptor;

  matrix(cudaDataType type, int64_t rows, int64_t columns, int base = 0, bool is_wide = false)
      : rows(rows), columns(columns), base(base), is_wide(is_wide), offsets(I, 2 * rows + 2),
        indices(I, 6 * rows), values(type, 3 * rows) {
    const cusparseIndexType_t width = is_wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    const int64_t entries = lay_out(0);
    SUCCEEDS(cusparseCreateCsr(&descriptor, rows, columns, entries, offsets.at(), indices.at(),
                               values.at(), width, width, cusparseIndexBase_t(base), type));
  }
  ~matrix() {
    SUCCEEDS(cusparseDestroySpMat(descriptor));
  }

  void put(array &list, int64_t i, int64_t index) const {
    list.twin[i << is_wide] = index + base;
    if (is_wide) list.twin[2 * i + 1] = 0;
  }

  int64_t lay_out(int64_t shift) {
    int64_t entries = 0;
    for (int64_t row = 0; row < rows; row++) {
      std::vector<int64_t> own;
      for (int i = 0; i < row * 7 % 4; i++)
        own.push_back((row * columns / rows + shift + 5 * i + columns - 5) % columns);
      std::sort(own.begin(), own.end());
      put(offsets, row, entries);
      for (int64_t column : own) put(indices, entries++, column);
    }
    put(offsets, rows, entries);
    offsets.upload();
    indices.upload();
    return entries;
  }

  compressed_rows host() const {
    return {rows,    columns,      0, base, offsets.twin.data(), indices.twin.data(),
            is_wide, values.host()};
  }
};

static void multiply_vector(const matrix &a, const array &x, const array &y,
                            bool on_device = false) {
  array scalars(x.type, 2), buffer(F, 1 << 14);
  const auto factor = [&](int i) { return on_device ? scalars.at(i) : scalars.host(1, 0, i).data; };
  cusparseDnVecDescr_t from, to;
  SUCCEEDS(cusparseSetPointerMode(sparse, cusparsePointerMode_t(on_device)));
  SUCCEEDS(cusparseCreateDnVec(&from, a.columns, y.at(), x.type));
  SUCCEEDS(cusparseDnVecSetValues(from, x.at()));
  SUCCEEDS(cusparseCreateDnVec(&to, a.rows, y.at(), x.type));
  SUCCEEDS(cusparseSpMV(sparse, N, factor(0), a.descriptor, from, factor(1), to, x.type,
                        CUSPARSE_SPMV_ALG_DEFAULT, buffer.at()));
  naive_sparse_product(a.host(), 1, scalars.host().get(0), x.host(), false, scalars.host().get(1),
                       y.host(), false);
  EXPECT(y.is_right());
  for (cusparseDnVecDescr_t vector : {from, to}) SUCCEEDS(cusparseDestroyDnVec(vector));
}

static void multiply_matrix(const matrix &a, bool b_by_rows, bool transposed, bool c_by_rows) {
  const int64_t n = 5, ldb = (b_by_rows != transposed ? n : a.columns) + 3,
                ldc = (c_by_rows ? n : a.rows) + 1;
  const float alpha = 2, beta = -1;
  array b(F, ldb * (b_by_rows != transposed ? a.columns : n)), c(F, ldc * (c_by_rows ? a.rows : n)),
      buffer(F, 1 << 14);
  cusparseDnMatDescr_t from, to;
  SUCCEEDS(cusparseSetPointerMode(sparse, CUSPARSE_POINTER_MODE_HOST));
  SUCCEEDS(cusparseCreateDnMat(&from, transposed ? n : a.columns, transposed ? a.columns : n, ldb,
                               b.at(), F, b_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
  SUCCEEDS(cusparseCreateDnMat(&to, a.rows, n, ldc, c.at(), F,
                               c_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
  SUCCEEDS(cusparseSpMM(sparse, N, cusparseOperation_t(transposed), &alpha, a.descriptor, from,
                        &beta, to, F, CUSPARSE_SPMM_ALG_DEFAULT, buffer.at()));
  naive_sparse_product(a.host(), n, alpha, b.host(ldb), b_by_rows != transposed, beta, c.host(ldc),
                       c_by_rows);
  EXPECT(c.is_right());
  for (cusparseDnMatDescr_t dense : {from, to}) SUCCEEDS(cusparseDestroyDnMat(dense));
}

static void products() {
  int turn = 0;
  for (cudaDataType type : {F, CUDA_R_64F, CUDA_C_32F, CUDA_R_64F}) {
    matrix a(type, 901 + turn, 700 + 300 * turn, turn % 2, turn > 1);
    array x(type, a.columns), y(type, a.rows);
    multiply_vector(a, x, y, turn++ % 2);
    a.lay_out(a.columns / 2);
    multiply_vector(a, x, y);
  }
  const matrix a(F, 403, 350);
  for (int way = 0; way < 8; way++) multiply_matrix(a, way & 1, way & 2, way & 4);
}

static void gathered() {
  const int n = 64;
  const float two = 2, three = 3;
  matrix a(F, n, n);
  array dense(F, n * n), other(F, n * n), pivots(I, n), buffer(F, 1 << 14);
  cudaStream_t stream;
  cusparseDnMatDescr_t to;
  OK(cudaStreamCreate(&stream));
  SUCCEEDS(cusparseSetStream(sparse, stream));
  SUCCEEDS(cusparseCreateDnMat(&to, n, n, n, dense.at(), F, CUSPARSE_ORDER_COL));
  SUCCEEDS(cusparseSparseToDense(sparse, a.descriptor, to, CUSPARSE_SPARSETODENSE_ALG_DEFAULT,
                                 buffer.at()));
  for (int i = 0; i < n * n; i++) other.host().set(i, i % n == i / n);
  naive_sparse_product(a.host(), n, 1, other.host(n), false, 0, dense.host(n), false);
  other.upload();
  EXPECT(dense.is_right());
  SUCCEEDS(cusparseDestroyDnMat(to));

  cusolverDnHandle_t solver;
  for (int row = 0; row < n; row++) {
    pivots.twin[row] = 1 + row + (n - 1 - row) / 2;
    for (int column = 0; column < n; column++)
      std::swap(dense.twin[row + column * n], dense.twin[pivots.twin[row] - 1 + column * n]);
  }
  pivots.upload();
  SUCCEEDS(cusolverDnCreate(&solver));
  SUCCEEDS(cusolverDnSlaswp(solver, n, dense.at<float>(), n, 1, n, pivots.at<int>(), 1));
  EXPECT(dense.is_right());
  SUCCEEDS(cusolverDnDestroy(solver));

  cudnnHandle_t dnn;
  cudnnTensorDescriptor_t tensor;
  SUCCEEDS(cudnnCreate(&dnn));
  SUCCEEDS(cudnnSetStream(dnn, stream));
  SUCCEEDS(cudnnCreateTensorDescriptor(&tensor));
  SUCCEEDS(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, n, n));
  SUCCEEDS(cudnnAddTensor(dnn, &two, tensor, other.at(), &three, tensor, dense.at()));
  naive_axpby(n * n, 2, other.host(), 3, dense.host());
  EXPECT(dense.is_right());
  SUCCEEDS(cudnnDestroyTensorDescriptor(tensor));
  SUCCEEDS(cudnnDestroy(dnn));
}

int main(int argc, char **argv) {
  if (cusparseCreate(&sparse)) return puts("no handle"), 1;
  return run_scenario(argc, argv, {{"products", products}, {"gathered", gathered}});
}
