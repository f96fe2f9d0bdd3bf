#include "runtime/device/native/compiler/kernel.h"

// Shorter rows would not fill a vector.
enum { LEAST_COLUMNS = 8 };

uint32_t native_columns(const uint32_t size[3]) {
  uint32_t columns = size[1] * size[2] == 1 ? WARP_SIZE : lesser(size[0] & -size[0], WARP_SIZE);
  return columns < LEAST_COLUMNS ? 0 : columns;
}

void kernel_refuse(native_kernel *k, const char *why) {
  k->refusal = why;
  longjmp(k->memory.escape, ARENA_EXHAUSTED);
}

static void attempt(native_kernel *k, const interpreter_module *module,
                    const ptx_function *function, FILE *text) {
  if (setjmp(k->memory.escape)) return;
  kernel_lower(k, module, function);
  kernel_find_flow(k);
  kernel_find_shapes(k);
  kernel_check_progress(k);
  kernel_write(k, text);
  k->refusal = NULL;
}

const char *native_translate(const interpreter_module *module, const ptx_function *kernel,
                             uint32_t columns, native_code *out) {
  static const char no_memory[] = "there was no memory to compile it";
  native_kernel k = {.refusal = no_memory, .code = out, .columns = columns};
  *out = (native_code){.image.is_compiled = true};
  FILE *text = open_memstream(&out->text, &out->length);
  if (!text) return no_memory;
  if (layout_shared(&out->image, kernel)) attempt(&k, module, kernel, text);
  arena_free(&k.memory);
  return ferror(text) | fclose(text) ? no_memory : k.refusal;
}

void native_code_free(native_code *code) {
  free(code->text);
  image_clear(&code->image);
  LIST_FREE(code->addresses);
  LIST_FREE(code->borrowed);
}
