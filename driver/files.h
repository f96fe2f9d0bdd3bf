// Writes files so that a failure leaves none of them half done.
#pragma once
#include "codegen/translate.h"
#include "driver/tool.h"

typedef struct {
  const char *path;
  text contents;
} output_file;

typedef ARRAY(output_file) output_list;

// The copies of headers come before the main file, whose date tells Make that all is done.
void add_translation(arena *memory, output_list *outputs, const translation *translated);

// All are written in full before the first takes its name, and they take their names in order.
// A missing last folder is made for all but the last file. Returns NULL, or an error.
const char *write_files(arena *memory, const output_list *outputs);
const char *write_file(arena *memory, output_file output);

// Does some work in a private folder, whose path no shell or compiler needs quoted, and removes
// that folder even if interrupted. Returns the work's status, or `failure` if there is no folder.
typedef int scratch_work(const tool *self, const char *scratch, void *context);
int in_scratch_folder(const tool *self, scratch_work *work, void *context, int failure);

// A path as a rule in a dependency file spells it.
const char *make_escaped(arena *memory, const char *path);
