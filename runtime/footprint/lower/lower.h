// Shared by the files that turn PTX instructions into steps. An instruction whose operands are not
// of the expected number and kind makes the kernel opaque.
#pragma once
#include "runtime/footprint/lower/flow.h"

// One inlined copy of a function.
typedef struct lowering lowering;
struct lowering {
  flow *code;
  const lowering *caller;
  const ptx_function *function;
  const ptx_instruction *instruction;
  register_id first_register;
  uint32_t first_label;                       // one for each instruction, then the end
  uint32_t *parameters, *results, *variables; // their objects
};

_Noreturn void lower_refuse(const lowering *at);

const ptx_operand *lower_operand(const lowering *at, uint32_t index);
register_id lower_source(const lowering *at, const ptx_operand *operand);
register_id lower_destination(const lowering *at, const ptx_operand *operand);

// The base register of a bracketed address.
register_id lower_address(const lowering *at, const ptx_operand *operand, int64_t *offset);

// Gives each register of the first operand an unknown function of the operands from `first_input`
// on. The result is at most `greatest`, unless that is 0.
void lower_unknown(const lowering *at, uint32_t first_input, int64_t greatest);

// Notes that the operands from `first` on have effects.
void lower_observe(const lowering *at, uint32_t first);

void lower_arithmetic(const lowering *at); // lower_arithmetic.c
void lower_access(const lowering *at);     // lower_access.c

static inline int type_bits(ptx_type type) {
  return type == PTX_PRED ? 1 : 8 * (int)ptx_type_bytes(type);
}
