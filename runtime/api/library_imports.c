#include "runtime/api/library_imports.h"

#include <string.h>

static const char *const files[] = {
    "libcublas.so",   "libcublasLt.so", "libcufft.so", "libcurand.so", "libcusparse.so",
    "libcusolver.so", "libcudnn.so",    "libcudnn_",   "libnccl.so",   NULL};
static const char *const prefixes[] = {"cublas",   "cufft", "curand", "cusparse",
                                       "cusolver", "cudnn", "nccl",   NULL};

typedef enum { HARMLESS, WRAPPED, TURNS_OFF, UNKNOWN } symbol_class;

static const struct {
  const char *name;
  symbol_class class;
} symbols[] = {
#define WRAPPED(name, ...) {#name, WRAPPED},
#define UNWRAPPED(name, class) {#name, class},
#include "runtime/api/cublas.def"
#include "runtime/api/cublasLt.def"
#include "runtime/api/cudnn.def"
#include "runtime/api/cufft.def"
#include "runtime/api/curand.def"
#include "runtime/api/cusolver.def"
#include "runtime/api/cusparse.def"
    {NULL, UNKNOWN}};

bool library_is_known_by_symbols(const char *file_name) {
  for (const char *const *file = files; *file; file++)
    if (strncmp(file_name, *file, strlen(*file)) == 0) return true;
  return false;
}

bool library_is_named_in(const char *text, unsigned long size) {
  for (const char *const *file = files; *file; file++)
    if (memmem(text, size, *file, strlen(*file))) return true;
  return false;
}

// A header may rename a function with leading underscores.
static bool is_of_a_library(const char *symbol) {
  symbol += strspn(symbol, "_");
  for (const char *const *prefix = prefixes; *prefix; prefix++)
    if (strncmp(symbol, *prefix, strlen(*prefix)) == 0) return true;
  return false;
}

static symbol_class class_of(const char *symbol) {
  size_t row = 0;
  while (symbols[row].name && strcmp(symbols[row].name, symbol) != 0) row++;
  return symbols[row].class;
}

bool library_import_is_foreign(const char *symbol, bool wrapped) {
  symbol_class class = is_of_a_library(symbol) ? class_of(symbol) : HARMLESS;
  return class != HARMLESS && !(wrapped && class == WRAPPED);
}
