// Shuffles, votes and the like. Each thread brings its inputs to the warp's meeting and waits until
// all the live threads that it names have come, from whichever instruction.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

enum { MEMBERS, VALUE, SELECTOR, BOUNDS }; // a step's inputs

static void bring_inputs(warp *w, const step *s) {
  meeting *m = &w->meeting;
  const uint64_t *members = row_at(w, s->in[MEMBERS]), *values = row_at(w, s->in[VALUE]);
  const uint64_t *selector = row_at(w, s->in[SELECTOR]), *bounds = row_at(w, s->in[BOUNDS]);
  // A shuffle from a thread that takes no part gets what its register holds, as on a GPU.
  EACH_THREAD (t, ~m->threads) {
    m->members[t] = (uint32_t)members[t];
    m->values[t] = widen(s, values[t]);
    m->selector[t] = (uint32_t)selector[t];
    m->bounds[t] = (uint32_t)bounds[t];
  }
  m->truths = (m->truths & ~w->mask) | (row_truths(values) & w->mask);
}

static void come_to_meeting(warp *w, const step *s) {
  bring_inputs(w, s);
  w->meeting.threads |= w->mask;
  warp_park(w, (strand){w->mask, AT_COLLECTIVE, w->frame, s});
}

static uint32_t members_of(const warp *w, uint32_t t) {
  return w->meeting.members[t] & w->alive;
}

static uint32_t ready_threads(const warp *w) {
  const meeting *m = &w->meeting;
  uint32_t ready = 0;
  for (uint32_t left = m->threads, alike; left; left &= ~alike) {
    uint32_t wanted = members_of(w, (uint32_t)__builtin_ctz(left));
    alike = 0;
    EACH_THREAD (t, left) alike |= (uint32_t)(members_of(w, t) == wanted) << t;
    if (!(wanted & ~alike)) ready |= alike;
  }
  return ready;
}

static void deliver(warp *w, const strand *waiting, uint32_t threads) {
  const step *s = waiting->at;
  if (!s->collective) return;
  EACH_THREAD (t, threads) {
    uint64_t results[2] = {0};
    s->collective(w, s, t, results);
    row_of_strand(waiting, s->out[0])[t] = results[0];
    row_of_strand(waiting, s->out[1])[t] = results[1];
  }
}

void collective_at_once(warp *w, const step *s) {
  bring_inputs(w, s);
  deliver(w, &(strand){w->mask, AT_COLLECTIVE, w->frame, s}, w->mask);
}

void collectives_settle(warp *w) {
  uint32_t ready = ready_threads(w);
  for (uint32_t i = 0; i < w->strand_count && ready;) {
    strand waiting = w->strands[i];
    uint32_t released = waiting.state == AT_COLLECTIVE ? waiting.threads & ready : 0;
    w->strands[i].threads &= ~released;
    if (w->strands[i].threads)
      i++;
    else
      w->strands[i] = w->strands[--w->strand_count];
    if (!released) continue;
    deliver(w, &waiting, released);
    warp_add_strand(w, (strand){released, RUNNABLE, waiting.frame, waiting.at + 1});
  }
  w->meeting.threads &= ~ready;
}

static void shuffle(const warp *w, const step *s, uint32_t t, uint64_t results[2]) {
  const meeting *m = &w->meeting;
  int from = shuffle_source((int)(s->mode - PTX_MOD_UP), (int)t, m->selector[t], m->bounds[t]);
  results[1] = from >= 0;
  results[0] = m->values[from >= 0 ? from : (int)t];
}

static void vote(const warp *w, const step *s, uint32_t t, uint64_t results[2]) {
  uint32_t members = members_of(w, t), ayes = w->meeting.truths & members;
  results[0] = s->mode == PTX_MOD_BALLOT ? ayes
               : s->mode == PTX_MOD_ALL  ? ayes == members
               : s->mode == PTX_MOD_ANY  ? ayes != 0
                                         : ayes == members || !ayes;
}

static void match(const warp *w, const step *s, uint32_t t, uint64_t results[2]) {
  uint32_t members = members_of(w, t), same = 0;
  EACH_THREAD (other, members)
    same |= (uint32_t)(w->meeting.values[other] == w->meeting.values[t]) << other;
  results[1] = same == members;
  results[0] = s->mode == PTX_MOD_ANY || results[1] ? same : 0;
}

static void reduce(const warp *w, const step *s, uint32_t t, uint64_t results[2]) {
  results[0] = w->meeting.values[t];
  EACH_THREAD (other, members_of(w, t) & ~(UINT32_C(1) << t))
    results[0] = combine_values(s, s->origin->operation, results[0], w->meeting.values[other]);
}

static void elect(const warp *w, const step *s, uint32_t t, uint64_t results[2]) {
  (void)s;
  results[0] = (uint64_t)__builtin_ctz(members_of(w, t) | UINT32_C(1) << t);
  results[1] = results[0] == t;
}

static void read_active(warp *w, const step *s) {
  EACH_THREAD (t, w->mask) row_at(w, s->out[0])[t] = w->mask;
}

static ptx_modifier take_one_of(decoder *d, const ptx_modifier *choices) {
  while (*choices && !take(d, *choices)) choices++;
  require(d, *choices != PTX_MOD_NONE);
  return *choices;
}
#define TAKE_ONE_OF(d, ...) take_one_of(d, (const ptx_modifier[]){__VA_ARGS__, PTX_MOD_NONE})

// The members are the last operand. The forms from before sm_70 have none, and take the threads
// that are running.
static row_id members_row(decoder *d, uint32_t operand) {
  bool named = take(d, PTX_MOD_SYNC);
  expect_operands(d, operand + named);
  if (named) return input(d, operand, PTX_B32);
  row_id running = temporary_row(d);
  emit(d, read_active, PTX_B32, running, 0, 0)->role = STEP_ACTIVE;
  return running;
}

static void emit_collective(decoder *d, collective_action *action, uint32_t inputs, ptx_type type,
                            ptx_modifier mode) {
  row_id in[STEP_INPUTS] = {[MEMBERS] = members_row(d, action ? inputs + 1 : 0)};
  row_id out[2] = {SINK_ROW, SINK_ROW};
  for (uint32_t i = 1; i <= inputs; i++) in[i] = input(d, i, type);
  if (action) output_pair(d, out);
  step *s = emit(d, come_to_meeting, type, out[0], 0, 0);
  memcpy(s->in, in, sizeof in);
  s->out[1] = out[1];
  s->collective = action;
  s->mode = mode;
}

void decode_collective(decoder *d) {
  switch (d->instruction->opcode) {
  case PTX_OP_ACTIVEMASK: emit_plain(d, read_active, PTX_B32, 0)->role = STEP_ACTIVE; break;
  case PTX_OP_ELECT: emit_collective(d, elect, 0, PTX_B32, PTX_MOD_NONE); break;
  case PTX_OP_SHFL:
    emit_collective(d, shuffle, 3, PTX_B32,
                    TAKE_ONE_OF(d, PTX_MOD_UP, PTX_MOD_DOWN, PTX_MOD_BFLY, PTX_MOD_IDX));
    break;
  case PTX_OP_VOTE:
    emit_collective(d, vote, 1, PTX_PRED,
                    TAKE_ONE_OF(d, PTX_MOD_BALLOT, PTX_MOD_ALL, PTX_MOD_ANY, PTX_MOD_UNI));
    break;
  case PTX_OP_MATCH:
    emit_collective(d, match, 1, d->type, TAKE_ONE_OF(d, PTX_MOD_ALL, PTX_MOD_ANY));
    break;
  case PTX_OP_REDUX:
    require(d, take(d, d->instruction->operation) && d->type != PTX_F32);
    emit_collective(d, reduce, 1, d->type, PTX_MOD_NONE);
    break;
  default: // bar.warp.sync only meets
    take(d, PTX_MOD_WARP);
    emit_collective(d, NULL, 0, PTX_B32, PTX_MOD_NONE);
  }
}
