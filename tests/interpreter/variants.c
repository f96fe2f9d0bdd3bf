// variants FILE.ptx FOLDER: writes each kernel's variant, with rebasing, as FOLDER/KERNEL.ptx, and
// prints the reason for each that has none.
#include "runtime/ptx/ir.h"
#include "runtime/ptx/variant.h"
#include <stdio.h>
#include <stdlib.h>

static bool write_variant(ptx_program *program, const char *name, const char *folder) {
  ptx_error error;
  ptx_variant variant;
  const ptx_function *kernel = ptx_kernel(program, name, &error);
  if (!kernel ||
      !ptx_make_variant(program, kernel, (ptx_changes){.rebase = true}, &variant, &error))
    return printf("%s: %s\n", name, error.text) > 0;
  char path[4096];
  snprintf(path, sizeof path, "%s/%.100s.ptx", folder, name);
  FILE *file = fopen(path, "w");
  if (file) fputs(variant.text, file);
  ptx_variant_free(&variant);
  return file && fclose(file) == 0;
}

int main(int count, char **words) {
  FILE *file = count == 3 ? fopen(words[1], "r") : NULL;
  if (!file) return 2;
  char *text = NULL;
  size_t room = 0;
  ssize_t length = getdelim(&text, &room, '\0', file);
  fclose(file);
  ptx_error error = {"the file is empty"};
  ptx_program *program = length > 0 ? ptx_from_text(text, (size_t)length, &error) : NULL;
  free(text);
  bool written = program != NULL;
  if (!program) fprintf(stderr, "%s\n", error.text);
  for (size_t i = 0; written && i < ptx_function_count(program); i++) {
    const ptx_function *function = ptx_function_at(program, i);
    if (function->is_kernel) written = write_variant(program, function->name, words[2]);
  }
  ptx_free(program);
  return !written;
}
