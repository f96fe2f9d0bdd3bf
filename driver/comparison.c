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
  bool is_plain;                     // the first has no runtime
} session;

// On a terminal, one line that the next overwrites.
static void show_progress(const char *doing, const char *what) {
  fflush(stdout);
  if (isatty(STDERR_FILENO)) fprintf(stderr, "\r\033[K%s%s", doing, what);
}

static void clear_progress(void) {
  show_progress("", "");
}

typedef enum { PLAIN, UNTRANSLATED, TRANSLATED } build_kind;

static bool build(const session *state, build_kind kind, const char *program, text *messages) {
  arena *memory = state->self->memory;
  strings command = {0};
  if (kind != PLAIN) command = own_command(state->self);
  if (kind == UNTRANSLATED) APPEND(memory, command, "--keep-signatures");
  APPEND(memory, command, "nvcc");
  append_all(memory, &command, &state->wanted->build);
  append_all(memory, &command, WORDS("-o", program));
  messages->count = 0;
  return !run_capturing(state->self, &command, STDERR_FILENO, messages);
}

// Plain nvcc's program cannot run on a CPU device, and does not build if it uses a removed call.
static bool build_both(session *state) {
  text messages = {0};
  show_progress("building ", "the translation");
  bool is_built = build(state, TRANSLATED, state->translated, &messages);
  clear_progress();
  fputs(messages.at, stderr);
  if (!is_built) return false;
  show_progress("building ", "the original");
  state->is_plain = settings.kind != DEVICES_CPU && build(state, PLAIN, state->original, &messages);
  is_built = state->is_plain || build(state, UNTRANSLATED, state->original, &messages);
  clear_progress();
  if (!is_built) fputs(messages.at, stderr);
  return is_built;
}

// The exit status, and the end of what the program wrote to stderr.
static const char *describe_exit(arena *memory, const trial *run) {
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
                        describe_exit(memory, original), describe_exit(memory, run));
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

static void print_heading(const session *state) {
  if (state->is_plain)
    printf("The original: as plain nvcc builds it, on one GPU.");
  else
    printf("The original: untranslated, with the runtime on %s.", state->subsets.at[0]);
  printf(" The translation: MGPU_SPLIT=%s.\n\n", state->split);
  printf("%-*s  %-9s %11s %9s %15s %16s\n", name_width(state), "devices", "result", "time",
         "speed-up", "launches split", "between devices");
}

static void print_unsplit(const char *devices, const trial *run) {
  if (run->unsplit.count) printf("\nNot always split on %s:\n", devices);
  EACH(kernel, run->unsplit) printf("  %s\n", *kernel);
  if (!run->split && !run->status)
    printf("\nNo launch was split on %s, so this does not test splitting.\n", devices);
}

static const char *try_on(const session *state, const trial_setup *setup, const char *program,
                          const char *devices, trial *out) {
  show_progress("running on ", devices);
  const char *error = run_trial(state->self, setup, program, devices, out);
  clear_progress();
  return error;
}

static const char *run_original(const session *state, trial *out) {
  arena *memory = state->self->memory;
  trial_setup setup = state->setup;
  if (state->is_plain) setup.visible_gpus = first_gpu_alone(memory, &settings);
  const char *error = try_on(state, &setup, state->original, state->subsets.at[0], out);
  for (size_t i = 0; !error && i < state->wanted->files.count; i++)
    if (!out->files[i].at)
      error = arena_format(memory, "the original did not write %s", state->wanted->files.at[i]);
  if (error) return error;
  if (out->status)
    report_warning("the original's exit status is %s", describe_exit(memory, out));
  else if (!out->output.count && !state->wanted->files.count)
    report_warning("the original prints nothing: name the files that it writes with --file");
  return NULL;
}

static bool splits_every_launch(const trial *run) {
  return run->split && run->split == run->launches;
}

static int run_all(const session *state) {
  trial original, run = {0};
  const char *error = run_original(state, &original), *difference = NULL, *devices = NULL;
  if (error) return report_error(COMPARED_TROUBLE, "%s", error);
  print_heading(state);
  print_row(state, "original", "", &original, &original);
  bool is_flawless = true;
  for (size_t i = 0; i < state->subsets.count; i++) {
    devices = state->subsets.at[i];
    error = try_on(state, &state->setup, state->translated, devices, &run);
    if (error) return report_error(COMPARED_TROUBLE, "%s", error);
    const char *found = first_difference(state, &original, &run);
    is_flawless &= !run.status && (i == 0 || splits_every_launch(&run));
    print_row(state, devices, found ? "DIFFERENT" : "same", &run, &original);
    if (found && !difference)
      difference =
          arena_format(state->self->memory, "On %s, the first difference is in %s", devices, found);
  }
  print_unsplit(devices, &run);
  if (difference) printf("\n%s\n", difference);
  if (fflush(stdout) || (state->wanted->is_strict && !is_flawless)) return COMPARED_TROUBLE;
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

static bool is_set(const char *name) {
  const char *value = getenv(name);
  return value && *value;
}

int compare(const tool *self, const comparison *wanted) {
  arena *memory = self->memory;
  if (wanted->devices) setenv("MGPU_DEVICES", wanted->devices, 1);
  if (!is_set("MGPU_DEVICES")) setenv("MGPU_DEVICES", default_devices(memory), 1);
  if (!settings_read()) return COMPARED_TROUBLE;
  // Where devices share a processor splitting may never pay, and then nothing would be checked.
  if (!is_set("MGPU_SPLIT"))
    setenv("MGPU_SPLIT", are_separate_gpus(&settings) ? "auto" : "always", 1);
  session state = {.self = self,
                   .wanted = wanted,
                   .subsets = growing_subsets(memory, &settings),
                   .split = arena_format(memory, "%s", getenv("MGPU_SPLIT"))};
  return in_scratch_folder(self, compare_in, &state, COMPARED_TROUBLE);
}
