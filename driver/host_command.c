// cu2mgpu g++ ARGS, or another compiler of the host's: adds the runtime to a link that has CUDA's,
// the removed calls to a source that uses them, and PTX to CUDA that clang compiles.
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/flags.h"
#include "driver/hook.h"
#include "driver/link_words.h"
#include "driver/process.h"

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

static bool compiles_cuda(arena *memory, const strings *words) {
  strings languages = {0};
  collect_values(memory, words, "-x", &languages);
  EACH(word, *words) {
    if (!languages.count && has_extension(*word, ".cu")) return true;
  }
  return has_any(&languages, "cuda cu");
}

int host_command(const tool *self, const strings *words) {
  arena *memory = self->memory;
  strings seen = expand_response_files(memory, words), command = {0};
  strings programs = words_before(words, count_programs(words));
  strings rest = words_from(words, programs.count);
  append_all(memory, &command, &programs);
  if (any_uses_removed_calls(memory, &seen)) APPEND(memory, command, removed_calls_flag(self));
  append_all(memory, &command, &rest);
  if (is_clang(programs.at[programs.count - 1]) && compiles_cuda(memory, &seen))
    APPEND(memory, command, "--cuda-include-ptx=all");

  if (has_any(&seen, "-c -S -E -M -MM -r -fsyntax-only") || !links_cudart(&seen))
    return hand_over(self, &command);
  add_runtime(self, BY_COMPILER, &seen, &command);
  return run_link(self, &command);
}
