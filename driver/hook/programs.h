// Which programs the prefix stands before, by the names of their files.
#pragma once
#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

static inline bool is_named(const char *path, const char *pattern) {
  const char *slash = strrchr(path, '/');
  return !fnmatch(pattern, slash ? slash + 1 : path, FNM_EXTMATCH);
}

static inline bool is_nvcc(const char *path) {
  return is_named(path, "nvcc?([-.0-9]*)") && !is_named(path, "*wrapper*");
}

static inline bool is_clang(const char *path) {
  return is_named(path, "?(*-linux*-)clang?(++)?(-[0-9]*)");
}

static inline bool is_compiler(const char *path) {
  return is_nvcc(path) || is_clang(path) ||
         is_named(path, "?(*-linux*-)@(cc|c++|gcc|g++|gfortran|flang?(-new))?(-[0-9]*)");
}

static inline bool is_linker(const char *path) {
  return is_named(path, "?(*-linux*-)@(ld|ld.bfd|ld.gold|ld.lld|ld.mold|lld|mold)?(-[0-9]*)");
}

static inline bool is_cache(const char *path) {
  return is_named(path, "@(ccache|sccache|distcc)");
}
