// A program's variables, and the kernels decoded so far.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include <stdatomic.h>
#include <sys/mman.h>

// Keeps the address just past one variable from being another's.
enum { VARIABLE_GAP = 256 };

static uint64_t room_for(const ptx_variable *variable) {
  return variable->size + variable->alignment + 2 * (uint64_t)VARIABLE_GAP;
}

static uint64_t address_in(const interpreter_module *module, const ptx_relocation *relocation) {
  if (relocation->function) return module->code + relocation->function->index;
  if (!relocation->variable || relocation->variable->space == PTX_SHARED) return 0;
  return (uintptr_t)module->variables[relocation->variable->index] + (uint64_t)relocation->addend;
}

static void initialise(const interpreter_module *module, const ptx_variable *variable) {
  uint8_t *bytes = module->variables[variable->index];
  if (variable->initial_size) memcpy(bytes, variable->initial, variable->initial_size);
  for (size_t i = 0; i < variable->relocation_count; i++) {
    const ptx_relocation *relocation = &variable->relocations[i];
    uint64_t address = address_in(module, relocation) >> 8 * relocation->first_byte;
    memcpy(bytes + relocation->offset, &address, relocation->bytes);
  }
}

static bool place_variables(interpreter_module *module, void *const *placed) {
  size_t count = ptx_variable_count(module->program);
  uint64_t bytes = 1;
  for (size_t i = 0; i < count; i++)
    if (!placed || !placed[i]) bytes += room_for(ptx_module_variable(module->program, i));
  module->variables = calloc(count + 1, sizeof *module->variables);
  if (!module->variables) return false;
  void *storage = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (storage == MAP_FAILED) return false;
  module->storage = storage;
  module->storage_bytes = bytes;
  uint64_t end = (uintptr_t)storage;
  for (size_t i = 0; i < count; i++) {
    const ptx_variable *variable = ptx_module_variable(module->program, i);
    module->variables[i] = placed ? placed[i] : NULL;
    if (module->variables[i]) continue;
    end = round_up(end + VARIABLE_GAP, greater(variable->alignment, VARIABLE_GAP));
    module->variables[i] = (uint8_t *)end;
    end += variable->size;
  }
  for (size_t i = 0; i < count; i++)
    if (!placed || !placed[i]) initialise(module, ptx_module_variable(module->program, i));
  return true;
}

interpreter_module *interpreter_load(ptx_program *program, void *const *placed) {
  interpreter_module *module = calloc(1, sizeof *module);
  if (!module) return NULL;
  static _Atomic uint64_t functions_so_far;
  module->program = program;
  module->code =
      FUNCTION_APERTURE + atomic_fetch_add(&functions_so_far, ptx_function_count(program));
  if (place_variables(module, placed)) return module;
  interpreter_unload(module);
  return NULL;
}

static void release_routine(void *code) {
  routine_free(code);
}

void image_clear(kernel_image *image) {
  table_clear(&image->routines, release_routine);
  table_clear(&image->shared_offsets, NULL);
}

static void release_image(void *image) {
  image_clear(image);
  free(image);
}

void interpreter_unload(interpreter_module *module) {
  if (!module) return;
  table_clear(&module->images, release_image);
  if (module->storage) munmap(module->storage, module->storage_bytes);
  free(module->variables);
  free(module);
}

void *interpreter_variable(const interpreter_module *module, size_t index) {
  return module->variables[index];
}

kernel_image *image_of(interpreter_module *module, const ptx_function *kernel) {
  kernel_image *image = table_get(&module->images, (uintptr_t)kernel);
  if (image) return image;
  image = calloc(1, sizeof *image);
  if (!image) return NULL;
  if (layout_shared(image, kernel) && table_put(&module->images, (uintptr_t)kernel, image))
    return image;
  release_image(image);
  return NULL;
}

routine *routine_of(const interpreter_module *module, kernel_image *image,
                    const ptx_function *function) {
  routine *code = table_get(&image->routines, (uintptr_t)function);
  if (code) return code;
  code = routine_decode(module, image, function);
  if (code && !image->is_compiled) use_host_fma(code);
  if (!code || table_put(&image->routines, (uintptr_t)function, code)) return code;
  routine_free(code);
  return NULL;
}
