// cu2mgpu make ARGS, or any other program that may run compilers: a build tool, an MPI wrapper or a
// project's script. The hook puts the prefix before each of them.
#include "driver/commands.h"
#include "driver/files.h"
#include "driver/hook.h"
#include "driver/objects.h"
#include "driver/process.h"
#include <ftw.h>
#include <stdlib.h>

// Bounds the search that follows a build with nothing to do, to some tens of milliseconds.
enum { MOST_FILES_VISITED = 20000 };

static int warn_if_plain(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  static int visited;
  const char *name = path + walk->base;
  if (++visited > MOST_FILES_VISITED) return FTW_STOP;
  if (kind == FTW_D && walk->level && (*name == '.' || is_one_of(name, "CMakeFiles meson-private")))
    return FTW_SKIP_SUBTREE;
  if (kind != FTW_F || !(status->st_mode & S_IXUSR) || !is_plain_cuda_program(path))
    return FTW_CONTINUE;
  report_warning("%s has no runtime, and this build linked no CUDA program that cu2mgpu could see: "
                 "clean and build again, or set the build's compiler to \"cu2mgpu nvcc\"",
                 path);
  return FTW_STOP;
}

static int build_in(const tool *self, const char *scratch, void *context) {
  const strings *words = context;
  const char *mark = path_in(self->memory, scratch, "linked");
  if (!hook_compilers(self, scratch)) return STATUS_FAILED;
  setenv(LINK_MARK, mark, 0);
  // Where ccache stands before a wrapper, it must keep our objects apart from a plain build's.
  add_to_variable(self->memory, "CCACHE_EXTRAFILES", tool_file(self, "lib/pkgconfig/cu2mgpu.pc"));
  int status = run(self, words);
  bool is_whole_build = is_named(words->at[0], "@(make|gmake|ninja|cmake|meson|scons|bazel)");
  if (!status && is_whole_build && !exists(getenv(LINK_MARK)))
    nftw(".", warn_if_plain, 8, FTW_PHYS | FTW_MOUNT | FTW_ACTIONRETVAL);
  return status;
}

int build_command(const tool *self, const strings *words) {
  return in_scratch_folder(self, build_in, (void *)words, STATUS_FAILED);
}
