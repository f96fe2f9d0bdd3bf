// Writes a variant by copying the original's text and replacing operands. Unless it is a slice, it
// adds no branch and touches no arithmetic, so ptxas sees the same floating-point expressions.
#include "runtime/ptx/variant.h"
#include "runtime/mgpu.h"
#include "runtime/ptx/variant_plan.h"
#include <inttypes.h>
#include <stdio.h>

#define V VARIANT_PREFIX

typedef struct {
  const variant_plan *plan;
  FILE *out;
  const ptx_function *function;
  const ptx_instruction *instruction;
  const char *copied; // the function's text is written up to here
} writer;

static void put(const writer *w, const char *begin, const char *end) {
  fwrite(begin, 1, (size_t)(end - begin), w->out);
}

static void copy_to(writer *w, const char *end) {
  put(w, w->copied, end);
  w->copied = end;
}

// Declarations and labels stay. Each .loc goes, as the debug sections that it names do.
static void copy_between_instructions(writer *w, const char *end) {
  while (w->copied < end) {
    const char *newline = memchr(w->copied, '\n', (size_t)(end - w->copied));
    const char *word = w->copied + strspn(w->copied, " \t");
    if (newline && strncmp(word, ".loc", 4) == 0 && (word[4] == ' ' || word[4] == '\t'))
      w->copied = newline;
    copy_to(w, newline ? newline + 1 : end);
  }
}

static const char *type_of(size_t word) {
  return word < WORD_BASE ? "b32" : "b64";
}

static bool needs(const writer *w, const ptx_function *function, size_t word) {
  return function->defined && w->plan->needs[function->index][word];
}

static void write_name(const writer *w, const ptx_function *function) {
  if (function->is_kernel || !function->defined)
    fputs(function->name, w->out);
  else
    fprintf(w->out, V "function%zu", function->index);
}

// An operand's place in the text makes a name that no other has.
static ptrdiff_t number_of(const writer *w, ptx_span text) {
  return text.begin - w->function->body.begin;
}

// Leaves, in a register of the operand's number, what is to stand in its place.
static void prepare_operand(const writer *w, const ptx_operand *operand) {
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    prepare_operand(w, &operand->elements[i]);
  long word = variant_word(w->plan, w->function, w->instruction, operand);
  ptrdiff_t n = number_of(w, operand->text);
  if (word >= WORD_VARIABLES) {
    fprintf(w->out, ".reg .b64 " V "%td; add.s64 " V "%td, " V "word%ld, %" PRId64 ";\n\t", n, n,
            word, operand->value);
  } else if (word >= 0) {
    fprintf(w->out, ".reg .b32 " V "%td; mov.u32 " V "%td, %s.%c; ", n, n,
            ptx_special_name(operand->index), "xyz"[operand->value]);
    fprintf(w->out, "add.u32 " V "%td, " V "%td, " V "word%ld;\n\t", n, n, word);
  } else if (variant_rebases(w->plan, w->instruction, operand)) {
    const char *base =
        operand->kind == PTX_REGISTER ? w->function->registers[operand->index].name : "0";
    fprintf(w->out, ".reg .b64 " V "%td; add.s64 " V "%td, %s, %" PRId64 ";\n\t", n, n, base,
            operand->value);
    fprintf(w->out, "sub.s64 " V "by, " V "%td, " V "word%d; ", n, WORD_BASE);
    fprintf(w->out, "setp.lt.u64 " V "inside, " V "by, " V "word%d;\n\t", WORD_SIZE);
    fprintf(w->out, "@" V "inside add.s64 " V "%td, " V "%td, " V "word%d;\n\t", n, n, WORD_SHIFT);
  }
}

static void write_operand(writer *w, const ptx_operand *operand) {
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    write_operand(w, &operand->elements[i]);
  bool prepared = variant_word(w->plan, w->function, w->instruction, operand) >= 0 ||
                  variant_rebases(w->plan, w->instruction, operand);
  if (!prepared && (operand->kind != PTX_VARIABLE || operand->variable->role != PTX_OF_MODULE))
    return;
  copy_to(w, operand->text.begin);
  w->copied = operand->text.end;
  fputs(operand->bracketed ? "[" : "", w->out);
  if (prepared)
    fprintf(w->out, V "%td", number_of(w, operand->text));
  else
    fprintf(w->out, V "shared%zu+%" PRId64, variable_place(&w->plan->shared, operand->variable),
            operand->value);
  fputs(operand->bracketed ? "]" : "", w->out);
}

static void write_mnemonic(writer *w) {
  const ptx_instruction *instruction = w->instruction;
  ptx_span text = instruction->mnemonic;
  // The variant is optimised even if the original was not, and must still round as it did.
  if (!w->function->module->contracts && ptx_could_be_fused(instruction)) {
    copy_to(w, text.begin + strlen(ptx_opcode_name(instruction->opcode)));
    fputs(".rn", w->out);
  } else if (instruction->space == PTX_CONST) {
    copy_to(w, memmem(text.begin, ptx_span_length(text), ".const", strlen(".const")));
    w->copied += strlen(".const");
    fputs(instruction->opcode == PTX_OP_LD ? ".global.nc" : ".global", w->out);
  }
}

static void write_call(writer *w) {
  const ptx_operand *target = &w->instruction->operands[1], *arguments = target + 1;
  ptrdiff_t n = number_of(w, target->text);
  for (size_t word = 0; word < w->plan->word_count; word++)
    if (needs(w, target->function, word))
      fprintf(w->out, ".param .%s " V "%td_%zu; st.param.%s [" V "%td_%zu], " V "word%zu;\n\t",
              type_of(word), n, word, type_of(word), n, word, word);
  copy_to(w, target->text.begin);
  write_name(w, target->function);
  fputs(", (", w->out);
  if (arguments->count) put(w, arguments->text.begin + 1, arguments->text.end - 1);
  for (size_t word = 0, count = arguments->count; word < w->plan->word_count; word++)
    if (needs(w, target->function, word))
      fprintf(w->out, "%s" V "%td_%zu", count++ ? ", " : "", n, word);
  fputs(");", w->out);
  w->copied = w->instruction->text.end;
}

// False if it stays as it is. A failed assertion only ends a slice's thread.
static bool write_fate(writer *w, const ptx_fate *fate) {
  const ptx_instruction *at = w->instruction;
  bool ends = ptx_ends_thread(at);
  if (!fate || (fate->is_kept && !ends)) return false;
  if (fate->is_kept) copy_to(w, at->mnemonic.begin);
  if (fate->is_taken && !ends) put(w, at->mnemonic.begin, at->text.end);
  if (ends && (fate->is_kept || fate->is_taken)) fputs("ret;", w->out);
  w->copied = at->text.end;
  return true;
}

static void write_instruction(writer *w, const ptx_instruction *instruction) {
  w->instruction = instruction;
  copy_between_instructions(w, instruction->text.begin);
  const ptx_slice *slice = w->plan->changes.slice;
  if (variant_notes(w->plan, instruction)) notes_write(w->plan, w->function, instruction, w->out);
  if (slice && write_fate(w, ptx_fate_of(slice, instruction))) return;
  if (instruction->opcode == PTX_OP_CALL) {
    write_call(w);
    return;
  }
  for (uint32_t i = 0; i < instruction->operand_count; i++)
    prepare_operand(w, &instruction->operands[i]);
  write_mnemonic(w);
  for (uint32_t i = 0; i < instruction->operand_count; i++)
    write_operand(w, &instruction->operands[i]);
  copy_to(w, instruction->text.end);
}

// The parameters that a kernel gains, in order. A size of 0 means that it is left out.
typedef struct {
  const char *name;
  uint32_t size, alignment;
} addition;

enum { PART, REBASE, NOTES, VARIABLES, ADDITIONS };

static addition addition_for(const variant_plan *plan, int which) {
  if (which == PART)
    return (addition){V "part", plan->kernel->has_part ? 0 : sizeof(struct mgpu_part), 4};
  if (which == REBASE)
    return (addition){V "rebase", plan->changes.rebase ? sizeof(ptx_rebase) : 0, 8};
  bool takes_notes = plan->changes.marks || plan->changes.slice;
  if (which == NOTES)
    return (addition){V "notes", takes_notes ? sizeof(ptx_noted_range[PTX_NOTED_RANGES]) : 0, 8};
  return (addition){V "variables", (uint32_t)(plan->variables.count * sizeof(uint64_t)), 8};
}

static void write_heading(writer *w, const ptx_function *function) {
  bool has_parentheses = function->parameter_text.end != function->name_text.end;
  size_t count = function->parameter_count;
  put(w, function->heading.begin, function->name_text.begin);
  write_name(w, function);
  fputs("(", w->out);
  put(w, function->parameter_text.begin, function->parameter_text.end);
  for (int which = 0; function->is_kernel && which < ADDITIONS; which++) {
    addition added = addition_for(w->plan, which);
    if (added.size)
      fprintf(w->out, "%s\t.param .align %u .b8 %s[%u]\n", count++ ? "," : "", added.alignment,
              added.name, added.size);
  }
  for (size_t word = 0; !function->is_kernel && word < w->plan->word_count; word++)
    if (needs(w, function, word))
      fprintf(w->out, "%s\t.param .%s " V "given%zu\n", count++ ? "," : "", type_of(word), word);
  fputs(")", w->out);
  put(w, function->parameter_text.end + has_parentheses, function->heading.end);
}

static void write_source_of(const writer *w, size_t word) {
  const ptx_function *function = w->function;
  if (!function->is_kernel)
    fprintf(w->out, V "given%zu", word);
  else if (word >= WORD_VARIABLES)
    fprintf(w->out, V "variables+%zu", (word - WORD_VARIABLES) * sizeof(uint64_t));
  else if (word >= WORD_NOTES)
    fprintf(w->out, V "notes+%zu", (word - WORD_NOTES) * sizeof(uint64_t));
  else if (word >= WORD_BASE)
    fprintf(w->out, V "rebase+%zu", (word - WORD_BASE) * sizeof(uint64_t));
  else
    fprintf(w->out, "%s+%zu",
            function->has_part ? function->parameters[function->parameter_count - 1]->name
                               : V "part",
            word * sizeof(uint32_t));
}

static void write_function(writer *w, const ptx_function *function) {
  w->function = function;
  fputs(function->is_kernel ? "\n.visible " : "\n", w->out);
  write_heading(w, function);
  fputs("\n{\n\t.reg .pred " V "inside;\n\t.reg .b64 " V "by;\n", w->out);
  notes_write_registers(w->plan, w->out);
  for (size_t word = 0; word < w->plan->word_count; word++) {
    if (!needs(w, function, word)) continue;
    fprintf(w->out, "\t.reg .%s " V "word%zu; ld.param.%s " V "word%zu, [", type_of(word), word,
            type_of(word), word);
    write_source_of(w, word);
    fputs("];\n", w->out);
  }
  w->copied = function->body.begin + 1;
  for (size_t i = 0; i + 1 < function->instruction_count; i++)
    write_instruction(w, &function->instructions[i]);
  copy_between_instructions(w, function->body.end);
  fputs("\n", w->out);
}

static uint32_t version_for(const ptx_function *kernel) {
  uint32_t version = 0;
  for (size_t i = 0; i < kernel->reachable_count; i++)
    if (kernel->reachable[i]->module->version > version)
      version = kernel->reachable[i]->module->version;
  return version;
}

static void write_declarations(writer *w) {
  const variant_plan *plan = w->plan;
  for (size_t i = 0; i < plan->shared.count; i++) {
    const ptx_variable *variable = plan->shared.items[i];
    fprintf(w->out, "%s.shared .align %" PRIu64 " .b8 " V "shared%zu[",
            variable->dynamic ? ".extern " : "", variable->alignment, i);
    if (!variable->dynamic) fprintf(w->out, "%" PRIu64, variable->size);
    fputs("];\n", w->out);
  }
  for (size_t i = 0; i < plan->externals.count; i++) {
    fputs(".extern ", w->out);
    write_heading(w, plan->externals.items[i]);
    fputs(";\n", w->out);
  }
  for (size_t i = 1; i < plan->kernel->reachable_count; i++) {
    write_heading(w, plan->kernel->reachable[i]);
    fputs(";\n", w->out);
  }
}

static bool write_module(const variant_plan *plan, ptx_variant *variant) {
  writer w = {.plan = plan, .out = open_memstream(&variant->text, &variant->length)};
  if (!w.out) return false;
  const ptx_function *kernel = plan->kernel;
  uint32_t version = version_for(kernel);
  fprintf(w.out, ".version %u.%u\n.target %.*s\n.address_size 64\n\n", version / 10, version % 10,
          (int)ptx_span_length(kernel->module->target), kernel->module->target.begin);
  write_declarations(&w);
  notes_write_module(plan, w.out);
  for (size_t i = 0; i < kernel->reachable_count; i++) write_function(&w, kernel->reachable[i]);
  bool failed = ferror(w.out);
  return fclose(w.out) == 0 && !failed;
}

static uint32_t append_parameter(ptx_variant *variant, uint32_t size, uint32_t alignment) {
  uint32_t offset = (variant->bytes + alignment - 1) & -alignment;
  variant->parameters[variant->parameter_count++] = (ptx_parameter){offset, size};
  variant->bytes = offset + size;
  return offset;
}

static bool lay_out(const variant_plan *plan, ptx_variant *variant) {
  const ptx_function *kernel = plan->kernel;
  variant->parameters = calloc(kernel->parameter_count + ADDITIONS, sizeof *variant->parameters);
  variant->variables = calloc(plan->variables.count + 1, sizeof *variant->variables);
  if (!variant->parameters || !variant->variables) return false;
  for (size_t i = 0; i < kernel->parameter_count; i++) // with has_part, the last is the part
    variant->part_offset = append_parameter(variant, (uint32_t)kernel->parameters[i]->size,
                                            (uint32_t)kernel->parameters[i]->alignment);
  uint32_t *offsets[] = {&variant->part_offset, &variant->rebase_offset, &variant->notes_offset,
                         &variant->variables_offset};
  for (int which = 0; which < ADDITIONS; which++) {
    addition added = addition_for(plan, which);
    if (added.size) *offsets[which] = append_parameter(variant, added.size, added.alignment);
  }
  for (size_t i = 0; i < plan->variables.count; i++)
    variant->variables[variant->variable_count++] = plan->variables.items[i]->index;
  return true;
}

static bool build(const variant_plan *plan, ptx_variant *variant, ptx_error *error) {
  if (!lay_out(plan, variant) || !write_module(plan, variant))
    return ptx_refuse(error, "out of memory");
  uint32_t limit = version_for(plan->kernel) >= 81 ? 32764 : 4096;
  return variant->bytes <= limit || ptx_refuse(error, "its arguments leave no room for more");
}

bool ptx_make_variant(ptx_program *program, const ptx_function *kernel, ptx_changes changes,
                      ptx_variant *out, ptx_error *error) {
  variant_plan plan;
  *out = (ptx_variant){0};
  bool made = variant_plan_make(&plan, program, kernel, changes, error) && build(&plan, out, error);
  variant_plan_free(&plan);
  if (!made) ptx_variant_free(out);
  return made;
}

void ptx_variant_free(ptx_variant *variant) {
  free(variant->text);
  free(variant->parameters);
  free(variant->variables);
  *variant = (ptx_variant){0};
}
