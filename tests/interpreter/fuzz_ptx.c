// libFuzzer's entry: reads PTX, or a fat binary if the input begins as one does. Each kernel is
// then decoded, rewritten as a variant, and run if it cannot loop.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/ptx/variant.h"

enum { CONTAINER_HEADER_BYTES = 16 };

static ptx_program *read_input(const uint8_t *data, size_t size) {
  ptx_error error;
  if (size < CONTAINER_HEADER_BYTES || memcmp(data, "\x50\xed\x55\xba", 4) != 0)
    return ptx_from_text((const char *)data, size, &error);
  // The container's own size has to be trusted: nothing else says where it ends.
  uint8_t *container = malloc(size);
  if (!container) return NULL;
  memcpy(container, data, size);
  memcpy(container + 8, &(uint64_t){size - CONTAINER_HEADER_BYTES}, 8);
  struct {
    uint32_t magic, version;
    const void *container, *prelinked;
  } wrapper = {0x466243b1, 1, container, NULL};
  ptx_program *program = ptx_from_fatbin(&wrapper, size % 16 ? 90 : PTX_ANY_ARCHITECTURE, &error);
  free(container);
  return program;
}

static bool runs_straight(const ptx_function *kernel) {
  for (size_t i = 0; i < kernel->instruction_count; i++) {
    const ptx_instruction *instruction = &kernel->instructions[i];
    if (instruction->opcode == PTX_OP_BRX ||
        (instruction->opcode == PTX_OP_BRA && instruction->operands[0].index <= i))
      return false;
  }
  return kernel->reachable_count == 1;
}

static _Alignas(16) uint8_t memory[4096];

static bool permits(void *context, uint64_t address, bool write, uint64_t *begin, uint64_t *end) {
  (void)context, (void)write;
  *begin = (uintptr_t)memory;
  *end = *begin + sizeof memory;
  return address >= *begin && address < *end;
}

static void exercise(ptx_program *program, interpreter_module *module, const ptx_function *kernel) {
  static void *arguments[(1 << 20) / sizeof(void *)] = {memory, memory + sizeof memory / 2};
  ptx_error error;
  ptx_variant variant;
  if (ptx_make_variant(program, kernel, (ptx_changes){.rebase = true}, &variant, &error))
    ptx_variant_free(&variant);
  interpreter_kernel_needs(kernel);
  kernel_image *image = image_of(module, kernel);
  for (size_t i = 0; image && i < kernel->reachable_count; i++)
    routine_of(module, image, kernel->reachable[i]);
  interpreter_launch launch = {kernel,     (const uint8_t *)arguments, {1, 1, 1},
                               {40, 1, 1}, .shared_bytes = 256,        .world.permits = permits};
  if (runs_straight(kernel)) interpreter_run(module, &launch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ptx_program *program = read_input(data, size);
  interpreter_module *module = program ? interpreter_load(program, NULL) : NULL;
  for (size_t i = 0; module && i < ptx_function_count(program); i++) {
    ptx_error error;
    const ptx_function *kernel = ptx_kernel(program, ptx_function_at(program, i)->name, &error);
    if (kernel) exercise(program, module, kernel);
  }
  interpreter_unload(module);
  ptx_free(program);
  return 0;
}
