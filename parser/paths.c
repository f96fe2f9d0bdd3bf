#include "parser/paths.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *folder_of(arena *memory, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? arena_copy(memory, path, (size_t)(slash + 1 - path)) : "";
}

const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_in(arena *memory, const char *folder, const char *name) {
  bool has_slash = !*folder || folder[strlen(folder) - 1] == '/';
  return arena_format(memory, "%s%s%s", folder, has_slash ? "" : "/", name);
}

char *with_extension(arena *memory, const char *path, const char *extension) {
  const char *dot = strrchr(base_name(path), '.');
  size_t kept = dot ? (size_t)(dot - path) : strlen(path);
  return arena_format(memory, "%.*s%s", (int)kept, path, extension);
}

const char *resolved(arena *memory, const char *path) {
  char *real = realpath(*path ? path : ".", NULL);
  if (real) path = arena_copy(memory, real, strlen(real));
  free(real);
  return path;
}

static bool look_up(const char *path, struct stat *status) {
  return !stat(*path ? path : ".", status);
}

bool exists(const char *path) {
  struct stat status;
  return look_up(path, &status);
}

bool is_regular_file(const char *path) {
  struct stat status;
  return look_up(path, &status) && S_ISREG(status.st_mode);
}

bool is_same_file(const char *path, const char *other) {
  struct stat one, two;
  return look_up(path, &one) && look_up(other, &two) && one.st_dev == two.st_dev &&
         one.st_ino == two.st_ino;
}

static const char *read_descriptor(arena *memory, int descriptor, text *contents) {
  struct stat status;
  if (fstat(descriptor, &status)) return strerror(errno);
  for (size_t wanted = (size_t)status.st_size; wanted <= MOST_FILE_BYTES;
       wanted = contents->count) {
    RESERVE(memory, *contents, wanted + 4096);
    char *end = contents->at + contents->count;
    ssize_t got = read(descriptor, end, contents->capacity - contents->count - 2);
    if (got < 0) return strerror(errno);
    contents->count += (size_t)got;
    end[got] = end[got + 1] = '\0';
    if (!got) return NULL;
  }
  return arena_format(memory, "larger than %d MiB", MOST_FILE_BYTES >> 20);
}

const char *read_file(arena *memory, const char *path, text *contents) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return strerror(errno);
  const char *problem = read_descriptor(memory, descriptor, contents);
  close(descriptor);
  return problem;
}
