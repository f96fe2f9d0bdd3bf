// Finds the muls and adds that ptxas fuses, as its output for sm_90 shows. Neither may have a
// rounding modifier. Every use of the product, perhaps through mov and neg, must be as one operand
// of such an add or sub in the mul's own basic block. Of two products, an add fuses the first.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"

typedef struct {
  uint32_t mul; // 1 + the instruction that made it, or 0 for a value that is no product
  bool negated;
} product;

typedef struct {
  product holds;
  uint32_t written_in; // the last block to write it; blocks count from 1
  bool crosses_blocks; // some block reads it without having written it
} register_facts;

typedef struct {
  uint32_t block;
  uint32_t other_uses; // of a mul: those that cannot be fused, or may come in another block
  product addends[2];  // of an add or a sub
} instruction_facts;

typedef struct {
  const ptx_function *function;
  register_facts *registers;
  instruction_facts *instructions;
  uint32_t block;
} analysis;

typedef void register_visitor(analysis *a, register_facts *facts);

static void visit(analysis *a, const ptx_operand *operand, register_visitor *visitor) {
  if (operand->kind == PTX_REGISTER) visitor(a, &a->registers[operand->index]);
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    visit(a, &operand->elements[i], visitor);
}

// A guarded write keeps the old value in some threads, and so reads it too.
static void visit_all(analysis *a, const ptx_instruction *instruction, register_visitor *read,
                      register_visitor *write) {
  bool writes = instruction->operand_count && !instruction->operands[0].bracketed;
  for (uint32_t i = writes && !instruction->guard; read && i < instruction->operand_count; i++)
    visit(a, &instruction->operands[i], read);
  if (writes) visit(a, &instruction->operands[0], write);
}

static void number_blocks(analysis *a) {
  const ptx_instruction *code = a->function->instructions;
  size_t count = a->function->instruction_count;
  for (size_t i = 0; i + 1 < count; i++) {
    if (ptx_effect_of(code[i].opcode) != PTX_JUMPS || code[i].opcode == PTX_OP_CALL) continue;
    a->instructions[i + 1].block = 1;
    if (code[i].opcode == PTX_OP_BRA) a->instructions[code[i].operands[0].index].block = 1;
    for (uint32_t j = 0; code[i].opcode == PTX_OP_BRX && j < code[i].operands[1].count; j++)
      a->instructions[code[i].operands[1].elements[j].index].block = 1;
  }
  a->instructions[0].block = 1;
  for (size_t i = 1; i < count; i++) a->instructions[i].block += a->instructions[i - 1].block;
}

static void note_crossing(analysis *a, register_facts *facts) {
  facts->crosses_blocks |= facts->written_in != a->block;
}

static product held(const analysis *a, const register_facts *facts) {
  return facts->written_in == a->block ? facts->holds : (product){0};
}

static void note_other_use(analysis *a, register_facts *facts) {
  if (held(a, facts).mul) a->instructions[facts->holds.mul - 1].other_uses++;
}

static void overwrite(analysis *a, register_facts *facts) {
  if (held(a, facts).mul) a->instructions[facts->holds.mul - 1].other_uses -= facts->crosses_blocks;
  facts->holds = (product){0};
  facts->written_in = a->block;
}

static bool is_unrounded(const ptx_instruction *instruction, ptx_opcode opcode) {
  return instruction->opcode == opcode && is_real(instruction->types[0]) &&
         !instruction->rounding && instruction->operand_count == 3;
}

static product product_in(const analysis *a, const ptx_instruction *instruction, uint32_t index) {
  const ptx_operand *operand = &instruction->operands[index];
  product found =
      operand->kind == PTX_REGISTER ? held(a, &a->registers[operand->index]) : (product){0};
  if (!found.mul || instruction->opcode == PTX_OP_MOV) return found;
  const ptx_instruction *mul = &a->function->instructions[found.mul - 1];
  bool agrees = instruction->types[0] == mul->types[0] &&
                ptx_has(instruction, PTX_MOD_FTZ) == ptx_has(mul, PTX_MOD_FTZ);
  return agrees ? found : (product){0};
}

static void follow_sum(analysis *a, const ptx_instruction *sum, product addends[2]) {
  product found[2] = {product_in(a, sum, 1), product_in(a, sum, 2)};
  for (int i = 0; i < 2; i++)
    if (found[i].mul && found[0].mul != found[1].mul)
      addends[i] = found[i];
    else
      visit(a, &sum->operands[1 + i], note_other_use);
  if (sum->guard) visit(a, &sum->operands[0], note_other_use);
  visit_all(a, sum, NULL, overwrite);
}

static void follow(analysis *a, uint32_t index) {
  const ptx_instruction *instruction = &a->function->instructions[index];
  ptx_opcode opcode = instruction->opcode;
  if (is_unrounded(instruction, PTX_OP_ADD) || is_unrounded(instruction, PTX_OP_SUB)) {
    follow_sum(a, instruction, a->instructions[index].addends);
    return;
  }
  bool assigns = instruction->operand_count >= 2 && !instruction->guard &&
                 instruction->operands[0].kind == PTX_REGISTER &&
                 !instruction->operands[0].bracketed;
  product result = {0};
  if (assigns && (opcode == PTX_OP_MOV || opcode == PTX_OP_NEG))
    result = product_in(a, instruction, 1);
  result.negated ^= opcode == PTX_OP_NEG;
  visit_all(a, instruction, result.mul ? NULL : note_other_use, overwrite);
  if (assigns && is_unrounded(instruction, PTX_OP_MUL) && !ptx_has(instruction, PTX_MOD_SAT))
    result.mul = index + 1;
  if (!result.mul) return;
  register_facts *to = &a->registers[instruction->operands[0].index];
  to->holds = result;
  a->instructions[result.mul - 1].other_uses += to->crosses_blocks;
}

static void analyse(analysis *a) {
  const ptx_function *function = a->function;
  number_blocks(a);
  for (uint32_t i = 0; i < function->instruction_count; i++) {
    a->block = a->instructions[i].block;
    visit_all(a, &function->instructions[i], note_crossing, overwrite);
  }
  for (uint32_t i = 0; i < function->instruction_count; i++) {
    a->block = a->instructions[i].block;
    follow(a, i);
  }
}

static void fuse(const analysis *a, size_t index, contraction *found, uint32_t *product_count) {
  for (uint8_t operand = 1; operand <= 2; operand++) {
    product addend = a->instructions[index].addends[operand - 1];
    if (!addend.mul || a->instructions[addend.mul - 1].other_uses) continue;
    contraction *mul = &found[addend.mul - 1];
    if (!mul->keeps_factors)
      *mul = (contraction){.keeps_factors = true, .product = (*product_count)++};
    found[index] = (contraction){
        .is_fused = true, .negated = addend.negated, .operand = operand, .product = mul->product};
    return;
  }
}

contraction *find_contractions(const ptx_function *function, uint32_t *product_count) {
  size_t count = function->instruction_count;
  analysis a = {function, calloc(function->register_count + 1, sizeof *a.registers),
                calloc(count, sizeof *a.instructions), 0};
  contraction *found = a.registers && a.instructions ? calloc(count, sizeof *found) : NULL;
  if (found && function->module->contracts) {
    analyse(&a);
    for (size_t i = 0; i < count; i++) fuse(&a, i, found, product_count);
  }
  free(a.registers);
  free(a.instructions);
  return found;
}
