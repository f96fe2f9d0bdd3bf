// cu2mgpu app.cu -o app.mgpu.cu: source to source, with no compiler.
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/files.h"
#include "driver/process.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>

// The functions of CUDA's runtime that are renamed to their aliases in <mgpu_calls.h>.
static strings aliased_functions(arena *memory) {
  static const char *const names[] = {
#include "driver/aliased.inc"
  };
  strings all = {0};
  for (size_t i = 0; i < COUNT(names); i++) APPEND(memory, all, names[i]);
  return all;
}

// NULL for standard output.
static const char *output_of(const arguments *given) {
  const char *output = value_of(given, OPTION_OUTPUT, "-");
  return is_one_of(output, "- /dev/stdout") ? NULL : output;
}

static int check_usage(const arguments *given) {
  size_t inputs = 0;
  EACH(each, given->all) {
    inputs += each->kind == OPTION_INPUT;
    if (!each->value) return report_error(STATUS_USAGE, "%s needs a value", each->words[0]);
    if (each->kind == OPTION_UNKNOWN)
      return report_error(STATUS_USAGE, "unknown option %s: see cu2mgpu --help", each->words[0]);
  }
  if (given->is_incomplete) return report_error(STATUS_FAILED, "cannot read an options file");
  if (inputs != 1)
    return report_error(STATUS_USAGE, "name one source file, not %zu: see cu2mgpu --help", inputs);
  const char *output = output_of(given), *rules = value_of(given, OPTION_DEPENDENCY_FILE, NULL);
  if (output && (!*output || ends_with(output, "/")))
    return report_error(STATUS_USAGE, "-o needs the name of a file");
  if (rules && (!output || !strcmp(rules, output)))
    return report_error(STATUS_USAGE, "-MF needs -o, with the name of another file");
  return 0;
}

// Each header is also a target, so that Make carries on when one has been deleted.
static text dependency_rules(const project *whole, const char *output) {
  arena *memory = whole->memory;
  text rules = {0}, targets = {0};
  text_append_string(memory, &rules, arena_format(memory, "%s:", make_escaped(memory, output)));
  text_append_string(memory, &targets, "\n");
  EACH(file, whole->files) {
    if (!(*file)->times_included) continue;
    const char *path = make_escaped(memory, (*file)->path);
    text_append_string(memory, &rules, arena_format(memory, " \\\n  %s", path));
    if (*file != whole->main)
      text_append_string(memory, &targets, arena_format(memory, "%s:\n", path));
  }
  text_append_string(memory, &rules, targets.at);
  return rules;
}

static const char *write_outputs(const project *whole, const translation *translated,
                                 const char *dependency_file) {
  arena *memory = whole->memory;
  output_list outputs = {0};
  if (dependency_file) {
    output_file rules = {dependency_file, dependency_rules(whole, translated->files.at->path)};
    APPEND(memory, outputs, rules);
  }
  add_translation(memory, &outputs, translated);
  EACH(output, outputs) {
    if (!exists(output->path)) continue;
    EACH(file, whole->files) {
      if (is_same_file(output->path, (*file)->path))
        return arena_format(memory, "will not write %s over the source %s", output->path,
                            (*file)->path);
    }
  }
  defer_interrupts();
  const char *error = write_files(memory, &outputs);
  deliver_interrupts();
  return error;
}

static const char *print(arena *memory, const text *contents) {
  if (fwrite(contents->at, 1, contents->count, stdout) == contents->count && !fflush(stdout))
    return NULL;
  return arena_format(memory, "cannot write the output: %s", strerror(errno));
}

int translate_command(const tool *self, const strings *words) {
  arena *memory = self->memory;
  arguments given = read_arguments(memory, words, false);
  int status = check_usage(&given);
  if (status) return status;

  strings aliased = aliased_functions(memory);
  // Whoever compiles the output will not give the kernels their old symbols back.
  translation_options options = {.output = output_of(&given),
                                 .runtime_header = "<mgpu.h>",
                                 .renamed = &aliased,
                                 .kept = self->keeps_signatures ? KEEP_ALL : KEEP_EXPORTED};
  preprocessor_flags flags = preprocessor_flags_of(memory, &given);
  project whole;
  translation translated;
  const char *error = project_read(&whole, memory, value_of(&given, OPTION_INPUT, ""), &flags);
  if (!error) error = translate(&whole, &options, &translated);
  if (!error)
    error = options.output
                ? write_outputs(&whole, &translated, value_of(&given, OPTION_DEPENDENCY_FILE, NULL))
                : print(memory, &translated.files.at->contents);
  return error ? report_error(STATUS_FAILED, "%s", error) : 0;
}
