// Loads, stores, atomics and fences. Other devices and the host run on other threads, so each
// access is an atomic one of the host's.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"

#define BY_WIDTH(bytes, DO)                                                                        \
  switch (bytes) {                                                                                 \
  case 1: DO(uint8_t); break;                                                                      \
  case 2: DO(uint16_t); break;                                                                     \
  case 4: DO(uint32_t); break;                                                                     \
  default: DO(uint64_t);                                                                           \
  }

static void note_poll(warp *w, const step *s, uint8_t *const places[WARP_SIZE]) {
  uint32_t t = (uint32_t)__builtin_ctz(w->mask);
  warp_note_poll(w, s, (uintptr_t)places[t] + row_at(w, s->out[0])[t] * 0x9e3779b97f4a7c15);
}

static void load(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, false, places);
  uint64_t sign = s->sign;
  for (uint32_t i = 0; i < s->count; i++) {
    uint64_t *values = row_at(w, s->out[i]);
#define LOAD(type)                                                                                 \
  EACH_THREAD (t, w->mask) {                                                                       \
    values[t] = (__atomic_load_n((type *)places[t] + i, __ATOMIC_ACQUIRE) ^ sign) - sign;          \
  }
    BY_WIDTH(s->bytes, LOAD)
  }
  if (s->polls) note_poll(w, s, places);
}

// A kernel's parameter that is named, and so is the same for every thread.
static void load_argument(warp *w, const step *s) {
  uint64_t value = 0, address = row_at(w, s->in[0])[0] + s->offset;
  uint32_t t = (uint32_t)__builtin_ctz(w->mask);
  const uint8_t *place = address_locate(w, s, t, PTX_PARAM, address, s->bytes, false);
#define COPY(type) memcpy(&value, place, sizeof(type))
  BY_WIDTH(s->bytes, COPY)
  row values;
  row_fill(values, widen(s, value));
  row_commit(w, s->out[0], values);
}

static void store(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  for (uint32_t i = 0; i < s->count; i++) {
    const uint64_t *values = row_at(w, s->in[1 + i]);
#define STORE(type)                                                                                \
  EACH_THREAD (t, w->mask) {                                                                       \
    __atomic_store_n((type *)places[t] + i, (type)values[t], __ATOMIC_RELEASE);                    \
  }
    BY_WIDTH(s->bytes, STORE)
  }
}

static uint64_t add_reals(const step *s, uint64_t old, uint64_t value) {
  ptx_type type = real_element(s->type);
  return real_write(s, real_read(type, old, s->flush) + real_read(type, value, s->flush));
}

uint64_t combine_values(const step *s, ptx_modifier operation, uint64_t old, uint64_t value) {
  meaning which = meaning_of_update(s, operation);
  if (which) return meaning_evaluate(which, s, old, value, 0);
  if (s->type == real_element(s->type)) return add_reals(s, old, value);
  return add_reals(s, old, value) | add_reals(s, old >> 16, value >> 16) << 16;
}

// For cas, `value` is the one expected and `replacement` the new one.
static uint64_t updated(const step *s, uint64_t old, uint64_t value, uint64_t replacement) {
  ptx_modifier operation = s->origin->operation;
  if (operation != PTX_MOD_CAS) return combine_values(s, operation, old, value);
  return meaning_evaluate(MEANS_exchange_if_equal, s, old, value, replacement);
}

static void update(warp *w, const step *s) {
  uint8_t *places[WARP_SIZE];
  address_locate_all(w, s, true, places);
  for (uint32_t i = 0; i < s->count; i++) {
    const uint64_t *values = row_at(w, s->in[1 + i]), *replacements = row_at(w, s->in[2]);
    uint64_t *results = row_at(w, s->out[i]);
#define UPDATE(type)                                                                               \
  EACH_THREAD (t, w->mask) {                                                                       \
    __typeof__(type) *place = (type *)places[t] + i;                                               \
    type old = __atomic_load_n(place, __ATOMIC_RELAXED);                                           \
    while (!__atomic_compare_exchange_n(place, &old,                                               \
                                        (type)updated(s, old, values[t], replacements[t]), true,   \
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {                     \
    }                                                                                              \
    results[t] = widen(s, old);                                                                    \
  }
    BY_WIDTH(s->bytes, UPDATE)
  }
  if (s->polls) note_poll(w, s, places);
}

static void fence(warp *w, const step *s) {
  (void)w, (void)s;
  __sync_synchronize();
}

void take_memory_modifiers(decoder *d, uint32_t operands) {
  take_all(d, PTX_MOD_VOLATILE, PTX_MOD_CACHE_ADVICE);
  expect_operands(d, operands + ptx_has(d->instruction, PTX_MOD_CACHE_POLICY));
}

static step decode_access(decoder *d, step_action *action, uint32_t address) {
  const ptx_instruction *instruction = d->instruction;
  require(d, d->type != PTX_B128);
  step access = decode_address(d, address, instruction->space, d->type, instruction->vector);
  access.run = action;
  for (int i = 0; i < STEP_OUTPUTS; i++) access.out[i] = SINK_ROW;
  return access;
}

static void decode_results(decoder *d, step *access) {
  const ptx_operand *results = elements_of(d, operand_at(d, 0), access->count);
  for (uint32_t i = 0; i < access->count; i++) access->out[i] = target_row(d, &results[i]);
}

static void decode_values(decoder *d, step *access, uint32_t operand) {
  const ptx_operand *values = elements_of(d, operand_at(d, operand), access->count);
  for (uint32_t i = 0; i < access->count; i++)
    access->in[1 + i] = source_row(d, &values[i], d->type);
}

void decode_load(decoder *d) {
  take_memory_modifiers(d, 2);
  step access = decode_access(d, load, 1);
  decode_results(d, &access);
  access.polls = ptx_is_seen_at_once(d->instruction);
  if (access.space == PTX_PARAM && operand_at(d, 1)->kind == PTX_VARIABLE && access.count == 1)
    access.run = load_argument;
  emit_step(d, &access);
}

void decode_store(decoder *d) {
  take_memory_modifiers(d, 2);
  step access = decode_access(d, store, 0);
  require(d, access.space != PTX_CONST);
  decode_values(d, &access, 1);
  emit_step(d, &access);
}

void decode_atomic(decoder *d) {
  ptx_modifier operation = d->instruction->operation;
  uint32_t address = d->instruction->opcode == PTX_OP_ATOM;
  take_memory_modifiers(d, address + 2 + (operation == PTX_MOD_CAS));
  take(d, PTX_MOD_NOFTZ);
  require(d, take(d, operation) && (operation == PTX_MOD_ADD || !is_real(d->type)));
  step access = decode_access(d, update, address);
  if (address) decode_results(d, &access);
  decode_values(d, &access, address + 1);
  if (operation == PTX_MOD_CAS) access.in[2] = input(d, address + 2, d->type);
  access.flush = d->type == PTX_F32 && access.space != PTX_SHARED;
  access.polls = address;
  emit_step(d, &access);
}

void decode_fence(decoder *d) {
  take_all(d, PTX_MOD_ACQUIRE, PTX_MOD_SYS);
  if (take(d, PTX_MOD_PROXY)) take(d, PTX_MOD_ASYNC);
  if (ptx_has(d->instruction, PTX_MOD_SYS)) emit(d, fence, PTX_NO_TYPE, SINK_ROW, 0, 0);
}
