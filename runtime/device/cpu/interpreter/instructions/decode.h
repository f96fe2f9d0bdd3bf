// Turns instructions into steps. Each family of instructions has a file with its actions and its
// decoders. A decoder takes the modifiers that it honours; an instruction with one left over, or
// with an operand that does not fit, becomes a step that faults if it is ever reached.
#pragma once
#include "runtime/device/cpu/interpreter/machine/meanings.h"

enum { TEMPORARY_ROWS = 16 };

// How an instruction takes part in the fusing of a mul and an add.
typedef struct {
  bool keeps_factors; // a mul, whose factors an add will need
  bool is_fused;      // an add or a sub
  bool negated;       // its product has been through neg
  uint8_t operand;    // the one that is the product
  uint32_t product;   // numbers the muls that keep their factors
} contraction;

typedef struct {
  const interpreter_module *module;
  const kernel_image *image;
  routine *routine;
  table constant_rows;
  bool out_of_memory;
  step discarded; // what emit gives when there is no memory

  const ptx_instruction *instruction;
  ptx_type type; // its first
  contraction contraction;
  uint64_t modifiers_left[PTX_MODIFIER_WORDS];
  uint32_t temporaries;
  bool unsupported;
} decoder;

typedef void decoder_rule(decoder *d);

// NULL for want of memory.
routine *routine_decode(const interpreter_module *module, const kernel_image *image,
                        const ptx_function *function);
void routine_free(routine *code);

// order.c: the instructions that can be reached, in an order in which every path to a join comes
// before it and every loop before its exits. The result is from malloc.
uint32_t *order_instructions(const ptx_function *function, size_t *count);
bool falls_through(const ptx_instruction *instruction);

// floating.c: for a routine that is to be interpreted.
void use_host_fma(routine *code);

// contraction.c: one for each instruction, from malloc.
contraction *find_contractions(const ptx_function *function, uint32_t *product_count);

// operand.c
void require(decoder *d, bool condition);
bool take(decoder *d, ptx_modifier modifier);
void take_all(decoder *d, ptx_modifier first, ptx_modifier last);
void expect_operands(decoder *d, uint32_t count);
const ptx_operand *operand_at(decoder *d, uint32_t index);
row_id constant_row(decoder *d, uint64_t value);
row_id register_row(uint32_t index);
row_id temporary_row(decoder *d);
row_id factor_row(const decoder *d, uint32_t which);
row_id source_row(decoder *d, const ptx_operand *operand, ptx_type type);
row_id target_row(decoder *d, const ptx_operand *operand);
row_id input(decoder *d, uint32_t index, ptx_type type);
row_id output(decoder *d);
// The rows of "d" or "d|p". Where there is no p, the second is the sink.
void output_pair(decoder *d, row_id rows[2]);
// The elements of a vector of `count`; a scalar is a vector of one.
const ptx_operand *elements_of(decoder *d, const ptx_operand *operand, uint32_t count);
// The step is valid until the next one is emitted, and decoding an operand may emit one.
step *emit(decoder *d, step_action *action, ptx_type type, row_id out, row_id a, row_id b);
// For "op d, a, b…" with `inputs` operands of one type.
step *emit_plain(decoder *d, step_action *action, ptx_type type, uint32_t inputs);

// What one family lends to the others.
void emit_move(decoder *d, row_id out, row_id a);
void emit_add(decoder *d, row_id out, row_id a, row_id b);
void emit_xor(decoder *d, row_id out, row_id a, row_id b);
void emit_widen(decoder *d, ptx_type type, row_id out, row_id a);
void emit_select(decoder *d, row_id out, row_id a, row_id b, row_id predicate);
void emit_logic(decoder *d, ptx_modifier operation, row_id out, row_id a, row_id b);
void emit_special(decoder *d, row_id out, const ptx_operand *special);
void emit_jump(decoder *d, uint32_t instruction);
// An access of `count` values of `type`, with its address in the first input.
step decode_address(decoder *d, uint32_t index, ptx_space space, ptx_type type, uint32_t count);
void emit_step(decoder *d, const step *whole);
void take_memory_modifiers(decoder *d, uint32_t operands);
// Whether a comparison holds of two integers.
bool comparison_holds(ptx_modifier comparison, int64_t a, int64_t b);
// The result of an atomic operation, or of a reduction across a warp.
uint64_t combine_values(const step *s, ptx_modifier operation, uint64_t old, uint64_t value);

decoder_rule decode_integer, decode_bits, decode_floating, decode_convert, decode_compare;
decoder_rule decode_select, decode_move, decode_cvta, decode_isspacep, decode_load, decode_store;
decoder_rule decode_atomic, decode_fence, decode_copy, decode_mbarrier, decode_texture;
decoder_rule decode_control, decode_collective, decode_barrier, decode_stack, decode_packed;
decoder_rule decode_matrix;
