#include "driver/tool.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool tool_locate(tool *self) {
  char *path = realpath("/proc/self/exe", NULL);
  if (!path) return false;
  for (int i = 0; i < 2; i++) {
    char *slash = strrchr(path, '/');
    if (slash) *slash = '\0';
  }
  self->root = arena_copy(self->memory, path, strlen(path));
  free(path);
  return true;
}

const char *tool_file(const tool *self, const char *relative) {
  return arena_format(self->memory, "%s/%s", self->root, relative);
}

// In one write, so that the messages of parallel jobs do not mix.
static void report(const char *kind, const char *format, va_list arguments) {
  char *message = NULL;
  if (vasprintf(&message, format, arguments) < 0) message = NULL;
  fprintf(stderr, "cu2mgpu: %s: %s\n", kind, message ? message : format);
  free(message);
}

int report_error(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report("error", format, arguments);
  va_end(arguments);
  return status;
}

void report_warning(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report("warning", format, arguments);
  va_end(arguments);
}

strings words_before(const strings *words, size_t index) {
  return (strings){words->at, index, 0};
}

strings words_from(const strings *words, size_t index) {
  return (strings){words->at + index, words->count - index, 0};
}

void append_all(arena *memory, strings *to, const strings *added) {
  EACH(each, *added) APPEND(memory, *to, *each);
}

bool starts_with(const char *string, const char *start) {
  return !strncmp(string, start, strlen(start));
}

bool ends_with(const char *string, const char *end) {
  size_t length = strlen(string), end_length = strlen(end);
  return length >= end_length && !strcmp(string + length - end_length, end);
}

bool is_one_of(const char *word, const char *list) {
  size_t wanted = strlen(word);
  while (*list) {
    size_t length = strcspn(list, " ");
    if (length == wanted && !memcmp(list, word, length)) return true;
    list += length + (list[length] == ' ');
  }
  return false;
}

bool has_extension(const char *path, const char *list) {
  const char *dot = strrchr(path, '.');
  return dot && is_one_of(dot, list);
}
