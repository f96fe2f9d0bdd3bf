#include "driver/products.h"
#include "driver/files.h"
#include "driver/process.h"
#include "driver/symbols.h"
#include <string.h>
#include <unistd.h>

bool restore_symbols(const tool *self, const char *object, const char *scratch_file) {
  arena *memory = self->memory;
  if (!is_regular_file(object)) return true;
  text symbols = {0}, renames = {0};
  if (run_capturing(self, WORDS("nm", "-P", "-g", "--", object), STDOUT_FILENO, &symbols))
    return false;
  // A weak symbol stays apart. Another object may hold a copy of that template with the old
  // signature, and one address must not stand for both.
  for (char *line, *rest = symbols.at; (line = strsep(&rest, "\n"));) {
    const char *symbol = strsep(&line, " ");
    const char *original = line && strchr("TU", *line) ? original_symbol(memory, symbol) : NULL;
    if (original)
      text_append_string(memory, &renames, arena_format(memory, "%s %s\n", symbol, original));
  }
  if (!renames.count) return true;
  return !write_file(memory, (output_file){scratch_file, renames, false}) &&
         !run(self, WORDS("objcopy", "--redefine-syms", scratch_file, "--", object));
}

// nvcc lists one file on a line, and already lists each original because of the copy's #line. So
// only the first line, which also has the target, needs more than to be dropped.
bool restore_dependencies(arena *memory, const char *path, const translation *translated) {
  text rules = {0}, restored = {0};
  if (!is_regular_file(path)) return true;
  if (read_file(memory, path, &rules)) return false;
  const char *scratch = folder_of(memory, translated->files.at->path);
  const char *original = make_escaped(memory, translated->files.at->original->path);
  const char *own_target = arena_format(memory, "%s:", original);
  for (char *line, *rest = rules.at; (line = strsep(&rest, "\n")) && (rest || *line);) {
    char *copy = strstr(line, scratch);
    if (copy && line == rules.at) {
      *copy = '\0';
      text_append_string(memory, &restored, arena_format(memory, "%s%s \\\n", line, original));
    } else if (!copy && strcmp(line, own_target) != 0) {
      text_append_string(memory, &restored, arena_format(memory, "%s\n", line));
    }
  }
  return !write_file(memory, (output_file){path, restored, false});
}
