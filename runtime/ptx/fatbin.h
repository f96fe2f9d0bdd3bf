// Finds the PTX in a fat binary. NVIDIA does not document the entries, so every field that is used
// is checked, and an entry of an unknown form is refused.
#pragma once
#include "runtime/ptx/program.h"

typedef struct {
  char *text; // from malloc
  size_t length;
  bool contracts; // as in ptx_module, as far as the options recorded for ptxas tell
} fatbin_ptx;

// The wrapper of these containers, which end with NULL and must outlast it. It is from malloc.
void *fatbin_wrap(const void *const *containers);

// How many modules a wrapper has, and the container of each. 0, with a reason, if it is unknown.
size_t fatbin_module_count(const void *wrapper, ptx_error *error);
const void *fatbin_module(const void *wrapper, size_t index);
size_t fatbin_container_bytes(const void *container); // as its header states, with that header

// Reads no further than the size that the container's header states.
bool fatbin_extract(const void *container, int architecture, fatbin_ptx *out, ptx_error *error);

// Whether one of the containers that lie anywhere in a file's bytes has PTX.
bool fatbin_any_has_ptx(const char *bytes, size_t count);

// The architecture of the code that a GPU would run, or 0 if there is none for it.
int fatbin_runs_on(const void *wrapper, int architecture);
