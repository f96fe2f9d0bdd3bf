// Turns a project into the files of its translation. It writes nothing itself.
//
// The main file is always copied. A header is copied if it changes, or if it has to be for each
// #include to find what it found before. Every copy keeps its original's __FILE__ and __LINE__.
#pragma once
#include "codegen/kernels.h"

typedef struct {
  const char *output; // where the main file will lie; NULL to copy no header
  // Or else the compiler will be given each copy under its original's name. Then only files that
  // change are copied, and no #include is touched.
  bool stands_in;
  const char *runtime_header; // as it is to follow #include
  const strings *renamed;     // CUDA's functions that have an mgpu alias; NULL to rename none
  kept_kernels kept;
} translation_options;

typedef struct {
  const source *original;
  const char *path;
  text contents;
} translated_file;

typedef struct {
  ARRAY(translated_file) files; // the main file first
  size_t rewritten_kernels;
  bool has_edits;
} translation;

// Returns NULL, or an error.
const char *translate(project *whole, const translation_options *options, translation *out);
