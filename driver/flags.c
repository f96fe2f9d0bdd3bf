#include "driver/flags.h"
#include "driver/arguments.h"
#include "driver/hook/programs.h"
#include "driver/link_words.h"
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

static void add_to_program(const tool *self, linked_by linker, strings *command) {
  add_for_linker(self, command, linker, tool_file(self, "lib/libmgpu.a"));
  add_libraries(self, command);
  // It exports its runtime, so that the libraries that it loads use that one.
  add_for_linker(self, command, linker,
                 arena_format(self->memory, "--dynamic-list=%s/lib/cu2mgpu/exports", self->root));
}

static void add_to_library(const tool *self, linked_by linker, strings *command) {
  const char *folder = tool_file(self, "lib/cu2mgpu");
  add_for_linker(self, command, linker, "--undefined=cu2mgpu_client");
  add_for_linker(self, command, linker, path_in(self->memory, folder, "libmgpu_client.a"));
  add_for_linker(self, command, linker,
                 path_in(self->memory, folder, "libmgpu-" CU2MGPU_VERSION ".so"));
  add_for_linker(self, command, linker, arena_format(self->memory, "-rpath=%s", folder));
}

void add_runtime(const tool *self, linked_by linker, const strings *seen, strings *command) {
  if (links_runtime(seen)) return;
  // nvcc links its libraries as one group, so nothing needs to be forced out of an archive.
  add_list(self, command, linker, linker == BY_NVCC ? "wrap" : "link");
  (has_any(seen, "-shared --shared") ? add_to_library : add_to_program)(self, linker, command);
  // The runtime calls CUDA in the program's place, so the linker must search it after us too.
  EACH(word, *seen) {
    if (linker != BY_NVCC && (is_cuda_library(*word) || is_named(*word, "@(-lcuda|libcuda.so*)")) &&
        strcmp(word[-1], "-o") != 0)
      add_for_linker(self, command, linker, *word);
  }
  if (linker == BY_LINKER) APPEND(self->memory, *command, "-lc");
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
  if (!is_regular_file(path)) return false; // a pipe can be read only once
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
