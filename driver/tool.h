// What every command shares: its settings, its messages, and where cu2mgpu's own files are.
#pragma once
#include "parser/paths.h"

enum { STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_CANNOT_RUN = 127 };

typedef struct {
  arena *memory;
  const char *root; // the folder that holds bin, include, lib and share
  bool keeps_signatures, is_verbose;
} tool;

// Finds the root from the running program, so an installation can be moved.
bool tool_locate(tool *self);
const char *tool_file(const tool *self, const char *relative);

// One line on stderr. The first returns `status`.
int report_error(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
void report_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A list that lasts until the end of its block, and cannot grow.
#define WORDS(...)                                                                                 \
  (&(strings){(const char *[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__})), 0})

// These borrow the list, and cannot grow either.
strings words_before(const strings *words, size_t index);
strings words_from(const strings *words, size_t index);

void append_all(arena *memory, strings *to, const strings *added);
bool starts_with(const char *string, const char *start);
bool ends_with(const char *string, const char *end);

// Whether `word` is in a list separated by spaces.
bool is_one_of(const char *word, const char *list);
bool has_extension(const char *path, const char *list);
