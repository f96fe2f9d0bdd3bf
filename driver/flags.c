#include "driver/flags.h"
#include "driver/arguments.h"
#include "driver/runtime_libs.h"
#include <string.h>

const char *removed_calls_flag(const tool *self) {
  return arena_format(self->memory, "-I%s", tool_file(self, "include/cu2mgpu"));
}

strings compile_flags(const tool *self) {
  strings flags = {0};
  APPEND(self->memory, flags, arena_format(self->memory, "-I%s", tool_file(self, "include")));
  APPEND(self->memory, flags, removed_calls_flag(self));
  return flags;
}

// nvcc splits the value of -Xlinker at commas and gives it to a shell, unless it is in quotes.
static void add_for_linker(const tool *self, strings *flags, linked_by linker, const char *word) {
  if (linker == BY_NVCC && strpbrk(word, " ,'&;()<>|*?#"))
    word = arena_format(self->memory, "\"%s\"", word);
  if (linker != BY_LINKER) APPEND(self->memory, *flags, "-Xlinker");
  APPEND(self->memory, *flags, word);
}

static void add_list(const tool *self, strings *flags, linked_by linker, const char *name) {
  const char *ending = linker == BY_LINKER ? "ld" : "cc";
  add_for_linker(self, flags, linker,
                 arena_format(self->memory, "@%s/lib/cu2mgpu/%s.%s", self->root, name, ending));
}

static void add_libraries(const tool *self, strings *flags) {
  strings libraries = split_words(self->memory, RUNTIME_LIBS);
  append_all(self->memory, flags, &libraries);
}

strings link_flags(const tool *self) {
  strings flags = {0};
  add_list(self, &flags, BY_COMPILER, "link");
  APPEND(self->memory, flags, arena_format(self->memory, "-L%s/lib", self->root));
  APPEND(self->memory, flags, "-lmgpu");
  add_libraries(self, &flags);
  return flags;
}

strings prefix_link_flags(const tool *self, linked_by linker, bool is_shared_library) {
  strings flags = {0};
  // nvcc links its libraries as one group, so nothing needs to be forced out of an archive.
  add_list(self, &flags, linker, linker == BY_NVCC ? "wrap" : "link");
  add_for_linker(self, &flags, linker, tool_file(self, "lib/libmgpu.a"));
  add_libraries(self, &flags);
  // A program exports its runtime, so that libraries it loads use that one and not their own.
  if (!is_shared_library)
    add_for_linker(self, &flags, linker,
                   arena_format(self->memory, "--dynamic-list=%s/lib/cu2mgpu/exports", self->root));
  return flags;
}

// After a type, as in `static cudaError_t cudaThreadExit()`, the name is being declared.
static bool is_declared_at(const source *file, uint32_t at) {
  name_id before = name_at(file, at - 1);
  return before && !is_between(before, NAME_IF, NAME_RETURN) && !file->places[at].in_directive;
}

bool uses_removed_calls(const char *path, const preprocessor_flags *flags) {
  static const char *const removed[] = {"cudaThreadSynchronize",    "cudaThreadExit",
                                        "cudaThreadGetLimit",       "cudaThreadSetLimit",
                                        "cudaThreadGetCacheConfig", "cudaThreadSetCacheConfig"};
  arena memory = {0};
  project whole;
  bool is_used = false, is_declared = false;
  const char *error = project_read(&whole, &memory, path, flags);
  for (size_t i = 0; !error && i < COUNT(removed); i++) {
    name_id name = names_find(&whole.names, removed[i]);
    is_used |= name != NAME_NONE;
    EACH(file, whole.files) {
      EACH(at, (*file)->calls) {
        is_declared |= name_at(*file, *at) == name && is_declared_at(*file, *at);
      }
    }
  }
  arena_free(&memory);
  return is_used && !is_declared;
}
