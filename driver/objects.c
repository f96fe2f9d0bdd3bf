#include "driver/objects.h"
#include "driver/files.h"
#include "driver/process.h"
#include "driver/symbols.h"
#include "runtime/ptx/fatbin.h"
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool read_symbols(const tool *self, const char *path, symbol_list *out) {
  text lines = {0};
  if (run_capturing(self, WORDS("nm", "-P", "-g", "--", path), STDOUT_FILENO, &lines)) return false;
  for (char *line, *rest = lines.at; (line = strsep(&rest, "\n"));) {
    const char *name = strsep(&line, " ");
    if (line) APPEND(self->memory, *out, (object_symbol){name, *line});
  }
  return true;
}

bool rename_symbols(const tool *self, const char *from, const char *to, const text *renames,
                    const char *scratch) {
  const char *list = path_in(self->memory, scratch, "renames");
  return !write_file(self->memory, (output_file){list, *renames}) &&
         !run_capturing(self, WORDS("objcopy", "--redefine-syms", list, "--", from, to),
                        STDERR_FILENO, &(text){0});
}

// A weak symbol stays apart. Another object may hold a copy of that template with the old
// signature, and one address must not stand for both.
static const char *new_name(arena *memory, const object_symbol *symbol) {
  if (!strcmp(symbol->name, "__cudaPopCallConfiguration")) // which each kernel's stub calls
    return "mgpu_put_cu2mgpu_before_the_link_command";
  return strchr("TU", symbol->kind) ? original_symbol(memory, symbol->name) : NULL;
}

bool finish_object(const tool *self, const char *object, const char *scratch) {
  arena *memory = self->memory;
  symbol_list symbols = {0};
  text renames = {0};
  if (!is_regular_file(object)) return true;
  if (!read_symbols(self, object, &symbols)) return false;
  EACH(each, symbols) {
    const char *name = new_name(memory, each);
    if (name)
      text_append_string(memory, &renames, arena_format(memory, "%s %s\n", each->name, name));
  }
  return !renames.count || rename_symbols(self, object, object, &renames, scratch);
}

typedef bool file_test(const char *bytes, size_t count, const char *word);

static bool test_file(const char *path, file_test *test, const char *word) {
  struct stat status;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  size_t count = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
  void *bytes = mmap(NULL, count, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (bytes == MAP_FAILED) return false;
  bool answer = test(bytes, count, word);
  munmap(bytes, count);
  return answer;
}

static bool mentions(const char *bytes, size_t count, const char *word) {
  return memmem(bytes, count, word, strlen(word));
}

bool file_mentions(const char *path, const char *word) {
  return test_file(path, mentions, word);
}

static bool lacks_ptx(const char *bytes, size_t count, const char *sign_of_kernels) {
  return mentions(bytes, count, sign_of_kernels) && !fatbin_any_has_ptx(bytes, count);
}

bool has_kernels_without_ptx(const char *path) {
  return test_file(path, lacks_ptx, "__cudaRegisterFunction");
}

// The names of its sections stand just before their table.
static bool lacks_runtime(const char *bytes, size_t count, const char *section) {
  enum { NAMES_BYTES = 4096 };
  const Elf64_Ehdr *header = (const void *)bytes;
  if (count < sizeof *header || memcmp(bytes, ELFMAG, SELFMAG) != 0 || header->e_shoff > count ||
      header->e_shoff < NAMES_BYTES || header->e_type == ET_REL)
    return false;
  return mentions(bytes + header->e_shoff - NAMES_BYTES, NAMES_BYTES, section) &&
         !mentions(bytes, count, "mgpu_attach");
}

bool is_plain_cuda_program(const char *path) {
  return test_file(path, lacks_runtime, ".nvFatBinSegment");
}
