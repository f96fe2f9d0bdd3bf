#include "driver/files.h"
#include "driver/process.h"
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  const char *final, *temporary; // the second is NULL for a device or a pipe
  const char *made_folder;
} staged_file;

void add_translation(arena *memory, output_list *outputs, const translation *translated) {
  for (size_t i = translated->files.count; i--;) {
    const translated_file *each = &translated->files.at[i];
    APPEND(memory, *outputs, (output_file){each->path, each->contents});
  }
}

static bool write_and_close(int descriptor, const text *contents) {
  if (descriptor < 0) return false;
  size_t done = 0;
  while (done < contents->count) {
    ssize_t wrote = write(descriptor, contents->at + done, contents->count - done);
    if (wrote < 0) break;
    done += (size_t)wrote;
  }
  return !close(descriptor) && done == contents->count;
}

static bool stage(arena *memory, const output_file *output, staged_file *staged) {
  if (exists(output->path) && !is_regular_file(output->path))
    return write_and_close(open(output->path, O_WRONLY | O_CLOEXEC), &output->contents);
  staged->final = resolved(memory, output->path); // a link is written through
  char *temporary = arena_format(memory, "%s.cu2mgpu-XXXXXX", folder_of(memory, staged->final));
  int descriptor = mkostemp(temporary, O_CLOEXEC);
  if (descriptor < 0) return false;
  staged->temporary = temporary;
  mode_t mask = umask(0);
  umask(mask);
  fchmod(descriptor, 0666 & ~mask);
  return write_and_close(descriptor, &output->contents);
}

const char *write_files(arena *memory, const output_list *outputs) {
  size_t count = outputs->count, failed = count;
  staged_file *staged = arena_allocate(memory, count * sizeof *staged);
  // The last goes first, so that a missing folder of its own is an error, and is not made.
  for (size_t i = count; i-- && failed == count;) {
    const char *folder = folder_of(memory, outputs->at[i].path);
    if (i + 1 < count && !mkdir(folder, 0777)) staged[i].made_folder = folder;
    if (!stage(memory, &outputs->at[i], &staged[i])) failed = i;
  }
  for (size_t i = 0; i < count && failed == count; i++)
    if (staged[i].temporary && rename(staged[i].temporary, staged[i].final)) failed = i;
  if (failed == count) return NULL;
  const char *error =
      arena_format(memory, "cannot write %s: %s", outputs->at[failed].path, strerror(errno));
  for (size_t i = 0; i < count; i++) {
    if (staged[i].temporary) unlink(staged[i].temporary);
    if (staged[i].made_folder) rmdir(staged[i].made_folder);
  }
  return error;
}

const char *write_file(arena *memory, output_file output) {
  return write_files(memory, &(output_list){&output, 1, 1});
}

static const char *make_scratch_folder(arena *memory) {
  const char *parent = getenv("TMPDIR");
  if (!parent || *parent != '/' || shell_quoted(memory, parent) != parent || strpbrk(parent, ",:="))
    parent = "/tmp";
  return mkdtemp(arena_format(memory, "%s/cu2mgpu-XXXXXX", parent));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  remove(path);
  return 0;
}

int in_scratch_folder(const tool *self, scratch_work *work, void *context, int failure) {
  defer_interrupts();
  const char *scratch = make_scratch_folder(self->memory);
  if (!scratch) return report_error(failure, "cannot make a temporary folder: %s", strerror(errno));
  int status = work(self, scratch, context);
  nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  deliver_interrupts();
  return status;
}

const char *make_escaped(arena *memory, const char *path) {
  text escaped = {0};
  for (text_append_string(memory, &escaped, ""); *path; path++) {
    if (strchr(" #$", *path)) text_append_string(memory, &escaped, *path == '$' ? "$" : "\\");
    text_append(memory, &escaped, path, 1);
  }
  return escaped.at;
}
