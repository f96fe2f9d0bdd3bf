// What a cuBLAS call reads and writes, from its arguments. Pure.
#pragma once
#include "runtime/libraries/library.h"
#include "runtime/plan/array_call.h"

// The parameters that matter, which are found by their names in the header.
typedef enum {
  // The extents, in the order of the axes. The earlier ones usually give contiguous parts.
  ROLE_BATCH,
  ROLE_N,
  ROLE_M,
  ROLE_K,
  ROLE_TRANS_A,
  ROLE_TRANS_B,
  ROLE_ALPHA,
  ROLE_BETA,
  ROLE_COMPUTE_TYPE,
  ROLE_ALPHA_TYPE,
  ROLE_RESULT,
  ROLE_RESULT_TYPE,
  // Each array is followed by its type, its leading dimension or increment, and its batch stride.
  ROLE_A,
  ROLE_B = ROLE_A + 4,
  ROLE_C = ROLE_B + 4,
  ROLE_X = ROLE_C + 4,
  ROLE_Y = ROLE_X + 4,
  ROLE_COUNT = ROLE_Y + 4,
} blas_role;

typedef struct {
  int at[ROLE_COUNT]; // the index of each among the parameters, or ABSENT
  bool complete;      // no parameter is unaccounted for
  uint32_t scalars;   // a bit for each that is a host pointer in the host's pointer mode
} blas_roles;

const blas_roles *blas_roles_of(library_function *f); // NULL for want of memory

// The cudaDataType of an array, or of the result.
int blas_type_of(const library_call *call, blas_role role);
int64_t type_bytes(int type); // 0 for one that is not known here
int64_t real_bytes(int type); // of a float or a double, or of either half of a complex one; or 0

bool operand_add_dimension(operand *o, const array_call *s, int axis, int64_t elements_apart);
double blas_instructions(const array_call *s); // of a product, whose first operand is a factor

// False if the arguments are not plainly valid, or leave nothing to do. Scalars and the result are
// operands only in the device's pointer mode, and the result is then the last.
bool blas_describe(const library_call *call, bool on_device, array_call *out);
