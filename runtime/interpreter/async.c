// cp.async, and the barriers in shared memory that wait for it. A copy is complete at once, so
// waiting for one takes no step.
#include "runtime/interpreter/decode.h"

// Inputs: the destination, the source, and how many bytes to read. The rest are zeros.
static void copy_to_shared(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  uint64_t size = (uint64_t)s->bytes * s->count;
  EACH_THREAD(t, w->mask) {
    uint64_t from = row_at(w, s->in[1])[t], bytes = lesser((uint32_t)row_at(w, s->in[2])[t], size);
    if (bytes) memcpy(places[t], address_locate(w, s, t, PTX_GLOBAL, from, bytes, false), bytes);
    memset(places[t] + bytes, 0, size - bytes);
  }
}

typedef struct {
  uint64_t pending : 24, expected : 24, phase : 1;
} memory_barrier;

static uint64_t arrive(memory_barrier *b, uint32_t count, bool drops) {
  uint64_t phase = b->phase;
  if (drops) b->expected -= count;
  b->pending -= count;
  if (!b->pending) *b = (memory_barrier){b->expected, b->expected, !phase};
  return phase;
}

// The state that an arrival returns is its phase, so a wait by state and by parity are one.
static void use_memory_barrier(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  const ptx_instruction *instruction = s->origin;
  bool waits = ptx_has_any(instruction, PTX_MOD_TEST_WAIT, PTX_MOD_TRY_WAIT);
  EACH_THREAD(t, w->mask) {
    uint32_t value = (uint32_t)row_at(w, s->in[1])[t];
    uint64_t *result = &row_at(w, s->out[0])[t];
    memory_barrier b;
    memcpy(&b, places[t], sizeof b);
    if (ptx_has(instruction, PTX_MOD_INIT))
      b = (memory_barrier){value, value, 0};
    else if (waits)
      *result = b.phase != (value & 1);
    else
      *result = arrive(&b, value, ptx_has(instruction, PTX_MOD_ARRIVE_DROP));
    memcpy(places[t], &b, sizeof b);
  }
  if (waits) warp_note_poll(w, s, 0);
}

static void emit_memory_barrier(decoder *d, uint32_t address, row_id value) {
  step access = decode_address(d, address, d->instruction->space, PTX_B64, 1);
  access.run = use_memory_barrier;
  access.in[1] = value;
  access.out[0] = address ? output(d) : SINK_ROW;
  emit_step(d, &access);
}

void decode_mbarrier(decoder *d) {
  take_all(d, PTX_MOD_RELAXED, PTX_MOD_CTA);
  take_all(d, PTX_MOD_ARRIVE_DROP, PTX_MOD_NO_COMPLETE);
  take(d, PTX_MOD_ARRIVE);
  if (take(d, PTX_MOD_INVAL)) return;
  uint32_t address = !take(d, PTX_MOD_INIT);
  bool has_value = d->instruction->operand_count > address + 1;
  emit_memory_barrier(d, address, has_value ? input(d, address + 1, PTX_B64) : constant_row(d, 1));
}

// cp.async [to], [from], size[, bytes to read | a predicate to read none]
static void decode_transfer(decoder *d) {
  const ptx_instruction *instruction = d->instruction;
  bool limited = instruction->operand_count > 3u + ptx_has(instruction, PTX_MOD_CACHE_POLICY);
  take_memory_modifiers(d, 3 + limited);
  int64_t size = operand_at(d, 2)->value;
  require(d, instruction->space == PTX_SHARED && instruction->source_space == PTX_GLOBAL &&
                 (size == 4 || size == 8 || size == 16));
  step access = decode_address(d, 0, PTX_SHARED, PTX_B32, (uint32_t)size / 4);
  step from = decode_address(d, 1, PTX_GLOBAL, PTX_B32, 1);
  access.run = copy_to_shared;
  access.in[1] = temporary_row(d);
  emit_add(d, access.in[1], from.in[0], constant_row(d, from.offset));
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
  if (take(d, PTX_MOD_COMMIT_GROUP) || take(d, PTX_MOD_WAIT_GROUP) || take(d, PTX_MOD_WAIT_ALL))
    return;
  if (!take(d, PTX_MOD_MBARRIER)) {
    decode_transfer(d);
    return;
  }
  // Without .noinc, the barrier expects one more arrival and gets it.
  take(d, PTX_MOD_ARRIVE);
  if (take(d, PTX_MOD_NOINC)) emit_memory_barrier(d, 0, constant_row(d, 1));
}
