// The reader's memory, numbers and errors.
#include "runtime/ptx/reader.h"
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool attempt(ptx_reader *reader, void (*work)(ptx_reader *, void *), void *argument) {
  if (setjmp(reader->escape)) return false;
  work(reader, argument);
  return true;
}

bool reader_run(ptx_program *program, void (*work)(ptx_reader *, void *), void *argument,
                ptx_error *error) {
  ptx_reader reader = {.program = program, .error = error};
  bool done = attempt(&reader, work, argument);
  arena_free(&reader.scratch);
  table_clear(&reader.names, NULL);
  table_clear(&reader.positions, NULL);
  return done;
}

static size_t line_of_token(const ptx_reader *reader) {
  size_t line = 1;
  for (const char *at = reader->module->text.begin; at < reader->token.begin; at++)
    line += *at == '\n';
  return line;
}

void reader_fail(ptx_reader *reader, const char *format, ...) {
  char reason[sizeof reader->error->text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  if (reader->token.begin)
    ptx_refuse(reader->error, "PTX line %zu: %s", line_of_token(reader), reason);
  else
    ptx_refuse(reader->error, "%s", reason);
  longjmp(reader->escape, 1);
}

void *reader_allocate(ptx_reader *reader, arena *memory, size_t bytes) {
  void *taken = arena_try(memory, bytes);
  if (!taken) reader_fail(reader, "out of memory");
  return taken;
}

void *reader_grow(ptx_reader *reader, arena *memory, void *items, size_t *capacity, size_t wanted,
                  size_t item_bytes) {
  if (wanted <= *capacity) return items;
  size_t larger = wanted < 8 ? 16 : wanted * 2;
  void *moved = reader_allocate(reader, memory, larger * item_bytes);
  if (items) memcpy(moved, items, *capacity * item_bytes);
  *capacity = larger;
  return moved;
}

void *reader_keep(ptx_reader *reader, const void *bytes, size_t count) {
  if (!count) return NULL;
  return memcpy(reader_allocate(reader, &reader->program->arena, count), bytes, count);
}

const char *reader_keep_text(ptx_reader *reader, ptx_span text) {
  size_t length = ptx_span_length(text);
  return memcpy(reader_allocate(reader, &reader->program->arena, length + 1), text.begin, length);
}

void reader_put(ptx_reader *reader, table *names, uint32_t scope, ptx_span name, void *value) {
  if (!table_set(names, table_key_of(scope, name.begin, ptx_span_length(name)), value))
    reader_fail(reader, "out of memory");
}

uint64_t reader_integer(ptx_reader *reader, const char *digits) {
  bool binary = digits[0] == '0' && (digits[1] == 'b' || digits[1] == 'B');
  char *end;
  errno = 0;
  uint64_t value = binary ? strtoull(digits + 2, &end, 2) : strtoull(digits, &end, 0);
  if (errno || (*end && *end != 'U')) reader_fail(reader, "%.40s is not a 64-bit number", digits);
  return value;
}

uint64_t reader_decimal(ptx_reader *reader, const char *digits) {
  // The program may have chosen a locale with a decimal comma.
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!plain) reader_fail(reader, "out of memory");
  double value = strtod_l(digits, NULL, plain);
  freelocale(plain);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}
