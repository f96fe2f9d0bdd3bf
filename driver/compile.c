#include "driver/compile.h"
#include "driver/files.h"
#include "driver/process.h"
#include "driver/products.h"
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static strings command_for(arena *memory, const compile_job *job, const char *source) {
  strings command = {0};
  append_all(memory, &command, &job->command);
  append_all(memory, &command, WORDS(source, "-o", job->object));
  return command;
}

// The #line mends the debug lines, and this the name of the compilation unit.
static void rename_unit(arena *memory, const compile_job *job, strings *command) {
  const char *flag = arena_format(memory, "-Xcompiler=-fdebug-prefix-map=%s/=%s", job->scratch,
                                  folder_of(memory, job->source));
  bool is_plain = shell_quoted(memory, flag) == flag && !strchr(flag, ',');
  if (is_plain && last_option(job->given, OPTION_DEBUG)) APPEND(memory, *command, flag);
}

static bool mend_object(const tool *self, const compile_job *job) {
  return restore_symbols(self, job->object, arena_format(self->memory, "%s/symbols", job->scratch));
}

static bool mend_dependencies(arena *memory, const compile_job *job,
                              const translation *translated) {
  if (!last_option(job->given, OPTION_DEPENDENCIES)) return true;
  const char *beside_object = with_extension(memory, job->object, ".d");
  const char *path = value_of(job->given, OPTION_DEPENDENCY_FILE, beside_object);
  return restore_dependencies(memory, path, translated);
}

// Returns NULL, or why it failed. nvcc's messages are shown only for the compile that counts.
static const char *compile_translation(const tool *self, const compile_job *job,
                                       const translation *translated) {
  arena *memory = self->memory;
  output_list outputs = {0};
  add_translation(memory, &outputs, translated);
  const char *error = write_files(memory, &outputs);
  if (error) return error;
  strings command = command_for(memory, job, translated->files.at->path);
  rename_unit(memory, job, &command);
  text messages = {0};
  int status = run_capturing(self, &command, STDERR_FILENO, &messages);
  if (!mend_dependencies(memory, job, translated))
    error = "its dependency file could not be written";
  if (status)
    error = "its translation did not compile (--verbose shows why)";
  else if (translated->rewritten_kernels && !mend_object(self, job))
    error = "nm or objcopy failed on its object";
  if (!error || self->is_verbose) fwrite(messages.at, 1, messages.count, stderr);
  return error;
}

static int compile_in(const tool *self, const compile_job *job) {
  arena *memory = self->memory;
  preprocessor_flags flags = preprocessor_flags_of(memory, job->given);
  translation_options options = {
      .output = arena_format(memory, "%s/%s", job->scratch, base_name(job->source)),
      .runtime_header = arena_format(memory, "\"%s\"", tool_file(self, "include/mgpu.h")),
      .kept = job->kept};
  project whole;
  translation translated;
  const char *error = project_read(&whole, memory, job->source, &flags);
  if (!error) error = translate(&whole, &options, &translated);
  if (!error && translated.has_edits && translated.is_exact) {
    error = compile_translation(self, job, &translated);
    if (!error) return 0;
  }
  strings command = command_for(memory, job, job->source);
  int status = run(self, &command);
  if (status) return status;
  if (error) report_warning("compiled %s untranslated: %s", job->source, error);
  // A translation that the user kept also gets its old symbols back.
  bool was_translated_before = !error && names_find(&whole.names, "mgpu_part");
  if (was_translated_before && job->kept != KEEP_ALL) mend_object(self, job);
  return 0;
}

int compile(const tool *self, const compile_job *job) {
  arena memory = {0};
  tool for_one_source = *self;
  for_one_source.memory = &memory;
  int status = compile_in(&for_one_source, job);
  arena_free(&memory);
  return status;
}
