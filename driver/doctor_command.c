// cu2mgpu doctor: the toolkit, the GPUs and their links, and a self-check, for a bug report.
#include "driver/commands.h"
#include "driver/comparison.h"
#include "driver/devices.h"
#include "driver/files.h"
#include "driver/gpu_survey.h"
#include "driver/process.h"
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static void print_fact(const char *name, const char *value) {
  printf("%-10s %s\n", name, value);
}

// The first line of `program --version` that has `word` in it, or NULL.
static const char *version_of(const tool *self, const char *program, const char *word) {
  text output = {0};
  if (!find_program(self->memory, program) ||
      run_capturing(self, WORDS(program, "--version"), STDOUT_FILENO, &output))
    return NULL;
  for (char *line; (line = strsep(&output.at, "\n"));)
    if (strstr(line, word)) return line;
  return NULL;
}

// Returns NULL, or what stops programs from being built.
static const char *check_tools(const tool *self) {
  arena *memory = self->memory;
  const char *release =
      arena_format(memory, "%d.%d", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  const char *nvcc = version_of(self, "nvcc", "release "), *host = version_of(self, "g++", "");
  const char *objcopy = version_of(self, "objcopy", "");
  struct utsname system;
  print_fact("cu2mgpu", arena_format(memory, CU2MGPU_VERSION ", built for CUDA %s, in %s", release,
                                     self->root));
  if (!uname(&system))
    print_fact("system",
               arena_format(memory, "%s %s %s", system.sysname, system.release, system.machine));
  print_fact("nvcc", nvcc ? arena_format(memory, "%s, at %s", nvcc, find_program(memory, "nvcc"))
                          : "not found");
  print_fact("g++", host ? host : "not found");
  print_fact("binutils", objcopy ? objcopy : "not found");
  for (char **variable = environ; *variable; variable++)
    if (starts_with(*variable, "MGPU_") || starts_with(*variable, "CUDA_VISIBLE_DEVICES="))
      print_fact("set", *variable);
  if (!nvcc) return "nvcc is not on PATH";
  if (!strstr(nvcc, arena_format(memory, "release %s,", release)))
    report_warning("cu2mgpu was built for CUDA %s: build it again for this nvcc", release);
  return NULL;
}

static bool passes_self_check(const tool *self, const gpu_survey *gpus) {
  comparison wanted = {.input = "/dev/null", .is_strict = true, .devices = gpus->devices};
  APPEND(self->memory, wanted.build, tool_file(self, "share/cu2mgpu/self_check.cu"));
  if (gpus->oldest)
    APPEND(self->memory, wanted.build, arena_format(self->memory, "-arch=sm_%d", gpus->oldest));
  setenv("MGPU_SPLIT", "always", 1);
  return compare(self, &wanted) == COMPARED_EQUAL;
}

int doctor_command(const tool *self, const strings *words) {
  if (words->count) return report_error(STATUS_USAGE, "doctor takes no arguments");
  const char *problem = check_tools(self);
  int gpus = count_gpus();
  if (!gpus) print_fact("GPUs", "none: programs run on CPU devices, which interpret their kernels");
  fflush(stdout);
  if (!settings_read()) return STATUS_FAILED;
  bool is_own_choice = settings.kind != DEVICES_ALL;
  gpu_survey found = gpus ? survey_gpus(self->memory) : (gpu_survey){0};
  if (is_own_choice) found.devices = NULL;
  if (!problem) problem = found.problem;
  if (!found.problem && find_program(self->memory, "nvcc")) {
    puts("\nSelf-check: a stencil and a sum.");
    if (!passes_self_check(self, &found)) problem = "the self-check failed";
  }
  printf("\n%s%s.\n", problem ? "Problem: " : "All is well", problem ? problem : "");
  return problem || fflush(stdout) ? STATUS_FAILED : 0;
}
