// libFuzzer's entry to the lexer, the parser and the code generator: `make fuzz-translator`.
#include "codegen/translate.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t count_lines(const char *bytes, size_t length) {
  size_t lines = 0;
  for (size_t i = 0; i < length; i++) lines += bytes[i] == '\n';
  return lines;
}

// Whatever the input, only the preamble may add lines, and none may be lost.
static void check_lines(const source *original, const text *translated) {
  const char *restored = memmem(translated->at, translated->count, "#line 1 ", 8);
  size_t rest = translated->count - (size_t)(restored - translated->at);
  if (count_lines(restored, rest) != count_lines(original->bytes, original->length) + 1) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  // With no way out of the folder that it is in, an #include reads nothing of this machine's.
  if (memmem(bytes, length, "\"/", 2) || memmem(bytes, length, "</", 2) ||
      memmem(bytes, length, "../", 3))
    return 0;
  int descriptor = memfd_create("source", 0);
  if (write(descriptor, bytes, length) != (ssize_t)length) abort();
  arena memory = {0};
  const char *names[] = {"cudaMalloc", "cudaFree"};
  translation_options options = {.runtime_header = "<mgpu.h>",
                                 .renamed = &(strings){names, COUNT(names), 0},
                                 .kept = length % 2 ? KEEP_EXPORTED : KEEP_NONE};
  const char *path = arena_format(&memory, "/proc/self/fd/%d", descriptor);
  project whole;
  translation translated;
  if (!project_read(&whole, &memory, path, &(preprocessor_flags){0}) &&
      !translate(&whole, &options, &translated))
    check_lines(whole.main, &translated.files.at->contents);
  arena_free(&memory);
  close(descriptor);
  return 0;
}
