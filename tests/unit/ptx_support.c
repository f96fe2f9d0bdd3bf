#include "tests/unit/ptx_support.h"
#include "tests/unit/check.h"
#include <stdio.h>
#include <stdlib.h>

static ptx_program *try_module(const char *text, ptx_error *error) {
  char *whole;
  int length = asprintf(&whole, PTX_PREAMBLE "%s", text);
  CHECK(length > 0);
  ptx_program *program = ptx_from_text(whole, (size_t)length, error);
  free(whole);
  return program;
}

ptx_program *read_module(const char *text) {
  ptx_error error;
  ptx_program *program = try_module(text, &error);
  CHECK_THAT(program, "%s", error.text);
  return program;
}

const ptx_function *read_kernel(ptx_program *program, const char *name) {
  ptx_error error;
  const ptx_function *kernel = ptx_kernel(program, name, &error);
  CHECK_THAT(kernel, "%s", error.text);
  return kernel;
}

ptx_error reading_error(const char *text) {
  ptx_error error = {""};
  ptx_program *program = try_module(text, &error);
  if (program) ptx_kernel(program, "k", &error);
  ptx_free(program);
  return error;
}

static bool permits(void *context, uint64_t address, bool write, uint64_t *begin, uint64_t *end) {
  const test_memory *memory = context;
  (void)write;
  *begin = (uintptr_t)memory->begin;
  *end = *begin + memory->bytes;
  return address >= *begin && address < *end;
}

interpreter_world world_of(test_memory *memory) {
  return (interpreter_world){memory, permits, NULL, NULL};
}

interpreter_result run_module(const char *text, uint32_t threads, test_memory memory) {
  ptx_program *program = read_module(text);
  interpreter_module *module = interpreter_load(program, NULL);
  CHECK(module);
  interpreter_launch launch = {read_kernel(program, "k"), (const uint8_t *)&memory.begin,
                               .grid = {1, 1, 1}, .block = {threads, 1, 1},
                               .world = world_of(&memory)};
  interpreter_result result = interpreter_run(module, &launch);
  interpreter_unload(module);
  ptx_free(program);
  return result;
}
