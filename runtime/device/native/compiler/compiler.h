// Turns a kernel's PTX into C. docs/native.md says how.
#pragma once
#include "runtime/device/cpu/interpreter/machine/machine.h"

// A step that the C asks the interpreter to do. Its rows are those of native_context.
typedef struct {
  step step;
  routine *routine;
  uint64_t stack_base;
  bool is_meeting;
} borrowed_step;

typedef struct {
  char *text;
  size_t length;
  kernel_image image;
  uint64_t stack_bytes;     // of each thread
  LIST(uint64_t) addresses; // which the text must not hold, if it is to serve other processes
  LIST(borrowed_step) borrowed;
  LIST(const ptx_function *) functions; // the kernel, and those that are not inlined
  size_t op_count;
  bool may_wait; // for other blocks, or the host
} native_code;

// The threads in each row of a warp of such a block. Code serves all blocks that agree on it.
uint32_t native_columns(const uint32_t size[3]);

// Returns NULL, or why the kernel must be interpreted. Either way the code must be freed.
const char *native_translate(const interpreter_module *module, const ptx_function *kernel,
                             uint32_t columns, native_code *out);
void native_code_free(native_code *code);
