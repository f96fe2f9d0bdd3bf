// cu2mgpu explain app.cu [nvcc's flags]: compiles behind the prefix, and reads the PTX.
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/files.h"
#include "driver/process.h"
#include "driver/symbols.h"
#include "driver/verdict.h"
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
  const tool *self;
  arguments given;
  const char *source, *working_folder;
  size_t kernels, splittable;
} explanation;

// Whether a file is cu2mgpu's, or lies under one of the toolkit's folders of headers.
static bool is_library(const explanation *state, const char *path) {
  arena *memory = state->self->memory;
  if (is_same_file(path, tool_file(state->self, "include/mgpu.h"))) return true;
  for (const char *slash = path; (slash = strstr(slash, "/include/")); slash++)
    if (exists(arena_format(memory, "%.*s/include/cuda_runtime_api.h", (int)(slash - path), path)))
      return true;
  return false;
}

// Of the calls that were inlined to make an instruction, the innermost that the user wrote.
static const ptx_location *users_part(const explanation *state, const ptx_location *at) {
  while (at && (!at->line || is_library(state, at->file))) at = at->inlined_at;
  return at;
}

static const ptx_location *start_of(const ptx_function *kernel) {
  const ptx_location *at = NULL;
  for (size_t i = 0; !at && i < kernel->instruction_count; i++)
    at = kernel->instructions[i].location;
  while (at && at->inlined_at) at = at->inlined_at;
  return at;
}

static void print_note(const explanation *state, const ptx_location *at, const char *kind,
                       const char *message) {
  if (!at) {
    printf("%s: %s: %s\n", state->source, kind, message);
    return;
  }
  bool is_near = starts_with(at->file, state->working_folder);
  const char *path = is_near ? at->file + strlen(state->working_folder) : at->file;
  printf("%s:%u: %s: %s\n", path, at->line, kind, message);
}

static void print_line(const ptx_location *at) {
  arena memory = {0};
  text contents = {0};
  const char *line = at && !read_file(&memory, at->file, &contents) ? contents.at : NULL;
  for (uint32_t number = 1; line && number < at->line; number++)
    if ((line = strchr(line, '\n'))) line++;
  if (line) printf("%5u | %.*s\n", at->line, (int)strcspn(line, "\r\n"), line);
  arena_free(&memory);
}

static void explain_kernel(explanation *state, ptx_program *program, const ptx_function *kernel) {
  arena *memory = state->self->memory;
  verdict found = judge_kernel(memory, program, kernel->name);
  const char *name = readable_name(memory, kernel->name);
  const ptx_location *start = start_of(kernel), *at = users_part(state, found.obstacle.at);
  if (found.needs_other_files && is_relocatable(&state->given)) {
    print_note(state, at ? at : start, "note",
               arena_format(memory, "%s calls code in another file, so only a run can tell", name));
    return;
  }
  state->kernels++;
  if (found.obstacle.text) {
    at = at ? at : start;
    print_note(state, at, "warning",
               arena_format(memory, "%s stays on one device: %s", name, found.obstacle.text));
    print_line(at);
    if (found.advice) print_note(state, at, "note", found.advice);
    return;
  }
  state->splittable++;
  print_note(state, start, "note", arena_format(memory, "%s can be split", name));
  EACH(each, found.how) {
    at = users_part(state, each->at);
    print_note(state, at ? at : start, "note", each->text);
    print_line(at);
  }
}

// Of the PTX that nvcc kept, that of the newest architecture. NULL, after a message, for none.
static ptx_program *read_newest(const explanation *state, const char *folder) {
  arena *memory = state->self->memory;
  glob_t found = {0};
  glob(arena_format(memory, "%s/*.ptx", folder), 0, NULL, &found);
  ptx_program *newest = NULL;
  ptx_error error = {"these flags make none"};
  for (size_t i = 0; i < found.gl_pathc; i++) {
    text contents = {0};
    if (read_file(memory, found.gl_pathv[i], &contents)) continue;
    ptx_program *program = ptx_from_text(contents.at, contents.count, &error);
    bool is_newer = program && (!newest || ptx_architecture(program) > ptx_architecture(newest));
    ptx_program *dropped = is_newer ? newest : program;
    if (is_newer) newest = program;
    if (dropped) ptx_free(dropped);
  }
  globfree(&found);
  if (!newest)
    report_error(0, "%s: no kernel can be split without PTX: %s", state->source, error.text);
  return newest;
}

static bool explain_source(explanation *state, const char *folder) {
  arena *memory = state->self->memory;
  strings command = own_command(state->self);
  APPEND(memory, command, "nvcc");
  pass_on_compile_options(memory, &command, &state->given);
  const char *object = path_in(memory, folder, "object.o");
  append_all(memory, &command,
             WORDS(state->source, "-lineinfo", "--keep", "--keep-dir", folder, "-o", object));
  fflush(stdout);
  ptx_program *program =
      mkdir(folder, 0700) || run(state->self, &command) ? NULL : read_newest(state, folder);
  if (!program) return false;
  for (size_t i = 0; i < ptx_function_count(program); i++) {
    const ptx_function *function = ptx_function_at(program, i);
    if (function->is_kernel && function->defined) explain_kernel(state, program, function);
  }
  ptx_free(program);
  return true;
}

static int explain_in(const tool *self, const char *scratch, void *context) {
  explanation *state = context;
  EACH(each, state->given.all) {
    if (!is_cuda_source(&state->given, each)) continue;
    state->source = each->value;
    if (!explain_source(state,
                        arena_format(self->memory, "%s/%td", scratch, each - state->given.all.at)))
      return STATUS_FAILED;
  }
  if (!state->source) return report_error(STATUS_USAGE, "explain needs a .cu file, or -x cu");
  if (state->kernels)
    printf("%zu of %zu kernels can be split. A launch's arguments may still prevent it: run with "
           "MGPU_REPORT=1.\n",
           state->splittable, state->kernels);
  else
    puts("No kernel could be judged. A template is compiled only in a file that uses it.");
  return fflush(stdout) ? STATUS_FAILED : 0;
}

int explain_command(const tool *self, const strings *words) {
  explanation state = {.self = self, .given = read_arguments(self->memory, words, true)};
  if (!check_inputs(&state.given, "explain"))
    return last_option(&state.given, OPTION_INPUT) ? STATUS_FAILED : STATUS_USAGE;
  if (last_option(&state.given, OPTION_LTO))
    return report_error(STATUS_FAILED,
                        "no kernel can be split with link-time optimisation, which leaves no PTX");
  state.working_folder = path_in(self->memory, resolved(self->memory, "."), "");
  return in_scratch_folder(self, explain_in, &state, STATUS_FAILED);
}
