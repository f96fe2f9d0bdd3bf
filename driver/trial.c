#include "driver/trial.h"
#include "driver/process.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// The runtime writes a quote inside a string as \u0022, so a key is never found in one.
static const char *after_key(const char *json, const char *key) {
  const char *at = strstr(json, key);
  return at ? at + strlen(key) : "";
}

static void read_report(arena *memory, const char *json, trial *out) {
  out->has_report = true;
  out->bytes_between_devices = strtoull(after_key(json, "\"between_devices\": "), NULL, 10);
  while (*(json = after_key(json, "{\"name\": \""))) {
    out->launches += strtoull(after_key(json, "\"launches\": "), NULL, 10);
    out->split += strtoull(after_key(json, "\"split\": "), NULL, 10);
    const char *why = after_key(json, "\"why_not\": ");
    if (*why != '"') continue;
    APPEND(memory, out->unsplit,
           arena_format(memory, "%.*s: %.*s", (int)strcspn(json, "\""), json,
                        (int)strcspn(why + 1, "\""), why + 1));
  }
}

static struct timespec changed_at(const char *path) {
  struct stat status;
  return stat(path, &status) ? (struct timespec){0} : status.st_ctim;
}

static const char *read_back(arena *memory, const char *path, const char *name, text *contents) {
  const char *problem = read_file(memory, path, contents);
  return problem ? arena_format(memory, "cannot read %s: %s", name, problem) : NULL;
}

// A file is not deleted between runs, since it may be precious. Its date tells if it was written.
static const char *read_files(arena *memory, const strings *paths, const struct timespec *before,
                              trial *out) {
  out->files = arena_allocate(memory, paths->count * sizeof *out->files);
  const char *error = NULL;
  for (size_t i = 0; !error && i < paths->count; i++) {
    struct timespec after = changed_at(paths->at[i]);
    if (after.tv_sec && (after.tv_sec != before[i].tv_sec || after.tv_nsec != before[i].tv_nsec))
      error = read_back(memory, paths->at[i], paths->at[i], &out->files[i]);
  }
  return error;
}

static void set_variable(const char *name, const char *value) {
  if (value)
    setenv(name, value, 1);
  else
    unsetenv(name);
}

static int run_program(const tool *self, const trial_setup *setup, const char *const streams[3]) {
  static const char name[] = "CUDA_VISIBLE_DEVICES";
  const char *before = getenv(name);
  if (before) before = arena_copy(self->memory, before, strlen(before));
  if (setup->visible_gpus) set_variable(name, setup->visible_gpus);
  int status = run_redirected(self, &setup->command, streams);
  set_variable(name, before);
  return status;
}

// The runtime ends a program, with no report, only for a setting that it names.
static const char *refused_setting(arena *memory, const trial *run) {
  static const char prefix[] = "cu2mgpu: ";
  const char *line = strstr(run->messages.at, "cu2mgpu: MGPU_");
  if (!line || !run->status || run->has_report) return NULL;
  line += strlen(prefix);
  return arena_copy(memory, line, strcspn(line, "\n"));
}

const char *run_trial(const tool *self, const trial_setup *setup, const char *program,
                      const char *devices, trial *out) {
  arena *memory = self->memory;
  const char *report = arena_format(memory, "%s/report.json", setup->scratch);
  const char *streams[] = {setup->input, arena_format(memory, "%s/stdout", setup->scratch),
                           arena_format(memory, "%s/stderr", setup->scratch)};
  unlink(report);
  unlink(setup->command.at[0]);
  if (symlink(program, setup->command.at[0]))
    return arena_format(memory, "cannot make %s: %s", setup->command.at[0], strerror(errno));
  struct timespec *before = arena_allocate(memory, setup->files.count * sizeof *before);
  for (size_t i = 0; i < setup->files.count; i++) before[i] = changed_at(setup->files.at[i]);
  setenv("MGPU_DEVICES", devices, 1);
  setenv("MGPU_REPORT", report, 1);

  double start = now();
  *out = (trial){.status = run_program(self, setup, streams)};
  out->seconds = now() - start;
  if (is_interrupted()) return "interrupted";

  text json = {0};
  if (!read_file(memory, report, &json)) read_report(memory, json.at, out);
  const char *error =
      read_back(memory, streams[STDOUT_FILENO], "the program's output", &out->output);
  if (!error)
    error = read_back(memory, streams[STDERR_FILENO], "the program's messages", &out->messages);
  if (!error) error = refused_setting(memory, out);
  return error ? error : read_files(memory, &setup->files, before, out);
}
