// Libraries whose calls run on device 0, with the program's own handle, once their operands are
// there.
//
// Operands may also be held by the library's objects, such as a sparse matrix's descriptor. Each
// object is taken to hold all that it was described with, and the buffers of any call that had it.
#pragma once
#include "runtime/libraries/library_op.h"

typedef struct {
  cudaStream_t stream;
  char set_stream[32]; // the name of that function
  ticket last_use;     // its state serves one call at a time
} gathered_handle;

gathered_handle *gathered_find(const library_call *call); // NULL for one that is not followed

// These fit a library's table.
cudaError_t gathered_take(library_call *call);
cudaError_t gathered_run(library_call *call, stream *s);
void gathered_close(void);

cudaError_t gathered_run_part(library_op *j, library_part *p); // with the program's handle
cudaError_t gathered_run_because(library_call *call, stream *s, const reason *why);
