// Slots: places in shared memory of which each thread has its own. The body keeps them in
// registers, and the finish stores them.
#include "runtime/trips/code.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 12, FARTHEST = 1 << 20 };

typedef struct {
  const ptx_variable *variable;
  int64_t terms[4]; // the factors of the thread indices, and a constant
} linear;

static bool is_constant(const linear *a) {
  return !a->variable && !a->terms[0] && !a->terms[1] && !a->terms[2];
}

static bool add_times(linear *sum, const linear *a, int64_t times) {
  if (a->variable && (sum->variable || times != 1)) return false;
  if (a->variable) sum->variable = a->variable;
  for (int i = 0; i < 4; i++)
    if (llabs(sum->terms[i] += a->terms[i] * times) > FARTHEST) return false;
  return true;
}

// The node whose value of a register `user` reads, or NULL if there may be several.
static const node *writer_for(const trip_code *code, const node *user, uint32_t named) {
  for (const node *n = user; n->before.count == 1 && n != code->nodes;) {
    n = &code->nodes[n->before.items[0]];
    LIST_EACH (written, n->writes)
      if (*written == named) return n;
  }
  return code_only_writer(code, named);
}

static bool evaluate(const trip_code *code, const node *user, const ptx_operand *operand, int depth,
                     linear *out);

static bool evaluate_result(const trip_code *code, const node *n, int depth, linear *out) {
  const ptx_instruction *at = n->at;
  linear in[3] = {0};
  if (at->guard || at->operand_count > 4 || !is_integer(at->types[0]) ||
      ptx_type_bytes(at->types[0]) < 4 || ptx_has(at, PTX_MOD_HI) ||
      at->operands->kind != PTX_REGISTER)
    return false;
  for (uint32_t i = 1; i < at->operand_count; i++)
    if (!evaluate(code, n, &at->operands[i], depth + 1, &in[i - 1])) return false;
  switch (at->opcode) {
  case PTX_OP_MOV: return add_times(out, &in[0], 1);
  case PTX_OP_ADD: return add_times(out, &in[0], 1) && add_times(out, &in[1], 1);
  case PTX_OP_SHL:
    return is_constant(&in[1]) && in[1].terms[3] >= 0 && in[1].terms[3] < 20 &&
           add_times(out, &in[0], 1 << in[1].terms[3]);
  case PTX_OP_MUL:
  case PTX_OP_MAD:
    return is_constant(&in[1]) && add_times(out, &in[0], in[1].terms[3]) &&
           add_times(out, &in[2], 1);
  default: return false;
  }
}

static bool evaluate(const trip_code *code, const node *user, const ptx_operand *operand, int depth,
                     linear *out) {
  const node *writer = writer_for(code, user, register_in(operand));
  *out = (linear){operand->kind == PTX_VARIABLE ? operand->variable : NULL, {0}};
  if (operand->kind == PTX_SPECIAL && operand->index == PTX_SPECIAL_TID) {
    out->terms[operand->value] = 1;
    return true;
  }
  out->terms[3] = operand->value;
  if (operand->value < -FARTHEST || operand->value > FARTHEST) return false;
  if (writer) return depth < MAX_DEPTH && evaluate_result(code, writer, depth, out);
  return operand->kind == PTX_INTEGER || operand->kind == PTX_VARIABLE;
}

static bool may_alias(const ptx_variable *a, const ptx_variable *b) {
  return a == b || (a->dynamic && b->dynamic);
}

// A variable has at most one slot.
static uint32_t register_for(trip_code *code, const shared_slot *wanted) {
  uint32_t named = (uint32_t)code->kernel->register_count;
  LIST_EACH (known, code->slots) {
    if (may_alias(known->variable, wanted->variable))
      return known->offset == wanted->offset &&
                     memcmp(&known->shape, &wanted->shape, sizeof known->shape) == 0
                 ? named
                 : NO_REGISTER;
    named++;
  }
  if (code->slots.count == MAX_SLOTS) return NO_REGISTER;
  ARENA_ADD(&code->memory, code->slots, *wanted);
  code->registers[code->register_count++].bytes = wanted->shape.width;
  return named;
}

bool code_take_slot(trip_code *code, node *n) {
  const ptx_instruction *at = n->at;
  bool loads = at->opcode == PTX_OP_LD;
  uint32_t width = ptx_type_bytes(at->types[0]);
  linear address;
  if ((!loads && at->opcode != PTX_OP_ST) || at->space != PTX_SHARED || at->guard ||
      at->vector != 1 || (width != 4 && width != 8) ||
      ptx_has_any(at, PTX_MOD_VOLATILE, PTX_MOD_SYS) ||
      !evaluate(code, n, ptx_address_of(at), 0, &address) || !address.variable)
    return false;
  uint32_t data = register_in(&at->operands[!loads]);
  shared_slot wanted = {address.variable, address.terms[3], {.width = width}};
  for (int axis = 0; axis < 3; axis++) {
    if (address.terms[axis] < 0) return false;
    wanted.shape.strides[axis] = (uint32_t)address.terms[axis];
  }
  if (data != NO_REGISTER && code->registers[data].bytes != width) return false;
  return (n->slot = register_for(code, &wanted)) != NO_REGISTER;
}

enum { MAY_BE_UNWRITTEN = 1, MAY_BE_WRITTEN = 2 };

static void keep_slot(trip_code *code, uint32_t slot) {
  uint8_t *states = ARENA_NEW(&code->memory, uint8_t, code->node_count);
  states[0] = MAY_BE_UNWRITTEN;
  for (bool changed = true; changed;) {
    changed = false;
    EACH_NODE (n, code, code->order) {
      uint8_t after = n->slot == slot && n->at->opcode == PTX_OP_ST ? MAY_BE_WRITTEN
                                                                    : states[index_of(code, n)];
      for (int i = 0; n->in_body && i < n->next_count; i++) {
        changed |= (after & ~states[n->next[i]]) != 0;
        states[n->next[i]] |= after;
      }
    }
  }
  EACH_NODE (n, code, code->order) {
    if (!n->is_meeting || !(states[index_of(code, n)] & MAY_BE_WRITTEN)) continue;
    if (states[index_of(code, n)] & MAY_BE_UNWRITTEN) code_refuse(code);
    ARENA_ADD(&code->memory, n->reads, slot);
  }
}

void code_keep_slots(trip_code *code) {
  bool is_used[MAX_SLOTS] = {0};
  EACH_NODE (n, code, code->order) {
    if (!n->in_body) n->slot = NO_REGISTER;
    if (n->slot == NO_REGISTER) continue;
    bool loads = n->at->opcode == PTX_OP_LD;
    is_used[n->slot - code->kernel->register_count] = true;
    n->copied = loads ? n->slot : register_in(&n->at->operands[1]);
    n->reads.count = 0;
    if (n->copied != NO_REGISTER) ARENA_ADD(&code->memory, n->reads, n->copied);
    if (!loads) ARENA_ADD(&code->memory, n->writes, n->slot);
  }
  for (uint32_t i = 0; i < code->slots.count; i++) {
    if (!is_used[i]) continue;
    code->made->slots[code->made->slot_count++] = code->slots.items[i].shape;
    keep_slot(code, (uint32_t)code->kernel->register_count + i);
  }
}
