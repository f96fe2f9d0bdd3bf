// A source file with the project's headers that it includes, each read and parsed once.
//
// Headers are looked for in every branch of every #if. One that is not found beside its includer
// or in the given folders is not the project's, and is not read. Behind the prefix this only
// chooses what is translated: the compiler finds what it includes by itself.
#pragma once
#include "parser/paths.h"
#include "parser/source.h"

enum { MOST_INCLUDE_DEPTH = 200 };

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
