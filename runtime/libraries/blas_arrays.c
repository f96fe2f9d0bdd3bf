#include "runtime/libraries/blas_arrays.h"

enum { TYPE = 1, SPACING, BATCH_STRIDE }; // after an array's role
enum { OP_N, OP_T, OP_C };

// clang-format off
static const char *const role_names[ROLE_COUNT][2] = {
    {"batchCount"}, {"n"}, {"m"}, {"k"},
    {"transa", "trans"}, {"transb"}, {"alpha"}, {"beta"}, {"computeType"}, {"alphaType"},
    {"result"}, {"resultType"},
    {"A"}, {"Atype"}, {"lda"}, {"strideA"},
    {"B"}, {"Btype"}, {"ldb"}, {"strideB"},
    {"C"}, {"Ctype"}, {"ldc"}, {"strideC"},
    {"x"}, {"xType"}, {"incx"}, {"stridex"},
    {"y"}, {"yType"}, {"incy"}, {"stridey"}};
// clang-format on

static bool is_one_of(const char *name, const char *const *names) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names;
}

static void find_roles(const library_function *f, blas_roles *roles) {
  static const char *const passed_on[] = {"handle", "algo", "executionType", "executiontype", NULL};
  static const char *const scalars[] = {"alpha", "beta", "c", "s", NULL};
  int accounted = 0;
  for (int role = 0; role < ROLE_COUNT; role++) {
    roles->at[role] = parameter_named(f, role_names[role][0]);
    if (roles->at[role] == ABSENT && role_names[role][1])
      roles->at[role] = parameter_named(f, role_names[role][1]);
    accounted += roles->at[role] != ABSENT;
  }
  for (int i = 0; i < f->parameter_count; i++) {
    accounted += is_one_of(f->parameters[i].name, passed_on);
    if (f->parameters[i].kind == INPUT && is_one_of(f->parameters[i].name, scalars))
      roles->scalars |= 1U << i;
  }
  roles->complete = accounted == f->parameter_count;
}

const blas_roles *blas_roles_of(library_function *f) {
  if (!f->roles && (f->roles = calloc(1, sizeof(blas_roles)))) find_roles(f, f->roles);
  return f->roles;
}

static int index_of(const library_call *call, int role) {
  return ((const blas_roles *)call->function->roles)->at[role];
}

static int64_t value_of(const library_call *call, int role, int64_t otherwise) {
  return index_of(call, role) == ABSENT ? otherwise : call->words[index_of(call, role)];
}

int blas_type_of(const library_call *call, blas_role role) {
  return (int)value_of(call, (int)role + TYPE,
                       call->function->parameters[index_of(call, role)].type);
}

int64_t type_bytes(int type) {
  switch (type) {
  case CUDA_R_8I: return 1;
  case CUDA_R_16F:
  case CUDA_R_16BF:
  case CUDA_C_8I: return 2;
  case CUDA_R_32F:
  case CUDA_R_32I:
  case CUDA_C_16F:
  case CUDA_C_16BF: return 4;
  case CUDA_R_64F:
  case CUDA_C_32F: return 8;
  case CUDA_C_64F: return 16;
  default: return 0;
  }
}

int64_t real_bytes(int type) {
  if (type == CUDA_R_32F || type == CUDA_C_32F) return 4;
  return type == CUDA_R_64F || type == CUDA_C_64F ? 8 : 0;
}

static operand *add_operand(const library_call *call, array_call *s, blas_role role, int type) {
  int at = index_of(call, role);
  operand *o = &s->operands[s->operand_count++];
  *o = (operand){.argument = at,
                 .address = (uint64_t)call->words[at],
                 .element_bytes = type_bytes(type),
                 .access = call->function->parameters[at].kind == OUTPUT ? READS | WRITES : READS,
                 .real_bytes = real_bytes(type)};
  return o;
}

bool operand_add_dimension(operand *o, const array_call *s, int axis, int64_t elements_apart) {
  dimension *d = o->along;
  while (d->count) d++;
  *d = (dimension){.axis = axis, .count = s->extent[axis]};
  return o->element_bytes && elements_apart > INT64_MIN / 32 &&
         !__builtin_mul_overflow(elements_apart, o->element_bytes, &d->stride);
}

static bool add_batch(const library_call *call, array_call *s, operand *o, blas_role role) {
  int64_t stride = value_of(call, (int)role + BATCH_STRIDE, 0);
  return stride >= 0 && operand_add_dimension(o, s, ROLE_BATCH, stride);
}

static bool add_matrix(const library_call *call, array_call *s, blas_role role, int rows,
                       int columns, int64_t operation) {
  operand *o = add_operand(call, s, role, blas_type_of(call, role));
  int inner = operation == OP_N ? rows : columns, outer = operation == OP_N ? columns : rows;
  int64_t leading = value_of(call, (int)role + SPACING, 0);
  return operation >= OP_N && operation <= OP_C && leading >= s->extent[inner] &&
         operand_add_dimension(o, s, inner, 1) && operand_add_dimension(o, s, outer, leading) &&
         add_batch(call, s, o, role);
}

static bool add_vector(const library_call *call, array_call *s, blas_role role, int axis) {
  operand *o = add_operand(call, s, role, blas_type_of(call, role));
  int64_t increment = value_of(call, (int)role + SPACING, 0);
  return increment && operand_add_dimension(o, s, axis, increment) && add_batch(call, s, o, role);
}

static bool describe_gemm(const library_call *call, array_call *s) {
  return add_matrix(call, s, ROLE_A, ROLE_M, ROLE_K, value_of(call, ROLE_TRANS_A, -1)) &&
         add_matrix(call, s, ROLE_B, ROLE_K, ROLE_N, value_of(call, ROLE_TRANS_B, -1)) &&
         add_matrix(call, s, ROLE_C, ROLE_M, ROLE_N, OP_N);
}

static bool describe_gemv(const library_call *call, array_call *s) {
  int64_t operation = value_of(call, ROLE_TRANS_A, -1);
  return operation >= OP_N && operation <= OP_C &&
         add_matrix(call, s, ROLE_A, ROLE_M, ROLE_N, OP_N) &&
         add_vector(call, s, ROLE_X, operation == OP_N ? ROLE_N : ROLE_M) &&
         add_vector(call, s, ROLE_Y, operation == OP_N ? ROLE_M : ROLE_N);
}

// With one vector, a negative increment does not mean backwards.
static bool describe_vectors(const library_call *call, array_call *s) {
  if (index_of(call, ROLE_Y) == ABSENT)
    return value_of(call, ROLE_X + SPACING, 0) > 0 && add_vector(call, s, ROLE_X, ROLE_N);
  if (!add_vector(call, s, ROLE_X, ROLE_N) || !add_vector(call, s, ROLE_Y, ROLE_N)) return false;
  bool is_typed_copy = call->function->action == ENTRYWISE && s->operands[0].access == READS &&
                       index_of(call, ROLE_ALPHA) == ABSENT &&
                       index_of(call, ROLE_Y + TYPE) == ABSENT;
  if (is_typed_copy) s->operands[1].access = WRITES | OVERWRITES;
  return true;
}

// The scalars of the Ex functions have the type of the computation, which is real or complex as
// the output is.
static int64_t scalar_bytes(const library_call *call, const array_call *s, blas_role role) {
  enum { COMPUTE_16F = 64, COMPUTE_16F_PEDANTIC };
  int declared = call->function->parameters[index_of(call, role)].type;
  if (index_of(call, ROLE_COMPUTE_TYPE) == ABSENT)
    return type_bytes((int)value_of(call, ROLE_ALPHA_TYPE, declared));
  int64_t compute = value_of(call, ROLE_COMPUTE_TYPE, 0);
  if (compute == COMPUTE_16F || compute == COMPUTE_16F_PEDANTIC) return 2;
  return s->operands[2].element_bytes > 4 ? s->operands[2].element_bytes : 4;
}

static bool add_device_scalars(const library_call *call, array_call *s) {
  for (blas_role role = ROLE_ALPHA; role <= ROLE_BETA; role++) {
    if (index_of(call, role) == ABSENT) continue;
    int64_t bytes = scalar_bytes(call, s, role);
    if (!bytes) return false;
    add_operand(call, s, role, NO_TYPE)->element_bytes = bytes;
  }
  if (index_of(call, ROLE_RESULT) == ABSENT) return true;
  operand *result = add_operand(call, s, ROLE_RESULT, blas_type_of(call, ROLE_RESULT));
  if (call->function->action == NORM) result->real_bytes = 0;
  return true;
}

// With a beta of zero, the output is not read. An Ex function may yet refuse its types, and
// must then leave the output as it was.
static bool has_zero_beta(const library_call *call) {
  static const char zero[16];
  int at = index_of(call, ROLE_BETA);
  size_t size = at == ABSENT ? 0 : (size_t)type_bytes(call->function->parameters[at].type);
  return size && index_of(call, ROLE_C + TYPE) == ABSENT &&
         memcmp((const void *)call->words[at], zero, size) == 0;
}

// Narrow types run on tensor cores. Measurement corrects the rest.
double blas_instructions(const array_call *s) {
  double products = 1, bytes = 0;
  for (int axis = 0; axis < AXES; axis++) products *= (double)s->extent[axis];
  for (const operand *o = s->operands; o < s->operands + s->operand_count; o++) {
    double elements = o->access & WRITES ? 2 : 1;
    for (int i = 0; i < AXES && o->along[i].count; i++) elements *= (double)o->along[i].count;
    bytes += elements * (double)o->element_bytes;
  }
  const operand *first = s->operands;
  double each = !first->real_bytes ? 1.0 / 16 : first->element_bytes > first->real_bytes ? 4 : 1;
  return products * each + bytes / 4;
}

bool blas_describe(const library_call *call, bool on_device, array_call *out) {
  library_action action = call->function->action;
  *out = (array_call){.granule = 1};
  for (int axis = 0; axis < AXES; axis++)
    if ((out->extent[axis] = value_of(call, axis, 1)) <= 0) return false;
  if (index_of(call, ROLE_RESULT) != ABSENT && !real_bytes(blas_type_of(call, ROLE_RESULT)))
    return false;
  if (!(action == GEMM   ? describe_gemm(call, out)
        : action == GEMV ? describe_gemv(call, out)
                         : describe_vectors(call, out)))
    return false;
  for (blas_role role = ROLE_ALPHA; role <= ROLE_BETA; role++)
    if (!value_of(call, role, 1)) return false;
  if (!value_of(call, ROLE_RESULT, 1) || (on_device && !add_device_scalars(call, out)))
    return false;
  if (!on_device && has_zero_beta(call)) out->operands[2].access = WRITES | OVERWRITES;
  // Products of bytes are supported only at aligned addresses.
  if (blas_type_of(call, action == GEMM ? ROLE_A : ROLE_X) == CUDA_R_8I ||
      blas_type_of(call, action == GEMM ? ROLE_A : ROLE_X) == CUDA_C_8I)
    out->granule = 16;
  out->instructions = blas_instructions(out);
  return true;
}
