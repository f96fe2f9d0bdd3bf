// Finds which values are uniform and which are patterns, and where threads may be parked. Each
// depends on the others, so it starts from the best and gives way until nothing changes.
#include "runtime/device/native/compiler/kernel.h"

enum { MOST_COST = 24, MOST_STRIDE = 1 << 20 };

typedef struct {
  native_kernel *k;
  bool *is_known, *must_vary; // by value
  bool has_changed, must_restart;
} analysis;

static const value varying = {.shape = VARYING};

static void demote(analysis *a, value_id id) {
  a->must_restart |= !a->must_vary[id];
  a->must_vary[id] = true;
}

static int64_t stride_of(const native_kernel *k, const value *v) {
  return v->shape == PATTERNED ? value_at(k, v->root)->stride : 0;
}

static bool is_small_constant(const value *v) {
  return v->is_constant && !v->is_address && (int32_t)v->constant > -MOST_STRIDE &&
         (int32_t)v->constant < MOST_STRIDE &&
         (v->constant == (uint64_t)(int32_t)v->constant || v->constant <= INT32_MAX);
}

static bool find_product_stride(const native_kernel *k, const op *o, int64_t *stride) {
  const value *a = value_at(k, o->in[0]), *b = value_at(k, o->in[1]);
  int64_t strides[] = {stride_of(k, a), stride_of(k, b)};
  if ((strides[0] && !is_small_constant(b)) || (strides[1] && !is_small_constant(a))) return false;
  *stride = strides[0] * (int32_t)b->constant + strides[1] * (int32_t)a->constant +
            stride_of(k, value_at(k, o->in[2]));
  return true;
}

// Where the result wraps round, the ends of a row show it only if that happens in one place.
static bool find_stride(const native_kernel *k, const op *o, value *root) {
  int64_t a = stride_of(k, value_at(k, o->in[0])), b = stride_of(k, value_at(k, o->in[1]));
  bool widens = false, is_level = !root->wraps_at;
  for (int i = 0; i < STEP_INPUTS; i++) is_level &= !stride_of(k, value_at(k, o->in[i]));
  if (is_level) return o->meaning < MEANS_add_singles;
  switch (o->meaning) {
  case MEANS_add: root->stride = a + b; break;
  case MEANS_subtract: root->stride = a - b; break;
  case MEANS_shift_left_by_constant:
    root->stride = a * ((int64_t)1 << lesser(o->step.shift, 32));
    break;
  case MEANS_extend:
    root->stride = a;
    widens = o->step.bytes < value_at(k, o->out[0])->bytes;
    break;
  case MEANS_multiply_add_wide: widens = a || b; // fall through
  case MEANS_multiply_add:
  case MEANS_multiply_add_short:
    if (!find_product_stride(k, o, &root->stride)) return false;
    break;
  default: return false;
  }
  if (root->wraps_at && (widens || !root->stride)) return false;
  if (widens) root->wraps_at = o->step.bytes;
  return root->stride > -MOST_STRIDE && root->stride < MOST_STRIDE;
}

// In a warp of one row, threadIdx.x is 32 times a uniform value, and the lane.
static bool is_thread_x(const native_kernel *k, value_id id) {
  const op *writer = &k->ops.items[value_at(k, id)->writer];
  return k->columns == WARP_SIZE && value_at(k, id)->writers == 1 && writer->kind == OP_SPECIAL &&
         writer->step.special == PTX_SPECIAL_TID && writer->step.axis == 0 &&
         value_at(k, id)->shape == PATTERNED;
}

static value shape_of_pattern(const native_kernel *k, const op *o) {
  const value *a = value_at(k, o->in[0]), *b = value_at(k, o->in[1]);
  bool adds = o->meaning == MEANS_add;
  if (o->meaning == MEANS_copy || ((adds || o->meaning == MEANS_subtract) && b->shape == UNIFORM))
    return (value){.shape = PATTERNED, .root = a->root};
  if (adds && a->shape == UNIFORM) return (value){.shape = PATTERNED, .root = b->root};
  value root = {.shape = PATTERNED, .root = o->out[0], .cost = 1};
  if (is_thread_x(k, o->in[0]) && b->is_constant && !b->is_address) {
    if (o->meaning == MEANS_shift_right && (uint32_t)b->constant >= 5)
      return (value){.shape = UNIFORM};
    root.stride = o->meaning == MEANS_bitwise_and && b->constant == WARP_SIZE - 1;
    if (root.stride) return root;
  }
  for (int i = 0; i < STEP_INPUTS; i++) {
    const value *input = value_at(k, value_at(k, o->in[i])->root);
    if (input->wraps_at && root.wraps_at) return varying;
    root.wraps_at |= input->wraps_at;
    root.cost += input->cost;
  }
  return root.cost <= MOST_COST && o->meaning && find_stride(k, o, &root) ? root : varying;
}

static value shape_of_special(const native_kernel *k, const op *o) {
  bool is_lane = o->step.special == PTX_SPECIAL_LANEID, is_along = is_lane || o->step.axis == 0;
  if (o->step.special != PTX_SPECIAL_TID && !is_lane) return (value){.shape = UNIFORM};
  if (!k->columns) return varying;
  if (!is_along && k->columns == WARP_SIZE) return (value){.shape = UNIFORM};
  return (value){.shape = PATTERNED, .root = o->out[0], .stride = is_along, .cost = 1};
}

static value shape_of_result(const native_kernel *k, const op *o) {
  value_shape most = UNIFORM;
  for (int i = 0; i < STEP_INPUTS; i++) most = greater(most, value_at(k, o->in[i])->shape);
  value_shape first = value_at(k, o->in[0])->shape;
  bool is_private = o->step.space == PTX_LOCAL || o->step.space == PTX_GENERIC;
  switch (o->kind) {
  case OP_COMPUTE: return most == PATTERNED ? shape_of_pattern(k, o) : (value){.shape = most};
  case OP_SPECIAL: return shape_of_special(k, o);
  case OP_LOAD: return (value){.shape = first == UNIFORM && !is_private ? UNIFORM : VARYING};
  case OP_VOTE: return (value){.shape = first == UNIFORM ? UNIFORM : VARYING};
  case OP_ACTIVE:
  case OP_BEHIND:
  case OP_STACK_BASE:
  case OP_TIRE:
  case OP_BARRIER: return (value){.shape = UNIFORM};
  default: return varying;
  }
}

static void note_result(analysis *a, value_id id, const value *found) {
  value *v = value_at(a->k, id);
  if (!id || v->shape == VARYING) return;
  if (a->is_known[id]) {
    if (found->shape != v->shape || found->root != v->root) demote(a, id);
    return;
  }
  a->is_known[id] = true;
  v->shape = found->shape;
  v->root = found->root;
  v->stride = found->stride;
  v->wraps_at = found->wraps_at;
  v->cost = found->cost;
}

// A value that is read before any write, as an undefined one is, can only be an array.
static void find_values(analysis *a) {
  native_kernel *k = a->k;
  for (value_id id = 0; id < k->values.count; id++) {
    value *v = value_at(k, id);
    a->is_known[id] = !v->writers || a->must_vary[id];
    v->shape = a->must_vary[id] ? VARYING : UNIFORM;
    v->root = v->cost = v->wraps_at = 0;
  }
  LIST_EACH (o, k->ops) {
    for (int i = 0; i < STEP_INPUTS; i++)
      if (!a->is_known[o->in[i]]) demote(a, o->in[i]);
    value found = shape_of_result(k, o);
    for (int i = 0; i < STEP_OUTPUTS; i++) note_result(a, o->out[i], &found);
  }
}

static void park(analysis *a, uint32_t at, uint32_t running) {
  if (at == NOWHERE || at <= running || set_has(a->k->blocks.items[running].parked, at)) return;
  set_add(a->k->blocks.items[running].parked, at);
  a->k->blocks.items[at].has_parking = a->has_changed = true;
}

// Whatever lies beyond the block that runs next is parked, and so are threads that jump past it.
static void pass_to(analysis *a, uint32_t index, uint32_t next) {
  const native_kernel *k = a->k;
  const uint32_t *successors = k->blocks.items[index].successors;
  const op *last = last_op(k, index);
  bool parts = last->is_conditional && value_at(k, last->in[0])->shape != UNIFORM;
  EACH_PARKED(parked, k, index) park(a, parked, next);
  for (int i = 0; i < 2; i++)
    if (parts || set_has(k->blocks.items[index].parked, next)) park(a, successors[i], next);
}

static void find_parking(analysis *a) {
  native_kernel *k = a->k;
  for (uint32_t index = 0; index < k->blocks.count; index++) {
    const uint32_t *successors = k->blocks.items[index].successors;
    for (int i = 0; i < 2 && successors[i] != NOWHERE; i++) pass_to(a, index, successors[i]);
    EACH_PARKED(parked, k, index) pass_to(a, index, parked);
  }
}

void add_ingredients(const native_kernel *k, value_id id, bit_set set) {
  const value *v = value_at(k, id);
  if (is_stored(k, id)) set_add(set, id);
  for (int i = 0; v->shape == PATTERNED && i < STEP_INPUTS; i++)
    add_ingredients(k, k->ops.items[value_at(k, v->root)->writer].in[i], set);
}

static bool is_made_from(const native_kernel *k, value_id pattern, value_id scalar) {
  const op *writer = &k->ops.items[value_at(k, value_at(k, pattern)->root)->writer];
  for (int i = 0; i < STEP_INPUTS; i++)
    if (writer->in[i] == scalar ||
        (value_at(k, writer->in[i])->shape == PATTERNED && is_made_from(k, writer->in[i], scalar)))
      return true;
  return false;
}

// A scalar that is written once, or worked out again and again from such.
static bool is_settled(const native_kernel *k, value_id id, int depth) {
  enum { DEEPEST = 4 };
  const value *v = value_at(k, id);
  if (v->shape != UNIFORM || v->writers > 1 || depth == DEEPEST) return false;
  const op *writer = &k->ops.items[v->writer];
  if (!v->writers || innermost_loop(k, writer->block).last == NOWHERE) return true;
  bool is = writer->kind == OP_COMPUTE;
  for (int i = 0; is && i < STEP_INPUTS; i++) is = is_settled(k, writer->in[i], depth + 1);
  return is;
}

// A scalar cannot be written while any thread needs what it held.
static void check_write(analysis *a, value_id id, const uint64_t *parked, const uint64_t *live) {
  native_kernel *k = a->k;
  if (!id) return;
  if (set_has(parked, id) && !is_settled(k, id, 0)) {
    value_at(k, id)->is_masked = true;
    if (value_at(k, id)->shape != VARYING) demote(a, id);
  }
  if (value_at(k, id)->shape == VARYING || !is_stored(k, id)) return;
  for (int i = 0; i < 2; i++) EACH_MEMBER(other, i ? parked : live, k->values.count) {
      if (value_at(k, other)->shape == PATTERNED && is_made_from(k, other, id)) demote(a, other);
    }
}

static void check_writes(analysis *a, bit_set parked, bit_set live) {
  native_kernel *k = a->k;
  for (uint32_t index = 0; index < k->blocks.count; index++) {
    const flow_block *b = &k->blocks.items[index];
    set_clear(parked, k->values.count);
    EACH_PARKED(other, k, index) set_unite(parked, k->blocks.items[other].live, k->values.count);
    live_at_end(k, index, live);
    for (uint32_t at = b->end; at-- > b->first;) {
      const op *o = &k->ops.items[at];
      for (int i = 0; i < STEP_OUTPUTS; i++) check_write(a, o->out[i], parked, live);
      step_back_over(o, live);
    }
  }
}

static bool shows_nan(const native_kernel *k, const op *o, int input) {
  if (o->kind != OP_COMPUTE) return true;
  if (!o->meaning || (o->meaning >= MEANS_add_singles && o->meaning <= MEANS_compare_singles))
    return false;
  bool hands_on =
      o->meaning == MEANS_copy || (o->meaning == MEANS_choose && input < 2) ||
      (o->meaning == MEANS_bitwise_xor && value_at(k, o->in[1])->constant == 0x80000000);
  return !hands_on || value_at(k, o->out[0])->shows_nan;
}

// Elsewhere a NaN need not be made the GPU's, which would cost more than the arithmetic.
static void find_shown_nans(native_kernel *k) {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (size_t at = k->ops.count; at-- > 0;)
      for (int i = 0; i < STEP_INPUTS; i++) {
        value *input = value_at(k, k->ops.items[at].in[i]);
        if (!input->shows_nan && shows_nan(k, &k->ops.items[at], i))
          has_changed = input->shows_nan = true;
      }
  }
}

void kernel_find_shapes(native_kernel *k) {
  size_t count = k->values.count;
  analysis a = {k, ARENA_NEW(&k->memory, bool, count),
                .must_vary = ARENA_NEW(&k->memory, bool, count)};
  bit_set parked = set_new(k, count), live = set_new(k, count);
  do {
    a.must_restart = false;
    find_values(&a);
    if (a.must_restart) continue;
    do {
      a.has_changed = false;
      find_parking(&a);
    } while (a.has_changed);
    check_writes(&a, parked, live);
  } while (a.must_restart);
  find_shown_nans(k);
}
