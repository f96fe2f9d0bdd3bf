// What a compile and a link need from cu2mgpu, in words that nvcc, gcc and clang all take.
#pragma once
#include "driver/tool.h"
#include "parser/project.h"

#define HOST_EXTENSIONS ".c .cc .cpp .cxx .c++ .C"

strings compile_flags(const tool *self);

// These go after the program's objects, and on either side of CUDA's runtime library.
strings link_flags(const tool *self);

typedef enum { BY_NVCC, BY_COMPILER, BY_LINKER } linked_by;

// The same for a link behind the prefix, unless the words that it was `seen` to have do so already.
void add_runtime(const tool *self, linked_by linker, const strings *seen, strings *command);

// Makes CUDA's headers declare the cudaThread* calls, which CUDA 13 removed. It must come before
// any -I that leads to those headers.
const char *removed_calls_flag(const tool *self);

// Whether a source or its headers use one of those calls, and have not defined it themselves.
bool uses_removed_calls(const char *path, const preprocessor_flags *flags);
