// Parsed PTX, with every name resolved. It is immutable once ptx_kernel has returned it, and lives
// as long as its program.
//
// Nothing that could matter is dropped: an instruction with an opcode, modifier or operand that is
// not understood has `unknown` set, and so has a function with such a directive. The reader checks
// syntax and names, and the operands of bra, brx and call. It does not check that the operands of
// other instructions are of the right number or kind.
#pragma once
#include "runtime/ptx/program.h"

typedef enum {
  PTX_OP_UNKNOWN,
#define OPCODE(NAME, text, effect) PTX_OP_##NAME,
#include "runtime/ptx/names.def"
  PTX_OPCODE_COUNT
} ptx_opcode;

typedef enum {
  PTX_EFFECT_UNKNOWN,
  PTX_COMPUTES, // writes the registers of its first operand, perhaps from other threads' registers
  PTX_ACCESSES, // reads or writes memory
  PTX_JUMPS,
  PTX_WAITS,  // block barriers, sleeps and hints: bar.red writes a register, the rest nothing
  PTX_ORDERS, // fences
} ptx_effect;

typedef enum {
  PTX_NO_TYPE,
#define TYPE(NAME, text, bytes, family) PTX_##NAME,
#include "runtime/ptx/names.def"
  PTX_TYPE_COUNT
} ptx_type;

typedef enum { PTX_BITS, PTX_UNSIGNED, PTX_SIGNED, PTX_FLOATING, PTX_PACKED } ptx_family;

typedef enum {
  PTX_MOD_NONE,
#define MODIFIER(NAME, text) PTX_MOD_##NAME,
#include "runtime/ptx/names.def"
  PTX_MODIFIER_COUNT
} ptx_modifier;

typedef enum {
#define SPECIAL(NAME, text) PTX_SPECIAL_##NAME,
#include "runtime/ptx/names.def"
  PTX_SPECIAL_COUNT
} ptx_special;

typedef enum { PTX_GENERIC, PTX_GLOBAL, PTX_CONST, PTX_SHARED, PTX_LOCAL, PTX_PARAM } ptx_space;

// A stretch of the module's text.
typedef struct {
  const char *begin, *end;
} ptx_span;

static inline size_t ptx_span_length(ptx_span span) {
  return (size_t)(span.end - span.begin);
}

enum { PTX_MAX_TEXT_BYTES = 1 << 29 }; // of one module

// One compiled file.
typedef struct {
  ptx_span text;
  uint32_t index;   // among the program's modules
  uint32_t version; // 90 for ".version 9.0"
  ptx_span target;  // such as sm_90a
  bool contracts;   // ptxas may fuse a mul and an add that have no rounding modifier
} ptx_module;

typedef struct ptx_variable ptx_variable;

// Part of an initialiser that is known only when the program is loaded.
typedef struct {
  uint64_t offset;              // within the variable
  uint8_t first_byte, bytes;    // which bytes of the address go there
  const ptx_variable *variable; // one of these two is set, unless the name is not defined
  const ptx_function *function;
  int64_t addend;
} ptx_relocation;

typedef enum {
  PTX_OF_MODULE, // global and const: `index` is as ptx_variable_at numbers them; shared: no index
  PTX_PARAMETER, // `index` is its place among the function's parameters
  PTX_RESULT,    // likewise, among its results
  PTX_OF_BODY,   // shared, local, or the param-space argument of a call; its place in `variables`
} ptx_role;

struct ptx_variable {
  const char *name;
  ptx_space space;
  ptx_role role;
  size_t index;
  uint64_t size, alignment;
  bool dynamic; // extern shared: it starts the launch's dynamic shared memory
  bool managed;
  const uint8_t *initial; // the first `initial_size` bytes; the rest are zero
  uint64_t initial_size;
  const ptx_relocation *relocations;
  size_t relocation_count;
  ptx_span text;
};

typedef enum {
  PTX_UNKNOWN_OPERAND, // an undeclared name or an unlisted special register
  PTX_REGISTER,        // `index` in the function's registers; `value` is an offset to add
  PTX_INTEGER,         // `value`; WARP_SZ is 32
  PTX_FLOAT32,         // `value` has the bits
  PTX_FLOAT64,
  PTX_SPECIAL,  // `index` is a ptx_special, `value` the axis
  PTX_VARIABLE, // the address of `variable`, plus `value`
  PTX_FUNCTION, // `function`
  PTX_LABEL,    // `index` of an instruction
  PTX_SINK,     // _
  PTX_VECTOR,   // {a, b}: `count` elements
  PTX_PAIR,     // d|p: two elements
  PTX_LIST,     // (a, b) of a call, [handle, {x, y}] of a texture, or the labels of brx
} ptx_operand_kind;

typedef struct ptx_operand ptx_operand;
struct ptx_operand {
  ptx_operand_kind kind;
  bool bracketed; // [register + value], [variable + value], [value], or a texture's list
  bool negated;   // !predicate
  union {
    uint32_t index, count;
  };
  int64_t value;
  union {
    const ptx_variable *variable;
    const ptx_function *function;
    const ptx_operand *elements;
  };
  ptx_span text;
};

typedef struct ptx_location ptx_location;
struct ptx_location {
  const char *file;
  uint32_t line, column;
  const ptx_location *inlined_at; // NULL in the function's own code
};

enum { PTX_MAX_TYPES = 4, PTX_MODIFIER_WORDS = (PTX_MODIFIER_COUNT + 63) / 64 };

// Operands stand in the order written, but a call always has three: the list of its results, its
// target (a function, or a register if it is indirect), and the list of its arguments.
typedef struct {
  ptx_opcode opcode;
  const char *unknown;           // NULL, or the first word that is not understood
  ptx_type types[PTX_MAX_TYPES]; // as written: for cvt, the destination's and then the source's
  ptx_space space, source_space; // copies have the second
  uint32_t vector;               // 1, or the N of .vN
  ptx_modifier comparison, operation, rounding; // PTX_MOD_NONE where there is none
  uint64_t modifiers[PTX_MODIFIER_WORDS];       // all of them: see ptx_has
  const ptx_operand *guard;                     // NULL, or a register that may be negated
  const ptx_operand *operands;
  uint32_t operand_count;
  const ptx_location *location; // NULL without -G or -lineinfo
  ptx_span text;                // from the guard to the semicolon, inclusive
  ptx_span mnemonic;            // the opcode with its modifiers
} ptx_instruction;

// Only registers that are used are listed. One name in two scopes is two registers.
typedef struct {
  const char *name;
  ptx_type type;
} ptx_register;

struct ptx_function {
  const char *name;
  size_t index; // among the program's functions
  const ptx_module *module;
  bool is_kernel;
  bool defined;        // false for what the driver supplies: vprintf, malloc, __assertfail…
  bool has_part;       // as in ptx_signature
  const char *unknown; // NULL, or the first directive that is not understood
  const ptx_variable *const *parameters, *const *results;
  size_t parameter_count, result_count;
  uint32_t max_threads; // from .maxntid or .reqntid, else 0
  ptx_span heading;     // from .entry or .func up to the body
  ptx_span name_text;
  ptx_span parameter_text; // inside the parentheses; empty, after the name, if there are none
  ptx_span body;           // with its braces

  // The rest is set when the body is parsed. The last instruction is always an unguarded ret,
  // with no text, so that every label names an instruction and nothing runs off the end.
  const ptx_instruction *instructions;
  size_t instruction_count;
  const ptx_register *registers;
  size_t register_count;
  const ptx_variable *const *variables;
  size_t variable_count;
  bool calls_indirectly;

  // Kernels only: the kernel itself, then every defined function that it can reach. Through an
  // indirect call it can reach every function of the program that could be parsed.
  const ptx_function *const *reachable;
  size_t reachable_count;
};

static inline bool ptx_has(const ptx_instruction *instruction, ptx_modifier modifier) {
  return instruction->modifiers[modifier / 64] >> (modifier % 64) & 1;
}

// Whether it has a modifier from `first` to `last`, in the order of names.def.
bool ptx_has_any(const ptx_instruction *instruction, ptx_modifier first, ptx_modifier last);

// An access that goes past a multiprocessor's own cache.
static inline bool ptx_is_seen_at_once(const ptx_instruction *access) {
  return ptx_has_any(access, PTX_MOD_VOLATILE, PTX_MOD_SYS) || ptx_has(access, PTX_MOD_CG) ||
         ptx_has(access, PTX_MOD_CV);
}

bool ptx_has_result(const ptx_instruction *instruction); // in its first operand

// A floating-point sum or product that ptxas may fuse with another.
bool ptx_could_be_fused(const ptx_instruction *instruction);

// Of a load, a store or an atomic.
static inline const ptx_operand *ptx_address_of(const ptx_instruction *access) {
  return &access->operands[access->opcode != PTX_OP_ST && access->opcode != PTX_OP_RED];
}

ptx_effect ptx_effect_of(ptx_opcode opcode);
const char *ptx_opcode_name(ptx_opcode opcode);
const char *ptx_special_name(ptx_special special);
uint32_t ptx_type_bytes(ptx_type type); // 0 for PTX_NO_TYPE
ptx_family ptx_type_family(ptx_type type);

// Whether this is the translator's mov from %ctaid or %nctaid, to which the source adds the part's
// offset. Any other read of those is raw.
bool ptx_is_marked_read(const ptx_function *function, const ptx_instruction *instruction);

// The bits of a constant operand as a value of `type`. False if it cannot be one.
bool ptx_constant_bits(const ptx_operand *operand, ptx_type type, uint64_t *bits);

// Writes the reason, as printf would, and returns false.
bool ptx_refuse(ptx_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Where a kernel's parameter lies in the packed argument bytes.
uint32_t ptx_parameter_offset(const ptx_function *kernel, size_t index);
uint32_t ptx_parameter_bytes(const ptx_function *kernel, size_t count); // of the first so many

// The variable that ptx_variable_at describes.
const ptx_variable *ptx_module_variable(const ptx_program *program, size_t index);

// Headings of all functions, kernels and undefined ones included.
size_t ptx_function_count(const ptx_program *program);
const ptx_function *ptx_function_at(const ptx_program *program, size_t index);

bool ptx_formats_a_string(const ptx_variable *format); // whether it has a %s
