// Builds a function's body: scopes, registers, labels and instructions.
#include "runtime/ptx/reader.h"
#include <ctype.h>
#include <string.h>

typedef struct ptx_name {
  enum { NAME_REGISTER, NAME_RANGE, NAME_VARIABLE, NAME_LABEL, NAME_TARGETS } kind;
  ptx_type type;
  bool used;      // a register has its index from its first use on
  uint64_t index; // of a register or an instruction; the length of a range
  const ptx_variable *variable;
  ptx_operand targets;
} ptx_name;

// A range such as %r<9> is filed apart from the name %r, so each scope takes two numbers.
enum { PARAMETER_SCOPE = 0, RANGES = 1, SCOPE_STEP = 2 };

static uint32_t current_scope(const ptx_reader *reader) {
  return reader->scopes[reader->depth];
}

void body_open_scope(ptx_reader *reader) {
  if (reader->depth + 1 == PTX_MAX_SCOPE_DEPTH)
    reader_fail(reader, "braces nest deeper than %d", PTX_MAX_SCOPE_DEPTH - 1);
  APPEND(reader, &reader->scratch, reader->parent_scopes, current_scope(reader));
  reader->scopes[++reader->depth] = (uint32_t)reader->parent_scopes.count * SCOPE_STEP;
}

void body_close_scope(ptx_reader *reader) {
  reader->depth--;
}

static uint32_t parent_of(const ptx_reader *reader, uint32_t scope) {
  return reader->parent_scopes.items[scope / SCOPE_STEP - 1];
}

static ptx_name *declare(ptx_reader *reader, uint32_t scope, ptx_span text, ptx_name meaning) {
  if (reader_find(&reader->names, scope, text))
    reader_fail(reader, "%.60s is declared twice", reader_keep_text(reader, text));
  ptx_name *name = reader_allocate(reader, &reader->scratch, sizeof *name);
  *name = meaning;
  reader_put(reader, &reader->names, scope, text, name);
  return name;
}

static void note_unknown(ptx_reader *reader, ptx_span text) {
  if (!reader->function.unknown) reader->function.unknown = reader_keep_text(reader, text);
}

static bool declares_scalar_registers(const ptx_attributes *attributes) {
  return attributes->is_register && attributes->type && !attributes->vector &&
         !attributes->unknown.begin;
}

void body_declare(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text) {
  const ptx_attributes *attributes = &reader->attributes;
  if (declares_scalar_registers(attributes) && elements == 1) {
    declare(reader, current_scope(reader), name,
            (ptx_name){.kind = NAME_REGISTER, .type = attributes->type});
  } else if (attributes->unknown.begin) {
    note_unknown(reader, attributes->unknown);
  } else if (attributes->space < PTX_SHARED || attributes->is_register) {
    note_unknown(reader, text);
  } else {
    ptx_variable variable = variable_make(reader, name, elements, text);
    variable.role = PTX_OF_BODY;
    variable.index = reader->variables.count;
    const ptx_variable *kept = reader_keep(reader, &variable, sizeof variable);
    APPEND(reader, &reader->scratch, reader->variables, kept);
    declare(reader, current_scope(reader), name,
            (ptx_name){.kind = NAME_VARIABLE, .variable = kept});
  }
}

void body_declare_registers(ptx_reader *reader, ptx_span prefix, uint64_t count) {
  if (declares_scalar_registers(&reader->attributes))
    declare(reader, current_scope(reader) + RANGES, prefix,
            (ptx_name){.kind = NAME_RANGE, .type = reader->attributes.type, .index = count});
  else
    note_unknown(reader, prefix);
}

void body_label(ptx_reader *reader, ptx_span name) {
  ptx_name label = {.kind = NAME_LABEL, .index = reader->instructions.count};
  reader->last_label = declare(reader, current_scope(reader), name, label);
}

void body_branch_targets(ptx_reader *reader, ptx_operand labels) {
  if (!reader->last_label) reader_fail(reader, ".branchtargets has no label");
  *reader->last_label = (ptx_name){.kind = NAME_TARGETS, .targets = labels};
}

static ptx_span key_of(const ptx_position *position) {
  return (ptx_span){(const char *)position, (const char *)(position + 1)};
}

static ptx_location *new_location(ptx_reader *reader, const ptx_position *position) {
  const char *file = module_file_name(reader, position->file);
  ptx_location location = {file ? file : "?", (uint32_t)position->line, (uint32_t)position->column,
                           NULL};
  return reader_keep(reader, &location, sizeof location);
}

// A call site has a .loc of its own just before, which says where it was inlined in turn.
void body_location(ptx_reader *reader, ptx_position position, const ptx_position *inlined_at) {
  ptx_location *location = new_location(reader, &position);
  if (inlined_at) {
    location->inlined_at = reader_find(&reader->positions, 0, key_of(inlined_at));
    if (!location->inlined_at) location->inlined_at = new_location(reader, inlined_at);
  }
  ptx_position *key = reader_allocate(reader, &reader->scratch, sizeof *key);
  *key = position;
  reader_put(reader, &reader->positions, 0, key_of(key), location);
  reader->location = location;
}

static ptx_name *find_in_range(ptx_reader *reader, uint32_t scope, ptx_span text) {
  uint64_t number = 0, place = 1;
  for (const char *digit = text.end - 1; isdigit((unsigned char)*digit) && place < UINT32_MAX;
       digit--, place *= 10) {
    number += (uint64_t)(*digit - '0') * place;
    if (*digit == '0' && place > 1) continue;
    const ptx_name *range =
        reader_find(&reader->names, scope + RANGES, (ptx_span){text.begin, digit});
    if (range && number < range->index)
      return declare(reader, scope, text, (ptx_name){.kind = NAME_REGISTER, .type = range->type});
  }
  return NULL;
}

static ptx_name *find(ptx_reader *reader, uint32_t scope, ptx_span text) {
  for (;; scope = parent_of(reader, scope)) {
    ptx_name *name = reader_find(&reader->names, scope, text);
    if (!name) name = find_in_range(reader, scope, text);
    if (name || scope == PARAMETER_SCOPE) return name;
  }
}

static uint32_t register_index(ptx_reader *reader, ptx_name *name, ptx_span text) {
  if (!name->used) {
    name->used = true;
    name->index = reader->registers.count;
    APPEND(reader, &reader->scratch, reader->registers,
           ((ptx_register){reader_keep_text(reader, text), name->type}));
  }
  return (uint32_t)name->index;
}

static ptx_operand variable_operand(const ptx_variable *variable, uint64_t offset) {
  return (ptx_operand){PTX_VARIABLE, .value = (int64_t)offset, .variable = variable};
}

// A name that may be a label stays unknown, with its scope in `index`, until the body's end.
ptx_operand body_name(ptx_reader *reader, ptx_span text, uint64_t offset) {
  ptx_operand operand = {PTX_UNKNOWN_OPERAND, .index = current_scope(reader)};
  ptx_name *name = find(reader, current_scope(reader), text);
  if (name && name->kind == NAME_REGISTER)
    return (ptx_operand){PTX_REGISTER, .index = register_index(reader, name, text),
                         .value = (int64_t)offset};
  if (name) return name->kind == NAME_VARIABLE ? variable_operand(name->variable, offset) : operand;
  const ptx_symbol *symbol = module_lookup(reader->program, reader->module, text);
  if (symbol && !symbol->is_function)
    return symbol->defined || symbol->variable.dynamic ? variable_operand(&symbol->variable, offset)
                                                       : operand;
  if (offset) return operand;
  if (symbol) return (ptx_operand){PTX_FUNCTION, .function = &symbol->function};
  if (span_is(text, "_")) return (ptx_operand){.kind = PTX_SINK};
  if (span_is(text, "WARP_SZ")) return (ptx_operand){PTX_INTEGER, .value = 32};
  special_named(text, &operand);
  return operand;
}

size_t body_push(ptx_reader *reader, ptx_operand operand, ptx_span text) {
  if (reader->operands.count == PTX_MAX_OPERANDS)
    reader_fail(reader, "more than %d operands", PTX_MAX_OPERANDS);
  operand.text = text;
  APPEND(reader, &reader->scratch, reader->operands, operand);
  return reader->operands.count - 1;
}

ptx_operand body_list(ptx_reader *reader, ptx_operand_kind kind, size_t first) {
  size_t count = reader->operands.count - first;
  reader->operands.count = first;
  if (!count) return (ptx_operand){.kind = kind};
  return (ptx_operand){
      kind, .count = (uint32_t)count,
      .elements = reader_keep(reader, reader->operands.items + first, count * sizeof(ptx_operand))};
}

ptx_operand body_bracket(ptx_reader *reader, size_t first) {
  ptx_operand operand = reader->operands.count == first + 1
                            ? reader->operands.items[--reader->operands.count]
                            : body_list(reader, PTX_LIST, first);
  operand.bracketed = true;
  return operand;
}

void body_guard(ptx_reader *reader, ptx_span name, bool negated) {
  ptx_operand guard = body_name(reader, name, 0);
  if (guard.kind != PTX_REGISTER || reader->registers.items[guard.index].type != PTX_PRED)
    reader_fail(reader, "a guard is not a predicate register");
  guard.negated = negated;
  guard.text = name;
  reader->instruction.guard = reader_keep(reader, &guard, sizeof guard);
}

// call [(results),] target [, (arguments)] [, prototype]
static void arrange_call(ptx_reader *reader) {
  const ptx_operand *written = reader->operands.items;
  size_t count = reader->operands.count, at = 0;
  ptx_operand results = {.kind = PTX_LIST}, arguments = results;
  if (at < count && written[at].kind == PTX_LIST) results = written[at++];
  if (at == count) reader_fail(reader, "a call has no target");
  ptx_operand target = written[at++];
  if (at < count && written[at].kind == PTX_LIST) arguments = written[at++];
  if (target.kind == PTX_REGISTER) {
    reader->function.calls_indirectly = true;
    at++;
  } else if (target.kind != PTX_FUNCTION && target.kind != PTX_UNKNOWN_OPERAND) {
    reader_fail(reader, "a call's target is not a function");
  }
  if (at != count) reader_fail(reader, "a call has the wrong operands");
  if (target.kind == PTX_FUNCTION && (target.function->parameter_count != arguments.count ||
                                      target.function->result_count != results.count))
    reader_fail(reader, "a call does not match %.60s", target.function->name);
  reader->operands.count = 0;
  body_push(reader, results, results.text);
  body_push(reader, target, target.text);
  body_push(reader, arguments, arguments.text);
}

void body_instruction(ptx_reader *reader, ptx_span text) {
  ptx_instruction *instruction = &reader->instruction;
  if (instruction->opcode == PTX_OP_CALL) arrange_call(reader);
  ptx_operand operands = body_list(reader, PTX_LIST, 0);
  instruction->operands = operands.elements;
  instruction->operand_count = operands.count;
  instruction->location = reader->location;
  instruction->text = text;
  APPEND(reader, &reader->scratch, reader->instructions, *instruction);
  *instruction = (ptx_instruction){0};
}

static const ptx_name *pending_name(ptx_reader *reader, const ptx_operand *operand) {
  return operand->kind == PTX_UNKNOWN_OPERAND ? find(reader, operand->index, operand->text) : NULL;
}

static void resolve_label(ptx_reader *reader, const ptx_operand *pending) {
  ptx_operand *operand = (ptx_operand *)pending;
  const ptx_name *name = pending_name(reader, operand);
  if (name && name->kind == NAME_LABEL)
    *operand = (ptx_operand){PTX_LABEL, .index = (uint32_t)name->index, .text = operand->text};
  if (operand->kind != PTX_LABEL) reader_fail(reader, "a branch does not name a label");
}

static void resolve_branch(ptx_reader *reader, const ptx_instruction *branch) {
  bool indexed = branch->opcode == PTX_OP_BRX;
  reader->token = branch->text;
  if (branch->operand_count != 1u + indexed) reader_fail(reader, "a branch has the wrong operands");
  if (!indexed) {
    resolve_label(reader, &branch->operands[0]);
    return;
  }
  ptx_operand *list = (ptx_operand *)&branch->operands[1];
  const ptx_name *name = pending_name(reader, list);
  if (!name || name->kind != NAME_TARGETS) reader_fail(reader, "brx has no .branchtargets");
  *list = (ptx_operand){PTX_LIST, .count = name->targets.count, .elements = name->targets.elements,
                        .text = list->text};
  for (uint32_t i = 0; i < list->count; i++) resolve_label(reader, &list->elements[i]);
}

static const ptx_operand *first_unknown(const ptx_operand *operands, uint32_t count) {
  for (const ptx_operand *operand = operands; count--; operand++) {
    if (operand->kind == PTX_UNKNOWN_OPERAND) return operand;
    const ptx_operand *inner =
        operand->kind >= PTX_VECTOR ? first_unknown(operand->elements, operand->count) : NULL;
    if (inner) return inner;
  }
  return NULL;
}

static void resolve(ptx_reader *reader, ptx_instruction *instruction) {
  if (instruction->opcode == PTX_OP_BRA || instruction->opcode == PTX_OP_BRX)
    resolve_branch(reader, instruction);
  const ptx_operand *unknown = first_unknown(instruction->operands, instruction->operand_count);
  if (unknown && !instruction->unknown)
    instruction->unknown = reader_keep_text(reader, unknown->text);
}

static void declare_all(ptx_reader *reader, const ptx_variable *const *variables, size_t count) {
  for (size_t i = 0; i < count; i++)
    declare(reader, PARAMETER_SCOPE, span_of(variables[i]->name),
            (ptx_name){.kind = NAME_VARIABLE, .variable = variables[i]});
}

#define KEEP(reader, list) reader_keep(reader, (list).items, (list).count * sizeof *(list).items)

void body_read(ptx_reader *reader, ptx_function *function) {
  reader->module = (ptx_module *)function->module;
  declare_all(reader, function->parameters, function->parameter_count);
  declare_all(reader, function->results, function->result_count);
  reader_parse(reader, function->body, true);
  for (size_t i = 0; i < reader->instructions.count; i++)
    resolve(reader, &reader->instructions.items[i]);
  ptx_span nothing = {function->body.end - 1, function->body.end - 1};
  reader->instruction = (ptx_instruction){.opcode = PTX_OP_RET, .vector = 1, .mnemonic = nothing};
  body_instruction(reader, nothing);

  if (!function->unknown) function->unknown = reader->function.unknown;
  function->calls_indirectly = reader->function.calls_indirectly;
  function->registers = KEEP(reader, reader->registers);
  function->register_count = reader->registers.count;
  function->variables = KEEP(reader, reader->variables);
  function->variable_count = reader->variables.count;
  function->instructions = KEEP(reader, reader->instructions);
  function->instruction_count = reader->instructions.count;
}
