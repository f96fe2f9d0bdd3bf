// The frame of a unit test: TEST(name) { CHECK(...); } in a file named test_*.c.
// The program runs every test, or the one named as its argument; --list prints their names.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void register_##name(void) {                                 \
    check_register(#name, name);                                                                   \
  }                                                                                                \
  static void name(void)

// A failed check ends the program with status 1.
#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_THAT(condition, ...)                                                                 \
  ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK_EQUAL(got, wanted)                                                                   \
  check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(wanted))

void check_register(const char *name, void (*body)(void));
_Noreturn void check_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, int64_t got, int64_t wanted);

// The next number in [0, limit) of a sequence that depends only on the seed.
uint64_t random_below(uint64_t *seed, uint64_t limit);
