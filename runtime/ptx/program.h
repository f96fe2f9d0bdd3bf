// The PTX of one fat binary, as the rest of the runtime sees it: kernels, their parameters, and
// module variables. With separate compilation, a program is all the linked modules together.
// Function bodies are parsed on first use; calls on one program must not run at the same time.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ptx_program ptx_program;
typedef struct ptx_function ptx_function;

typedef struct {
  char text[200];
} ptx_error;

typedef struct {
  uint32_t offset, size; // within the packed argument bytes
} ptx_parameter;

typedef struct {
  const ptx_parameter *parameters;
  size_t count;
  uint32_t bytes;
  bool has_part; // the translator rewrote the kernel: its last parameter is an mgpu_part
} ptx_signature;

// A module variable in the global or the constant space.
typedef struct {
  const char *name;
  uint64_t size, alignment;
  bool constant, managed;
  bool holds_address; // its initialiser has the address of a variable or a function
} ptx_variable_info;

enum { PTX_ANY_ARCHITECTURE = 0 };

// `wrapper` is what __cudaRegisterFatBinary is given. `architecture` is the virtual one that the
// running code was compiled for, such as 90; PTX_ANY_ARCHITECTURE takes the newest there is.
// Both return NULL, with a reason, when there is no such PTX or it cannot be read.
ptx_program *ptx_from_fatbin(const void *wrapper, int architecture, ptx_error *error);
ptx_program *ptx_from_text(const char *text, size_t length, ptx_error *error);
void ptx_free(ptx_program *program);

// The virtual architecture that the PTX is for, such as 75. Of linked modules, the oldest.
int ptx_architecture(const ptx_program *program);

// Parses the kernel and all that it calls. NULL, with a reason, if it is missing or unreadable.
const ptx_function *ptx_kernel(ptx_program *program, const char *name, ptx_error *error);

// Needs only the kernel's heading, so it also answers for a body that cannot be parsed.
bool ptx_kernel_signature(ptx_program *program, const char *name, ptx_signature *out);

// Variables are numbered from 0 across the whole program.
size_t ptx_variable_count(const ptx_program *program);
ptx_variable_info ptx_variable_at(const ptx_program *program, size_t index);
