#include "runtime/device/native/compiler/kernel.h"

// Shorter rows would not fill a vector.
enum { LEAST_COLUMNS = 8 };

// Where calls may go to any depth. The rest puts neighbouring threads in other sets of the cache.
enum { DEEP_STACK_BYTES = MAX_STACK_BYTES + 3 * 64 };

uint32_t native_columns(const uint32_t size[3]) {
  uint32_t columns = size[1] * size[2] == 1 ? WARP_SIZE : lesser(size[0] & -size[0], WARP_SIZE);
  return columns < LEAST_COLUMNS ? 0 : columns;
}

void kernel_refuse(native_kernel *k, const char *why) {
  k->refusal = why;
  longjmp(k->memory.escape, ARENA_EXHAUSTED);
}

static void attempt(native_kernel *k, FILE *text) {
  if (setjmp(k->memory.escape)) return;
  kernel_lower(k);
  if (!k->number)
    k->code->stack_bytes = k->code->functions.count > 1 ? DEEP_STACK_BYTES : k->stack_bytes;
  kernel_find_flow(k);
  kernel_add_rests(k);
  kernel_find_shapes(k);
  kernel_check_meetings(k);
  kernel_write(k, text);
  k->code->op_count += k->ops.count;
  k->refusal = NULL;
}

const char *native_translate(const interpreter_module *module, const ptx_function *kernel,
                             uint32_t columns, native_code *out) {
  static const char no_memory[] = "there was no memory to compile it";
  *out = (native_code){.image.is_compiled = true};
  FILE *text = open_memstream(&out->text, &out->length);
  if (!text) return no_memory;
  const char *refusal =
      layout_shared(&out->image, kernel) && LIST_ADD(out->functions, kernel) ? NULL : no_memory;
  for (uint32_t number = 0; !refusal && number < out->functions.count; number++) {
    native_kernel k = {
        .refusal = no_memory, .module = module, .code = out, .number = number, .columns = columns};
    attempt(&k, text);
    arena_free(&k.memory);
    refusal = k.refusal;
  }
  return ferror(text) | fclose(text) ? no_memory : refusal;
}

void native_code_free(native_code *code) {
  free(code->text);
  image_clear(&code->image);
  LIST_FREE(code->addresses);
  LIST_FREE(code->borrowed);
  LIST_FREE(code->functions);
}
