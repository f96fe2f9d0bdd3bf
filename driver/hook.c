#include "driver/hook.h"
#include "driver/process.h"
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

void add_to_variable(arena *memory, const char *name, const char *item) {
  const char *list = getenv(name);
  setenv(name, list && *list ? arena_format(memory, "%s:%s", list, item) : item, 1);
}

// Through a link, since LD_PRELOAD cannot spell a path with a space.
bool hook_preload(const tool *self, const char *scratch) {
  const char *link = path_in(self->memory, scratch, "hook.so");
  if (exists(link)) return true;
  if (symlink(tool_file(self, "lib/cu2mgpu/hook.so"), link) || !exists(link))
    return report_error(false, "cannot use lib/cu2mgpu/hook.so in %s: %s", self->root,
                        strerror(errno));
  add_to_variable(self->memory, "LD_PRELOAD", link);
  // A build may run a program whose sanitizer would insist on being loaded first.
  add_to_variable(self->memory, "ASAN_OPTIONS", "verify_asan_link_order=0");
  return true;
}

bool hook_compilers(const tool *self, const char *scratch) {
  strings words = own_command(self);
  const char *lines = words.at[0];
  for (size_t i = 1; i < words.count; i++)
    lines = arena_format(self->memory, "%s\n%s", lines, words.at[i]);
  setenv(HOOK_PREFIX, lines, 1);
  return hook_preload(self, scratch);
}
