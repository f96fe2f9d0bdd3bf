// In the host's preprocessor, gives the translation of each file that has one in its place. So the
// compiler itself finds and names every file, in messages, debug lines and dependencies.
#undef _FORTIFY_SOURCE
#include "driver/hook/settings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *translations;

__attribute__((constructor)) static void recognise_preprocessor(int count, char **words) {
  for (int i = 1; i < count; i++)
    if (!strcmp(words[i], "-E")) translations = getenv(HOOK_TRANSLATIONS);
}

static int open_translation(const char *path, int flags) {
  struct stat original;
  if (!translations || (flags & O_ACCMODE) != O_RDONLY || stat(path, &original)) return -1;
  char name[PATH_MAX];
  snprintf(name, sizeof name, TRANSLATION_NAME, translations, (uintmax_t)original.st_dev,
           (uintmax_t)original.st_ino);
  return openat(AT_FDCWD, name, flags & ~O_CREAT);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
__attribute__((visibility("default"))) int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  int translation = open_translation(path, flags);
  return translation >= 0 ? translation : openat(AT_FDCWD, path, flags, mode);
}

__attribute__((visibility("default"), alias("open"))) __typeof__(open) open64;
