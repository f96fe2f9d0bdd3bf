// Builds a module's top level, and links the modules of a program as nvlink does.
#include "runtime/mgpu.h"
#include "runtime/ptx/reader.h"
#include <string.h>

// 90 for both "9.0" and "sm_90a".
static uint32_t digits_in(ptx_reader *reader, ptx_span word) {
  uint32_t number = 0;
  for (const char *at = word.begin; at < word.end; at++) {
    if (*at >= '0' && *at <= '9') number = number * 10 + (uint32_t)(*at - '0');
    if (number > 9999) reader_fail(reader, "an impossible version or target");
  }
  return number;
}

void module_version(ptx_reader *reader, ptx_span number) {
  reader->module->version = digits_in(reader, number);
}

static void set_architecture(ptx_reader *reader, ptx_span word) {
  int architecture = (int)digits_in(reader, word), *oldest = &reader->program->architecture;
  if (!*oldest || architecture < *oldest) *oldest = architecture;
  reader->module->target = word;
}

void module_target(ptx_reader *reader, ptx_span word) {
  if (!reader->module->target.begin)
    set_architecture(reader, word);
  else if (span_is(word, "debug"))
    reader->module->contracts = false;
  else if (!span_is(word, "texmode_unified"))
    reader_fail(reader, "an unknown option of .target");
}

static ptx_span bytes_of(const uint64_t *number) {
  return (ptx_span){(const char *)number, (const char *)(number + 1)};
}

// The character that the escape after a backslash stands for. Moves `*at` past the escape.
static char unescaped(const char **at) {
  static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
  const char *first = *at;
  unsigned octal = 0;
  while (*at < first + 3 && **at >= '0' && **at <= '7')
    octal = 8 * octal + (unsigned)(*(*at)++ - '0');
  if (*at > first) return (char)octal;
  const char *letter = strchr(letters, *(*at)++);
  return *(letter ? &controls[letter - letters] : first);
}

void module_file(ptx_reader *reader, uint64_t number, ptx_span quoted) {
  ptx_program *program = reader->program;
  char *name = reader_allocate(reader, &program->arena, ptx_span_length(quoted)), *to = name;
  for (const char *at = quoted.begin + 1; at < quoted.end - 1; to++) {
    *to = *at++;
    if (*to == '\\') *to = unescaped(&at);
  }
  ptx_span key = bytes_of(reader_keep(reader, &number, sizeof number));
  reader_put(reader, &program->files, reader->module->index, key, name);
}

const char *module_file_name(ptx_reader *reader, uint64_t number) {
  return reader_find(&reader->program->files, reader->module->index, bytes_of(&number));
}

ptx_symbol *module_lookup(const ptx_program *program, const ptx_module *module, ptx_span name) {
  ptx_symbol *symbol = reader_find(&program->symbols, module->index + 1, name);
  return symbol ? symbol : reader_find(&program->symbols, PROGRAM_SCOPE, name);
}

static ptx_symbol *add_symbol(ptx_reader *reader, uint32_t scope, ptx_span name, bool is_function) {
  ptx_program *program = reader->program;
  ptx_symbol *symbol = reader_allocate(reader, &program->arena, sizeof *symbol);
  symbol->is_function = is_function;
  reader_put(reader, &program->symbols, scope, name, symbol);
  if (is_function) {
    symbol->function.index = program->functions.count;
    APPEND(reader, &program->arena, program->functions, symbol);
  } else {
    APPEND(reader, &program->arena, program->declared_variables, symbol);
  }
  return symbol;
}

// The symbol that a declaration is to fill in, or NULL if an earlier one stands.
static ptx_symbol *claim(ptx_reader *reader, ptx_span name, ptx_linkage linkage, bool is_function,
                         bool defines) {
  uint32_t scope = linkage == LINKAGE_STATIC ? reader->module->index + 1 : PROGRAM_SCOPE;
  ptx_symbol *symbol = reader_find(&reader->program->symbols, scope, name);
  if (!symbol) {
    symbol = add_symbol(reader, scope, name, is_function);
  } else if (symbol->is_function != is_function) {
    reader_fail(reader, "%.60s is a function and a variable", reader_keep_text(reader, name));
  } else if (!defines || (symbol->defined && linkage == LINKAGE_WEAK)) {
    return NULL;
  } else if (symbol->defined && symbol->linkage != LINKAGE_WEAK) {
    reader_fail(reader, "%.60s is defined twice", reader_keep_text(reader, name));
  }
  symbol->linkage = linkage;
  symbol->defined = defines;
  return symbol;
}

void module_variable(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text) {
  const ptx_attributes *attributes = &reader->attributes;
  bool known = !attributes->unknown.begin && !attributes->is_register &&
               (attributes->space == PTX_GLOBAL || attributes->space == PTX_CONST ||
                attributes->space == PTX_SHARED);
  if (!known) {
    // Left undeclared, it makes each instruction that names it unknown.
    reader->initial.count = reader->relocations.count = 0;
    return;
  }
  ptx_variable variable = variable_make(reader, name, elements, text);
  bool defines = attributes->linkage != LINKAGE_EXTERN;
  ptx_symbol *symbol = claim(reader, name, attributes->linkage, false, defines);
  if (symbol) symbol->variable = variable;
}

void function_begin(ptx_reader *reader, bool is_kernel) {
  reader->function = (ptx_function){.is_kernel = is_kernel, .module = reader->module};
  reader->linkage = reader->attributes.linkage;
  if (reader->attributes.unknown.begin)
    reader->function.unknown = reader_keep_text(reader, reader->attributes.unknown);
  reader->attributes = (ptx_attributes){0};
}

void function_parameter(ptx_reader *reader, ptx_span name, uint64_t elements, ptx_span text) {
  const ptx_attributes *attributes = &reader->attributes;
  if (attributes->unknown.begin || attributes->space != PTX_PARAM)
    reader->function.unknown = reader_keep_text(reader, text);
  if (!attributes->type) reader->attributes.type = PTX_B64;
  ptx_variable variable = variable_make(reader, name, elements, text);
  variable.index = reader->parameters.count;
  APPEND(reader, &reader->scratch, reader->parameters,
         reader_keep(reader, &variable, sizeof variable));
  reader->attributes = (ptx_attributes){0};
}

void function_end_parameters(ptx_reader *reader, ptx_role role) {
  size_t count = reader->parameters.count;
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    ptx_variable *variable = (ptx_variable *)reader->parameters.items[i];
    variable->role = role;
    bytes += variable->size + variable->alignment;
    if (bytes > PTX_MAX_PARAMETER_BYTES) reader_fail(reader, "parameters of more than 1 MiB");
  }
  const ptx_variable **list = reader_keep(reader, reader->parameters.items, count * sizeof *list);
  ptx_function *function = &reader->function;
  if (role == PTX_RESULT) {
    function->results = list;
    function->result_count = count;
  } else {
    function->parameters = list;
    function->parameter_count = count;
  }
  reader->parameters.count = 0;
}

void function_directive(ptx_reader *reader, ptx_span word, uint64_t product) {
  static const char *const harmless[] = {".minnctapersm", ".maxnctapersm", ".maxnreg", ".noreturn",
                                         ".maxclusterrank"};
  if (span_is(word, ".maxntid") || span_is(word, ".reqntid")) {
    reader->function.max_threads = product < UINT32_MAX ? (uint32_t)product : UINT32_MAX;
    return;
  }
  for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
    if (span_is(word, harmless[i])) return;
  reader->function.unknown = reader_keep_text(reader, word);
}

static bool has_part(const ptx_function *function) {
  static const char mark[] = ".reg .b32 mgpu_part_v1;";
  return function->is_kernel && function->defined && function->parameter_count &&
         function->parameters[function->parameter_count - 1]->size == sizeof(struct mgpu_part) &&
         memmem(function->body.begin, ptx_span_length(function->body), mark, sizeof mark - 1);
}

void function_end(ptx_reader *reader, ptx_span heading, ptx_span body) {
  ptx_function *function = &reader->function;
  function->defined = body.begin != NULL;
  ptx_symbol *symbol = claim(reader, function->name_text, reader->linkage, true, function->defined);
  if (!symbol) return;
  function->name = reader_keep_text(reader, function->name_text);
  function->index = symbol->function.index;
  function->heading = heading;
  function->body = body;
  function->has_part = has_part(function);
  symbol->function = *function;
}

void module_alias(ptx_reader *reader, ptx_span name, ptx_span target) {
  ptx_program *program = reader->program;
  APPEND(reader, &program->arena, program->aliases, ((ptx_alias){reader->module, name, target}));
}

static void link_alias(ptx_reader *reader, const ptx_alias *alias) {
  ptx_program *program = reader->program;
  ptx_symbol *symbol = module_lookup(program, alias->module, alias->name);
  ptx_symbol *target = module_lookup(program, alias->module, alias->target);
  if (!symbol || !target || !symbol->is_function || !target->is_function)
    reader_fail(reader, "an alias does not name two functions");
  if (symbol->defined) return;
  uint32_t scope = symbol->linkage == LINKAGE_STATIC ? alias->module->index + 1 : PROGRAM_SCOPE;
  reader_put(reader, &program->symbols, scope, alias->name, target);
}

static void link_reference(const ptx_program *program, const ptx_reference *reference) {
  const ptx_symbol *symbol = module_lookup(program, reference->module, reference->name);
  if (symbol && symbol->is_function)
    reference->relocation->function = &symbol->function;
  else if (symbol && symbol->defined)
    reference->relocation->variable = &symbol->variable;
}

void module_link(ptx_reader *reader) {
  ptx_program *program = reader->program;
  for (size_t i = 0; i < program->aliases.count; i++)
    link_alias(reader, &program->aliases.items[i]);
  for (size_t i = 0; i < program->references.count; i++)
    link_reference(program, &program->references.items[i]);
  for (size_t i = 0; i < program->declared_variables.count; i++) {
    ptx_symbol *symbol = program->declared_variables.items[i];
    if (!symbol->defined || symbol->variable.space == PTX_SHARED) continue;
    symbol->variable.index = program->variables.count;
    APPEND(reader, &program->arena, program->variables, &symbol->variable);
  }
}
