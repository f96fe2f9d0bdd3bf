// cu2mgpu nvcc ARGS: compiles each CUDA source by itself, then has nvcc do what remains.
#include "driver/architectures.h"
#include "driver/commands.h"
#include "driver/compile.h"
#include "driver/files.h"
#include "driver/flags.h"
#include "driver/hook.h"
#include "driver/process.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
  const tool *self;
  arguments given;
  strings nvcc; // with any cache before it, and our flags that must come first
  bool only_compiles, makes_objects, links;
  const argument *first_source; // of CUDA
  ptx_plan ptx;
} invocation;

static bool is_not_a_build(const arguments *given) {
  return given->is_incomplete || last_option(given, OPTION_QUERY) ||
         !last_option(given, OPTION_INPUT);
}

static bool prevents_translation(const invocation *call, const argument *each) {
  switch (each->kind) {
  case OPTION_DRY_RUN: return true;
  case OPTION_STANDARD: return !strcmp(each->value, "c++03");
  case OPTION_DEPENDENCIES: // these name their files after an object, which would be ours
  case OPTION_KEEP: return !call->only_compiles;
  case OPTION_INPUT:
    return is_cuda_source(&call->given, each) &&
           (each->is_indirect || !is_regular_file(each->value) ||
            starts_with(each->value, "/dev/"));
  case OPTION_OUTPUT:
  case OPTION_LANGUAGE:
  case OPTION_LINK:
  case OPTION_ARCHIVE: return each->is_indirect && !call->only_compiles;
  default: return false;
  }
}

// When not, the sources are compiled as they are, and the runtime works from their PTX alone.
static bool can_translate(const invocation *call) {
  size_t inputs = 0;
  EACH(each, call->given.all) {
    if (prevents_translation(call, each)) return false;
    inputs += each->kind == OPTION_INPUT;
  }
  bool shares_a_file = call->only_compiles && inputs > 1 &&
                       (last_option(&call->given, OPTION_OUTPUT) ||
                        last_option(&call->given, OPTION_DEPENDENCY_FILE));
  return call->makes_objects && call->first_source && !shares_a_file;
}

static bool is_source(const arguments *given, const argument *each) {
  return is_cuda_source(given, each) ||
         (each->kind == OPTION_INPUT && has_extension(each->value, HOST_EXTENSIONS));
}

static bool any_uses_removed_calls(const invocation *call) {
  arena *memory = call->self->memory;
  preprocessor_flags flags = preprocessor_flags_of(memory, &call->given);
  strings system_folders = values_of(memory, &call->given, OPTION_SYSTEM_INCLUDE);
  append_all(memory, &flags.folders, &system_folders);
  EACH(each, call->given.all) {
    if (is_source(&call->given, each) && uses_removed_calls(each->value, &flags)) return true;
  }
  return false;
}

// nvcc and the user's options, to compile one source that is not named yet.
static strings compile_command(const invocation *call) {
  arena *memory = call->self->memory;
  strings command = {0};
  append_all(memory, &command, &call->nvcc);
  pass_on_compile_options(memory, &command, &call->given);
  append_all(memory, &command, &call->ptx.flags);
  return command;
}

// The user's command, in which `objects`, if given, stand for the CUDA sources.
static strings last_command(const invocation *call, const char *const *objects) {
  arena *memory = call->self->memory;
  strings command = {0};
  append_all(memory, &command, &call->nvcc);
  EACH(each, call->given.all) {
    if (objects && is_cuda_source(&call->given, each)) {
      if (!call->only_compiles) APPEND(memory, command, *objects++);
    } else if (!objects || each->kind != OPTION_LANGUAGE) {
      pass_on(memory, &command, each);
    }
  }
  if (!objects) append_all(memory, &command, &call->ptx.flags);
  strings seen = {0};
  EACH(each, call->given.all) APPEND(memory, seen, each->words[0]);
  if (call->links) add_runtime(call->self, BY_NVCC, &seen, &command);
  return command;
}

static kept_kernels kept_signatures(const invocation *call) {
  // Without PTX the runtime cannot tell that a kernel expects a part. --entries names symbols.
  if (call->self->keeps_signatures || !call->ptx.is_complete ||
      last_option(&call->given, OPTION_ENTRIES))
    return KEEP_ALL;
  // Device code in another file may launch a kernel, and the runtime would not see that.
  return is_relocatable(&call->given) ? KEEP_EXPORTED : KEEP_NONE;
}

static const char *object_for(const invocation *call, const compile_job *job) {
  arena *memory = call->self->memory;
  const char *name = with_extension(memory, base_name(job->source), ".o");
  if (!call->only_compiles) return arena_format(memory, "%s/%s", job->scratch, name);
  const char *folder = value_of(&call->given, OPTION_OUTPUT_FOLDER, NULL);
  return value_of(&call->given, OPTION_OUTPUT,
                  folder ? arena_format(memory, "%s/%s", folder, name) : name);
}

static int build_in(const tool *self, const char *scratch, void *context) {
  const invocation *call = context;
  arena *memory = self->memory;
  if (!hook_preload(self, scratch)) return STATUS_FAILED;
  compile_job job = {.given = &call->given, .kept = kept_signatures(call)};
  strings objects = {0};
  bool has_more_to_do = !call->only_compiles;
  EACH(each, call->given.all) {
    has_more_to_do |= each->kind == OPTION_INPUT && !is_cuda_source(&call->given, each);
    if (!is_cuda_source(&call->given, each)) continue;
    job.scratch = arena_format(memory, "%s/%zu", scratch, objects.count);
    if (mkdir(job.scratch, 0700))
      return report_error(STATUS_FAILED, "cannot make %s: %s", job.scratch, strerror(errno));
    job.source = each->value;
    job.object = object_for(call, &job);
    job.command = compile_command(call);
    APPEND(memory, job.command, job.source);
    const argument *output = last_option(&call->given, OPTION_OUTPUT);
    if (!call->only_compiles)
      append_all(memory, &job.command, WORDS("-o", job.object));
    else if (output)
      pass_on(memory, &job.command, output);
    int status = compile(self, &job);
    if (status) return status;
    APPEND(memory, objects, job.object);
  }
  strings command = last_command(call, objects.at);
  return call->links ? run_link(self, &command) : has_more_to_do ? run(self, &command) : 0;
}

static invocation read_invocation(const tool *self, const strings *words) {
  strings programs = words_before(words, count_programs(words));
  strings rest = words_from(words, programs.count);
  invocation call = {.self = self, .given = read_arguments(self->memory, &rest, true)};
  append_all(self->memory, &call.nvcc, &programs);
  const arguments *given = &call.given;
  call.makes_objects = !last_option(given, OPTION_OTHER_PRODUCT);
  call.only_compiles = stops_at_objects(given);
  call.links = call.makes_objects && !call.only_compiles && !last_option(given, OPTION_ARCHIVE);
  EACH(each, given->all) {
    if (!call.first_source && is_cuda_source(given, each)) call.first_source = each;
  }
  return call;
}

// nvcc itself would do it without a word.
static bool writes_over_source(const arguments *given) {
  const char *output = value_of(given, OPTION_OUTPUT, "");
  if (!is_regular_file(output)) return false; // as when a probe compiles /dev/null to itself
  EACH(each, given->all) {
    if (is_source(given, each) && is_same_file(output, each->value)) return true;
  }
  return false;
}

int nvcc_command(const tool *self, const strings *words) {
  invocation call = read_invocation(self, words);
  if (is_not_a_build(&call.given)) return hand_over(self, words);
  const char *nvcc = words->at[count_programs(words) - 1];
  if (!find_program(self->memory, nvcc))
    return report_error(STATUS_CANNOT_RUN, "cannot run %s: put the CUDA toolkit on PATH", nvcc);
  if (writes_over_source(&call.given))
    return report_error(STATUS_FAILED, "will not write over the source %s",
                        value_of(&call.given, OPTION_OUTPUT, ""));
  if (any_uses_removed_calls(&call)) APPEND(self->memory, call.nvcc, removed_calls_flag(self));
  if (call.makes_objects && call.first_source) {
    strings probe = compile_command(&call);
    pass_on(self->memory, &probe, call.first_source);
    call.ptx = plan_ptx(self, &call.given, &probe);
  }
  if (can_translate(&call)) return in_scratch_folder(self, build_in, &call, STATUS_FAILED);
  strings command = last_command(&call, NULL);
  return call.links ? run_link(self, &command) : hand_over(self, &command);
}
