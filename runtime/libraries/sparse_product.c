#include "runtime/libraries/sparse_product.h"

enum { COMPRESSED_ROWS = 1, INDEX_32 = 2, INDEX_64 = 3, BY_COLUMNS = 1 };

// The matrix follows alpha, and then come the factor, beta and the result.
enum { MATRIX = 1, FACTOR, BETA, RESULT };

#define AT(variable) ((int64_t) & (variable))

static bool read_dense(const library_function *f, const sparse_product *p, int64_t descriptor,
                       dense_matrix *out, int64_t *address) {
  int batches = 1;
  int64_t stride;
  *out = (dense_matrix){.columns = 1, .order = BY_COLUMNS};
  if (!p->is_of_vectors)
    return !LIBRARY_CALL(f, "cusparseConstDnMatGet", descriptor, AT(out->rows), AT(out->columns),
                         AT(out->leading), AT(*address), AT(out->type), AT(out->order)) &&
           !LIBRARY_CALL(f, "cusparseDnMatGetStridedBatch", descriptor, AT(batches), AT(stride)) &&
           batches == 1;
  int status = LIBRARY_CALL(f, "cusparseConstDnVecGet", descriptor, AT(out->rows), AT(*address),
                            AT(out->type));
  out->leading = out->rows;
  return !status;
}

static bool read_matrix(library_call *call, sparse_product *p) {
  const library_function *f = call->function;
  sparse_pattern *own = &p->pattern;
  int64_t matrix = call->words[p->alpha + MATRIX];
  int format, batches, offset_type, base;
  if (LIBRARY_CALL(f, "cusparseSpMatGetFormat", matrix, AT(format)) || format != COMPRESSED_ROWS ||
      LIBRARY_CALL(f, "cusparseSpMatGetStridedBatch", matrix, AT(batches)) || batches != 1 ||
      LIBRARY_CALL(f, "cusparseConstCsrGet", matrix, AT(own->rows), AT(own->columns),
                   AT(own->entries), AT(own->offsets), AT(own->indices),
                   AT(call->words[SPARSE_VALUES]), AT(offset_type), AT(p->index_type), AT(base),
                   AT(p->value_type)))
    return false;
  call->words[SPARSE_OFFSETS] = (int64_t)own->offsets;
  call->words[SPARSE_INDICES] = (int64_t)own->indices;
  own->base = base;
  own->index_bytes = offset_type == INDEX_64 ? 8 : 4;
  return offset_type == p->index_type && offset_type >= INDEX_32 && own->rows > 0 &&
         own->entries > 0;
}

bool sparse_read(library_call *call, sparse_product *out) {
  const library_function *f = call->function;
  int64_t *words = call->words;
  int alpha = parameter_named(f, "alpha"), transposing = parameter_named(f, "opB");
  *out = (sparse_product){transposing == ABSENT, transposing != ABSENT && words[transposing], alpha,
                          alpha + BETA, .buffer = f->parameter_count - 1};
  if (words[parameter_named(f, "opA")]) return false;
  for (int i = alpha; i <= alpha + RESULT; i++)
    if (!words[i]) return false;
  if (LIBRARY_CALL(f, "cusparseGetPointerMode", words[0], AT(out->pointer_mode)) ||
      !read_matrix(call, out) ||
      !read_dense(f, out, words[alpha + FACTOR], &out->factor, &words[SPARSE_FACTOR]) ||
      !read_dense(f, out, words[alpha + RESULT], &out->result, &words[SPARSE_RESULT]))
    return false;
  const dense_matrix *factor = &out->factor;
  return out->result.rows == out->pattern.rows && out->result.columns > 0 &&
         (out->is_factor_transposed ? factor->columns : factor->rows) == out->pattern.columns &&
         (out->is_factor_transposed ? factor->rows : factor->columns) == out->result.columns;
}

static int make_dense(const library_function *f, const sparse_product *p, dense_matrix m,
                      int64_t address, int64_t *out) {
  return p->is_of_vectors
             ? LIBRARY_CALL(f, "cusparseCreateDnVec", AT(*out), m.rows, address, m.type)
             : LIBRARY_CALL(f, "cusparseCreateDnMat", AT(*out), m.rows, m.columns, m.leading,
                            address, m.type, m.order);
}

int sparse_call(const library_function *f, const sparse_product *p, int64_t rows, int64_t entries,
                int64_t *words) {
  int64_t *own = words + p->alpha;
  dense_matrix result = p->result;
  result.rows = rows;
  own[MATRIX] = own[FACTOR] = own[RESULT] = 0;
  int status =
      LIBRARY_CALL(f, "cusparseCreateCsr", AT(own[MATRIX]), rows, p->pattern.columns, entries,
                   words[SPARSE_OFFSETS], words[SPARSE_INDICES], words[SPARSE_VALUES],
                   p->index_type, p->index_type, p->pattern.base, p->value_type);
  if (!status) status = make_dense(f, p, p->factor, words[SPARSE_FACTOR], &own[FACTOR]);
  if (!status) status = make_dense(f, p, result, words[SPARSE_RESULT], &own[RESULT]);
  if (!status) status = f->invoke(words);
  if (own[MATRIX]) LIBRARY_CALL(f, "cusparseDestroySpMat", own[MATRIX]);
  for (int i = FACTOR; i <= RESULT; i += RESULT - FACTOR)
    if (own[i])
      LIBRARY_CALL(f, p->is_of_vectors ? "cusparseDestroyDnVec" : "cusparseDestroyDnMat", own[i]);
  return status;
}
