// The C for operations on memory and among threads.
#include "runtime/device/native/compiler/context.h"
#include "runtime/device/native/compiler/writer.h"

#include <inttypes.h>

// A shared row is read with no regard to which threads run, if it cannot leave the padding.
enum { MOST_SHARED_STRIDE = 4096, MOST_SHARED_OFFSET = 1 << 18 };

static const char *element_of(const step *s) {
  static const char *const names[2][9] = {
      {[1] = "uint8_t", [2] = "uint16_t", [4] = "uint32_t", [8] = "uint64_t"},
      {[1] = "int8_t", [2] = "int16_t", [4] = "int32_t", [8] = "int64_t"}};
  return names[s->sign != 0][s->bytes];
}

// Defines AT(l), where thread l's bytes are.
static void write_place(writer *w, const op *o, bool is_padded) {
  static const char *const spaces[] = {
      [PTX_GENERIC] = "GENERIC", [PTX_GLOBAL] = "GLOBAL", [PTX_CONST] = "GLOBAL",
      [PTX_SHARED] = "SHARED",   [PTX_LOCAL] = "LOCAL",   [PTX_PARAM] = "ARGUMENT"};
  int64_t offset = (int64_t)o->step.offset;
  bool is_far = offset <= -MOST_SHARED_OFFSET || offset >= MOST_SHARED_OFFSET;
  PUT(w, "#undef AT\n#define AT(l) (%s(x%u(l) + %" PRId64 "LL, l) + %" PRId64 ")\n",
      is_padded ? "PADDED" : spaces[o->step.space], o->in[0],
      is_far || o->step.space == PTX_GENERIC ? offset : 0,
      is_far || o->step.space == PTX_GENERIC ? 0 : offset);
}

// For thread l, whose bytes are at p.
static void write_transfer(writer *w, const op *o) {
  PUT(w, "{ ");
  for (int i = 0; i < o->step.count; i++) {
    if (o->kind == OP_LOAD) write_target(w, o->out[i]);
    PUT(w, "((%s *)p)[%d]", element_of(&o->step), i);
    if (o->kind == OP_STORE) PUT(w, " = x%u(l)", o->in[1 + i]);
    PUT(w, "; ");
  }
  PUT(w, "}\n");
}

static bool is_masked(const writer *w, const op *o) {
  for (int i = 0; i < STEP_OUTPUTS; i++)
    if (o->out[i] && value_at(w->k, o->out[i])->is_masked) return true;
  return false;
}

static bool has_uniform_results(const writer *w, const op *o) {
  return o->kind == OP_LOAD && value_at(w->k, o->in[0])->shape == UNIFORM &&
         o->step.space != PTX_LOCAL && o->step.space != PTX_GENERIC;
}

// A flag and its value may share a vector, which another core must never see half written.
static bool is_indivisible(const op *o) {
  return o->step.count > 1 && o->step.space <= PTX_GLOBAL && ptx_is_seen_at_once(o->step.origin);
}

static void write_uniform_load(writer *w, const op *o) {
  write_place(w, o, false);
  PUT(w, "{ char *p = AT(0);\n");
  if (is_indivisible(o)) PUT(w, "READING_WHOLE(%d) ", o->step.bytes * o->step.count);
  PUT(w, "{\n");
  for (int i = 0; i < o->step.count; i++) {
    char element[40];
    snprintf(element, sizeof element, "((%s *)p)[%d]", element_of(&o->step), i);
    write_from_scalar(w, o->out[i], element);
  }
  PUT(w, "} }\n");
}

// How the addresses of a row lie, if nothing upsets it.
typedef struct {
  int64_t stride;
  enum { SELDOM, IF_ALL_DO, IF_ENDS_DO, ALWAYS } holds;
} spacing;

static spacing spacing_of(const writer *w, const op *o) {
  const value *address = value_at(w->k, o->in[0]), *root = value_at(w->k, address->root);
  ptx_space space = o->step.space;
  if (space == PTX_LOCAL) return (spacing){0};
  if (address->shape == VARYING)
    return (spacing){
        (int64_t)o->step.bytes * o->step.count,
        space == PTX_SHARED || space == PTX_GENERIC || address->bytes != 8 ? SELDOM : IF_ALL_DO};
  bool is_certain =
      space != PTX_GENERIC && (!root->wraps_at || (space == PTX_SHARED && root->wraps_at >= 4));
  return (spacing){root->stride, is_certain ? ALWAYS : IF_ENDS_DO};
}

bool is_fetched_ahead(const writer *w, const op *o) {
  if (o->kind != OP_LOAD || o->step.space != PTX_GLOBAL) return false;
  int64_t stride = spacing_of(w, o).stride;
  return stride > 0 && stride <= 16;
}

static void write_indivisible(writer *w, const op *o) {
  write_place(w, o, false);
  PUT(w, "ONE_BY_ONE %s_WHOLE(%d) ", o->kind == OP_LOAD ? "READING" : "WRITING",
      o->step.bytes * o->step.count);
  write_transfer(w, o);
}

static void write_spacing_test(writer *w, const op *o, spacing s, bool is_deferred) {
  PUT(w, is_deferred ? "if (LIKELY(IS_READABLE(%" PRId64 ")" : "if (LIKELY(mask == FULL", s.stride);
  if (s.holds == IF_ALL_DO) PUT(w, " && are_spaced(v%u, %" PRId64 ")", o->in[0], s.stride);
  if (s.holds == IF_ENDS_DO) PUT(w, " && ENDS_SPACED(%" PRId64 ")", s.stride);
  PUT(w, ")) ");
}

// Where the addresses are evenly spaced, a loop that vectorises does it. A load of one whole row
// only finds its bytes, and the loop that uses them reads them.
static void write_access(writer *w, const op *o) {
  spacing s = spacing_of(w, o);
  bool loads = o->kind == OP_LOAD;
  bool is_free = s.holds == ALWAYS && o->step.space == PTX_SHARED && loads && !is_masked(w, o) &&
                 llabs(s.stride) <= MOST_SHARED_STRIDE &&
                 llabs((int64_t)o->step.offset) < MOST_SHARED_OFFSET;
  bool is_deferred = loads && s.holds && o->out[0] && !o->step.polls &&
                     w->k->columns == WARP_SIZE && o->step.count == 1 && s.stride == o->step.bytes;
  size_t number = op_number(w, o);
  write_place(w, o, is_free);
  if (is_deferred)
    PUT(w, "%1$s gathered%2$zu[32] ALIGNED, *found%2$zu;\n", element_of(&o->step), number);
  if (s.holds) {
    PUT(w, "FIND_STARTS ");
    if (!is_free) write_spacing_test(w, o, s, is_deferred);
    PUT(w, "{ ");
    if (is_fetched_ahead(w, o) && innermost_loop(w->k, o->block).last != NOWHERE)
      PUT(w, "FOLLOW(%zu, %" PRId64 ") ", w->walks++ % 16, s.stride);
    else if (is_fetched_ahead(w, o))
      PUT(w, "FETCH(%" PRId64 ") ", s.stride);
    if (is_deferred) {
      PUT(w, "found%zu = (void *)START;", number);
    } else {
      PUT(w, "IN_ROWS(%" PRId64 ") ", s.stride);
      write_transfer(w, o);
    }
    PUT(w, is_free ? "}\n" : "} else ");
  }
  if (is_deferred) defer(w, o);
  if (is_free) return;
  if (is_deferred) {
    PUT(w, "GATHER(found%1$zu, gathered%1$zu)\n", number);
    return;
  }
  PUT(w, "ONE_BY_ONE ");
  write_transfer(w, o);
}

// A block's own memory is only ever touched by one thread of the host's.
static void write_update_of_one(writer *w, const op *o, bool is_own) {
  PUT(w, "{ %s old; ", element_of(&o->step));
  if (!is_own && o->meaning == MEANS_add)
    PUT(w, "ADD_ATOMICALLY(x%u(l)); ", o->in[1]);
  else
    PUT(w, "%s(do_%s(&s%zu, old, x%u(l), x%u(l), 0)); ", is_own ? "UPDATE" : "UPDATE_ATOMICALLY",
        o->function, op_number(w, o), o->in[1], o->in[2]);
  write_target(w, o->out[0]);
  PUT(w, "old; }\n");
}

static void write_update(writer *w, const op *o) {
  bool is_own = o->step.space == PTX_SHARED || o->step.space == PTX_LOCAL;
  write_place(w, o, false);
  if (is_own) {
    PUT(w, "if (mask == FULL) { IN_TURN ");
    write_update_of_one(w, o, true);
    PUT(w, "} else ");
  }
  PUT(w, "ONE_BY_ONE ");
  write_update_of_one(w, o, is_own);
}

// Members that are parked on their way to the exit count as gone. Others would have to be waited
// for.
static void write_attendance(writer *w, const op *o) {
  EACH_PARKED(parked, w->k, o->block) {
    if (could_join_meeting(w->k, o->block, parked))
      PUT(w, "if (parked%u & x%u(__builtin_ctz(mask))) BORROW(NATIVE_ABSENT);\n", parked, o->in[0]);
  }
}

static void write_lane_result(writer *w, value_id id, const char *expression) {
  if (id)
    PUT(w, "v%1$u[l] = %2$s(v%1$u[l], %3$s); ", id,
        value_at(w->k, id)->is_masked ? "IF_RUNNING" : "ALWAYS", expression);
}

static void write_shuffle(writer *w, const op *o) {
  PUT(w, "{ uint32_t given[32] ALIGNED; LANES given[l] = x%u(l);\n", o->in[1]);
  PUT(w, "LANES { int from = shuffle_source(%d, l, x%u(l), x%u(l)); ", o->step.mode - PTX_MOD_UP,
      o->in[2], o->in[3]);
  write_lane_result(w, o->out[0], "given[from < 0 ? l : from]");
  write_lane_result(w, o->out[1], "from >= 0");
  PUT(w, "} }\n");
}

static void write_vote(writer *w, const op *o) {
  ptx_modifier mode = o->step.mode;
  const char *result = mode == PTX_MOD_BALLOT ? "(ayes & members)"
                       : mode == PTX_MOD_ALL  ? "!(members & ~ayes)"
                       : mode == PTX_MOD_ANY  ? "!!(ayes & members)"
                                              : "(!(members & ~ayes) || !(ayes & members))";
  bool is_uniform = value_at(w->k, o->in[0])->shape == UNIFORM;
  PUT(w, "{ uint32_t ayes = TRUTHS(x%1$u);\n%2$s { uint32_t members = x%3$u(l) & mask; ", o->in[1],
      is_uniform ? "" : "LANES", o->in[0]);
  if (is_uniform)
    write_from_scalar(w, o->out[0], result);
  else
    write_lane_result(w, o->out[0], result);
  PUT(w, "} }\n");
}

static void write_borrowed(writer *w, const op *o) {
  native_code *code = w->k->code;
  borrowed_step lent = {o->step, o->routine, o->stack_base, op_is_meeting(o)};
  PUT(w, "LANES { ");
  for (uint32_t i = 0; i < STEP_INPUTS; i++) {
    lent.step.in[i] = 2 * (o->in[i] ? i : NATIVE_ZERO_ROW);
    if (o->in[i]) PUT(w, "context->rows[%u][l] = x%u(l); ", i, o->in[i]);
  }
  PUT(w, "}\nBORROW(%zu);\nLANES { ", code->borrowed.count);
  for (uint32_t i = 0; i < STEP_OUTPUTS; i++) {
    char result[40];
    lent.step.out[i] = 2 * (STEP_INPUTS + i);
    snprintf(result, sizeof result, "context->rows[%u][l]", STEP_INPUTS + i);
    write_lane_result(w, o->out[i], result);
  }
  PUT(w, "}\n");
  if (!LIST_ADD(code->borrowed, lent)) kernel_refuse(w->k, w->k->refusal);
}

static void write_from_macro(writer *w, const op *o, const char *macro, uint64_t argument) {
  char expression[40];
  snprintf(expression, sizeof expression, "%s(%" PRIu64 ")", macro, argument);
  write_from_scalar(w, o->out[0], expression);
}

static void write_behind(writer *w, const op *o) {
  uint32_t rest = o->block;
  while (last_op(w->k, rest)->kind != OP_REST) rest++;
  PUT(w, "{ uint32_t behind = 0;\n");
  EACH_PARKED(parked, w->k, o->block) {
    if (parked <= rest) PUT(w, "behind |= parked%u;\n", parked);
  }
  write_from_scalar(w, o->out[0], "behind");
  PUT(w, "}\n");
}

void write_effect(writer *w, const op *o) {
  settle_deferred(w, o->kind != OP_LOAD && w->has_deferred_load ? NULL : o);
  if (op_is_meeting(o)) write_attendance(w, o);
  if (o->step.polls) PUT(w, "__atomic_signal_fence(__ATOMIC_SEQ_CST);\n");
  bool is_ordered = o->kind <= OP_STORE && ptx_has_any(o->step.origin, PTX_MOD_ACQUIRE, PTX_MOD_SC);
  if (is_ordered) PUT(w, "__atomic_thread_fence(__ATOMIC_ACQ_REL);\n");
  switch (o->kind) {
  case OP_LOAD:
  case OP_STORE:
    (has_uniform_results(w, o) ? write_uniform_load
     : is_indivisible(o)       ? write_indivisible
                               : write_access)(w, o);
    break;
  case OP_UPDATE: write_update(w, o); break;
  case OP_SHUFFLE: write_shuffle(w, o); break;
  case OP_VOTE: write_vote(w, o); break;
  case OP_ACTIVE: write_from_scalar(w, o->out[0], "mask"); break;
  case OP_BEHIND: write_behind(w, o); break;
  case OP_CALL:
    PUT(w, o->to ? "CALL(%u, %" PRIu64 ");\n" : "BORROW(NATIVE_NO_FUNCTION);\n", o->to,
        o->stack_base);
    break;
  case OP_STACK_BASE: write_from_macro(w, o, "STACK_BASE", o->stack_base); break;
  case OP_TIRE: write_from_macro(w, o, "TIRES", o->size); break;
  case OP_PASS: PUT(w, "PASS(%u, %u, %u);\n", o->to, o->from, o->size); break;
  case OP_FENCE:
    if (!ptx_has(o->step.origin, PTX_MOD_CTA)) PUT(w, "__atomic_thread_fence(__ATOMIC_SEQ_CST);\n");
    break;
  case OP_IN_STEP: break;
  default: write_borrowed(w, o);
  }
  if (is_ordered) PUT(w, "__atomic_thread_fence(__ATOMIC_ACQ_REL);\n");
}
