// Asynchronous copies, and the barriers that wait for them. A copy is complete at once, so
// waiting for one takes no step.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

// Inputs: the destination, the source, and how many bytes to read. The rest are zeros.
static void copy_to_shared(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  uint64_t size = (uint64_t)s->bytes * s->count;
  EACH_THREAD (t, w->mask) {
    uint64_t from = row_at(w, s->in[1])[t], bytes = lesser((uint32_t)row_at(w, s->in[2])[t], size);
    if (bytes) memcpy(places[t], address_locate(w, s, t, PTX_GLOBAL, from, bytes, false), bytes);
    memset(places[t] + bytes, 0, size - bytes);
  }
}

// A piece at a time, as each may lie in a range of its own.
static void copy_in_bulk(warp *w, const step *s) {
  enum { PIECE = 16 };
  EACH_THREAD (t, w->mask) {
    uint64_t to = row_at(w, s->in[0])[t] + s->offset, from = row_at(w, s->in[1])[t];
    uint32_t bytes = (uint32_t)row_at(w, s->in[2])[t];
    if ((to | from | bytes) % PIECE)
      machine_fault(w, s, t, INTERPRETER_MISALIGNED_ADDRESS, "a copy is not aligned to 16 bytes");
    for (uint32_t at = 0; at < bytes; at += PIECE)
      memmove(address_locate(w, s, t, s->space, to + at, PIECE, true),
              address_locate(w, s, t, s->origin->source_space, from + at, PIECE, false), PIECE);
  }
}

// A phase ends when no arrivals and no bytes are pending.
typedef struct {
  uint64_t arrivals : 20, expected : 20, bytes : 21, phase : 1;
} memory_barrier;

// What an arrival returns is its phase, so a wait by state and a wait by parity are one.
static uint64_t apply(memory_barrier *b, const ptx_instruction *instruction, uint32_t value) {
  uint64_t phase = b->phase;
  if (ptx_has_any(instruction, PTX_MOD_TEST_WAIT, PTX_MOD_TRY_WAIT)) return phase != (value & 1);
  if (ptx_has(instruction, PTX_MOD_INIT)) *b = (memory_barrier){value, value, 0, 0};
  if (ptx_has(instruction, PTX_MOD_COMPLETE_TX)) b->bytes -= value;
  if (ptx_has(instruction, PTX_MOD_EXPECT_TX)) {
    b->bytes += value;
    value = 1;
  }
  bool drops = ptx_has(instruction, PTX_MOD_ARRIVE_DROP);
  if (drops) b->expected -= value;
  if (drops || ptx_has(instruction, PTX_MOD_ARRIVE)) b->arrivals -= value;
  if (!b->arrivals && !b->bytes) *b = (memory_barrier){b->expected, b->expected, 0, !phase};
  return phase;
}

static void use_memory_barrier(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  EACH_THREAD (t, w->mask) {
    memory_barrier b;
    memcpy(&b, places[t], sizeof b);
    row_at(w, s->out[0])[t] = apply(&b, s->origin, (uint32_t)row_at(w, s->in[1])[t]);
    memcpy(places[t], &b, sizeof b);
  }
  if (ptx_has_any(s->origin, PTX_MOD_TEST_WAIT, PTX_MOD_TRY_WAIT)) warp_note_poll(w, s, 0);
}

static void emit_memory_barrier(decoder *d, uint32_t address, row_id value, row_id result) {
  step access = decode_address(d, address, d->instruction->space, PTX_B64, 1);
  access.run = use_memory_barrier;
  access.in[1] = value;
  access.out[0] = result;
  emit_step(d, &access);
}

// mbarrier [result,] [address][, value]
void decode_mbarrier(decoder *d) {
  take_all(d, PTX_MOD_RELAXED, PTX_MOD_CTA);
  take_all(d, PTX_MOD_INIT, PTX_MOD_EXPECT_TX);
  take(d, PTX_MOD_ARRIVE);
  if (ptx_has(d->instruction, PTX_MOD_INVAL)) return;
  uint32_t address = !operand_at(d, 0)->bracketed;
  bool has_value = d->instruction->operand_count > address + 1;
  row_id value = has_value ? input(d, address + 1, PTX_B64) : constant_row(d, 1);
  emit_memory_barrier(d, address, value, address ? output(d) : SINK_ROW);
}

// Its inputs are the destination and the source.
static step decode_ends(decoder *d, step_action *action, uint32_t words) {
  step access = decode_address(d, 0, d->instruction->space, PTX_B32, words);
  step from = decode_address(d, 1, d->instruction->source_space, PTX_B32, 1);
  access.run = action;
  access.in[1] = temporary_row(d);
  emit_add(d, access.in[1], from.in[0], constant_row(d, from.offset));
  return access;
}

// cp.async.bulk [to], [from], size[, [barrier]]
static void decode_bulk_transfer(decoder *d) {
  bool has_barrier = take(d, PTX_MOD_COMPLETE_TX);
  require(d, has_barrier != take(d, PTX_MOD_BULK_GROUP));
  take_memory_modifiers(d, 3 + has_barrier);
  step access = decode_ends(d, copy_in_bulk, 1);
  access.in[2] = input(d, 2, PTX_U32);
  emit_step(d, &access);
  if (has_barrier) emit_memory_barrier(d, 3, access.in[2], SINK_ROW);
}

// cp.async [to], [from], size[, bytes to read | a predicate to read none]
static void decode_transfer(decoder *d) {
  const ptx_instruction *instruction = d->instruction;
  bool limited = instruction->operand_count > 3u + ptx_has(instruction, PTX_MOD_CACHE_POLICY);
  take_memory_modifiers(d, 3 + limited);
  int64_t size = operand_at(d, 2)->value;
  require(d, instruction->space == PTX_SHARED && instruction->source_space == PTX_GLOBAL &&
                 (size == 4 || size == 8 || size == 16));
  step access = decode_ends(d, copy_to_shared, (uint32_t)size / 4);
  access.in[2] = input(d, 2 + limited, PTX_U32);
  const ptx_operand *limit = operand_at(d, 2 + limited);
  if (limit->kind == PTX_REGISTER &&
      d->routine->function->registers[limit->index].type == PTX_PRED) {
    row_id bytes = temporary_row(d);
    emit_select(d, bytes, constant_row(d, 0), constant_row(d, (uint64_t)size), access.in[2]);
    access.in[2] = bytes;
  }
  emit_step(d, &access);
}

void decode_copy(decoder *d) {
  require(d, take(d, PTX_MOD_ASYNC));
  take(d, PTX_MOD_READ);
  if (take(d, PTX_MOD_COMMIT_GROUP) || take(d, PTX_MOD_WAIT_GROUP) || take(d, PTX_MOD_WAIT_ALL))
    return;
  if (!take(d, PTX_MOD_MBARRIER)) {
    (d->instruction->opcode == PTX_OP_CP_BULK ? decode_bulk_transfer : decode_transfer)(d);
    return;
  }
  // Without .noinc, the barrier expects one more arrival and gets it.
  take(d, PTX_MOD_ARRIVE);
  if (take(d, PTX_MOD_NOINC)) emit_memory_barrier(d, 0, constant_row(d, 1), SINK_ROW);
}
