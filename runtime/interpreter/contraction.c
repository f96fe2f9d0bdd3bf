// Finds the muls and adds that ptxas fuses, as its output for sm_90 shows. Neither may have a
// rounding modifier. Every use of the product, perhaps through mov and neg, must be as one operand
// of such an add or sub in the mul's own basic block. Of two products, an add fuses the first.
#include "runtime/interpreter/decode.h"

typedef struct {
  uint32_t writes, reads, fusable_reads;
  uint32_t mul; // 1 + the instruction whose product it holds
  uint32_t block;
  bool negated;
} register_facts;

typedef struct {
  bool begins_block;
  bool must_round; // a mul with a use that cannot be fused
} instruction_facts;

typedef struct {
  const ptx_function *function;
  register_facts *registers;
  instruction_facts *instructions;
} analysis;

static void count_uses(analysis *a, const ptx_operand *operand, bool written) {
  if (operand->kind == PTX_REGISTER && written && !operand->bracketed)
    a->registers[operand->index].writes++;
  else if (operand->kind == PTX_REGISTER)
    a->registers[operand->index].reads++;
  else if (operand->kind == PTX_LABEL)
    a->instructions[operand->index].begins_block = true;
  else if (operand->kind >= PTX_VECTOR)
    for (uint32_t i = 0; i < operand->count; i++) count_uses(a, &operand->elements[i], written);
}

static bool is_unrounded(const ptx_instruction *instruction) {
  ptx_type type = instruction->types[0];
  return (ptx_type_family(type) == PTX_FLOATING || type == PTX_F16X2 || type == PTX_BF16X2) &&
         !instruction->rounding && instruction->operand_count == 3;
}

static register_facts *facts_of(const analysis *a, const ptx_instruction *instruction, uint32_t i) {
  const ptx_operand *operand = &instruction->operands[i];
  return operand->kind == PTX_REGISTER ? &a->registers[operand->index] : NULL;
}

static register_facts *product_in(const analysis *a, const ptx_instruction *instruction, uint32_t i,
                                  uint32_t block) {
  register_facts *facts = facts_of(a, instruction, i);
  if (!facts || !facts->mul || facts->block != block) return NULL;
  const ptx_instruction *mul = &a->function->instructions[facts->mul - 1];
  bool agrees = instruction->types[0] == mul->types[0] &&
                ptx_has(instruction, PTX_MOD_FTZ) == ptx_has(mul, PTX_MOD_FTZ);
  return agrees || instruction->opcode == PTX_OP_MOV ? facts : NULL;
}

static bool is_sum(const ptx_instruction *instruction) {
  return (instruction->opcode == PTX_OP_ADD || instruction->opcode == PTX_OP_SUB) &&
         is_unrounded(instruction);
}

static void follow_product(analysis *a, uint32_t index, uint32_t block) {
  const ptx_instruction *instruction = &a->function->instructions[index];
  ptx_opcode opcode = instruction->opcode;
  if (is_sum(instruction)) {
    register_facts *left = product_in(a, instruction, 1, block);
    register_facts *right = product_in(a, instruction, 2, block);
    if (left && right && left->mul == right->mul) return;
    if (left) left->fusable_reads++;
    if (right) right->fusable_reads++;
    return;
  }
  register_facts *to = instruction->operand_count >= 2 ? facts_of(a, instruction, 0) : NULL;
  if (!to || to->writes != 1 || instruction->guard) return;
  to->block = block;
  if (opcode == PTX_OP_MUL && is_unrounded(instruction) && !ptx_has(instruction, PTX_MOD_SAT))
    to->mul = index + 1;
  register_facts *from =
      opcode == PTX_OP_MOV || opcode == PTX_OP_NEG ? product_in(a, instruction, 1, block) : NULL;
  if (!from) return;
  from->fusable_reads++;
  to->mul = from->mul;
  to->negated = from->negated != (opcode == PTX_OP_NEG);
}

static void analyse(analysis *a) {
  const ptx_function *function = a->function;
  for (size_t i = 0; i < function->instruction_count; i++) {
    const ptx_instruction *instruction = &function->instructions[i];
    for (uint32_t j = 0; j < instruction->operand_count; j++)
      count_uses(a, &instruction->operands[j], j == 0);
  }
  for (uint32_t i = 0, block = 0; i < function->instruction_count; i++) {
    block += a->instructions[i].begins_block;
    follow_product(a, i, block);
    ptx_opcode opcode = function->instructions[i].opcode;
    block += ptx_effect_of(opcode) == PTX_JUMPS && opcode != PTX_OP_CALL;
  }
  for (size_t i = 0; i < function->register_count; i++) {
    const register_facts *facts = &a->registers[i];
    if (facts->mul && facts->reads != facts->fusable_reads)
      a->instructions[facts->mul - 1].must_round = true;
  }
}

static void fuse(const analysis *a, size_t index, contraction *found, uint32_t *product_count) {
  for (uint8_t operand = 1; operand <= 2; operand++) {
    const register_facts *facts = facts_of(a, &a->function->instructions[index], operand);
    if (!facts || !facts->mul || a->instructions[facts->mul - 1].must_round) continue;
    contraction *mul = &found[facts->mul - 1];
    if (!mul->keeps_factors)
      *mul = (contraction){.keeps_factors = true, .product = (*product_count)++};
    found[index] = (contraction){
        .is_fused = true, .negated = facts->negated, .operand = operand, .product = mul->product};
    return;
  }
}

contraction *find_contractions(const ptx_function *function, uint32_t *product_count) {
  size_t count = function->instruction_count;
  analysis a = {function, calloc(function->register_count + 1, sizeof *a.registers),
                calloc(count, sizeof *a.instructions)};
  contraction *found = a.registers && a.instructions ? calloc(count, sizeof *found) : NULL;
  if (found && function->module->contracts) {
    analyse(&a);
    for (size_t i = 0; i < count; i++)
      if (is_sum(&function->instructions[i])) fuse(&a, i, found, product_count);
  }
  free(a.registers);
  free(a.instructions);
  return found;
}
