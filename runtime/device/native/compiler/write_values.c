// The C for values, and for operations that only compute.
#include "runtime/device/native/compiler/writer.h"

#include <inttypes.h>

static const char *type_of(const writer *w, value_id id) {
  return value_at(w->k, id)->bytes == 8 ? "uint64_t" : "uint32_t";
}

static void write_expression(writer *w, const op *o, const char *lane) {
  static const char *const specials[] = {
      [PTX_SPECIAL_TID] = "THREAD",  [PTX_SPECIAL_NTID] = "BLOCK_SIZE",
      [PTX_SPECIAL_CTAID] = "BLOCK", [PTX_SPECIAL_NCTAID] = "GRID_SIZE",
      [PTX_SPECIAL_LANEID] = "LANE", [PTX_SPECIAL_WARPID] = "WARP"};
  if (o->kind == OP_SPECIAL) {
    PUT(w, "%s(%u, %s)", specials[o->step.special], o->step.axis, lane);
  } else if (o->kind == OP_LOAD) {
    PUT(w, "found%zu[l]", op_number(w, o));
  } else if (o->meaning == MEANS_copy) {
    PUT(w, "x%u(%s)", o->in[0], lane);
  } else {
    PUT(w, "do_%s(&s%zu", o->function, op_number(w, o));
    for (int i = 0; i < 4; i++) PUT(w, ", x%u(%s)", o->in[i], lane);
    PUT(w, ")");
  }
}

static void write_macro(writer *w, value_id id) {
  const value *v = value_at(w->k, id);
  PUT(w, "#define x%u(l) ", id);
  if (v->is_constant) {
    PUT(w, v->is_address ? "addresses[%" PRIu64 "]" : "%#" PRIx64 "ULL", v->constant);
  } else if (v->shape != PATTERNED) {
    PUT(w, v->shape == UNIFORM ? "v%u" : "v%u[l]", id);
  } else if (v->root != id) {
    PUT(w, "((%s)(x%u(l) + v%u))", type_of(w, id), v->root, id);
  } else {
    PUT(w, "((%s)", type_of(w, id));
    write_expression(w, &w->k->ops.items[v->writer], "l");
    PUT(w, ")");
  }
  PUT(w, "\n");
}

void write_definitions(writer *w) {
  for (value_id id = 0; id < w->k->values.count; id++) write_macro(w, id);
  LIST_EACH (o, w->k->ops) {
    if (!o->function || o->meaning == MEANS_copy) continue;
    const step *s = &o->step;
    PUT(w, "static const step s%zu = {%#" PRIx64 ", %#" PRIx64 ", %u, %u, %u, %d, %d, %d, %d};\n",
        op_number(w, o), s->mask, s->sign, s->bytes, s->shift, s->outcomes,
        o->meaning == MEANS_find_leading_bit && s->gives_shift, s->saturate, s->flush,
        o->kind == OP_COMPUTE && !value_at(w->k, o->out[0])->shows_nan);
  }
}

void write_variables(writer *w, const uint64_t *which, const char *initialiser) {
  EACH_MEMBER(id, which, w->k->values.count) {
    bool varies = value_at(w->k, id)->shape == VARYING;
    PUT(w, "%s v%u%s%s;\n", type_of(w, id), id, varies ? "[32] ALIGNED" : "", initialiser);
  }
}

void write_target(writer *w, value_id id) {
  if (id) PUT(w, "v%u[l] = ", id);
}

void write_from_scalar(writer *w, value_id id, const char *expression) {
  const value *v = value_at(w->k, id);
  if (!id) return;
  if (v->shape == UNIFORM)
    PUT(w, "v%u = %s;\n", id, expression);
  else
    PUT(w, "{ %1$s one = %2$s; LANES v%3$u[l] = %4$s(v%3$u[l], one); }\n", type_of(w, id),
        expression, id, v->is_masked ? "IF_RUNNING" : "ALWAYS");
}

static bool must_follow_deferred(writer *w, const op *o) {
  size_t count = w->k->values.count;
  set_clear(w->needed, count);
  for (int i = 0; i < STEP_INPUTS; i++) add_ingredients(w->k, o->in[i], w->needed);
  for (int i = 0; i < STEP_OUTPUTS; i++)
    if (o->out[i] && (set_has(w->read, o->out[i]) || set_has(w->written, o->out[i]))) return true;
  return set_meets(w->needed, w->written, count);
}

void defer(writer *w, const op *o) {
  ARENA_ADD(&w->k->memory, w->deferred, o);
  for (int i = 0; o->kind != OP_LOAD && i < STEP_INPUTS; i++)
    add_ingredients(w->k, o->in[i], w->read);
  set_add(w->written, o->out[0]);
  w->has_deferred_load |= o->kind == OP_LOAD;
}

void settle_deferred(writer *w, const op *o) {
  if (!w->deferred.count || (o && !must_follow_deferred(w, o))) return;
  PUT(w, "LANES {\n");
  LIST_EACH (each, w->deferred) {
    value_id id = (*each)->out[0];
    PUT(w, "  v%1$u[l] = %2$s(v%1$u[l], (%3$s)", id,
        value_at(w->k, id)->is_masked ? "IF_RUNNING" : "ALWAYS", type_of(w, id));
    write_expression(w, *each, "l");
    PUT(w, ");\n");
  }
  PUT(w, "}\n");
  w->deferred.count = 0;
  w->has_deferred_load = false;
  set_clear(w->read, w->k->values.count);
  set_clear(w->written, w->k->values.count);
}

// What an input adds to a pattern's root.
static void write_offset(writer *w, value_id id) {
  if (value_at(w->k, id)->shape == UNIFORM)
    PUT(w, "x%u(0)", id);
  else
    PUT(w, is_stored(w->k, id) ? "v%u" : "0", id);
}

void write_computation(writer *w, const op *o) {
  value_id id = o->out[0];
  if (!is_stored(w->k, id)) return;
  value_shape shape = value_at(w->k, id)->shape;
  if (shape == VARYING) {
    defer(w, o);
    return;
  }
  settle_deferred(w, o);
  PUT(w, "v%u = ", id);
  if (shape == UNIFORM) {
    write_expression(w, o, "0");
  } else {
    write_offset(w, o->in[0]);
    PUT(w, o->meaning == MEANS_subtract ? " - " : " + ");
    write_offset(w, o->meaning == MEANS_copy ? 0 : o->in[1]);
  }
  PUT(w, ";\n");
  if (shape == UNIFORM && is_comparison(o)) PUT(w, "AS_NUMBER(v%u);\n", id);
}
