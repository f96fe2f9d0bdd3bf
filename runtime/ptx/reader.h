// What the scanner, the grammar and their builders share. A module is skimmed for its variables and
// its functions' headings; a body is read only when a kernel needs it.
//
// A builder that meets bad input, or runs out of memory, leaves through reader_fail. That leaks
// nothing, as all memory is in arenas.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/base/table.h"
#include "runtime/ptx/ir.h"
#include "runtime/ptx/program.h"
#include <setjmp.h>

// Limits, all far above what nvcc emits.
enum {
  PTX_MAX_SCOPE_DEPTH = 64,
  PTX_MAX_ALIGNMENT = 1 << 20,
  PTX_MAX_PARAMETER_BYTES = 1 << 20,
  PTX_MAX_OPERANDS = 1 << 12, // of one instruction
};
#define PTX_MAX_VARIABLE_BYTES (UINT64_C(1) << 40)

// Adds to a LIST whose items live in an arena.
#define APPEND(reader, arena, list, item)                                                          \
  do {                                                                                             \
    (list).items = reader_grow(reader, arena, (list).items, &(list).capacity, (list).count + 1,    \
                               sizeof *(list).items);                                              \
    (list).items[(list).count++] = (item);                                                         \
  } while (0)

typedef enum { LINKAGE_STATIC, LINKAGE_EXTERN, LINKAGE_WEAK, LINKAGE_VISIBLE } ptx_linkage;

// A name at a module's top level. A later, stronger definition overwrites it in place.
typedef struct {
  union {
    ptx_function function;
    ptx_variable variable;
  };
  bool is_function, defined;
  ptx_linkage linkage;
  const char *unreadable;      // why the function's body could not be parsed
  const ptx_parameter *layout; // of a kernel, once its signature has been asked for
} ptx_symbol;

// A name in an initialiser. It is looked up once all modules are read.
typedef struct {
  ptx_relocation *relocation;
  const ptx_module *module;
  ptx_span name;
} ptx_reference;

typedef struct {
  const ptx_module *module;
  ptx_span name, target;
} ptx_alias;

enum { PROGRAM_SCOPE = 0 }; // a module's own scope is its index + 1

struct ptx_program {
  arena arena;
  table symbols;
  table files; // by module and the bytes of a number
  uint32_t module_count;
  int architecture;
  LIST(ptx_symbol *) functions;
  LIST(ptx_symbol *) declared_variables;
  LIST(const ptx_variable *) variables;
  LIST(ptx_reference) references;
  LIST(ptx_alias) aliases;
};

// What stands before the name in a declaration.
typedef struct {
  ptx_linkage linkage;
  ptx_space space;
  ptx_type type;
  uint32_t vector;
  uint64_t alignment;
  bool is_register, managed;
  bool is_pointer; // what follows .ptr describes the pointee
  ptx_span unknown;
} ptx_attributes;

typedef struct {
  uint64_t file, line, column;
} ptx_position;

typedef struct {
  ptx_span name;
  ptx_relocation relocation;
} ptx_named_relocation;

typedef struct {
  ptx_program *program;
  ptx_module *module;
  arena scratch;
  jmp_buf escape;
  ptx_error *error;

  // The scanner.
  ptx_span token;
  int first_token;
  size_t brace_depth;
  const char *body_begin;
  bool in_body, in_initialiser;

  // The declaration being read.
  ptx_attributes attributes;
  LIST(uint8_t) initial;
  LIST(ptx_named_relocation) relocations;

  // The function being read.
  ptx_function function;
  ptx_linkage linkage;
  LIST(const ptx_variable *) parameters;

  // The body being read.
  table names, positions;
  uint32_t scopes[PTX_MAX_SCOPE_DEPTH], depth;
  struct ptx_name *last_label;
  const ptx_location *location;
  ptx_instruction instruction;
  LIST(ptx_operand) operands; // a stack: lists are made from its top
  LIST(ptx_instruction) instructions;
  LIST(ptx_register) registers;
  LIST(const ptx_variable *) variables;
  LIST(uint32_t) parent_scopes;
} ptx_reader;

// reader.c
// `work` builds in the program; false, with a reason, if it leaves through reader_fail.
bool reader_run(ptx_program *program, void (*work)(ptx_reader *, void *), void *argument,
                ptx_error *error);
_Noreturn void reader_fail(ptx_reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void *reader_allocate(ptx_reader *reader, arena *memory, size_t bytes);
void *reader_grow(ptx_reader *reader, arena *memory, void *items, size_t *capacity, size_t wanted,
                  size_t item_bytes);
void *reader_keep(ptx_reader *reader, const void *bytes, size_t count); // a copy in the program
const char *reader_keep_text(ptx_reader *reader, ptx_span text);
// These keep a name's span, not a copy.
void reader_put(ptx_reader *reader, table *names, uint32_t scope, ptx_span name, void *value);
static inline void *reader_find(const table *names, uint32_t scope, ptx_span name) {
  return table_find(names, table_key_of(scope, name.begin, ptx_span_length(name)));
}
uint64_t reader_integer(ptx_reader *reader, const char *digits);
uint64_t reader_decimal(ptx_reader *reader, const char *digits); // the bits of a double

// scanner.l
void reader_parse(ptx_reader *reader, ptx_span text, bool is_body);

// words.c
bool span_is(ptx_span span, const char *text);
ptx_span span_of(const char *text);
void attributes_add(ptx_attributes *attributes, ptx_span dotted);
void mnemonic_begin(ptx_reader *reader, ptx_span word);
void mnemonic_add(ptx_reader *reader, ptx_span word);
bool special_named(ptx_span name, ptx_operand *operand);

// module.c
void module_version(ptx_reader *reader, ptx_span number);
void module_target(ptx_reader *reader, ptx_span word);
void module_file(ptx_reader *reader, uint64_t number, ptx_span quoted);
const char *module_file_name(ptx_reader *reader, uint64_t number);
void module_alias(ptx_reader *reader, ptx_span name, ptx_span target);
void module_variable(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text);
void module_link(ptx_reader *reader);
ptx_symbol *module_lookup(const ptx_program *program, const ptx_module *module, ptx_span name);
void function_begin(ptx_reader *reader, bool is_kernel);
void function_parameter(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text);
void function_end_parameters(ptx_reader *reader, ptx_role role);
void function_directive(ptx_reader *reader, ptx_span word, uint64_t product);
void function_end(ptx_reader *reader, ptx_span heading, ptx_span body);

// variable.c
uint64_t variable_dimension(ptx_reader *reader, uint64_t elements, uint64_t length);
void variable_initial_value(ptx_reader *reader, ptx_operand value);
void variable_initial_bytes(ptx_reader *reader, ptx_span numbers);
void variable_initial_address(ptx_reader *reader, ptx_span name, uint64_t addend, uint64_t mask);
// `elements` is 0 for an array of unstated length. The initialiser read so far is used up.
ptx_variable variable_make(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text);

// body.c
void body_read(ptx_reader *reader, ptx_function *function);
void body_open_scope(ptx_reader *reader);
void body_close_scope(ptx_reader *reader);
void body_declare(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text);
void body_declare_registers(ptx_reader *reader, ptx_span prefix, uint64_t count);
void body_label(ptx_reader *reader, ptx_span name);
void body_branch_targets(ptx_reader *reader, ptx_operand labels);
void body_location(ptx_reader *reader, ptx_position position, const ptx_position *inlined_at);
ptx_operand body_name(ptx_reader *reader, ptx_span text, uint64_t offset);
size_t body_push(ptx_reader *reader, ptx_operand operand, ptx_span text); // its place on the stack
ptx_operand body_list(ptx_reader *reader, ptx_operand_kind kind, size_t first);
ptx_operand body_bracket(ptx_reader *reader, size_t first);
void body_guard(ptx_reader *reader, ptx_span name, bool negated);
void body_instruction(ptx_reader *reader, ptx_span text);
