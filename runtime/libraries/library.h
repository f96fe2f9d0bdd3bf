// A call of a CUDA library, from its wrapper to the devices.
//
// The handles that the program holds are the library's own and get all its settings, so that they
// stay good if splitting is turned off. The work is done with other handles, one for each device.
#pragma once
#include "runtime/api/work.h"
#include "runtime/libraries/function.h"
#include "runtime/order/stream.h"
#include "runtime/report/report.h"

enum { MAX_MODES = 8, MAX_SCALARS = 2, ABSENT = -1 };

// All that is needed to carry out a call, now or when a graph is launched.
typedef struct {
  captured_call captured;
  library_function *function;
  int64_t words[MAX_ARGUMENTS];
  int status;           // the library's own first failure; 0 is success in all of them
  int modes[MAX_MODES]; // of a cuBLAS handle
  struct {
    int argument; // 0 for none
    _Alignas(16) char value[16];
  } scalars[MAX_SCALARS]; // host values that a captured call has copied
} library_call;

typedef struct {
  const char *name;
  const char *host_symbol; // which a stand-in that computes on the host defines: see library_enter
  int unavailable, out_of_memory, failed; // its statuses
  cudaError_t (*handle)(library_call *call);
  cudaError_t (*run)(library_call *call, stream *s);                    // for calls that compute
  cudaError_t (*run_directly)(library_call *call, cudaStream_t handle); // one that a graph holds
  void (*close)(void);
  void (*unbind)(void); // optional: lets go of all that it got through some object's wrappers
} library;

extern const library blas_library, fft_library, random_library, lt_library, sparse_library,
    solver_library, dnn_library;

const library *library_of(const library_function *f);
int parameter_named(const library_function *f, const char *name); // or ABSENT
report_row *library_row(library_function *f);                     // NULL for want of memory

// Another function of the same library, or NULL if the toolkit has none of that name.
library_function *library_sibling(const library_function *f, const char *name);

void library_forget_siblings(void); // when some object's wrappers go away

// The same by name, quietly, with the library's own status. It must be wrapped.
#define LIBRARY_CALL(f, name, ...) library_sibling(f, name)->invoke((int64_t[]){__VA_ARGS__})

// Calls a function of the library for the runtime's own purposes, and explains a failure.
#define LIBRARY_DO(function, ...) library_do(function, (int64_t[]){__VA_ARGS__})
cudaError_t library_do(const library_function *f, const int64_t *words);

// Makes the program's own call, in the context that its thread came with.
cudaError_t library_forward(library_call *call);

// Readies the queue's device for library calls, and gives the stream to make them in. On CPU
// devices that is the queue itself, and the stand-in's `host_symbol` is a variable that gets the
// function with which to put work in it.
cudaError_t library_enter(queue *q, int64_t *native_stream);

// Call before and after making a plan on a device, which it leaves entered. A library
// may set a plan up in the default stream, which queues do not follow, and on lanes it may share
// that state with what it made for another lane or for the program.
cudaError_t library_settle(int device);

bool library_is_captured(cudaStream_t handle);

// Runs the call in one of the program's streams, or adds it to the stream's capture. A call that
// only CUDA's own graphs can hold turns splitting off there, as `uncapturable`, unless that is
// NULL.
cudaError_t library_submit(library_call *call, cudaStream_t handle, const char *uncapturable);

// For graphs; the second once splitting is off, with the program's own handle.
cudaError_t library_replay(const captured_call *captured, stream *s);
cudaError_t library_replay_directly(const captured_call *captured, cudaStream_t handle);

// Before the devices close, once they are idle.
void libraries_close(void);
