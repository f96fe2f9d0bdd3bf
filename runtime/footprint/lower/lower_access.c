// Instructions that touch memory. Each becomes one access, and a step for each value that moves.
#include "runtime/footprint/lower/lower.h"

static step access_at(const lowering *at, uint32_t operand, access_kind kind, ptx_space space) {
  const ptx_instruction *instruction = at->instruction;
  step made = {.kind = STEP_ACCESS, .access = kind, .space = space};
  made.width = ptx_type_bytes(instruction->types[0]) * instruction->vector;
  made.in[0] = lower_address(at, lower_operand(at, operand), &made.number);
  if (is_global(&made) && at->code->registers.items[made.in[0]].bits != 64) lower_refuse(at);
  return made;
}

// The registers of an access's data: one, or a vector's.
static const ptx_operand *elements_of(const lowering *at, const ptx_operand *data) {
  uint32_t count = data->kind == PTX_VECTOR ? data->count : 1;
  if (count != at->instruction->vector || !type_bits(at->instruction->types[0])) lower_refuse(at);
  return data->kind == PTX_VECTOR ? data->elements : data;
}

static step transfer_at(const lowering *at, const step *access, step_kind kind, uint32_t element) {
  ptx_type type = at->instruction->types[0];
  return (step){.kind = kind,
                .bits = (uint8_t)type_bits(type),
                .is_signed = ptx_type_family(type) == PTX_SIGNED,
                .in = {access->in[0]},
                .number = access->number + (int64_t)element * ptx_type_bytes(type),
                .space = access->space};
}

// A 128-bit value is moved in halves, and nothing is known of it.
static void load_wide(flow *code, step load) {
  register_id result = load.result, halves[2];
  for (int i = 0; i < 2; i++, load.number += 8) {
    load.bits = 64;
    load.result = halves[i] = flow_new_register(code, 64);
    flow_emit(code, load);
  }
  flow_emit(
      code,
      (step){.kind = STEP_UNKNOWN, .bits = 64, .result = result, .in = {halves[0], halves[1]}});
}

static void lower_load(const lowering *at) {
  flow *code = at->code;
  if (code->objects_from &&
      origins_is_object_read(code->objects_from, at->function, at->instruction)) {
    if (flow_sees_changes(at->instruction)) flow_keep_whole(code, WHY(VOLATILE_ACCESS));
    lower_unknown(at, 1, 0);
    return;
  }
  step access = access_at(at, 1, ACCESS_READ, at->instruction->space);
  const ptx_operand *elements = elements_of(at, lower_operand(at, 0));
  // An element may overwrite the register that addresses the next.
  if (at->instruction->vector > 1)
    access.in[0] =
        flow_compute(code, STEP_MOVE, code->registers.items[access.in[0]].bits, access.in[0], 0);
  flow_emit(code, access);
  for (uint32_t i = 0; i < at->instruction->vector; i++) {
    step load = transfer_at(at, &access, STEP_LOAD, i);
    load.result = lower_destination(at, &elements[i]);
    if (load.bits > 64)
      load_wide(code, load);
    else if (load.bits > code->registers.items[load.result].bits || load.bits < 8)
      lower_refuse(at);
    else
      flow_emit(code, load);
  }
}

static void lower_store(const lowering *at) {
  flow *code = at->code;
  step access = access_at(at, 0, ACCESS_WRITE, at->instruction->space);
  const ptx_operand *elements = elements_of(at, lower_operand(at, 1));
  bool is_float = ptx_type_family(at->instruction->types[0]) == PTX_FLOATING;
  flow_emit(code, access);
  for (uint32_t i = 0; i < at->instruction->vector; i++) {
    step store = transfer_at(at, &access, STEP_STORE, i);
    if (store.bits < 8) lower_refuse(at);
    bool is_vague = elements[i].kind == PTX_SINK || (is_float && elements[i].kind == PTX_INTEGER);
    store.in[1] = is_vague ? 0 : lower_source(at, &elements[i]);
    if (is_vague || store.bits > 64)
      store.in[1] = flow_compute(code, STEP_UNKNOWN, 64, store.in[1], 0);
    if (store.bits > 64) {
      store.bits = 64;
      flow_emit(code, store);
      store.number += 8;
      store.in[1] = flow_compute(code, STEP_UNKNOWN, 64, store.in[1], 0);
    }
    flow_emit(code, store);
  }
}

static bool reduction_of(const ptx_instruction *instruction, reduce_operator *op,
                         reduce_type *type) {
  switch (instruction->operation) {
  case PTX_MOD_ADD: *op = REDUCE_ADD; break;
  case PTX_MOD_MIN: *op = REDUCE_MIN; break;
  case PTX_MOD_MAX: *op = REDUCE_MAX; break;
  case PTX_MOD_AND: *op = REDUCE_AND; break;
  case PTX_MOD_OR: *op = REDUCE_OR; break;
  case PTX_MOD_XOR: *op = REDUCE_XOR; break;
  default: return false;
  }
  bool orders = *op == REDUCE_MIN || *op == REDUCE_MAX;
  switch (instruction->types[0]) {
  case PTX_B32:
  case PTX_U32: *type = REDUCE_U32; return true;
  case PTX_B64:
  case PTX_U64: *type = REDUCE_U64; return true;
  case PTX_S32: *type = orders ? REDUCE_S32 : REDUCE_U32; return true;
  case PTX_S64: *type = orders ? REDUCE_S64 : REDUCE_U64; return true;
  case PTX_F32: *type = REDUCE_F32; return *op == REDUCE_ADD;
  case PTX_F64: *type = REDUCE_F64; return *op == REDUCE_ADD;
  default: return false;
  }
}

// Gives the first operand's registers unknown values that depend on `source`.
static void derive_results(const lowering *at, register_id source) {
  size_t first = at->code->steps.count;
  lower_unknown(at, at->instruction->operand_count, 0);
  for (size_t i = first; i < at->code->steps.count; i++) at->code->steps.items[i].in[0] = source;
}

static void lower_atomic(const lowering *at, bool has_result) {
  step access = access_at(at, has_result, ACCESS_UPDATE, at->instruction->space);
  if (!access.width) lower_refuse(at);
  if (reduction_of(at->instruction, &access.op, &access.type)) access.access = ACCESS_REDUCE;
  lower_observe(at, has_result + 1);
  if (has_result) access.result = flow_new_register(at->code, 64);
  flow_emit(at->code, access);
  if (has_result) derive_results(at, access.result);
}

static void lower_sample(const lowering *at) {
  const ptx_operand *list = lower_operand(at, 1);
  if (list->kind != PTX_LIST || list->count != 2 || list->elements[0].kind != PTX_REGISTER)
    lower_refuse(at);
  register_id handle = lower_source(at, &list->elements[0]);
  flow_emit(at->code, (step){.kind = STEP_SAMPLE, .in = {handle}});
  // The result depends on every other operand.
  ptx_operand operands[8] = {*lower_operand(at, 0), list->elements[1]};
  ptx_instruction rest = *at->instruction;
  if (rest.operand_count > 8) lower_refuse(at);
  for (uint32_t i = 2; i < rest.operand_count; i++) operands[i] = rest.operands[i];
  rest.operands = operands;
  lowering inner = *at;
  inner.instruction = &rest;
  lower_unknown(&inner, 1, 0);
}

static void lower_async_copy(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (ptx_has_any(instruction, PTX_MOD_COMMIT_GROUP, PTX_MOD_MBARRIER)) return;
  const ptx_operand *size = lower_operand(at, 2);
  if (instruction->space != PTX_SHARED || instruction->source_space != PTX_GLOBAL ||
      size->kind != PTX_INTEGER || size->value < 1 || size->value > 16)
    lower_refuse(at);
  step read = access_at(at, 1, ACCESS_READ, PTX_GLOBAL);
  read.width = (uint32_t)size->value;
  flow_emit(at->code, read);
  flow_emit(at->code, access_at(at, 0, ACCESS_WRITE, PTX_SHARED));
  lower_observe(at, 3);
}

static register_id any_up_to(flow *code, int64_t greatest) {
  register_id any = flow_compute(code, STEP_UNKNOWN, 64, 0, 0);
  code->steps.items[code->steps.count - 1].number = greatest;
  return any;
}

// The size is in a register, so the access is to any one of the 16-byte pieces within it.
static void lower_bulk_copy(const lowering *at) {
  enum { PIECE_BITS = 4 };
  flow *code = at->code;
  const ptx_instruction *instruction = at->instruction;
  if (ptx_has_any(instruction, PTX_MOD_COMMIT_GROUP, PTX_MOD_WAIT_GROUP)) return;
  bool reads = instruction->space == PTX_SHARED && instruction->source_space == PTX_GLOBAL;
  bool writes = instruction->space == PTX_GLOBAL && instruction->source_space == PTX_SHARED;
  if (!reads && !writes) lower_refuse(at);
  step access = access_at(at, reads, reads ? ACCESS_READ : ACCESS_WRITE, PTX_GLOBAL);
  register_id shift = flow_constant(code, PIECE_BITS);
  register_id last = flow_convert(code, lower_source(at, lower_operand(at, 2)), 32, false, 64);
  last = flow_compute(code, STEP_SHIFT_RIGHT, 64, last, shift);
  last = flow_compute(code, STEP_SUBTRACT, 64, last, flow_constant(code, 1));
  register_id piece = flow_compute(code, STEP_MINIMUM, 64, any_up_to(code, UINT32_MAX), last);
  piece = flow_compute(code, STEP_SHIFT_LEFT, 64, piece, shift);
  access.in[0] = flow_compute(code, STEP_ADD, 64, access.in[0], piece);
  access.width = 1 << PIECE_BITS;
  flow_emit(code, access);
  flow_emit(code, access_at(at, !reads, ACCESS_UPDATE, PTX_SHARED));
  lower_observe(at, 2);
}

// Barriers and matrix fragments, which live in shared memory even if their address is generic.
static void lower_shared_only(const lowering *at) {
  if (ptx_has(at->instruction, PTX_MOD_CLUSTER)) flow_refuse(at->code, WHY(CLUSTERS));
  bool has_result = !lower_operand(at, 0)->bracketed;
  flow_emit(at->code, access_at(at, has_result, ACCESS_UPDATE, PTX_SHARED));
  lower_observe(at, has_result + 1);
  if (has_result) derive_results(at, 0);
}

static bool matrix_shape(const ptx_instruction *instruction, int *rows, int *columns) {
  static const struct {
    ptx_modifier name;
    int m, n, k;
  } shapes[] = {{PTX_MOD_M16N16K16, 16, 16, 16},
                {PTX_MOD_M32N8K16, 32, 8, 16},
                {PTX_MOD_M8N32K16, 8, 32, 16},
                {PTX_MOD_M16N16K8, 16, 16, 8},
                {PTX_MOD_M8N8K4, 8, 8, 4}};
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
    if (!ptx_has(instruction, shapes[i].name)) continue;
    *rows = ptx_has(instruction, PTX_MOD_B) ? shapes[i].k : shapes[i].m;
    *columns = ptx_has(instruction, PTX_MOD_A) ? shapes[i].k : shapes[i].n;
    return true;
  }
  return false;
}

// A warp moves a whole tile, so the access is to any one of its elements.
static void lower_matrix_transfer(const lowering *at, bool loads) {
  flow *code = at->code;
  const ptx_instruction *instruction = at->instruction;
  int rows, columns;
  step access = access_at(at, loads, loads ? ACCESS_READ : ACCESS_WRITE, instruction->space);
  if (!matrix_shape(instruction, &rows, &columns) || !access.width) lower_refuse(at);
  bool by_rows = ptx_has(instruction, PTX_MOD_ROW);
  int lines = by_rows ? rows : columns, length = by_rows ? columns : rows;
  register_id stride = instruction->operand_count > 2 ? lower_source(at, lower_operand(at, 2))
                                                      : flow_constant(code, length);
  register_id line = any_up_to(code, lines - 1), place = any_up_to(code, length - 1);
  line = flow_compute(code, STEP_MULTIPLY, 64, line, flow_convert(code, stride, 32, true, 64));
  place = flow_compute(code, STEP_ADD, 64, line, place);
  place = flow_compute(code, STEP_MULTIPLY, 64, place, flow_constant(code, access.width));
  access.in[0] = flow_compute(code, STEP_ADD, 64, access.in[0], place);
  flow_emit(code, access);
  if (loads)
    derive_results(at, 0);
  else
    lower_observe(at, 1);
}

void lower_access(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  switch (instruction->opcode) {
  case PTX_OP_LD:
  case PTX_OP_LDU: lower_load(at); break;
  case PTX_OP_ST: lower_store(at); break;
  case PTX_OP_ATOM: lower_atomic(at, true); break;
  case PTX_OP_RED: lower_atomic(at, false); break;
  case PTX_OP_TEX:
  case PTX_OP_TLD4: lower_sample(at); break;
  case PTX_OP_CP: lower_async_copy(at); break;
  case PTX_OP_CP_BULK: lower_bulk_copy(at); break;
  case PTX_OP_MBARRIER:
  case PTX_OP_LDMATRIX: lower_shared_only(at); break;
  case PTX_OP_WMMA:
    if (ptx_has(instruction, PTX_MOD_MMA))
      lower_unknown(at, 1, 0);
    else
      lower_matrix_transfer(at, ptx_has(instruction, PTX_MOD_LOAD));
    break;
  default: lower_refuse(at);
  }
}
