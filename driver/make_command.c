// cu2mgpu make ARGS: runs make with a shim first on PATH for each compiler that is installed.
//
// Builds find the toolkit from `which nvcc` and record what they find, in dependency files for
// one. So the shims' folder has links to the rest of the toolkit, and it is kept, in the user's
// cache.
#include "driver/commands.h"
#include "driver/files.h"
#include "driver/process.h"
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const COMPILERS[] = {"nvcc",   "cc",      "c++",      "gcc",    "g++",
                                        "clang",  "clang++", "gfortran", "mpicc",  "mpicxx",
                                        "mpic++", "mpiCC",   "mpif90",   "mpifort"};

static text shim_for(const tool *self, const char *compiler) {
  arena *memory = self->memory;
  if (*compiler != '/') compiler = path_in(memory, resolved(memory, "."), compiler);
  strings command = own_command(self);
  APPEND(memory, command, compiler);
  text script = {0};
  text_append_string(memory, &script, "#!/bin/sh\nexec");
  EACH(word, command) {
    text_append_string(memory, &script, arena_format(memory, " %s", shell_quoted(memory, *word)));
  }
  text_append_string(memory, &script, " \"$@\"\n");
  return script;
}

static output_list plan_shims(const tool *self) {
  output_list shims = {0};
  for (size_t i = 0; i < COUNT(COMPILERS); i++) {
    const char *compiler = find_program(self->memory, COMPILERS[i]);
    if (compiler)
      APPEND(self->memory, shims, (output_file){COMPILERS[i], shim_for(self, compiler), true});
  }
  return shims;
}

// Named after the shims' text, so that builds with other compilers or settings do not collide.
static const char *folder_for(arena *memory, const output_list *shims) {
  uint64_t hash = 14695981039346656037U;
  EACH(shim, *shims) {
    EACH(byte, shim->contents) hash = (hash ^ (unsigned char)*byte) * 1099511628211U;
  }
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (!cache || *cache != '/') cache = home ? arena_format(memory, "%s/.cache", home) : NULL;
  return cache ? arena_format(memory, "%s/cu2mgpu/%016jx", cache, (uintmax_t)hash) : NULL;
}

static bool make_folders(char *path) {
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, 0777); // any failure shows in the last
  }
  return !mkdir(path, 0777) || errno == EEXIST;
}

// Links to the entries of `from` that `to` does not have.
static void link_entries(arena *memory, const char *from, const char *to) {
  DIR *folder = opendir(from);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    const char *link = arena_format(memory, "%s/%s", to, entry->d_name);
    if (symlink(arena_format(memory, "%s/%s", from, entry->d_name), link) && errno != EEXIST) break;
  }
  if (folder) closedir(folder);
}

static const char *install_shims(arena *memory, const char *folder, output_list *shims) {
  if (!make_folders(arena_format(memory, "%s/bin", folder)))
    return arena_format(memory, "cannot make %s: %s: set XDG_CACHE_HOME", folder, strerror(errno));
  EACH(shim, *shims) shim->path = arena_format(memory, "%s/bin/%s", folder, shim->path);
  const char *nvcc = find_program(memory, "nvcc");
  if (nvcc) {
    const char *bin = folder_of(memory, resolved(memory, nvcc));
    link_entries(memory, resolved(memory, path_in(memory, bin, "..")), folder);
  }
  return write_files(memory, shims);
}

int make_command(const tool *self, const strings *words) {
  arena *memory = self->memory;
  output_list shims = plan_shims(self);
  const char *folder = folder_for(memory, &shims), *path = getenv("PATH");
  const char *error = folder ? install_shims(memory, folder, &shims) : "set HOME or XDG_CACHE_HOME";
  if (error) return report_error(STATUS_FAILED, "%s", error);
  setenv("PATH", arena_format(memory, "%s/bin:%s", folder, path ? path : "/usr/bin:/bin"), 1);
  return hand_over(self, words);
}
