// Reads PTX that a test has written, and runs it on the interpreter.
#pragma once
#include "runtime/device/cpu/interpreter/interpreter.h"

#define PTX_PREAMBLE ".version 8.0\n.target sm_90\n.address_size 64\n"

// The text goes after PTX_PREAMBLE. These two fail the test if it cannot be read.
ptx_program *read_module(const char *text);
const ptx_function *read_kernel(ptx_program *program, const char *name);

// Why the module, or else its kernel "k", cannot be read. Empty if both can.
ptx_error reading_error(const char *text);

// A world in which a kernel may read and write the bytes of `memory`, and no others.
typedef struct {
  void *begin;
  size_t bytes;
} test_memory;

interpreter_world world_of(test_memory *memory);

// Runs one block of the kernel "k", whose only parameter is the address of `memory`.
interpreter_result run_module(const char *text, uint32_t threads, test_memory memory);
