// The original's instructions, with new names that need no scopes.
#include "runtime/trips/writer.h"

#include <inttypes.h>

static void write_span(const writer *w, ptx_span text) {
  fwrite(text.begin, 1, ptx_span_length(text), w->out);
}

void write_variable(const writer *w, const ptx_variable *variable) {
  if (variable->role == PTX_OF_BODY)
    fprintf(w->out, "mgpu_t_shared%zu", variable->index);
  else
    fputs(variable->name, w->out);
}

static void write_elements(const writer *w, const ptx_operand *operand, const char *between) {
  for (uint32_t i = 0; i < operand->count; i++) {
    fputs(i ? between : "", w->out);
    write_operand(w, &operand->elements[i]);
  }
}

void write_operand(const writer *w, const ptx_operand *operand) {
  ptx_operand_kind kind = operand->kind;
  if (kind != PTX_REGISTER && kind != PTX_VARIABLE && kind < PTX_VECTOR) {
    write_span(w, operand->text);
    return;
  }
  fputs(operand->bracketed ? "[" : kind == PTX_VECTOR ? "{" : operand->negated ? "!" : "", w->out);
  if (kind == PTX_REGISTER)
    fprintf(w->out, "%%t%u", operand->index);
  else if (kind == PTX_VARIABLE)
    write_variable(w, operand->variable);
  else
    write_elements(w, operand, kind == PTX_PAIR ? "|" : ", ");
  if (kind < PTX_VECTOR && operand->value) fprintf(w->out, "+%" PRId64, operand->value);
  fputs(operand->bracketed ? "]" : kind == PTX_VECTOR ? "}" : "", w->out);
}

void write_label(const writer *w, const node *from, uint32_t to) {
  fprintf(w->out, "%s%u;\n", from->in_body && w->code->nodes[to].is_meeting ? "MEET" : "L", to);
}

static void write_slot_access(const writer *w, const node *n) {
  const ptx_instruction *at = n->at;
  fprintf(w->out, "mov.%c%u ", is_integer(at->types[0]) ? 'b' : 'f',
          8 * ptx_type_bytes(at->types[0]));
  if (at->opcode == PTX_OP_ST) fprintf(w->out, "%%t%u, ", n->slot);
  write_operand(w, &at->operands[at->opcode == PTX_OP_ST]);
  if (at->opcode == PTX_OP_LD) fprintf(w->out, ", %%t%u", n->slot);
}

void write_node(const writer *w, const node *n) {
  const ptx_instruction *at = n->at;
  fputc('\t', w->out);
  if (at->guard) fprintf(w->out, "@%s%%t%u ", at->guard->negated ? "!" : "", at->guard->index);
  if (at->opcode == PTX_OP_BRA) { // never .uni, since threads now part ways where they did not
    fputs("bra ", w->out);
    write_label(w, n, at->operands->index);
    return;
  }
  if (n->slot != NO_REGISTER)
    write_slot_access(w, n);
  else if (at->opcode == PTX_OP_RET)
    fputs("ret", w->out);
  else
    write_span(w, at->mnemonic);
  for (uint32_t i = 0; n->slot == NO_REGISTER && i < at->operand_count; i++) {
    fputs(i ? ", " : " ", w->out);
    write_operand(w, &at->operands[i]);
  }
  fputs(";\n", w->out);
}

void write_key(const writer *w, const segment *s) {
  const ptx_operand *address = ptx_address_of(w->code->nodes[s->access].at);
  EACH_NODE (n, w->code, s->key_path) write_node(w, n);
  SAY(w, "add.s64 %%key, %%t%u, %" PRId64 ";", address->index, address->value);
}

void write_argument_load(const writer *w, const char *type_and_register, uint32_t offset) {
  const ptx_function *kernel = w->code->kernel;
  size_t index = kernel->parameter_count - 1;
  while (ptx_parameter_offset(kernel, index) > offset) index--;
  SAY(w, "ld.param.%s, [%s+%u];", type_and_register, kernel->parameters[index]->name,
      offset - ptx_parameter_offset(kernel, index));
}
