// The C for a whole kernel: its jumps, and what its warps keep across barriers.
#include "runtime/device/native/compiler/writer.h"

#include <inttypes.h>

static const unsigned char prelude[] = {
#include "runtime/device/native/compiler/prelude.inc"
};

// For when no thread is left running.
static void write_to_parked(writer *w, uint32_t index) {
  uint32_t parked = next_parked(w->k, index, index);
  PUT(w, parked == NOWHERE ? "continue;" : "{ mask = 0; goto b%u; }", parked);
}

// Whether it ends an innermost loop that walks through global memory, and has no barrier.
static bool pauses(const writer *w, uint32_t index) {
  const native_kernel *k = w->k;
  uint32_t first = k->blocks.items[index].successors[0];
  bool walks = false;
  if (first > index || k->number) return false;
  for (uint32_t at = k->blocks.items[first].first; at < k->blocks.items[index].end; at++) {
    const op *o = &k->ops.items[at];
    if (o->kind == OP_BARRIER || o->kind == OP_REST ||
        (o->block < index && o->kind == OP_JUMP && o->target <= o->block))
      return false;
    walks |= is_fetched_ahead(w, o);
  }
  return walks;
}

static bool stops(const writer *w, uint32_t index) {
  op_kind kind = last_op(w->k, index)->kind;
  return kind == OP_BARRIER || kind == OP_REST || pauses(w, index);
}

// The variables that hold what is live after a block's barrier, rest or pause.
static bit_set kept_by(writer *w, uint32_t index) {
  native_kernel *k = w->k;
  uint32_t next = k->blocks.items[index].successors[0];
  bit_set kept = set_new(k, k->values.count);
  if (next == NOWHERE) return kept;
  EACH_MEMBER(id, k->blocks.items[next].live, k->values.count) {
    if (id != last_op(k, index)->out[0]) add_ingredients(k, id, kept);
  }
  if (last_op(k, index)->kind != OP_REST) return kept;
  EACH_PARKED(parked, k, index) {
    EACH_MEMBER(id, k->blocks.items[parked].live, k->values.count) add_ingredients(k, id, kept);
  }
  return kept;
}

// Those that may have been written since the last barrier, which kept the rest.
static bit_set changed_before(writer *w, uint32_t barrier_block) {
  native_kernel *k = w->k;
  bit_set leads = set_new(k, k->blocks.count), changed = set_new(k, k->values.count);
  set_add(leads, barrier_block);
  for (bool grew = true; grew;) {
    grew = false;
    for (uint32_t index = (uint32_t)k->blocks.count; index-- > 0;)
      for (int i = 0; i < 2; i++) {
        uint32_t next = k->blocks.items[index].successors[i];
        if (next == NOWHERE || !set_has(leads, next)) continue;
        if (last_op(k, index)->kind == OP_BARRIER) {
          set_add(changed, last_op(k, index)->out[0]);
        } else if (!set_has(leads, index)) {
          set_add(leads, index);
          grew = true;
        }
      }
  }
  LIST_EACH (o, k->ops) {
    for (int i = 0; set_has(leads, o->block) && i < STEP_OUTPUTS; i++) set_add(changed, o->out[i]);
  }
  return changed;
}

static void write_keeping(writer *w, value_id id, const char *to, const char *from) {
  if (value_at(w->k, id)->shape == VARYING)
    PUT(w, "LANES %1$sv%3$u[l] = %2$sv%3$u[l];\n", to, from, id);
  else
    PUT(w, "%1$sv%3$u = %2$sv%3$u;\n", to, from, id);
}

static void write_others(writer *w, uint32_t index) {
  PUT(w, "(0");
  EACH_PARKED(parked, w->k, index) PUT(w, " | parked%u", parked);
  PUT(w, ")");
}

static void write_kept(writer *w, uint32_t index) {
  bit_set kept = kept_by(w, index), changed = changed_before(w, index);
  EACH_MEMBER(id, kept, w->k->values.count) {
    if (set_has(changed, id)) write_keeping(w, id, "kept->", "");
  }
}

static void write_arrival(writer *w, uint32_t index, const op *o) {
  if (o->step.origin->operation) PUT(w, "COUNT_VOTES(x%u);\n", o->in[2]);
  PUT(w, "{ ARRIVE(%u, ", index);
  write_others(w, index);
  PUT(w, ");\n");
  write_kept(w, index);
  PUT(w, "}\n");
  write_to_parked(w, index);
  PUT(w, "\n");
}

static void write_pause(writer *w, uint32_t index) {
  PUT(w, "if (++trips >= TRIPS && is_far && !");
  write_others(w, index);
  PUT(w, ") { PAUSE(%u);\n", index);
  write_kept(w, index);
  PUT(w, "continue; }\n");
}

// The whole warp stops, with its parked threads.
static void write_rest(writer *w, uint32_t index) {
  bit_set kept = kept_by(w, index);
  PUT(w, "{ REST(%u);\n", index);
  EACH_MEMBER(id, kept, w->k->values.count) write_keeping(w, id, "kept->", "");
  EACH_PARKED(parked, w->k, index) PUT(w, "kept->parked%1$u = parked%1$u;\n", parked);
  PUT(w, "continue; }\n");
}

static void write_resumption(writer *w, uint32_t index) {
  const op *o = last_op(w->k, index);
  ptx_modifier operation = o->kind == OP_BARRIER ? o->step.origin->operation : PTX_MOD_NONE;
  bit_set kept = kept_by(w, index);
  PUT(w, o->kind == OP_BARRIER ? "case %u:\n" : "case PAUSED + %u:\n", index);
  EACH_MEMBER(id, kept, w->k->values.count) write_keeping(w, id, "", "own->");
  if (o->kind == OP_REST)
    EACH_PARKED(parked, w->k, index) PUT(w, "parked%1$u = own->parked%1$u;\n", parked);
  write_from_scalar(w, o->out[0],
                    operation == PTX_MOD_AND  ? "round.ayes_before == round.voters_before"
                    : operation == PTX_MOD_OR ? "round.ayes_before > 0"
                                              : "round.ayes_before");
  uint32_t next = w->k->blocks.items[index].successors[0];
  PUT(w, next == NOWHERE ? "continue;\n" : "goto b%u;\n", next);
}

static void write_jump(writer *w, uint32_t index, uint32_t target) {
  uint32_t parked = next_parked(w->k, index, index);
  if (target <= index && pauses(w, index)) write_pause(w, index);
  if (target == NOWHERE)
    write_to_parked(w, index);
  else if (parked >= target)
    PUT(w, "goto b%u;", target);
  else
    PUT(w, "{ parked%u |= mask; mask = 0; goto b%u; }", target, parked);
  PUT(w, "\n");
}

static void write_branch(writer *w, uint32_t index, const op *o) {
  const uint32_t *successors = w->k->blocks.items[index].successors;
  bool jumps_first = o->target == successors[0];
  const char *sense = o->is_negated == jumps_first ? "~" : "";
  if (value_at(w->k, o->in[0])->shape == UNIFORM) {
    PUT(w, "if (%sx%u(0) & 1) {\n", sense, o->in[0]);
    write_jump(w, index, successors[0]);
    PUT(w, "}\n");
    write_jump(w, index, successors[1]);
    return;
  }
  PUT(w, "taken = mask & %sTRUTHS(x%u);\nif (taken) {\n", sense, o->in[0]);
  if (successors[1] != NOWHERE) PUT(w, "parked%u |= mask ^ taken;\n", successors[1]);
  PUT(w, "mask = taken;\n");
  write_jump(w, index, successors[0]);
  PUT(w, "}\n");
  write_jump(w, index, successors[1]);
}

static void write_block(writer *w, uint32_t index) {
  native_kernel *k = w->k;
  const flow_block *b = &k->blocks.items[index];
  PUT(w, "b%u:;\n", index);
  if (b->has_parking) {
    PUT(w, "mask |= parked%1$u;\nparked%1$u = 0;\nif (!mask) ", index);
    write_to_parked(w, index);
    PUT(w, "\n");
  }
  for (const op *o = &k->ops.items[b->first]; o < &k->ops.items[b->end]; o++)
    if (o->kind < OP_BARRIER) (o->kind <= OP_SPECIAL ? write_computation : write_effect)(w, o);
  settle_deferred(w, NULL);
  const op *last = last_op(k, index);
  bool has_choice =
      last->is_conditional && (b->successors[1] != NOWHERE || last->target != index + 1);
  if (last->kind == OP_BARRIER)
    write_arrival(w, index, last);
  else if (last->kind == OP_REST)
    write_rest(w, index);
  else if (has_choice)
    write_branch(w, index, last);
  else
    write_jump(w, index, b->successors[0]);
}

static void write_parked_masks(writer *w, const char *initialiser) {
  for (uint32_t index = 0; index < w->k->blocks.count; index++)
    if (w->k->blocks.items[index].has_parking) PUT(w, "uint32_t parked%u%s;\n", index, initialiser);
}

static void write_own_variables(writer *w) {
  bit_set all = set_new(w->k, w->k->values.count);
  for (value_id id = 0; id < w->k->values.count; id++)
    if (is_stored(w->k, id)) set_add(all, id);
  write_variables(w, all, " AT_FIRST");
}

static void write_types(writer *w) {
  native_kernel *k = w->k;
  bit_set kept = set_new(k, k->values.count);
  bool has_barrier = false, uses_shared = false;
  LIST_EACH (o, k->ops) uses_shared |= o->step.origin && o->step.origin->space == PTX_SHARED;
  for (uint32_t index = 0; index < k->blocks.count; index++)
    if (stops(w, index)) {
      has_barrier = true;
      set_unite(kept, kept_by(w, index), k->values.count);
    }
  PUT(w,
      "enum { IS_REGULAR = %d, HAS_BARRIER = %d, MAY_WAIT = %d, ARE_WARPS_APART = "
      "%d, STACK_BYTES = "
      "%" PRIu64 " };\n",
      k->columns != 0, has_barrier, k->code->may_wait,
      !has_barrier && !uses_shared && k->code->functions.count == 1, k->code->stack_bytes);
  PUT(w, "typedef struct {\nuint32_t mask, warp, barrier, weariness;\n");
  if (k->code->may_wait) write_parked_masks(w, "");
  write_variables(w, kept, "");
  PUT(w, "} strand;\n");
}

static void write_resumptions(writer *w) {
  PUT(w, "if (!is_starting) switch (own->barrier) {\n");
  for (uint32_t index = 0; index < w->k->blocks.count; index++)
    if (stops(w, index)) write_resumption(w, index);
  PUT(w, "default: __builtin_unreachable();\n}\n");
}

void kernel_write(native_kernel *k, FILE *out) {
  size_t count = k->values.count;
  writer w = {k, out, .read = set_new(k, count), .written = set_new(k, count),
              .needed = set_new(k, count)};
  bool is_kernel = !k->number;
  if (is_kernel) {
    PUT(&w, "#define COLUMNS %u\n", k->columns ? k->columns : WARP_SIZE);
    fwrite(prelude, 1, sizeof prelude, out);
    write_types(&w);
  }
  LIST_EACH (o, k->ops) {
    if (o->kind == OP_CALL && o->to) PUT(&w, "FUNCTION(%u);\n", o->to);
  }
  PUT(&w, is_kernel ? "BEGIN_KERNEL\n" : "BEGIN_FUNCTION(%u, %" PRIu64 ")\n", k->number,
      k->stack_bytes);
  write_definitions(&w);
  write_own_variables(&w);
  if (is_kernel) PUT(&w, "EACH_STRAND\n");
  write_parked_masks(&w, " = 0");
  if (is_kernel) write_resumptions(&w);
  for (uint32_t index = 0; index < k->blocks.count; index++) write_block(&w, index);
  PUT(&w, is_kernel ? "END_KERNEL\n" : "END_FUNCTION\n");
}
