#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"

static void do_nothing(warp *w, const step *s) {
  (void)w;
  (void)s;
}

static void refuse(warp *w, const step *s) {
  machine_fault(w, s, (uint32_t)__builtin_ctz(w->mask), INTERPRETER_UNSUPPORTED,
                "CPU devices lack this instruction");
}

static void decode_hint(decoder *d) {
  memset(d->modifiers_left, 0, sizeof d->modifiers_left);
}

static void decode_arithmetic(decoder *d) {
  bool packed = ptx_type_family(d->type) == PTX_PACKED;
  (is_real(d->type) ? decode_floating : packed ? decode_packed : decode_integer)(d);
}

static decoder_rule *rule_for(ptx_opcode opcode) {
  // clang-format off
  switch (opcode) {
  case PTX_OP_ABS: case PTX_OP_ADD: case PTX_OP_DIV: case PTX_OP_MAD: case PTX_OP_MAX:
  case PTX_OP_MIN: case PTX_OP_MUL: case PTX_OP_NEG: case PTX_OP_SUB:
    return decode_arithmetic;
  case PTX_OP_ADDC: case PTX_OP_DP2A: case PTX_OP_DP4A: case PTX_OP_MAD24: case PTX_OP_MADC:
  case PTX_OP_MUL24: case PTX_OP_REM: case PTX_OP_SAD: case PTX_OP_SUBC:
    return decode_integer;
  case PTX_OP_AND: case PTX_OP_BFE: case PTX_OP_BFI: case PTX_OP_BFIND: case PTX_OP_BMSK:
  case PTX_OP_BREV: case PTX_OP_CLZ: case PTX_OP_CNOT: case PTX_OP_FNS: case PTX_OP_LOP3:
  case PTX_OP_NOT: case PTX_OP_OR: case PTX_OP_POPC: case PTX_OP_PRMT: case PTX_OP_SHF:
  case PTX_OP_SHL: case PTX_OP_SHR: case PTX_OP_SZEXT: case PTX_OP_XOR:
    return decode_bits;
  case PTX_OP_COPYSIGN: case PTX_OP_COS: case PTX_OP_EX2: case PTX_OP_FMA: case PTX_OP_LG2:
  case PTX_OP_RCP: case PTX_OP_RSQRT: case PTX_OP_SIN: case PTX_OP_SQRT: case PTX_OP_TANH:
  case PTX_OP_TESTP:
    return decode_floating;
  case PTX_OP_BRA: case PTX_OP_BRKPT: case PTX_OP_BRX: case PTX_OP_CALL: case PTX_OP_EXIT:
  case PTX_OP_NANOSLEEP: case PTX_OP_RET: case PTX_OP_TRAP:
    return decode_control;
  case PTX_OP_ACTIVEMASK: case PTX_OP_ELECT: case PTX_OP_MATCH: case PTX_OP_REDUX:
  case PTX_OP_SHFL: case PTX_OP_VOTE:
    return decode_collective;
  case PTX_OP_CREATEPOLICY: case PTX_OP_GRIDDEPCONTROL: case PTX_OP_PREFETCH: case PTX_OP_PREFETCHU:
    return decode_hint;
  case PTX_OP_ALLOCA: case PTX_OP_STACKRESTORE: case PTX_OP_STACKSAVE: return decode_stack;
  case PTX_OP_ATOM: case PTX_OP_RED: return decode_atomic;
  case PTX_OP_BAR: case PTX_OP_BARRIER: return decode_barrier;
  case PTX_OP_CP: case PTX_OP_CP_BULK: return decode_copy;
  case PTX_OP_CVT: return decode_convert;
  case PTX_OP_CVTA: return decode_cvta;
  case PTX_OP_FENCE: case PTX_OP_MEMBAR: return decode_fence;
  case PTX_OP_ISSPACEP: return decode_isspacep;
  case PTX_OP_LD: case PTX_OP_LDU: return decode_load;
  case PTX_OP_MBARRIER: return decode_mbarrier;
  case PTX_OP_MOV: return decode_move;
  case PTX_OP_SELP: case PTX_OP_SLCT: return decode_select;
  case PTX_OP_SET: case PTX_OP_SETP: return decode_compare;
  case PTX_OP_ST: return decode_store;
  case PTX_OP_TEX: case PTX_OP_TLD4: return decode_texture;
  case PTX_OP_WMMA: return decode_matrix;
  default: return opcode >= PTX_OP_VABSDIFF2 && opcode <= PTX_OP_VSUB4 ? decode_packed : NULL;
  }
  // clang-format on
}

// Makes one instruction of the steps from `first` on, and returns the first.
static step *close_instruction(decoder *d, size_t first) {
  if (d->routine->steps.count == first)
    emit(d, do_nothing, PTX_NO_TYPE, SINK_ROW, 0, 0)->role = STEP_IDLE;
  if (d->out_of_memory) return &d->discarded;
  step *begins = &d->routine->steps.items[first];
  begins->length = (uint16_t)(d->routine->steps.count - first);
  return begins;
}

static void decode_instruction(decoder *d, const ptx_instruction *instruction) {
  size_t first = d->routine->steps.count;
  decoder_rule *rule = instruction->unknown ? NULL : rule_for(instruction->opcode);
  d->instruction = instruction;
  d->type = instruction->types[0];
  d->temporaries = 0;
  d->unsupported = !rule;
  memcpy(d->modifiers_left, instruction->modifiers, sizeof d->modifiers_left);
  if (rule) rule(d);
  for (int i = 0; i < PTX_MODIFIER_WORDS; i++) require(d, !d->modifiers_left[i]);
  if (d->unsupported) {
    d->routine->steps.count = first;
    emit(d, refuse, PTX_NO_TYPE, SINK_ROW, 0, 0)->role = STEP_REFUSAL;
  }
  step *begins = close_instruction(d, first);
  begins->counted = true;
  if (!instruction->guard) return;
  begins->guard = register_row(instruction->guard->index);
  begins->guard_negated = instruction->guard->negated;
}

static void decode_in_order(decoder *d, const uint32_t *order, size_t count,
                            const contraction *contractions) {
  routine *code = d->routine;
  for (size_t i = 0; i < count && !d->out_of_memory; i++) {
    uint32_t index = order[i];
    const ptx_instruction *instruction = &code->function->instructions[index];
    code->starts[index] = (uint32_t)code->steps.count;
    d->contraction = contractions[index];
    decode_instruction(d, instruction);
    if (falls_through(instruction) && (i + 1 == count || order[i + 1] != index + 1)) {
      size_t first = code->steps.count;
      emit_jump(d, index + 1);
      close_instruction(d, first);
    }
  }
}

routine *routine_decode(const interpreter_module *module, const kernel_image *image,
                        const ptx_function *function) {
  routine *code = calloc(1, sizeof *code);
  if (!code) return NULL;
  code->function = function;
  code->starts = calloc(function->instruction_count, sizeof *code->starts);
  size_t count = 0;
  uint32_t products = 0;
  uint32_t *order = order_instructions(function, &count);
  contraction *contractions = find_contractions(function, &products);
  code->row_count = register_row((uint32_t)function->register_count + 2 * products) / 2;
  decoder d = {.module = module, .image = image, .routine = code};
  d.out_of_memory = !code->starts || !order || !contractions || !layout_stack(code);
  if (!d.out_of_memory) decode_in_order(&d, order, count, contractions);
  free(order);
  free(contractions);
  table_clear(&d.constant_rows, NULL);
  if (!d.out_of_memory) return code;
  routine_free(code);
  return NULL;
}

void routine_free(routine *code) {
  LIST_FREE(code->steps);
  LIST_FREE(code->constants);
  LIST_FREE(code->addresses);
  free(code->starts);
  free(code->offsets);
  free(code);
}
