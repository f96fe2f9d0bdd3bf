#include "runtime/libraries/lt_problem.h"

#include "runtime/libraries/library_op.h"

enum { TYPE, ORDER, ROWS, COLUMNS, LEADING, BATCHES, BATCH_STRIDE, PLANE_OFFSET, BATCH_MODE };

enum {
  COMPUTE_TYPE,
  SCALE_TYPE,
  POINTER_MODE,
  TRANS_A,
  TRANS_B,
  TRANS_C,
  FILL_MODE,
  EPILOGUE,
  BIAS,
  BIAS_STRIDE = 10,
  AUX,
  AUX_LEADING,
  AUX_STRIDE,
  MULTIPROCESSORS = 15,
  AUX_TYPE = 22,
  FAST_ACCUMULATION = 25,
  BIAS_TYPE,
  EMULATION = 38,
};

// The bits of an epilogue.
enum {
  RELU = 2,
  ADDS_BIAS = 4,
  DRELU = 8,
  SUMS_ROWS = 16,
  DGELU = 64,
  HAS_AUX = 128,
  SUMS_A = 256,
  SUMS_B = 512
};

enum { BY_ROWS = 1, ON_THE_DEVICE = 1, FULL = 2, MATRIX_C = 2, MATRIX_D = 3 };

// Those that point to scales and maxima, which only narrow types have.
static const int scale_pointers[] = {17, 18, 19, 20, 21, 23, 24, 36};

// Those that a part's descriptor is given.
static const int copied[] = {POINTER_MODE, TRANS_A,         TRANS_B,  EPILOGUE,
                             BIAS,         BIAS_STRIDE,     AUX,      AUX_LEADING,
                             AUX_STRIDE,   MULTIPROCESSORS, AUX_TYPE, FAST_ACCUMULATION,
                             BIAS_TYPE};

static const int matrix_words[LT_MATRICES] = {LT_A, LT_B, LT_C, LT_D};

// The library insists on an attribute's own size, and tells it if it is given no room.
static void read_attributes(const library_function *get, int64_t object, lt_attribute *all,
                            int count) {
  for (int i = 0; i < count; i++) {
    lt_attribute *own = &all[i];
    *own = (lt_attribute){0};
    if (get->invoke((int64_t[]){object, i, 0, 0, (int64_t)&own->bytes}) ||
        own->bytes > sizeof own->value ||
        get->invoke((int64_t[]){object, i, (int64_t)&own->value, (int64_t)own->bytes,
                                (int64_t)&own->bytes}))
      own->bytes = 0;
    if (own->bytes == sizeof(int32_t)) own->value = (int32_t)own->value;
  }
}

bool lt_read(const library_call *call, lt_problem *out) {
  const library_function *f = call->function;
  if (!call->words[LT_DESCRIPTOR]) return false;
  read_attributes(library_sibling(f, "cublasLtMatmulDescGetAttribute"), call->words[LT_DESCRIPTOR],
                  out->product, LT_PRODUCT_ATTRIBUTES);
  for (int i = 0; i < LT_MATRICES; i++) {
    int64_t layout = call->words[matrix_words[i] + 1];
    if (!layout) return false;
    read_attributes(library_sibling(f, "cublasLtMatrixLayoutGetAttribute"), layout, out->layouts[i],
                    LT_LAYOUT_ATTRIBUTES);
  }
  return out->product[EPILOGUE].bytes;
}

lt_problem lt_without_addresses(const lt_problem *p) {
  lt_problem shape = *p;
  shape.product[BIAS].value = shape.product[AUX].value = 0;
  return shape;
}

// The axis along which a matrix has its rows, or its columns.
static int axis_of(const lt_problem *p, int matrix, int which) {
  static const int axes[LT_MATRICES][2] = {
      {ROLE_M, ROLE_K}, {ROLE_K, ROLE_N}, {ROLE_M, ROLE_N}, {ROLE_M, ROLE_N}};
  bool is_transposed = matrix < MATRIX_C && p->product[TRANS_A + matrix].value;
  return axes[matrix][(which == COLUMNS) != is_transposed];
}

static operand *add_operand(const library_call *call, array_call *s, int word, int64_t bytes,
                            int64_t access) {
  operand *o = &s->operands[s->operand_count++];
  *o = (operand){word, (uint64_t)call->words[word], .element_bytes = bytes, .access = access};
  return o;
}

static bool add_matrix(const library_call *call, const lt_problem *p, array_call *s, int matrix,
                       int64_t access) {
  const lt_attribute *layout = p->layouts[matrix];
  int inner = axis_of(p, matrix, layout[ORDER].value == BY_ROWS ? COLUMNS : ROWS);
  int outer = axis_of(p, matrix, layout[ORDER].value == BY_ROWS ? ROWS : COLUMNS);
  operand *o =
      add_operand(call, s, matrix_words[matrix], type_bytes((int)layout[TYPE].value), access);
  o->real_bytes = real_bytes((int)layout[TYPE].value);
  return layout[ORDER].value <= BY_ROWS && !layout[PLANE_OFFSET].value &&
         !layout[BATCH_MODE].value && layout[ROWS].value == s->extent[axis_of(p, matrix, ROWS)] &&
         layout[COLUMNS].value == s->extent[axis_of(p, matrix, COLUMNS)] &&
         layout[BATCHES].value == s->extent[ROLE_BATCH] &&
         layout[LEADING].value >= s->extent[inner] && layout[BATCH_STRIDE].value >= 0 &&
         operand_add_dimension(o, s, inner, 1) &&
         operand_add_dimension(o, s, outer, layout[LEADING].value) &&
         operand_add_dimension(o, s, ROLE_BATCH, layout[BATCH_STRIDE].value);
}

static int64_t bytes_or_results(const lt_problem *p, int attribute) {
  const lt_attribute *type = &p->product[attribute];
  return type_bytes(
      (int)(type->bytes && type->value >= 0 ? type->value : p->layouts[MATRIX_D][TYPE].value));
}

// ReLU's is a mask, with a bit for each element.
static bool add_aux(const library_call *call, const lt_problem *p, array_call *s) {
  int64_t epilogue = p->product[EPILOGUE].value, leading = p->product[AUX_LEADING].value;
  int64_t stride = p->product[AUX_STRIDE].value,
          access = epilogue & (DRELU | DGELU) ? READS : READS | WRITES;
  bool is_mask = epilogue & (RELU | DRELU);
  operand *o = add_operand(call, s, LT_AUX, is_mask ? 1 : bytes_or_results(p, AUX_TYPE), access);
  if (is_mask) o->along[0] = (dimension){NO_AXIS, 1, leading / 8};
  return leading >= s->extent[ROLE_M] && stride >= 0 &&
         (is_mask ? leading % 8 == 0 : operand_add_dimension(o, s, ROLE_M, 1)) &&
         operand_add_dimension(o, s, ROLE_N, is_mask ? leading / 8 : leading) &&
         (s->extent[ROLE_BATCH] == 1 ||
          (!is_mask && operand_add_dimension(o, s, ROLE_BATCH, stride)));
}

static bool add_epilogue(const library_call *call, const lt_problem *p, array_call *s) {
  int64_t epilogue = p->product[EPILOGUE].value, stride = p->product[BIAS_STRIDE].value;
  if (epilogue >= 2 * (int64_t)SUMS_B || (epilogue > 1 && p->layouts[MATRIX_D][ORDER].value))
    return false;
  if (epilogue & (ADDS_BIAS | SUMS_ROWS | SUMS_A | SUMS_B)) {
    operand *o = add_operand(call, s, LT_BIAS, bytes_or_results(p, BIAS_TYPE),
                             epilogue & ADDS_BIAS ? READS : READS | WRITES);
    if (stride < 0 || !operand_add_dimension(o, s, epilogue & SUMS_B ? ROLE_N : ROLE_M, 1) ||
        !operand_add_dimension(o, s, ROLE_BATCH, stride))
      return false;
  }
  return !(epilogue & HAS_AUX) || add_aux(call, p, s);
}

static bool is_plain(const lt_problem *p) {
  for (size_t i = 0; i < sizeof scale_pointers / sizeof *scale_pointers; i++)
    if (p->product[scale_pointers[i]].value) return false;
  return p->product[POINTER_MODE].value <= ON_THE_DEVICE && !p->product[TRANS_C].value &&
         (!p->product[FILL_MODE].bytes || p->product[FILL_MODE].value == FULL) &&
         !p->product[EMULATION].value && type_bytes((int)p->layouts[0][TYPE].value) > 1;
}

static bool is_in_place(const library_call *call, const lt_problem *p) {
  return call->words[LT_C] == call->words[LT_D] &&
         memcmp(p->layouts[MATRIX_C], p->layouts[MATRIX_D], sizeof *p->layouts) == 0;
}

bool lt_describe(library_call *call, const lt_problem *p, array_call *out) {
  enum { ALIGNED_ELEMENTS = 16 };
  static const char zero[16];
  int64_t scale_bytes = type_bytes((int)p->product[SCALE_TYPE].value);
  bool on_device = p->product[POINTER_MODE].value == ON_THE_DEVICE;
  call->words[LT_BIAS] = p->product[BIAS].value;
  call->words[LT_AUX] = p->product[AUX].value;
  *out = (array_call){.extent[ROLE_BATCH] = p->layouts[MATRIX_D][BATCHES].value, .granule = 1};
  for (int matrix = 0; matrix < MATRIX_C; matrix++)
    for (int which = ROWS; which <= COLUMNS; which++)
      out->extent[axis_of(p, matrix, which)] = p->layouts[matrix][which].value;
  for (int axis = 0; axis < AXES; axis++)
    if (out->extent[axis] <= 0) return false;
  if (!is_plain(p) || !scale_bytes || !call->words[LT_ALPHA] || !call->words[LT_BETA]) return false;
  bool reads_c =
      on_device || memcmp((const void *)call->words[LT_BETA], zero, (size_t)scale_bytes) != 0;
  if (out->extent[ROLE_BATCH] == 1) out->granule = ALIGNED_ELEMENTS; // which epilogues may need
  if (!add_matrix(call, p, out, 0, READS) || !add_matrix(call, p, out, 1, READS) ||
      !add_matrix(call, p, out, MATRIX_D,
                  reads_c && is_in_place(call, p) ? READS | WRITES : WRITES | OVERWRITES) ||
      (reads_c && !is_in_place(call, p) && !add_matrix(call, p, out, MATRIX_C, READS)) ||
      !add_epilogue(call, p, out))
    return false;
  out->instructions = blas_instructions(out);
  if (on_device) add_operand(call, out, LT_ALPHA, scale_bytes, READS);
  if (on_device) add_operand(call, out, LT_BETA, scale_bytes, READS);
  if (call->words[LT_WORKSPACE] && call->words[LT_WORKSPACE_BYTES] > 0)
    add_operand(call, out, LT_WORKSPACE, call->words[LT_WORKSPACE_BYTES], SCRATCH);
  return true;
}

bool lt_reads_c_apart(const array_call *arrays) {
  for (int i = 0; i < arrays->operand_count; i++)
    if (arrays->operands[i].argument == LT_C) return true;
  return false;
}

// Parts of the inner dimension add up only if nothing else is added, or done to their sum.
bool lt_can_cut(const lt_problem *p, const array_call *arrays, int axis) {
  int64_t epilogue = p->product[EPILOGUE].value;
  if (axis == ROLE_M) return !(epilogue & HAS_AUX && epilogue & (RELU | DRELU));
  return axis != ROLE_K || (epilogue <= 1 && !lt_reads_c_apart(arrays));
}

bool lt_add_held(const lt_problem *p, array_call *all) {
  bool is_bounded = library_op_add_address(all, (uint64_t)p->product[BIAS].value, true) &&
                    library_op_add_address(all, (uint64_t)p->product[AUX].value, true);
  for (size_t i = 0; i < sizeof scale_pointers / sizeof *scale_pointers; i++)
    is_bounded = is_bounded &&
                 library_op_add_address(all, (uint64_t)p->product[scale_pointers[i]].value, true);
  for (int matrix = 0; matrix < LT_MATRICES; matrix++)
    is_bounded &= !p->layouts[matrix][BATCH_MODE].value;
  return is_bounded && !p->product[EMULATION].value;
}

static int set(const library_function *f, const char *setter, int64_t object, int number,
               lt_attribute a) {
  return a.bytes ? LIBRARY_CALL(f, setter, object, number, (int64_t)&a.value, (int64_t)a.bytes) : 0;
}

static int make_layout(const library_function *f, const lt_problem *p, int matrix, share part,
                       int64_t *out) {
  lt_attribute own[LT_LAYOUT_ATTRIBUTES];
  memcpy(own, p->layouts[matrix], sizeof own);
  for (int which = ROWS; which <= COLUMNS; which++)
    if (axis_of(p, matrix, which) == part.axis) own[which].value = part.count;
  if (part.axis == ROLE_BATCH) own[BATCHES].value = part.count;
  int status = LIBRARY_CALL(f, "cublasLtMatrixLayoutCreate", (int64_t)out, own[TYPE].value,
                            own[ROWS].value, own[COLUMNS].value, own[LEADING].value);
  for (int i = ORDER; i <= BATCH_STRIDE && !status; i = i == ORDER ? BATCHES : i + 1)
    status = set(f, "cublasLtMatrixLayoutSetAttribute", *out, i, own[i]);
  return status;
}

// What is not set in the program's descriptor is left as it is made.
int lt_make(const library_function *f, const lt_problem *p, share part, int64_t *words) {
  words[LT_DESCRIPTOR] = 0;
  for (int matrix = 0; matrix < LT_MATRICES; matrix++) words[matrix_words[matrix] + 1] = 0;
  int status = LIBRARY_CALL(f, "cublasLtMatmulDescCreate", (int64_t)&words[LT_DESCRIPTOR],
                            p->product[COMPUTE_TYPE].value, p->product[SCALE_TYPE].value);
  for (size_t i = 0; i < sizeof copied / sizeof *copied && !status; i++) {
    lt_attribute own = p->product[copied[i]];
    if (copied[i] == BIAS || copied[i] == AUX)
      own.value = words[copied[i] == BIAS ? LT_BIAS : LT_AUX];
    if (copied[i] == MULTIPROCESSORS && devices.are_lanes) own.value = devices.multiprocessors;
    if (copied[i] == AUX_TYPE || copied[i] == BIAS_TYPE ? own.value >= 0 : own.value != 0)
      status = set(f, "cublasLtMatmulDescSetAttribute", words[LT_DESCRIPTOR], copied[i], own);
  }
  for (int matrix = 0; matrix < LT_MATRICES && !status; matrix++)
    status = make_layout(f, p, matrix, part, &words[matrix_words[matrix] + 1]);
  return status;
}

void lt_free(const library_function *f, const int64_t *words) {
  if (words[LT_DESCRIPTOR]) LIBRARY_CALL(f, "cublasLtMatmulDescDestroy", words[LT_DESCRIPTOR]);
  for (int matrix = 0; matrix < LT_MATRICES; matrix++)
    if (words[matrix_words[matrix] + 1])
      LIBRARY_CALL(f, "cublasLtMatrixLayoutDestroy", words[matrix_words[matrix] + 1]);
}
