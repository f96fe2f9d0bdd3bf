// cu2mgpu ld ARGS. The hook brings every link with CUDA here, where all its inputs are objects. It
// says which of them cannot be split, and keeps the program's own wrappers of CUDA's functions.
#include "driver/commands.h"
#include "driver/files.h"
#include "driver/flags.h"
#include "driver/hook.h"
#include "driver/link_words.h"
#include "driver/objects.h"
#include "driver/process.h"
#include <stdlib.h>

typedef struct {
  const char **word;
  const char *path;
} input;

typedef struct {
  strings words;
  ARRAY(input) inputs; // the program's own objects and archives
  strings wrapped;     // the functions that both it and the runtime wrap
} link_job;

static const char *archive_for(arena *memory, const strings *folders, const char *name) {
  EACH(folder, *folders) {
    const char *stem = arena_format(memory, "%s/lib%s", *folder, name);
    if (exists(arena_format(memory, "%s.so", stem))) return NULL;
    if (exists(arena_format(memory, "%s.a", stem))) return arena_format(memory, "%s.a", stem);
  }
  return NULL;
}

static void find_inputs(arena *memory, link_job *job) {
  strings folders = {0};
  collect_values(memory, &job->words, "-L", &folders);
  for (size_t i = 1; i < job->words.count; i++) {
    const char **word = &job->words.at[i];
    if (is_cuda_library(*word) || is_one_of(word[-1], "-o -plugin")) continue;
    const char *path = starts_with(*word, "-l") ? archive_for(memory, &folders, *word + 2) : *word;
    if (path && !is_named(path, "@(libmgpu*|libgcc*|*.so|*.so.*)") && is_regular_file(path))
      APPEND(memory, job->inputs, (input){word, path});
  }
}

static void warn_of_missing_ptx(const link_job *job) {
  EACH(each, job->inputs) {
    if (has_kernels_without_ptx(each->path))
      report_warning("%s has no PTX, so its kernels will run on one device: compile it behind "
                     "cu2mgpu, and without -dlto",
                     base_name(each->path));
  }
}

// A build may have merged the runtime into an archive of its own.
static bool is_the_runtime(const symbol_list *symbols) {
  EACH(symbol, *symbols) {
    if (symbol->kind == 'T' && !strcmp(symbol->name, "mgpu_attach")) return true;
  }
  return false;
}

static void find_own_wrappers(const tool *self, link_job *job) {
  const char *ours = tool_file(self, "lib/cu2mgpu/wrap.ld");
  EACH(each, job->inputs) {
    symbol_list symbols = {0};
    if (!file_mentions(each->path, "__wrap_") || !read_symbols(self, each->path, &symbols) ||
        is_the_runtime(&symbols))
      continue;
    EACH(symbol, symbols) {
      if (symbol->kind == 'U' || !is_named(symbol->name, "__wrap_?(__)cu*")) continue;
      const char *name = symbol->name + strlen("__wrap_");
      if (!has_any(&job->wrapped, name) &&
          file_mentions(ours, arena_format(self->memory, "--wrap=%s\n", name)))
        APPEND(self->memory, job->wrapped, name);
    }
  }
}

// A function can be wrapped only once. So in copies of the inputs, the program calls its own
// wrapper by another name, and what that takes for CUDA's function is the runtime's wrapper.
static int link_copies(const tool *self, const char *scratch, void *context) {
  link_job *job = context;
  arena *memory = self->memory;
  text definitions = {0}, calls = {0};
  EACH(name, job->wrapped) {
    text_append_string(memory, &calls,
                       arena_format(memory, "%1$s __own_%1$s\n__real_%1$s __wrap_%1$s\n", *name));
    text_append_string(memory, &definitions,
                       arena_format(memory, "__wrap_%1$s __own_%1$s\n", *name));
  }
  EACH(each, job->inputs) {
    bool is_concerned = false;
    EACH(name, job->wrapped) is_concerned |= file_mentions(each->path, *name);
    if (!is_concerned) continue;
    *each->word =
        arena_format(memory, "%s/%td-%s", scratch, each - job->inputs.at, base_name(each->path));
    if (!rename_symbols(self, each->path, *each->word, &definitions, scratch) ||
        !rename_symbols(self, *each->word, *each->word, &calls, scratch))
      return report_error(STATUS_FAILED, "cannot keep the wrapper of %s: objcopy failed on %s",
                          job->wrapped.at[0], each->path);
  }
  return run(self, &job->words);
}

int linker_command(const tool *self, const strings *words) {
  arena *memory = self->memory;
  unsetenv(HOOK_PREFIX);
  strings seen = expand_response_files(memory, words), command = {0};
  if (has_any(&seen, "-r --relocatable") || !links_cudart(&seen)) return hand_over(self, words);
  append_all(memory, &command, words);
  add_runtime(self, BY_LINKER, &seen, &command);
  const char *mark = getenv(LINK_MARK);
  if (mark) write_file(memory, (output_file){mark, {0}});

  link_job job = {.words = expand_response_files(memory, &command)};
  find_inputs(memory, &job);
  warn_of_missing_ptx(&job);
  find_own_wrappers(self, &job);
  return job.wrapped.count ? in_scratch_folder(self, link_copies, &job, STATUS_FAILED)
                           : hand_over(self, &command);
}

static int link_in(const tool *self, const char *scratch, void *command) {
  return hook_compilers(self, scratch) ? run(self, command) : STATUS_FAILED;
}

int run_link(const tool *self, const strings *command) {
  return in_scratch_folder(self, link_in, (void *)command, STATUS_FAILED);
}
