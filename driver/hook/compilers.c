// In a process that is a compiler or a linker, starts it again behind the prefix. So it does not
// matter how a build names its tools, or through which wrappers it runs them.
#include "driver/hook/programs.h"
#include "driver/hook/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

// The prefix goes before a cache too, which would else take a translation for its original.
static bool is_wanted(char **words) {
  char program[PATH_MAX];
  if (!words[0] || !realpath("/proc/self/exe", program)) return false;
  if (is_linker(program)) return true;
  if (getenv(HOOK_NESTED)) return false;
  if (!is_cache(program)) return is_compiler(program);
  return is_compiler(words[0]) || (words[1] && is_compiler(words[1]));
}

__attribute__((constructor)) static void start_behind_prefix(int count, char **words) {
  const char *given = getenv(HOOK_PREFIX);
  if (!given || !is_wanted(words)) return;
  char *prefix = strdup(given), **command = calloc(strlen(given) + count + 2, sizeof *command);
  if (prefix && command) {
    char **next = command;
    while (prefix) *next++ = strsep(&prefix, "\n");
    *next++ = (char *)getauxval(AT_EXECFN);
    memcpy(next, words + 1, count * sizeof *words);
    execv(*command, command);
  }
  perror("cu2mgpu: error: cannot run the prefix");
  _exit(EXIT_FAILURE);
}
