// Compiled kernels, in files that are named after their text and the processors that can run them.
// One process compiles each, under a lock, and it takes its name only when it is whole.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/native/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// No rounding may change.
#define FLAGS                                                                                      \
  "-std=gnu11 -O2 -fno-math-errno -fno-trapping-math -ffp-contract=off -fno-strict-aliasing "      \
  "-fwrapv -w -fPIC -shared"

// Loops over a warp are to be vectorised before they are unrolled. The passes that are left out
// take a third of the time, and find nothing more.
#define GCC_FLAGS                                                                                  \
  "-ftree-vectorize -fvect-cost-model=unlimited -fpeel-loops --param=max-completely-peel-times=7 " \
  "-fno-tree-loop-distribute-patterns -fno-gcse -fno-cse-follow-jumps -fno-rerun-cse-after-loop "  \
  "-fno-schedule-insns2"

// Families, and not this very processor, so that a cache serves other machines.
static const char *processor_flags(void) {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw"))
    return "-march=skylake-avx512 -mprefer-vector-width=512";
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2"))
    return "-march=haswell";
  return "-march=x86-64";
#else
  return "";
#endif
}

static unsigned __int128 hashed(unsigned __int128 hash, const char *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) // FNV-1a
    hash = (hash ^ (unsigned char)bytes[i]) * (((unsigned __int128)1 << 88) + 0x13b);
  return hash;
}

// Returns it without an extension, from malloc.
static char *path_for(const char *text, size_t length) {
  const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME"), *flags = processor_flags();
  unsigned __int128 hash =
      hashed(hashed(hashed(1, FLAGS GCC_FLAGS, sizeof FLAGS GCC_FLAGS), flags, strlen(flags)), text,
             length);
  bool has_base = base && *base == '/';
  const char *start = settings.cache_path ? settings.cache_path : has_base ? base : home;
  const char *rest = settings.cache_path ? "" : has_base ? "/cu2mgpu" : "/.cache/cu2mgpu";
  char *path;
  return start && asprintf(&path, "%s%s/%016" PRIx64 "%016" PRIx64, start, rest,
                           (uint64_t)(hash >> 64), (uint64_t)hash) > 0
             ? path
             : NULL;
}

static void make_folders(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, 0700); // a failure shows when the file is opened
  }
}

// The shell gives the result its name, since the program may reap our child or ignore it.
static void run_compiler(const char *stem) {
  static const char script[] =
      "exec 2>\"$1.log\"; cc=${MGPU_CC:-cc}; $cc --version | grep -q clang && set -- \"$1\" \"$2\" "
      "\"$3\"\n"
      "t=$(mktemp \"$1.XXXXXX\") && $cc $2 $3 $4 -o \"$t\" \"$1.c\" -lm && chmod a+r \"$t\" &&\n"
      "mv -f \"$t\" \"$1.so\" && rm -f \"$1.log\"; rm -f \"$t\"";
  const char *words[] = {"sh", "-c", script, "sh", stem, FLAGS, processor_flags(), GCC_FLAGS, NULL};
  posix_spawn_file_actions_t files;
  pid_t child;
  posix_spawn_file_actions_init(&files);
  for (int i = 0; i < 3; i++) posix_spawn_file_actions_addopen(&files, i, "/dev/null", O_RDWR, 0);
  if (!posix_spawn(&child, "/bin/sh", &files, NULL, (char **)words, environ))
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  posix_spawn_file_actions_destroy(&files);
}

static void *open_library(const char *stem) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s%s.so", *stem == '/' ? "" : "./", stem);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

// The source is the lock. Where the file system has none, several write it the same bytes.
static void *compile(char *stem, const char *text, size_t length, const char **why_not) {
  char source[PATH_MAX];
  snprintf(source, sizeof source, "%s.c", stem);
  make_folders(stem);
  int descriptor = open(source, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return NULL;
  while (flock(descriptor, LOCK_EX) && errno == EINTR) continue;
  void *library = open_library(stem);
  if (!library && write(descriptor, text, length) == (ssize_t)length) {
    run_compiler(stem);
    *why_not = "the C compiler is missing, or failed: see MGPU_CC, and the log in the cache";
    library = open_library(stem);
  }
  close(descriptor);
  return library;
}

void *cache_load(const char *text, size_t length, const char **why_not) {
  static bool has_complained;
  *why_not = "the cache of compiled kernels cannot be written: set MGPU_CACHE";
  char *stem = path_for(text, length);
  void *library = stem ? open_library(stem) : NULL;
  if (stem && !library) library = compile(stem, text, length, why_not);
  free(stem);
  if (!library && !has_complained) notice("kernels are interpreted, because %s", *why_not);
  has_complained |= !library;
  return library;
}
