// Instructions that only compute. Whatever is not spelled out here has an unknown result.
#include "runtime/footprint/lower/lower.h"

static register_id source(const lowering *at, uint32_t index) {
  return lower_source(at, lower_operand(at, index));
}

static int bits_of(const lowering *at) {
  return type_bits(at->instruction->types[0]);
}

static bool is_signed(ptx_type type) {
  return ptx_type_family(type) == PTX_SIGNED;
}

static bool is_integer(ptx_type type) {
  return type != PTX_NO_TYPE && ptx_type_family(type) <= PTX_SIGNED && type_bits(type) <= 64;
}

static int register_bits(const lowering *at, register_id named) {
  return at->code->registers.items[named].bits;
}

// A step of the instruction's own type.
static register_id apply(const lowering *at, step_kind kind, register_id a, register_id b) {
  register_id result = flow_compute(at->code, kind, bits_of(at), a, b);
  at->code->steps.items[at->code->steps.count - 1].is_signed = is_signed(at->instruction->types[0]);
  if (kind == STEP_LESS || kind == STEP_EQUAL) at->code->registers.items[result].bits = 1;
  return result;
}

static register_id constant(const lowering *at, int64_t value) {
  return flow_constant(at->code, value);
}

// Writes a value of `bits` to an operand, whose register may be wider only if `extends`.
static void assign(const lowering *at, const ptx_operand *operand, register_id value, int bits,
                   bool extends) {
  flow *code = at->code;
  step made = {.kind = STEP_MOVE, .bits = (uint8_t)bits, .in = {value}};
  made.result = lower_destination(at, operand);
  if (operand->kind == PTX_SINK) return;
  if (register_bits(at, made.result) != bits) {
    if (!extends || register_bits(at, made.result) < bits) lower_refuse(at);
    made.kind = STEP_CONVERT;
    made.is_signed = is_signed(at->instruction->types[0]);
  }
  flow_emit(code, made);
}

// The instruction's last step can write the destination itself.
static void finish(const lowering *at, register_id value, int bits) {
  flow *code = at->code;
  const ptx_operand *operand = lower_operand(at, 0);
  register_id destination = lower_destination(at, operand);
  step *last = code->steps.count ? &code->steps.items[code->steps.count - 1] : NULL;
  bool temporary = value >= at->first_register + at->function->register_count;
  if (temporary && last && last->result == value && register_bits(at, destination) == bits)
    last->result = destination;
  else
    assign(at, operand, value, bits, false);
}

static register_id negate_predicate(const lowering *at, register_id predicate) {
  return flow_compute(at->code, STEP_XOR, 1, predicate, constant(at, 1));
}

static register_id compare(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  register_id a = source(at, 1), b = source(at, 2);
  if (!is_integer(instruction->types[0])) return flow_compute(at->code, STEP_UNKNOWN, 1, a, b);
  switch (instruction->comparison) {
  case PTX_MOD_EQ: return apply(at, STEP_EQUAL, a, b);
  case PTX_MOD_NE: return negate_predicate(at, apply(at, STEP_EQUAL, a, b));
  case PTX_MOD_LT: return apply(at, STEP_LESS, a, b);
  case PTX_MOD_GT: return apply(at, STEP_LESS, b, a);
  case PTX_MOD_GE: return negate_predicate(at, apply(at, STEP_LESS, a, b));
  case PTX_MOD_LE: return negate_predicate(at, apply(at, STEP_LESS, b, a));
  default: lower_refuse(at);
  }
}

static register_id combine_predicate(const lowering *at, register_id test) {
  switch (at->instruction->operation) {
  case PTX_MOD_NONE: return test;
  case PTX_MOD_AND: return flow_compute(at->code, STEP_AND, 1, test, source(at, 3));
  case PTX_MOD_OR: return flow_compute(at->code, STEP_OR, 1, test, source(at, 3));
  case PTX_MOD_XOR: return flow_compute(at->code, STEP_XOR, 1, test, source(at, 3));
  default: lower_refuse(at);
  }
}

static void lower_setp(const lowering *at) {
  const ptx_operand *destination = lower_operand(at, 0);
  if (ptx_type_family(at->instruction->types[0]) == PTX_PACKED) {
    lower_unknown(at, 1, 0);
    return;
  }
  register_id test = compare(at), first = combine_predicate(at, test);
  if (destination->kind != PTX_PAIR) {
    finish(at, first, 1);
    return;
  }
  register_id second = combine_predicate(at, negate_predicate(at, test));
  assign(at, &destination->elements[0], first, 1, false);
  assign(at, &destination->elements[1], second, 1, false);
}

static void lower_pack(const lowering *at, const ptx_operand *pieces) {
  int bits = bits_of(at), each = bits / (int)pieces->count;
  register_id sum = constant(at, 0);
  for (uint32_t i = 0; i < pieces->count; i++) {
    register_id piece = lower_source(at, &pieces->elements[i]);
    piece = flow_convert(at->code, piece, each, false, bits);
    piece = apply(at, STEP_SHIFT_LEFT, piece, constant(at, (int64_t)i * each));
    sum = apply(at, STEP_ADD, sum, piece);
  }
  finish(at, sum, bits);
}

static void lower_unpack(const lowering *at, const ptx_operand *pieces) {
  int bits = bits_of(at), each = bits / (int)pieces->count;
  register_id whole = apply(at, STEP_MOVE, source(at, 1), 0);
  for (uint32_t i = 0; i < pieces->count; i++) {
    register_id piece =
        i ? apply(at, STEP_SHIFT_RIGHT, whole, constant(at, (int64_t)i * each)) : whole;
    assign(at, &pieces->elements[i], flow_convert(at->code, piece, bits, false, each), each, true);
  }
}

static bool lower_move(const lowering *at) {
  const ptx_operand *to = lower_operand(at, 0), *from = lower_operand(at, 1);
  const ptx_operand *pieces = to->kind == PTX_VECTOR ? to : from->kind == PTX_VECTOR ? from : NULL;
  if (!bits_of(at) || bits_of(at) > 64 || at->instruction->vector > 1) return false;
  if (!pieces) {
    bool is_float = ptx_type_family(at->instruction->types[0]) == PTX_FLOATING;
    if (is_float && from->kind == PTX_INTEGER) return false;
    finish(at, lower_source(at, from), bits_of(at));
    return true;
  }
  if (to->kind == from->kind || !pieces->count || bits_of(at) / (int)pieces->count < 8)
    return false;
  (pieces == to ? lower_unpack : lower_pack)(at, pieces);
  return true;
}

static void lower_cvta(const lowering *at) {
  ptx_space space = at->instruction->space;
  register_id address = source(at, 1);
  if (space == PTX_SHARED || space == PTX_LOCAL) {
    address = apply(at, STEP_WINDOW, address, 0);
    step *made = &at->code->steps.items[at->code->steps.count - 1];
    made->space = space;
    made->number = ptx_has(at->instruction, PTX_MOD_TO) ? -1 : 1;
  }
  if (bits_of(at) != 64) lower_refuse(at);
  finish(at, address, 64);
}

static bool lower_cvt(const lowering *at) {
  const ptx_type *types = at->instruction->types;
  if (!is_integer(types[1]) || at->instruction->operand_count != 2) return false;
  register_id value =
      flow_convert(at->code, source(at, 1), type_bits(types[1]), is_signed(types[1]), bits_of(at));
  if (register_bits(at, lower_destination(at, lower_operand(at, 0))) == bits_of(at))
    finish(at, value, bits_of(at));
  else
    assign(at, lower_operand(at, 0), value, bits_of(at), true);
  return true;
}

static bool lower_product(const lowering *at, bool adds, bool of_24_bits) {
  const ptx_instruction *instruction = at->instruction;
  bool sign = is_signed(instruction->types[0]), widens = ptx_has(instruction, PTX_MOD_WIDE);
  bool high = ptx_has(instruction, PTX_MOD_HI);
  int bits = bits_of(at) * (widens ? 2 : 1), read_bits = of_24_bits ? 24 : bits_of(at);
  if (bits > 64 || (of_24_bits && high)) return false;
  register_id a = source(at, 1), b = source(at, 2);
  if (read_bits < bits) {
    a = flow_convert(at->code, a, read_bits, sign, bits);
    b = flow_convert(at->code, b, read_bits, sign, bits);
  }
  register_id product = high ? apply(at, STEP_MULTIPLY_HIGH, a, b)
                             : flow_compute(at->code, STEP_MULTIPLY, bits, a, b);
  if (adds) product = flow_compute(at->code, STEP_ADD, bits, product, source(at, 3));
  finish(at, product, bits);
  return true;
}

// The position and the length of a bit field, if they are literals that keep it in the register.
static bool field_at(const lowering *at, uint32_t index, int *position, int *length) {
  const ptx_operand *first = lower_operand(at, index), *second = lower_operand(at, index + 1);
  if (first->kind != PTX_INTEGER || second->kind != PTX_INTEGER) return false;
  *position = (int)(first->value & 0xff);
  *length = (int)(second->value & 0xff);
  return *length > 0 && *length < bits_of(at) && *position + *length <= bits_of(at);
}

static bool lower_field(const lowering *at, bool inserts) {
  int position, length;
  if (!field_at(at, inserts ? 3 : 2, &position, &length)) return false;
  uint64_t mask = (UINT64_C(1) << length) - 1;
  register_id field = source(at, 1);
  if (inserts) {
    field = apply(at, STEP_AND, field, constant(at, (int64_t)mask));
    field = apply(at, STEP_SHIFT_LEFT, field, constant(at, position));
    register_id rest =
        apply(at, STEP_AND, source(at, 2), constant(at, (int64_t) ~(mask << position)));
    field = apply(at, STEP_ADD, field, rest);
  } else {
    if (is_signed(at->instruction->types[0])) return false;
    field = apply(at, STEP_SHIFT_RIGHT, field, constant(at, position));
    field = apply(at, STEP_AND, field, constant(at, (int64_t)mask));
  }
  finish(at, field, bits_of(at));
  return true;
}

static step_kind binary_step(ptx_opcode opcode) {
  switch (opcode) {
  case PTX_OP_ADD: return STEP_ADD;
  case PTX_OP_SUB: return STEP_SUBTRACT;
  case PTX_OP_DIV: return STEP_DIVIDE;
  case PTX_OP_REM: return STEP_REMAINDER;
  case PTX_OP_SHL: return STEP_SHIFT_LEFT;
  case PTX_OP_SHR: return STEP_SHIFT_RIGHT;
  case PTX_OP_AND: return STEP_AND;
  case PTX_OP_OR: return STEP_OR;
  case PTX_OP_XOR: return STEP_XOR;
  case PTX_OP_MIN: return STEP_MINIMUM;
  case PTX_OP_MAX: return STEP_MAXIMUM;
  default: return STEP_UNKNOWN;
  }
}

static register_id unary_result(const lowering *at) {
  switch (at->instruction->opcode) {
  case PTX_OP_NEG: return apply(at, STEP_SUBTRACT, constant(at, 0), source(at, 1));
  case PTX_OP_NOT:
    if (bits_of(at) == 1) return negate_predicate(at, source(at, 1));
    return apply(at, STEP_SUBTRACT, constant(at, -1), source(at, 1));
  case PTX_OP_ABS: {
    register_id a = source(at, 1);
    return apply(at, STEP_MAXIMUM, a, apply(at, STEP_SUBTRACT, constant(at, 0), a));
  }
  default: return 0;
  }
}

static bool lower_integer(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (!is_integer(instruction->types[0]) || ptx_has(instruction, PTX_MOD_SAT) ||
      ptx_has(instruction, PTX_MOD_RELU))
    return false;
  switch (instruction->opcode) {
  case PTX_OP_CVT: return lower_cvt(at);
  case PTX_OP_MUL: return lower_product(at, false, false);
  case PTX_OP_MAD: return lower_product(at, true, false);
  case PTX_OP_MUL24: return lower_product(at, false, true);
  case PTX_OP_MAD24: return lower_product(at, true, true);
  case PTX_OP_BFE: return lower_field(at, false);
  case PTX_OP_BFI: return lower_field(at, true);
  default: break;
  }
  step_kind kind = binary_step(instruction->opcode);
  if (kind != STEP_UNKNOWN && instruction->operand_count != 3) return false;
  register_id result =
      kind == STEP_UNKNOWN ? unary_result(at) : apply(at, kind, source(at, 1), source(at, 2));
  if (result) finish(at, result, bits_of(at));
  return result;
}

void lower_arithmetic(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (ptx_has(instruction, PTX_MOD_CC)) lower_observe(at, 1); // through the carry
  switch (instruction->opcode) {
  case PTX_OP_ALLOCA: flow_refuse(at->code, WHY(ALLOCA));
  case PTX_OP_SETP: lower_setp(at); return;
  case PTX_OP_CVTA: lower_cvta(at); return;
  case PTX_OP_POPC:
  case PTX_OP_CLZ: lower_unknown(at, 1, bits_of(at)); return;
  case PTX_OP_MOV:
    if (lower_move(at)) return;
    break;
  case PTX_OP_SELP:
    if (!is_integer(instruction->types[0])) break;
    finish(at, flow_select(at->code, bits_of(at), source(at, 1), source(at, 2), source(at, 3)),
           bits_of(at));
    return;
  default:
    if (lower_integer(at)) return;
  }
  lower_unknown(at, 1, 0);
}
