// cu2mgpu g++ ARGS, or any other compiler or linker: adds the runtime to a link that has CUDA's,
// and the removed calls to a source that uses them. All else passes through untouched.
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/flags.h"
#include "driver/process.h"
#include <string.h>

enum { MOST_RESPONSE_FILES = 256 };

// The words that the compiler will see, with each @file replaced by its contents.
static void expand(arena *memory, const strings *words, strings *expanded, int *files_read) {
  EACH(word, *words) {
    text contents = {0};
    if (**word == '@' && ++*files_read <= MOST_RESPONSE_FILES &&
        !read_file(memory, *word + 1, &contents)) {
      strings inner = split_words(memory, contents.at);
      expand(memory, &inner, expanded, files_read);
    } else {
      APPEND(memory, *expanded, *word);
    }
  }
}

static bool has_any(const strings *words, const char *list) {
  EACH(word, *words) {
    if (is_one_of(*word, list)) return true;
  }
  return false;
}

// -lcudart, -l cudart, a path to the library, any of these inside -Wl, or a flag that implies it.
static bool links_cudart(const strings *words) {
  EACH(word, *words) {
    if (strstr(*word, "-lcudart") || strstr(*word, "libcudart") ||
        is_one_of(*word, "cudart cudart_static -cuda"))
      return true;
  }
  return false;
}

// The runtime calls these in the program's place, so the linker must search them after it too.
static void repeat_cuda_libraries(arena *memory, const strings *words, strings *command) {
  static const char *const names[] = {"cublas", "cufft", "culibos", "cudart"};
  EACH(word, *words) {
    const char *file = base_name(*word);
    bool is_path =
        **word != '-' && starts_with(file, "lib") && (ends_with(file, ".a") || strstr(file, ".so"));
    const char *name = is_path ? file + strlen("lib") : starts_with(*word, "-l") ? *word + 2 : "";
    bool is_output = word > words->at && !strcmp(word[-1], "-o");
    for (size_t i = 0; i < COUNT(names) && !is_output; i++)
      if (starts_with(name, names[i])) APPEND(memory, *command, *word);
  }
}

// Each value of an option, whether it is joined to the name or is the next word.
static void collect_values(arena *memory, const strings *words, const char *name, strings *values) {
  for (size_t i = 0; i < words->count; i++) {
    if (!starts_with(words->at[i], name)) continue;
    const char *joined = words->at[i] + strlen(name);
    if (*joined || i + 1 < words->count)
      APPEND(memory, *values, *joined ? joined : words->at[i + 1]);
  }
}

static bool any_uses_removed_calls(arena *memory, const strings *words) {
  preprocessor_flags flags = {0};
  collect_values(memory, words, "-iquote", &flags.folders);
  collect_values(memory, words, "-I", &flags.folders);
  collect_values(memory, words, "-isystem", &flags.folders);
  collect_values(memory, words, "-include", &flags.preincludes);
  EACH(word, *words) {
    if (has_extension(*word, HOST_EXTENSIONS " .cu") && uses_removed_calls(*word, &flags))
      return true;
  }
  return false;
}

int host_command(const tool *self, const strings *words) {
  arena *memory = self->memory;
  strings seen = {0}, command = {0};
  expand(memory, words, &seen, &(int){0});

  strings programs = words_before(words, count_programs(words));
  strings rest = words_from(words, programs.count);
  append_all(memory, &command, &programs);
  if (any_uses_removed_calls(memory, &seen)) APPEND(memory, command, removed_calls_flag(self));
  append_all(memory, &command, &rest);

  const char *name = base_name(programs.at[programs.count - 1]);
  bool is_linker = is_one_of(name, "ld mold") || starts_with(name, "ld.") || ends_with(name, "-ld");
  bool is_final_link = !has_any(&seen, is_linker ? "-r" : "-c -S -E -M -MM -r -fsyntax-only");
  if (is_final_link && links_cudart(&seen)) {
    strings flags = prefix_link_flags(self, is_linker ? BY_LINKER : BY_COMPILER,
                                      has_any(&seen, "-shared --shared"));
    append_all(memory, &command, &flags);
    repeat_cuda_libraries(memory, &seen, &command);
  }
  return hand_over(self, &command);
}
