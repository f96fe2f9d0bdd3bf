// A function of a CUDA library, described so that the runtime can call it with other arguments
// without knowing its prototype. Each argument travels as one word.
#pragma once
#include "runtime/api/exports.h"

#include <library_types.h>
#include <string.h>

enum { MAX_ARGUMENTS = 34, NO_TYPE = -1 };

// What the runtime does for a function. functions.txt gives each its own.
typedef enum {
  PLAIN, // nothing, but the runtime calls it too
  CREATE,
  DESTROY,
  SET_STREAM,
  MODE,
  MAKE_PLAN,
  DESCRIBE, // makes or changes an object that holds on to its arguments
  FORGET,   // destroys one
  TRANSFER,
  // The rest compute, and have a row in the report.
  GATHER,
  GATHER_ALL, // of the program's memory
  SPARSE_PRODUCT,
  SEQUENCE, // one word of a generator for each result
  GEMM,
  GEMV,
  ENTRYWISE,
  SUM,
  NORM,
  TRANSFORM,
} library_action;

// An OUTPUT may also be read. An OBJECT is the library's own, and may hold addresses.
typedef enum { VALUE, INPUT, OUTPUT, ADDRESSES, OBJECT, CONSTANT_OBJECT } parameter_kind;

typedef struct {
  const char *name; // as the header has it
  parameter_kind kind;
  int type; // the cudaDataType that it points to, or NO_TYPE
} library_parameter;

typedef struct library_member library_member;

typedef struct {
  const char *name;
  library_action action;
  int (*invoke)(const int64_t *words); // the library's own function
  const library_parameter *parameters;
  int parameter_count;
  const library_member *member;
  void *row, *roles; // what the runtime has learnt of it
} library_function;

typedef enum {
  LIBRARY_cublas,
  LIBRARY_cufft,
  LIBRARY_curand,
  LIBRARY_cublasLt,
  LIBRARY_cusparse,
  LIBRARY_cusolver,
  LIBRARY_cudnn,
  LIBRARIES
} library_id;

// The wrappers of one library in one object of the process.
struct library_member {
  library_id id;
  library_function *const *functions; // up to a NULL
  const void *(*library_address)(void);
};

// What every wrapper calls. It returns one of the library's own statuses.
EXPORTED int mgpu_library_call(library_function *function, const int64_t *words);

// The object that holds the wrappers is going away.
EXPORTED void mgpu_library_detach(const library_member *member);

static inline int64_t word_of_real(double real) {
  int64_t word;
  memcpy(&word, &real, sizeof word);
  return word;
}

static inline double real_of_word(int64_t word) {
  double real;
  memcpy(&real, &word, sizeof real);
  return real;
}
