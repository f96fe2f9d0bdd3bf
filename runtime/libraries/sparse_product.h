// A product of cuSPARSE's, of a matrix in compressed rows by a dense vector or matrix.
#pragma once
#include "runtime/libraries/library.h"
#include "runtime/libraries/sparse_cut.h"

// After a call's arguments come words for the addresses that its descriptors hold.
enum {
  SPARSE_OFFSETS = 12,
  SPARSE_OWN_OFFSETS,
  SPARSE_INDICES,
  SPARSE_VALUES,
  SPARSE_FACTOR,
  SPARSE_RESULT
};

typedef struct {
  int64_t rows, columns, leading; // a vector has one column
  int type, order;
} dense_matrix;

typedef struct {
  bool is_of_vectors, is_factor_transposed;
  int alpha, beta, buffer; // their places among the arguments
  int pointer_mode, index_type, value_type;
  sparse_pattern pattern;
  dense_matrix factor, result;
} sparse_product;

// False unless it is one that can be split. It sets the call's later words.
bool sparse_read(library_call *call, sparse_product *out);

// Puts descriptors for some rows and entries in place of the program's among the words, which have
// their addresses, and calls a function that takes the same arguments. Returns the library's
// status.
int sparse_call(const library_function *f, const sparse_product *p, int64_t rows, int64_t entries,
                int64_t *words);
