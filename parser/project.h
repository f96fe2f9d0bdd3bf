// A source file with the project's headers that it includes, each read and parsed once.
//
// Headers are looked for as the compiler does it, in every branch of every #if. One that is not
// found beside its includer or in the given folders is not the project's, and is not read.
#pragma once
#include "parser/source.h"

enum { MOST_FILE_BYTES = 256 << 20, MOST_INCLUDE_DEPTH = 200 };

typedef struct {
  strings folders;     // -I
  strings preincludes; // -include
  strings definitions; // -D, as NAME or NAME=VALUE
} preprocessor_flags;

typedef struct {
  arena *memory;
  name_table names;
  source *main;
  ARRAY(source *) files; // also the pre-included ones, and one that stands for -D
} project;

// Returns NULL, or an error that names the file.
const char *project_read(project *out, arena *memory, const char *path,
                         const preprocessor_flags *flags);

// Appends the file's bytes, and puts two NULs after them. Returns NULL, or what went wrong.
const char *read_file(arena *memory, const char *path, text *contents);

// The path up to and including its last slash: "" if it has none.
const char *folder_of(arena *memory, const char *path);
const char *base_name(const char *path); // the rest
bool is_same_file(const char *path, const char *other);
