// The cu2mgpu command: reads its own options, and chooses what to do with the rest.
#include "driver/arguments.h"
#include "driver/commands.h"
#include "driver/flags.h"
#include "driver/hook.h"
#include "driver/process.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char USAGE[] =
    "Makes an unchanged single-GPU CUDA program use every GPU.\n"
    "\n"
    "Usage:\n"
    "  cu2mgpu [OPTION]... nvcc ARGUMENT...      translate, compile and link\n"
    "  cu2mgpu [OPTION]... COMPILER ARGUMENT...  link with g++, mpif90 or any other\n"
    "  cu2mgpu [OPTION]... make ARGUMENT...      or ninja, pip or any program that runs them\n"
    "  cu2mgpu [OPTION]... FILE.cu [-o OUTPUT.cu] [-I FOLDER] [-D MACRO] [-MF RULES]\n"
    "                                            translate source to source\n"
    "  cu2mgpu explain FILE.cu [NVCC FLAG]...    say which kernels can be split, and why not\n"
    "  cu2mgpu compare FILE.cu [NVCC FLAG]... [-- PROGRAM ARGUMENT...]\n"
    "                                            run original and translation, and compare them\n"
    "  cu2mgpu predict [OPTION]... -- PROGRAM ARGUMENT...\n"
    "                                            run it once, and predict its time on more GPUs\n"
    "  cu2mgpu doctor                            describe and check this machine\n"
    "\n"
    "Options:\n"
    "  --keep-signatures  give no kernel the extra parameter\n"
    "  --verbose          print the commands that are run, and all their messages\n"
    "\n"
    "Options of compare:\n"
    "  --devices DEVICES  as in MGPU_DEVICES; it runs on 1, 2, 4, ... and all of them\n"
    "  --tolerance X      let real numbers differ by this fraction\n"
    "  --absolute-tolerance X\n"
    "                     or by this much\n"
    "  --ignore PATTERN   skip lines that match this extended regular expression\n"
    "  --file PATH        also compare this file, which the program writes\n"
    "  --stdin PATH       give each run this file as its input\n"
    "\n"
    "Options of predict:\n"
    "  --gpus N,...       the numbers of GPUs; 2,4,8 by default\n"
    "  --links LINK,...   nvlink, pcie4, no-peer, or a rate such as 47G; those three by default\n"
    "  --json FILE        also write the prediction there\n"
    "\n"
    "Print and exit:\n"
    "  --cflags           the flags that compile a translated source\n"
    "  --libs             the flags that link it\n"
    "  --makefile         the path of the rules for Make\n"
    "  --cmake-dir        the folder in which find_package(cu2mgpu) finds it\n"
    "  --help, --version\n"
    "\n"
    "The program that is built reads MGPU_DEVICES, MGPU_SPLIT and MGPU_REPORT: see man cu2mgpu.\n";

#define QUERIES "--cflags --libs --makefile --cmake-dir --help -h --version"

typedef int command_function(const tool *self, const strings *words);

static int print_usage(void) {
  return fputs(USAGE, stdout) < 0 || fflush(stdout);
}

static strings answer_to(const tool *self, const char *query) {
  if (!strcmp(query, "--cflags")) return compile_flags(self);
  if (!strcmp(query, "--libs")) return link_flags(self);
  strings answer = {0};
  APPEND(self->memory, answer,
         !strcmp(query, "--makefile")    ? tool_file(self, "share/cu2mgpu/cu2mgpu.mk")
         : !strcmp(query, "--cmake-dir") ? tool_file(self, "lib/cmake/cu2mgpu")
                                         : "cu2mgpu " CU2MGPU_VERSION);
  return answer;
}

static int query_command(const tool *self, const strings *words) {
  strings answers = {0};
  EACH(word, *words) {
    if (is_one_of(*word, "--help -h")) return print_usage();
    if (!is_one_of(*word, QUERIES))
      return report_error(STATUS_USAGE, "%s cannot be used with %s", *word, words->at[0]);
    strings answer = answer_to(self, *word);
    append_all(self->memory, &answers, &answer);
  }
  for (size_t i = 0; i < answers.count; i++)
    printf("%s%c", answers.at[i], i + 1 < answers.count ? ' ' : '\n');
  return fflush(stdout) ? STATUS_FAILED : 0;
}

static bool take_option(tool *self, const char *word) {
  if (!strcmp(word, "--keep-signatures")) return self->keeps_signatures = true;
  if (!strcmp(word, "--verbose")) return self->is_verbose = true;
  return false;
}

// Where no compiler is named, our options may stand anywhere before a `--`.
static int run_own(command_function *command, tool *self, strings words) {
  strings rest = {0};
  bool is_ours = true;
  EACH(word, words) {
    is_ours &= strcmp(*word, "--") != 0;
    if (is_ours && is_one_of(*word, "--help -h")) return print_usage();
    if (!is_ours || !take_option(self, *word)) APPEND(self->memory, rest, *word);
  }
  return command(self, &rest);
}

// sccache passes on a command with a compiler's name among its arguments, and caches nothing. So it
// is put behind us.
static const strings *behind_cache(arena *memory, const strings *words) {
  const char *parent = resolved(memory, arena_format(memory, "/proc/%d/exe", getppid()));
  if (!is_named(parent, "sccache") || !is_compiler(words->at[0]) || getenv(HOOK_PREFIX))
    return words;
  strings *command = arena_allocate(memory, sizeof *command);
  APPEND(memory, *command, parent);
  append_all(memory, command, words);
  return command;
}

// CMake learns what nvcc links by reading the steps of its probes, which must be nvcc's alone.
static bool is_probe(const strings *words) {
  EACH(word, *words) {
    if (is_named(*word, "@(CMakeCUDACompiler|__cmake_)*")) return true;
  }
  return false;
}

static int run_as_prefix(const tool *self, const strings *words) {
  const char *first = words->at[0];
  if (!strchr(first, '/') && !starts_with(first, "nvcc") && !find_program(self->memory, first))
    return report_error(STATUS_CANNOT_RUN,
                        "cannot run %s: it is not on PATH, nor a command of cu2mgpu --help", first);
  if (is_probe(words)) {
    unsetenv(HOOK_PREFIX);
    return hand_over(self, words);
  }
  const char *named = words->at[count_programs(words) - 1];
  const char *found = find_program(self->memory, named);
  const char *program = found ? resolved(self->memory, found) : named;
  if (is_linker(named) || is_linker(program)) return linker_command(self, words);
  if (getenv(HOOK_NESTED)) return hand_over(self, words);
  if (!is_compiler(named) && !is_compiler(program)) return build_command(self, words);
  setenv(HOOK_NESTED, "1", 1);
  return is_nvcc(named) || is_nvcc(program) ? nvcc_command(self, words) : host_command(self, words);
}

static bool names_source(const tool *self, const char *word) {
  return *word == '-' || has_extension(word, ".cu .cuh .h .hpp " HOST_EXTENSIONS) ||
         (exists(word) && !find_program(self->memory, word));
}

static int dispatch(tool *self, const strings *words) {
  const char *first = words->at[0];
  if (is_one_of(first, QUERIES)) return query_command(self, words);
  if (!strcmp(first, "help")) return print_usage();
  if (!strcmp(first, "compare")) return run_own(compare_command, self, words_from(words, 1));
  if (!strcmp(first, "explain")) return run_own(explain_command, self, words_from(words, 1));
  if (!strcmp(first, "predict")) return run_own(predict_command, self, words_from(words, 1));
  if (!strcmp(first, "doctor")) return run_own(doctor_command, self, words_from(words, 1));
  if (names_source(self, first)) return run_own(translate_command, self, *words);
  return run_as_prefix(self, behind_cache(self->memory, words));
}

int main(int count, char **given) {
  arena memory = {0};
  tool self = {.memory = &memory};
  int first = 1;
  while (first < count && take_option(&self, given[first])) first++;
  int status = STATUS_USAGE;
  if (first >= count)
    fputs(USAGE, stderr);
  else if (!tool_locate(&self))
    status = report_error(STATUS_FAILED, "cannot read /proc/self/exe");
  else
    status = dispatch(&self, &(strings){(const char **)given + first, (size_t)(count - first), 0});
  arena_free(&memory);
  return status;
}
