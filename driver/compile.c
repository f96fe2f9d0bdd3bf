#include "driver/compile.h"
#include "driver/files.h"
#include "driver/hook.h"
#include "driver/objects.h"
#include "driver/process.h"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// With its original's date, which __TIMESTAMP__ and #pragma once go by.
static const char *give_to_hook(arena *memory, const char *folder, const translated_file *file) {
  struct stat original;
  if (stat(file->original->path, &original)) return strerror(errno);
  const char *path = arena_format(memory, TRANSLATION_NAME, folder, (uintmax_t)original.st_dev,
                                  (uintmax_t)original.st_ino);
  const char *error = write_file(memory, (output_file){path, file->contents});
  utimensat(AT_FDCWD, path, (struct timespec[]){original.st_atim, original.st_mtim}, 0);
  return error;
}

// A cache behind us may read only the originals, so the command tells it of the translation.
static const char *cache_key(arena *memory, const translation *translated) {
  uint64_t hash = 14695981039346656037U;
  EACH(file, translated->files) {
    EACH(byte, file->contents) hash = (hash ^ (unsigned char)*byte) * 1099511628211U;
  }
  return arena_format(memory, "-DCU2MGPU_TRANSLATION_%016jx", (uintmax_t)hash);
}

// Returns NULL, or why it failed. nvcc's messages are shown only for the compile that counts.
static const char *compile_translation(const tool *self, const compile_job *job,
                                       const translation *translated) {
  arena *memory = self->memory;
  const char *error = NULL;
  EACH(file, translated->files) {
    if ((error = give_to_hook(memory, job->scratch, file))) return error;
  }
  strings command = {0};
  append_all(memory, &command, &job->command);
  APPEND(memory, command, cache_key(memory, translated));
  text messages = {0};
  setenv(HOOK_TRANSLATIONS, job->scratch, 1);
  int status = run_capturing(self, &command, STDERR_FILENO, &messages);
  unsetenv(HOOK_TRANSLATIONS);
  if (status)
    error = "its translation did not compile (--verbose shows why)";
  else if (!finish_object(self, job->object, job->scratch) && translated->rewritten_kernels)
    error = "nm or objcopy failed on its object";
  if (!error || self->is_verbose) fwrite(messages.at, 1, messages.count, stderr);
  return error;
}

static int compile_in(const tool *self, const compile_job *job) {
  arena *memory = self->memory;
  preprocessor_flags flags = preprocessor_flags_of(memory, job->given);
  translation_options options = {
      .stands_in = true,
      .runtime_header = arena_format(memory, "\"%s\"", tool_file(self, "include/mgpu.h")),
      .kept = job->kept};
  project whole;
  translation translated;
  const char *error = project_read(&whole, memory, job->source, &flags);
  if (!error) error = translate(&whole, &options, &translated);
  if (!error && translated.has_edits) {
    error = compile_translation(self, job, &translated);
    if (!error) return 0;
  }
  int status = run(self, &job->command);
  if (status) return status;
  if (error) report_warning("compiled %s untranslated: %s", job->source, error);
  finish_object(self, job->object, job->scratch); // it may be a translation that the user kept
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
