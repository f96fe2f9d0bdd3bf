#include "driver/comparison.h"
#include "driver/devices.h"
#include "driver/files.h"
#include "driver/process.h"
#include "driver/trial.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_MESSAGE_BYTES = 1000 };

typedef struct {
  const tool *self;
  const comparison *wanted;
  trial_setup setup;
  strings subsets;
  const char *split;
  const char *original, *translated; // the programs
  const char *reference;             // what the first is, in words
} session;

// On a terminal, one line that the next overwrites. NULL clears it.
static void show_progress(const char *doing, const char *what) {
  fflush(stdout);
  if (isatty(STDERR_FILENO)) fprintf(stderr, "\r\033[K%s%s", doing ? doing : "", doing ? what : "");
}

typedef enum { PLAIN, UNTRANSLATED, TRANSLATED } build_kind;

static bool build(const session *state, build_kind kind, const char *program, text *messages) {
  arena *memory = state->self->memory;
  strings command = {0};
  if (kind != PLAIN) command = own_command(state->self);
  if (kind == UNTRANSLATED) APPEND(memory, command, "--keep-signatures");
  APPEND(memory, command, "nvcc");
  append_all(memory, &command, &state->wanted->build);
  APPEND(memory, command, "-o");
  APPEND(memory, command, program);
  messages->count = 0;
  return !run_capturing(state->self, &command, STDERR_FILENO, messages);
}

// Plain nvcc's program cannot run on a CPU device, and does not build if it uses a removed call.
static bool build_both(session *state) {
  text messages = {0};
  show_progress("building ", "the translation");
  bool is_built = build(state, TRANSLATED, state->translated, &messages);
  show_progress(NULL, NULL);
  fputs(messages.at, stderr);
  if (!is_built) return false;
  show_progress("building ", "the original");
  bool is_plain =
      !starts_with(state->subsets.at[0], "cpu:") && build(state, PLAIN, state->original, &messages);
  state->reference = is_plain
                         ? "as plain nvcc builds it, on one GPU"
                         : arena_format(state->self->memory, "untranslated, with the runtime on %s",
                                        state->subsets.at[0]);
  is_built = is_plain || build(state, UNTRANSLATED, state->original, &messages);
  show_progress(NULL, NULL);
  if (!is_built) fputs(messages.at, stderr);
  return is_built;
}

static const char *ending(arena *memory, const trial *run) {
  size_t skipped =
      run->messages.count > SHOWN_MESSAGE_BYTES ? run->messages.count - SHOWN_MESSAGE_BYTES : 0;
  int length = (int)(run->messages.count - skipped) - ends_with(run->messages.at, "\n");
  return length > 0 ? arena_format(memory, "%d, after saying:\n%.*s", run->status, length,
                                   run->messages.at + skipped)
                    : arena_format(memory, "%d", run->status);
}

static const char *first_difference(const session *state, const trial *original, const trial *run) {
  arena *memory = state->self->memory;
  const comparison *wanted = state->wanted;
  if (original->status != run->status)
    return arena_format(memory, "the exit status:\n  original:   %s\n  translated: %s",
                        ending(memory, original), ending(memory, run));
  const char *found =
      find_difference(memory, &wanted->allowed, "standard output", &original->output, &run->output);
  for (size_t i = 0; !found && i < wanted->files.count; i++) {
    const char *path = wanted->files.at[i];
    found = run->files[i].at ? find_difference(memory, &wanted->allowed, path, &original->files[i],
                                               &run->files[i])
                             : arena_format(memory, "%s, which was not written", path);
  }
  return found;
}

static int name_width(const session *state) {
  size_t longest = strlen(state->subsets.at[state->subsets.count - 1]);
  return (int)(longest > strlen("original") ? longest : strlen("original"));
}

static void print_row(const session *state, const char *name, const char *result, const trial *run,
                      const trial *original) {
  arena *memory = state->self->memory;
  printf("%-*s  %-9s %9.3f s %8.2fx", name_width(state), name, result, run->seconds,
         original->seconds / run->seconds);
  if (run->has_report && run != original)
    printf(" %15s %12.2f MiB", arena_format(memory, "%llu of %llu", run->split, run->launches),
           (double)run->bytes_between_devices / (1 << 20));
  putchar('\n');
}

static const char *try_on(const session *state, const char *program, const char *devices,
                          trial *out) {
  show_progress("running on ", devices);
  const char *error = run_trial(state->self, &state->setup, program, devices, out);
  show_progress(NULL, NULL);
  return error;
}

static const char *run_original(const session *state, trial *out) {
  arena *memory = state->self->memory;
  const char *error = try_on(state, state->original, state->subsets.at[0], out);
  for (size_t i = 0; !error && i < state->wanted->files.count; i++)
    if (!out->files[i].at)
      error = arena_format(memory, "the original did not write %s", state->wanted->files.at[i]);
  if (error) return error;
  if (out->status)
    report_warning("the original's exit status is %s", ending(memory, out));
  else if (!out->output.count && !state->wanted->files.count)
    report_warning("the original prints nothing: name the files that it writes with --file");
  return NULL;
}

static int run_all(const session *state) {
  trial original, run = {0};
  bool falls_short = false;
  const char *error = run_original(state, &original), *difference = NULL;
  if (error) return report_error(COMPARED_TROUBLE, "%s", error);
  printf("The original: %s. The translation: MGPU_SPLIT=%s.\n\n", state->reference, state->split);
  printf("%-*s  %-9s %11s %9s %15s %16s\n", name_width(state), "devices", "result", "time",
         "speed-up", "launches split", "between devices");
  print_row(state, "original", "", &original, &original);
  EACH(devices, state->subsets) {
    error = try_on(state, state->translated, *devices, &run);
    if (error) return report_error(COMPARED_TROUBLE, "%s", error);
    const char *found = first_difference(state, &original, &run);
    falls_short |=
        run.status || (devices > state->subsets.at && (!run.split || run.split < run.launches));
    print_row(state, *devices, found ? "DIFFERENT" : "same", &run, &original);
    if (found && !difference)
      difference = arena_format(state->self->memory, "On %s, the first difference is in %s",
                                *devices, found);
  }
  if (run.unsplit.count)
    printf("\nNot always split on %s:\n", state->subsets.at[state->subsets.count - 1]);
  EACH(kernel, run.unsplit) printf("  %s\n", *kernel);
  if (difference) printf("\n%s\n", difference);
  if (fflush(stdout) || (falls_short && state->wanted->is_strict)) return COMPARED_TROUBLE;
  return difference ? COMPARED_DIFFERENT : COMPARED_EQUAL;
}

static int compare_in(const tool *self, const char *scratch, void *context) {
  session *state = context;
  arena *memory = self->memory;
  state->original = arena_format(memory, "%s/original", scratch);
  state->translated = arena_format(memory, "%s/translated", scratch);
  state->setup = (trial_setup){
      .input = state->wanted->input, .files = state->wanted->files, .scratch = scratch};
  APPEND(memory, state->setup.command, arena_format(memory, "%s/program", scratch));
  append_all(memory, &state->setup.command, &state->wanted->arguments);
  return build_both(state) ? run_all(state)
                           : report_error(COMPARED_TROUBLE, "the program did not build");
}

static const char *setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

int compare(const tool *self, const comparison *wanted) {
  const char *devices = wanted->devices ? wanted->devices : setting("MGPU_DEVICES");
  if (!devices) devices = default_devices(self->memory);
  session state = {
      .self = self, .wanted = wanted, .subsets = growing_subsets(self->memory, devices)};
  if (!state.subsets.count)
    return report_error(COMPARED_TROUBLE, "%s is '%s', not a list such as 0,1, lanes:N or cpu:N",
                        wanted->devices ? "--devices" : "MGPU_DEVICES", devices);
  // Where devices share a processor splitting may never pay, and then nothing would be checked.
  state.split = setting("MGPU_SPLIT");
  if (!state.split) state.split = are_separate_gpus(devices) ? "auto" : "always";
  if (!is_one_of(state.split, "auto always never"))
    return report_error(COMPARED_TROUBLE, "MGPU_SPLIT is '%s', not auto, always or never",
                        state.split);
  state.split = arena_format(self->memory, "%s", state.split);
  setenv("MGPU_SPLIT", state.split, 1);
  return in_scratch_folder(self, compare_in, &state, COMPARED_TROUBLE);
}
