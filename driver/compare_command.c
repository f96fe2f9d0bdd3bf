// cu2mgpu compare app.cu [nvcc's flags] [-- the program's arguments]
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/comparison.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN_OPTIONS "--devices --file --stdin --ignore --tolerance --absolute-tolerance"

static const char *add_pattern(arena *memory, leniency *allowed, const char *pattern) {
  regex_t *compiled = arena_allocate(memory, sizeof *compiled);
  if (regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB)) return "an extended regular expression";
  APPEND(memory, allowed->ignored, compiled);
  return NULL;
}

static const char *read_amount(const char *value, double *amount) {
  char *end;
  *amount = strtod(value, &end);
  return end > value && !*end && isfinite(*amount) && *amount >= 0 ? NULL : "a number, 0 or more";
}

// Returns NULL, or what the value should have been.
static const char *set_option(arena *memory, comparison *wanted, const char *name,
                              const char *value) {
  if (!strcmp(name, "--ignore")) return add_pattern(memory, &wanted->allowed, value);
  if (!strcmp(name, "--tolerance")) return read_amount(value, &wanted->allowed.relative);
  if (!strcmp(name, "--absolute-tolerance")) return read_amount(value, &wanted->allowed.absolute);
  if (!*value) return "a value";
  if (!strcmp(name, "--devices")) wanted->devices = value;
  if (!strcmp(name, "--file")) APPEND(memory, wanted->files, value);
  if (strcmp(name, "--stdin") != 0) return NULL;
  wanted->input = value;
  // Each run reads it from the start, which a pipe would allow only the first.
  bool is_repeatable = is_regular_file(value) || !strcmp(value, "/dev/null");
  return is_repeatable && !access(value, R_OK) ? NULL : "a readable file";
}

static int read_words(arena *memory, const strings *words, comparison *wanted) {
  for (size_t i = 0; i < words->count; i++) {
    const char *word = words->at[i], *equals = strchr(word, '=');
    const char *name = arena_copy(memory, word, strcspn(word, "="));
    if (!strcmp(word, "--")) {
      wanted->arguments = words_from(words, i + 1);
      break;
    }
    if (!is_one_of(name, OWN_OPTIONS)) {
      APPEND(memory, wanted->build, word);
      continue;
    }
    if (!equals && i + 1 == words->count)
      return report_error(COMPARED_TROUBLE, "%s needs a value", name);
    const char *value = equals ? equals + 1 : words->at[++i];
    const char *needed = set_option(memory, wanted, name, value);
    if (needed) return report_error(COMPARED_TROUBLE, "%s needs %s, not '%s'", name, needed, value);
  }
  return 0;
}

static int check_build(arena *memory, const strings *build) {
  arguments given = read_arguments(memory, build, true);
  EACH(each, given.all) {
    if (each->kind == OPTION_OUTPUT || each->kind == OPTION_DRY_RUN || chooses_product(each))
      return report_error(COMPARED_TROUBLE, "compare builds its own programs: leave out %s",
                          each->words[0]);
  }
  return check_inputs(&given, "compare") ? 0 : COMPARED_TROUBLE;
}

int compare_command(const tool *self, const strings *words) {
  comparison wanted = {.input = "/dev/null"};
  int status = read_words(self->memory, words, &wanted);
  if (!status) status = check_build(self->memory, &wanted.build);
  if (!status) status = compare(self, &wanted);
  EACH(pattern, wanted.allowed.ignored) regfree(*pattern);
  return status;
}
