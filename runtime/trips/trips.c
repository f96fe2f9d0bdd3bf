#include "runtime/trips/code.h"

#include <stdlib.h>

static bool rewrite(trip_code *code) {
  if (setjmp(code->memory.escape)) return false;
  code_build_graph(code);
  code_find_body(code);
  code_find_segments(code);
  code_find_partials(code);
  code_find_skips(code);
  return (code->made->text = code_write(code, false)) &&
         (code->made->outline = code_write(code, true));
}

bool trips_rewrite(const ptx_function *kernel, uint32_t part_offset, uint32_t registers,
                   trip_kernel *out) {
  for (int outermost = 0; outermost < 2; outermost++) {
    trip_code code = {.kernel = kernel,
                      .cuts_outermost = outermost,
                      .part_offset = part_offset,
                      .most_registers = registers,
                      .made = out};
    *out = (trip_kernel){0};
    bool done = rewrite(&code);
    arena_free(&code.memory);
    if (done) return true;
    trips_free(out);
  }
  return false;
}

void trips_free(trip_kernel *k) {
  free(k->text);
  free(k->outline);
  *k = (trip_kernel){0};
}

bool trips_suit_block(const trip_kernel *k, const uint32_t block[3]) {
  for (const trip_slot *slot = k->slots; slot < k->slots + k->slot_count; slot++) {
    uint64_t taken = slot->width;
    for (int axis = 0; axis < 3; axis++) {
      if (block[axis] > 1 && slot->strides[axis] < taken) return false;
      taken += (uint64_t)slot->strides[axis] * (block[axis] - 1);
    }
  }
  return true;
}
