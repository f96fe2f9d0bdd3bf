// A product of cuBLASLt's, as its descriptors have it, and as arrays.
#pragma once
#include "runtime/libraries/blas_arrays.h"

// Its arguments, and after them two words for the addresses that its descriptor holds.
enum {
  LT_HANDLE,
  LT_DESCRIPTOR,
  LT_ALPHA,
  LT_A, // each matrix is followed by its layout
  LT_B = LT_A + 2,
  LT_BETA = LT_B + 2,
  LT_C,
  LT_D = LT_C + 2,
  LT_ALGORITHM = LT_D + 2,
  LT_WORKSPACE,
  LT_WORKSPACE_BYTES,
  LT_STREAM,
  LT_BIAS,
  LT_AUX,
};

enum { LT_MATRICES = 4, LT_LAYOUT_ATTRIBUTES = 9, LT_PRODUCT_ATTRIBUTES = 39 };

// By their numbers in cublasLt.h. One that this release lacks has no bytes.
typedef struct {
  int64_t value;
  size_t bytes;
} lt_attribute;

typedef struct {
  lt_attribute product[LT_PRODUCT_ATTRIBUTES];
  lt_attribute layouts[LT_MATRICES][LT_LAYOUT_ATTRIBUTES];
} lt_problem;

bool lt_read(const library_call *call, lt_problem *out); // false for descriptors that are not valid
lt_problem lt_without_addresses(const lt_problem *problem);

// False unless it is a product that can be split. It sets the call's last two words.
bool lt_describe(library_call *call, const lt_problem *problem, array_call *out);
bool lt_reads_c_apart(const array_call *arrays); // from D
bool lt_can_cut(const lt_problem *problem, const array_call *arrays, int axis);

// Adds the addresses that its descriptor holds. False if it may touch anything.
bool lt_add_held(const lt_problem *problem, array_call *all);

// Makes descriptors for one share, in place of the program's among the words, which have that
// share's addresses. Free them in either case. Both return the library's status.
int lt_make(const library_function *f, const lt_problem *problem, share part, int64_t *words);
void lt_free(const library_function *f, const int64_t *words);
