#include "tests/unit/check.h"
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TESTS = 512 };

static struct {
  const char *name;
  void (*body)(void);
} tests[MAX_TESTS];
static int test_count;

void check_register(const char *name, void (*body)(void)) {
  CHECK(test_count < MAX_TESTS);
  tests[test_count].name = name;
  tests[test_count++].body = body;
}

void check_fail(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d: failed: ", file, line);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

void check_equal(const char *file, int line, const char *what, int64_t got, int64_t wanted) {
  if (got != wanted) check_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, got, wanted);
}

uint64_t random_below(uint64_t *seed, uint64_t limit) { // SplitMix64
  uint64_t bits = *seed += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits ^ bits >> 31) % limit;
}

int main(int argc, char **argv) {
  const char *wanted = argc > 1 ? argv[1] : NULL;
  bool list = wanted && strcmp(wanted, "--list") == 0, found = list;
  for (int i = 0; i < test_count; i++) {
    if (list) {
      puts(tests[i].name);
    } else if (!wanted || strcmp(wanted, tests[i].name) == 0) {
      tests[i].body();
      found = true;
    }
  }
  CHECK_THAT(found, "no such test");
  return 0;
}
