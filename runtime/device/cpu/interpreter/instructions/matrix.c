// wmma. PTX leaves a fragment's layout to the machine: here a matrix's elements are dealt to the
// threads in row-major order, and start again if there are registers left. Sums are formed in
// double and rounded once, so their last bits may differ from a tensor core's.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"

enum { MAX_ELEMENTS = 512, MAX_REGISTERS = 8 };
enum { A, B, C }; // the last is also D

typedef struct {
  const ptx_operand *registers;
  uint32_t register_count, rows, columns;
  ptx_type type;
  uint32_t bytes, per_register;
} fragment;

static const uint32_t *shape_of(const ptx_instruction *instruction) {
  static const struct {
    ptx_modifier name;
    uint32_t m_n_k[3];
  } shapes[] = {{PTX_MOD_M16N16K16, {16, 16, 16}},
                {PTX_MOD_M32N8K16, {32, 8, 16}},
                {PTX_MOD_M8N32K16, {8, 32, 16}},
                {PTX_MOD_M16N16K8, {16, 16, 8}},
                {PTX_MOD_M8N8K4, {8, 8, 4}}};
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    if (ptx_has(instruction, shapes[i].name)) return shapes[i].m_n_k;
  return NULL;
}

static fragment fragment_of(const ptx_instruction *instruction, uint32_t operand, int matrix,
                            ptx_type type) {
  const uint32_t *shape = shape_of(instruction);
  const ptx_operand *list = &instruction->operands[operand];
  bool is_vector = list->kind == PTX_VECTOR;
  uint32_t bytes = ptx_type_bytes(type);
  return (fragment){is_vector ? list->elements : list,
                    is_vector ? list->count : 1,
                    shape[matrix == B ? 2 : 0],
                    shape[matrix == A ? 2 : 1],
                    type,
                    bytes,
                    bytes && bytes < 4 ? 4 / bytes : 1};
}

static fragment moved_fragment(const ptx_instruction *instruction) {
  int matrix = ptx_has(instruction, PTX_MOD_A) ? A : ptx_has(instruction, PTX_MOD_B) ? B : C;
  return fragment_of(instruction, ptx_has(instruction, PTX_MOD_STORE), matrix,
                     instruction->types[0]);
}

// The operands are d, a, b and c. For f16 factors only the types of d and c are written.
static fragment product_fragment(const ptx_instruction *instruction, uint32_t operand) {
  static const int matrices[] = {C, A, B, C};
  const ptx_type *written = instruction->types;
  const ptx_type with_halves[] = {written[0], PTX_F16, PTX_F16, written[1]};
  ptx_type type = written[2] ? written[operand] : with_halves[operand];
  return fragment_of(instruction, operand, matrices[operand], type);
}

// Moves a matrix's bits, in row-major order, to or from the warp's registers.
static void exchange(const warp *w, const fragment *f, uint64_t *elements, bool to_registers) {
  uint32_t at = 0, count = f->rows * f->columns, bits = 8 * f->bytes;
  for (uint32_t t = 0; t < WARP_SIZE; t++)
    for (uint32_t r = 0; r < f->register_count; r++) {
      uint64_t *value = &row_at(w, register_row(f->registers[r].index))[t];
      if (to_registers) *value = 0;
      for (uint32_t i = 0; i < f->per_register; i++, at = at + 1 < count ? at + 1 : 0)
        if (to_registers)
          *value |= (elements[at] & UINT64_MAX >> (64 - bits)) << i * bits;
        else
          elements[at] = *value >> i * bits;
    }
}

static void require_whole_warp(const warp *w, const step *s) {
  if (w->mask != UINT32_MAX)
    machine_fault(w, s, (uint32_t)__builtin_ctz(w->mask), INTERPRETER_TRAP,
                  "not all of the warp is here");
}

// Inputs: the address, and perhaps the stride in elements.
static void move_matrix(warp *w, const step *s) {
  require_whole_warp(w, s);
  fragment f = moved_fragment(s->origin);
  bool stores = ptx_has(s->origin, PTX_MOD_STORE), by_rows = ptx_has(s->origin, PTX_MOD_ROW);
  uint64_t elements[MAX_ELEMENTS] = {0}, base = row_at(w, s->in[0])[0] + s->offset;
  uint64_t stride = (uint32_t)row_at(w, s->in[1])[0];
  if (s->origin->operand_count < 3) stride = by_rows ? f.columns : f.rows;
  if (stores) exchange(w, &f, elements, false);
  for (uint64_t i = 0; i < f.rows; i++)
    for (uint64_t j = 0; j < f.columns; j++) {
      uint64_t address = base + (by_rows ? i * stride + j : j * stride + i) * f.bytes;
      void *place = address_locate(w, s, 0, s->space, address, f.bytes, stores);
      void *element = &elements[i * f.columns + j];
      memcpy(stores ? place : element, stores ? element : place, f.bytes);
    }
  if (!stores) exchange(w, &f, elements, true);
}

static double number_of(ptx_type type, uint64_t bits) {
  switch (type) {
  case PTX_U8: return (uint8_t)bits;
  case PTX_S8: return (int8_t)bits;
  case PTX_S32: return (int32_t)bits;
  case PTX_TF32: return single_of(bits & 0xffffe000);
  default: return real_read(type, bits, false);
  }
}

static void read_numbers(const warp *w, const fragment *f, double *numbers) {
  uint64_t elements[MAX_ELEMENTS] = {0};
  exchange(w, f, elements, false);
  for (uint32_t i = 0; i < MAX_ELEMENTS; i++) numbers[i] = number_of(f->type, elements[i]);
}

static void multiply_matrices(warp *w, const step *s) {
  require_whole_warp(w, s);
  double numbers[3][MAX_ELEMENTS];
  for (uint32_t matrix = A; matrix <= C; matrix++) {
    fragment f = product_fragment(s->origin, matrix + 1);
    read_numbers(w, &f, numbers[matrix]);
  }
  fragment d = product_fragment(s->origin, 0);
  uint32_t depth = shape_of(s->origin)[2];
  uint64_t elements[MAX_ELEMENTS] = {0};
  for (uint32_t at = 0; at < d.rows * d.columns; at++) {
    double sum = numbers[C][at];
    for (uint32_t k = 0; k < depth; k++)
      sum += numbers[A][at / d.columns * depth + k] * numbers[B][k * d.columns + at % d.columns];
    elements[at] = is_real(d.type) ? real_write(s, sum) : (uint64_t)(int64_t)sum;
  }
  exchange(w, &d, elements, true);
}

static void check_fragment(decoder *d, fragment f) {
  require(d, f.bytes && f.bytes <= 8 && f.register_count <= MAX_REGISTERS &&
                 f.register_count * f.per_register * WARP_SIZE >= f.rows * f.columns);
  for (uint32_t r = 0; r < f.register_count; r++) require(d, f.registers[r].kind == PTX_REGISTER);
}

void decode_matrix(decoder *d) {
  const ptx_instruction *instruction = d->instruction;
  bool multiplies = ptx_has(instruction, PTX_MOD_MMA);
  take_all(d, PTX_MOD_LOAD, PTX_MOD_M8N32K16);
  take_all(d, PTX_MOD_SYNC, PTX_MOD_ALIGNED);
  take(d, PTX_MOD_RN);
  require(d, shape_of(instruction) && instruction->operand_count >= (multiplies ? 4 : 2));
  if (d->unsupported) return;
  if (multiplies) {
    for (uint32_t i = 0; i < 4; i++) {
      fragment f = product_fragment(instruction, i);
      check_fragment(d, f);
      require(d, is_real(f.type) == is_real(d->type));
    }
    emit(d, multiply_matrices, d->type, SINK_ROW, 0, 0);
    return;
  }
  check_fragment(d, moved_fragment(instruction));
  step access =
      decode_address(d, !ptx_has(instruction, PTX_MOD_STORE), instruction->space, d->type, 1);
  access.run = move_matrix;
  if (instruction->operand_count > 2) access.in[1] = input(d, 2, PTX_U32);
  emit_step(d, &access);
}
