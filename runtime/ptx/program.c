#include "runtime/ptx/fatbin.h"
#include "runtime/ptx/reader.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
  ptx_span text;
  bool contracts;
} source;

static void skim(ptx_reader *reader, void *argument) {
  const source *from = argument;
  size_t length = ptx_span_length(from->text);
  if (length > PTX_MAX_TEXT_BYTES) reader_fail(reader, "the PTX is larger than 512 MiB");
  if (memchr(from->text.begin, 0, length)) reader_fail(reader, "the PTX holds a zero byte");
  const char *text = reader_keep_text(reader, from->text);
  ptx_module module = {.text = {text, text + length},
                       .index = reader->program->module_count++,
                       .contracts = from->contracts};
  reader->module = reader_keep(reader, &module, sizeof module);
  reader_parse(reader, module.text, false);
}

static void link_modules(ptx_reader *reader, void *unused) {
  (void)unused;
  module_link(reader);
}

static ptx_program *new_program(ptx_error *error) {
  ptx_program *program = calloc(1, sizeof *program);
  if (!program) ptx_refuse(error, "out of memory");
  return program;
}

static ptx_program *finish(ptx_program *program, bool read, ptx_error *error) {
  if (read && reader_run(program, link_modules, NULL, error)) return program;
  ptx_free(program);
  return NULL;
}

ptx_program *ptx_from_text(const char *text, size_t length, ptx_error *error) {
  ptx_program *program = new_program(error);
  source from = {{text, text + length}, true};
  return finish(program, program && reader_run(program, skim, &from, error), error);
}

static bool add_module(ptx_program *program, const void *container, int architecture,
                       ptx_error *error) {
  fatbin_ptx ptx;
  if (!fatbin_extract(container, architecture, &ptx, error)) return false;
  source from = {{ptx.text, ptx.text + ptx.length}, ptx.contracts};
  bool read = reader_run(program, skim, &from, error);
  free(ptx.text);
  return read;
}

ptx_program *ptx_from_fatbin(const void *wrapper, int architecture, ptx_error *error) {
  size_t count = fatbin_module_count(wrapper, error);
  ptx_program *program = count ? new_program(error) : NULL;
  bool read = program != NULL;
  for (size_t i = 0; i < count && read; i++)
    read = add_module(program, fatbin_module(wrapper, i), architecture, error);
  return finish(program, read, error);
}

void ptx_free(ptx_program *program) {
  if (!program) return;
  arena_free(&program->arena);
  table_clear(&program->symbols, NULL);
  table_clear(&program->files, NULL);
  free(program);
}

int ptx_architecture(const ptx_program *program) {
  return program->architecture;
}

static ptx_symbol *find_kernel(const ptx_program *program, const char *name, ptx_error *error) {
  ptx_symbol *found = NULL;
  for (uint32_t scope = PROGRAM_SCOPE; scope <= program->module_count; scope++) {
    ptx_symbol *symbol = reader_find(&program->symbols, scope, span_of(name));
    if (!symbol || !symbol->is_function || !symbol->defined || !symbol->function.is_kernel)
      continue;
    if (found) {
      ptx_refuse(error, "several files have a kernel named %.120s", name);
      return NULL;
    }
    found = symbol;
  }
  if (!found) ptx_refuse(error, "the PTX has no kernel named %.120s", name);
  return found;
}

static void read_body(ptx_reader *reader, void *function) {
  body_read(reader, function);
}

// A failure is remembered, so that a function never changes once a kernel has reached it.
static bool parse(ptx_program *program, ptx_symbol *symbol, ptx_error *error) {
  if (symbol->function.instructions) return true;
  if (symbol->unreadable) return ptx_refuse(error, "%s", symbol->unreadable);
  if (reader_run(program, read_body, &symbol->function, error)) return true;
  ptx_error *kept = arena_try(&program->arena, sizeof *kept);
  if (kept) *kept = *error;
  symbol->unreadable = kept ? kept->text : "out of memory";
  return false;
}

typedef struct {
  ptx_reader *reader;
  bool *seen; // by function
  LIST(const ptx_function *) found;
} walk;

static void reach(walk *walk, const ptx_function *function, bool required) {
  ptx_reader *reader = walk->reader;
  if (!function->defined || walk->seen[function->index]) return;
  ptx_error error;
  if (!parse(reader->program, reader->program->functions.items[function->index], &error)) {
    if (required) reader_fail(reader, "%s", error.text);
    return;
  }
  walk->seen[function->index] = true;
  APPEND(reader, &reader->scratch, walk->found, function);
}

static void find_reachable(ptx_reader *reader, void *argument) {
  ptx_function *kernel = argument;
  ptx_program *program = reader->program;
  walk walk = {.reader = reader,
               .seen = reader_allocate(reader, &reader->scratch, program->functions.count)};
  bool indirect = false;
  reach(&walk, kernel, true);
  for (size_t i = 0; i < walk.found.count; i++) {
    const ptx_function *function = walk.found.items[i];
    indirect |= function->calls_indirectly;
    for (size_t j = 0; j < function->instruction_count; j++) {
      const ptx_instruction *call = &function->instructions[j];
      if (call->opcode == PTX_OP_CALL && call->operands[1].kind == PTX_FUNCTION)
        reach(&walk, call->operands[1].function, true);
    }
  }
  for (size_t i = 0; i < program->functions.count && indirect; i++) {
    const ptx_function *function = ptx_function_at(program, i);
    if (!function->is_kernel) reach(&walk, function, false);
  }
  kernel->reachable =
      reader_keep(reader, walk.found.items, walk.found.count * sizeof *walk.found.items);
  kernel->reachable_count = walk.found.count;
}

const ptx_function *ptx_kernel(ptx_program *program, const char *name, ptx_error *error) {
  ptx_symbol *symbol = find_kernel(program, name, error);
  if (!symbol) return NULL;
  ptx_function *kernel = &symbol->function;
  return kernel->reachable || reader_run(program, find_reachable, kernel, error) ? kernel : NULL;
}

bool ptx_kernel_signature(ptx_program *program, const char *name, ptx_signature *out) {
  ptx_error error;
  ptx_symbol *symbol = find_kernel(program, name, &error);
  if (!symbol) return false;
  const ptx_function *kernel = &symbol->function;
  size_t count = kernel->parameter_count;
  if (!symbol->layout) {
    ptx_parameter *layout = arena_try(&program->arena, count * sizeof *layout);
    if (!layout) return false;
    for (size_t i = 0; i < count; i++)
      layout[i] =
          (ptx_parameter){ptx_parameter_offset(kernel, i), (uint32_t)kernel->parameters[i]->size};
    symbol->layout = layout;
  }
  uint32_t bytes = count ? symbol->layout[count - 1].offset + symbol->layout[count - 1].size : 0;
  *out = (ptx_signature){symbol->layout, count, bytes, kernel->has_part};
  return true;
}

size_t ptx_variable_count(const ptx_program *program) {
  return program->variables.count;
}

const ptx_variable *ptx_module_variable(const ptx_program *program, size_t index) {
  return program->variables.items[index];
}

ptx_variable_info ptx_variable_at(const ptx_program *program, size_t index) {
  const ptx_variable *variable = ptx_module_variable(program, index);
  return (ptx_variable_info){.name = variable->name,
                             .size = variable->size,
                             .alignment = variable->alignment,
                             .constant = variable->space == PTX_CONST,
                             .managed = variable->managed,
                             .holds_address = variable->relocation_count > 0};
}

size_t ptx_function_count(const ptx_program *program) {
  return program->functions.count;
}

const ptx_function *ptx_function_at(const ptx_program *program, size_t index) {
  return &program->functions.items[index]->function;
}
