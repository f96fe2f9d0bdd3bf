// Makes the kernel that runs another's trips in groups.
#include "runtime/execute/kernel.h"

#include <string.h>

// Skipping trips needs many registers for a moment, and must not cost the loop its occupancy.
static uint32_t registers_allowed(const device_limits *original) {
  enum { FULL_OCCUPANCY = 32, FOR_KEYS = 6, MOST = 255 };
  return (uint32_t)lesser(MOST,
                          greater(FULL_OCCUPANCY, round_up(original->registers + FOR_KEYS, 8)));
}

static bool rewrite(kernel *k, kernel_trips *t) {
  ptx_error error;
  device_limits limits;
  if (kernel_limits(k, &limits) != cudaSuccess ||
      !ptx_make_variant(k->program, k->ptx, (ptx_changes){0}, &t->variant, &error))
    return false;
  ptx_program *program = ptx_from_text(t->variant.text, t->variant.length, &error);
  const ptx_function *function = program ? ptx_kernel(program, k->name, &error) : NULL;
  bool done = function && trips_rewrite(function, t->variant.part_offset,
                                        registers_allowed(&limits), &t->rewritten);
  if (program) ptx_free(program);
  if (!done) ptx_variant_free(&t->variant);
  return done;
}

kernel_trips *kernel_find_trips(kernel *k) {
  const ptx_instruction *at;
  if (!k->trips_were_tried && k->traits.has_loops && !traits_why_not(&k->traits, &at) &&
      !k->traits.why_local && !k->traits.counting && k->ptx->reachable_count == 1) {
    kernel_trips made = {.original = k};
    if (rewrite(k, &made) && (k->trips = malloc(sizeof made))) *k->trips = made;
  }
  k->trips_were_tried = true;
  return k->trips && !k->trips->is_unusable && !kernel_is_derived(k) ? k->trips : NULL;
}

// Its footprints are those of its outline.
static bool study(kernel *k) {
  const char *outline = k->trips->rewritten.outline;
  const ptx_instruction *at;
  ptx_error error;
  if (!(k->program = ptx_from_text(outline, strlen(outline), &error)) ||
      !(k->ptx = ptx_kernel(k->program, k->name, &error)) ||
      !ptx_kernel_signature(k->program, k->name, &k->signature) ||
      !(k->analysis = analysis_new(k->program, k->ptx)))
    return false;
  k->traits = *analysis_traits(k->analysis);
  k->traits.raw_block_index = false; // as a variant, it adds its part's offsets
  k->signature.has_part = k->signature_known = k->studied = k->trips_were_tried = true;
  return !traits_why_not(&k->traits, &at);
}

kernel *kernel_derive(kernel *k) {
  kernel_trips *t = kernel_find_trips(k);
  if (t && !t->derived && (t->derived = kernel_new(k->module, k->name))) {
    t->derived->trips = t;
    t->derived->row = k->row;
    t->is_unusable = !study(t->derived);
  }
  return t && !t->is_unusable ? t->derived : NULL;
}
