// What the prefix reads in objects and programs, and what it changes in them.
#pragma once
#include "driver/tool.h"

// Gives rewritten kernels their old symbols on the host, so that the object links with any other
// that declares them. That is safe because the runtime never reads the caller's mgpu_part. An
// object with kernels also comes to need a symbol of the runtime, whose name tells a link that
// lacks it what to change.
bool finish_object(const tool *self, const char *object, const char *scratch);

// Writes `to` as `from` with other symbols. Each line of `renames` has an old name and a new one.
bool rename_symbols(const tool *self, const char *from, const char *to, const text *renames,
                    const char *scratch);

typedef struct {
  const char *name;
  char kind; // nm's letter
} object_symbol;
typedef ARRAY(object_symbol) symbol_list;

// The global symbols of an object or an archive.
bool read_symbols(const tool *self, const char *path, symbol_list *out);

bool file_mentions(const char *path, const char *word);
bool has_kernels_without_ptx(const char *path);
bool is_plain_cuda_program(const char *path);
