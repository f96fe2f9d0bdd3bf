#include "driver/difference.h"
#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_BEFORE = 60, SHOWN_BYTES = 160 };

typedef struct {
  char *rest, *line; // `line` is NULL past the end
  size_t number;
} line_reader;

static bool is_ignored(const leniency *allowed, const char *line) {
  EACH(pattern, allowed->ignored) {
    if (!regexec(*pattern, line, 0, NULL, 0)) return true;
  }
  return false;
}

static void next_line(line_reader *lines, const leniency *allowed) {
  do {
    lines->line = strsep(&lines->rest, "\n");
    lines->number++;
  } while (lines->line && is_ignored(allowed, lines->line));
}

static bool is_in_word(char byte) {
  return isalnum((unsigned char)byte) || byte == '_' || byte == '.';
}

typedef struct {
  double value;
  size_t length; // with the blanks that pad it; 0 if there is no number
  bool is_whole;
} number;

static number read_number(const char *line, const char *at) {
  const char *start = at + strspn(at, " \t");
  if (start > line && is_in_word(start[-1])) return (number){0};
  char *end;
  double value = strtod(start, &end);
  size_t length = (size_t)(end - start);
  if (!length || !isfinite(value) || strspn(start, "0123456789+-.eE") < length) return (number){0};
  // An exponent needs its sign, since 1e5 may be part of a checksum in hexadecimal.
  bool is_real = memchr(start, '.', length) || memchr(start + 1, '-', length - 1) ||
                 memchr(start + 1, '+', length - 1);
  return (number){value, (size_t)(end - at), !is_real};
}

static bool are_close(const leniency *allowed, number one, number two) {
  double scale = fmax(fabs(one.value), fabs(two.value));
  return one.length && two.length && !(one.is_whole && two.is_whole) &&
         fabs(one.value - two.value) <= fmax(allowed->absolute, allowed->relative * scale);
}

// Leaves the two at their first difference, or at their ends.
static bool lines_agree(const leniency *allowed, const char **one, const char **two) {
  const char *first = *one, *second = *two;
  bool is_exact = allowed->relative == 0 && allowed->absolute == 0;
  while (**one || **two) {
    number a = is_exact ? (number){0} : read_number(first, *one);
    number b = is_exact ? (number){0} : read_number(second, *two);
    if (are_close(allowed, a, b)) {
      *one += a.length;
      *two += b.length;
    } else if (**one == **two) {
      ++*one;
      ++*two;
    } else {
      return false;
    }
  }
  return true;
}

// Control characters are not sent to the terminal.
static const char *excerpt(arena *memory, const char *line, const char *at) {
  if (!line) return "(the output has ended)";
  if (!*line) return "(nothing more on this line)";
  const char *start = at - line > SHOWN_BEFORE ? at - SHOWN_BEFORE : line;
  char *shown = arena_format(memory, "%s%.*s%s", start > line ? "..." : "", SHOWN_BYTES, start,
                             strlen(start) > SHOWN_BYTES ? "..." : "");
  for (char *byte = shown; *byte; byte++)
    if (iscntrl((unsigned char)*byte) && *byte != '\t') *byte = '?';
  return shown;
}

static const char *compare_bytes(arena *memory, const char *name, const text *one,
                                 const text *two) {
  size_t at = 0;
  while (at < one->count && at < two->count && one->at[at] == two->at[at]) at++;
  if (at == one->count || at == two->count)
    return arena_format(memory, "%s, in length:\n  original:   %zu bytes\n  translated: %zu bytes",
                        name, one->count, two->count);
  return arena_format(memory, "%s, at offset %zu:\n  original:   0x%02x\n  translated: 0x%02x",
                      name, at, (unsigned char)one->at[at], (unsigned char)two->at[at]);
}

const char *find_difference(arena *memory, const leniency *allowed, const char *name,
                            const text *original, const text *translated) {
  if (original->count == translated->count &&
      !memcmp(original->at, translated->at, original->count))
    return NULL;
  if (strlen(original->at) < original->count || strlen(translated->at) < translated->count)
    return compare_bytes(memory, name, original, translated);
  line_reader one = {.rest = arena_copy(memory, original->at, original->count)};
  line_reader two = {.rest = arena_copy(memory, translated->at, translated->count)};
  for (;;) {
    next_line(&one, allowed);
    next_line(&two, allowed);
    const char *first = one.line, *second = two.line;
    if (!first && !second) return NULL;
    if (!first || !second || !lines_agree(allowed, &first, &second))
      return arena_format(
          memory, "%s, at line %zu:\n  original:   %s\n  translated: %s\n%s", name, one.number,
          excerpt(memory, one.line, first), excerpt(memory, two.line, second),
          "--ignore skips lines such as timings, and --tolerance allows for rounding.");
  }
}
