#include "runtime/ptx/ir.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *name;
  ptx_effect effect;
} opcodes[PTX_OPCODE_COUNT] = {
    {"unknown", PTX_EFFECT_UNKNOWN},
#define OPCODE(NAME, text, effect) {text, PTX_##effect},
#include "runtime/ptx/names.def"
};

static const struct {
  uint32_t bytes;
  ptx_family family;
} types[PTX_TYPE_COUNT] = {
    {0, PTX_BITS},
#define TYPE(NAME, text, bytes, family) {bytes, PTX_##family},
#include "runtime/ptx/names.def"
};

static const char *const specials[PTX_SPECIAL_COUNT] = {
#define SPECIAL(NAME, text) text,
#include "runtime/ptx/names.def"
};

ptx_effect ptx_effect_of(ptx_opcode opcode) {
  return opcodes[opcode].effect;
}

const char *ptx_opcode_name(ptx_opcode opcode) {
  return opcodes[opcode].name;
}

const char *ptx_special_name(ptx_special special) {
  return specials[special];
}

uint32_t ptx_type_bytes(ptx_type type) {
  return types[type].bytes;
}

ptx_family ptx_type_family(ptx_type type) {
  return types[type].family;
}

bool ptx_has_any(const ptx_instruction *instruction, ptx_modifier first, ptx_modifier last) {
  for (ptx_modifier modifier = first; modifier <= last; modifier++)
    if (ptx_has(instruction, modifier)) return true;
  return false;
}

bool ptx_is_marked_read(const ptx_function *function, const ptx_instruction *instruction) {
  if (instruction->opcode != PTX_OP_MOV || instruction->operand_count != 2) return false;
  const ptx_operand *to = &instruction->operands[0], *from = &instruction->operands[1];
  return to->kind == PTX_REGISTER && from->kind == PTX_SPECIAL &&
         (from->index == PTX_SPECIAL_CTAID || from->index == PTX_SPECIAL_NCTAID) &&
         strcmp(function->registers[to->index].name, "mgpu_grid_v1") == 0;
}

uint32_t ptx_parameter_offset(const ptx_function *kernel, size_t index) {
  uint64_t offset = 0;
  for (size_t i = 0;; i++) {
    const ptx_variable *parameter = kernel->parameters[i];
    offset = (offset + parameter->alignment - 1) & -parameter->alignment;
    if (i == index) return (uint32_t)offset;
    offset += parameter->size;
  }
}

uint32_t ptx_parameter_bytes(const ptx_function *kernel, size_t count) {
  if (!count) return 0;
  return ptx_parameter_offset(kernel, count - 1) + (uint32_t)kernel->parameters[count - 1]->size;
}

bool ptx_refuse(ptx_error *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->text, sizeof error->text, format, arguments);
  va_end(arguments);
  return false;
}

bool ptx_constant_bits(const ptx_operand *operand, ptx_type type, uint64_t *bits) {
  union {
    uint64_t bits;
    float single;
    double twice;
  } from = {.bits = (uint64_t)operand->value}, to = {0};
  *bits = from.bits;
  if (operand->kind == PTX_INTEGER) return !from.bits || (type != PTX_F32 && type != PTX_F64);
  if (operand->kind != PTX_FLOAT32 && operand->kind != PTX_FLOAT64) return false;
  if (ptx_type_bytes(type) == (operand->kind == PTX_FLOAT32 ? 4 : 8)) return true;
  if (type == PTX_F32)
    to.single = (float)from.twice;
  else if (type == PTX_F64)
    to.twice = from.single;
  else
    return false;
  *bits = to.bits;
  return true;
}

bool ptx_formats_a_string(const ptx_variable *format) {
  bool converting = false;
  for (uint64_t i = 0; i < format->initial_size; i++) {
    char letter = (char)format->initial[i];
    if (converting && letter == 's') return true;
    converting = converting ? strchr("#0- +.*123456789hlzjtL", letter) != NULL : letter == '%';
  }
  return false;
}

bool ptx_has_result(const ptx_instruction *instruction) {
  ptx_effect effect = ptx_effect_of(instruction->opcode);
  return instruction->operand_count && !instruction->operands->bracketed &&
         (effect == PTX_COMPUTES || effect == PTX_ACCESSES || ptx_has(instruction, PTX_MOD_RED));
}

bool ptx_could_be_fused(const ptx_instruction *instruction) {
  ptx_opcode opcode = instruction->opcode;
  ptx_type type = instruction->types[0];
  return (opcode == PTX_OP_ADD || opcode == PTX_OP_SUB || opcode == PTX_OP_MUL) &&
         !instruction->rounding && type >= PTX_F16 && type <= PTX_BF16X2;
}
