// Compiled once for each library, as LIBRARY: a wrapper for each row that prototypes.awk made.
#include "runtime/libraries/function.h"

#ifndef LIBRARY
#define LIBRARY cublas
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define JOIN(prefix, name) prefix##name
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define QUOTE(path) #path
// clang-format off
#define ROWS_OF(library) QUOTE(runtime/api/library.def)
// clang-format on
#define ITEMS(...) __VA_ARGS__
#define UNWRAPPED(name, class)

static const library_member member;

#define WRAPPED(name, action, declarations, packed, unpacked, described)                           \
  int __real_##name declarations;                                                                  \
  static int invoke_##name(const int64_t *words) {                                                 \
    return __real_##name unpacked;                                                                 \
  }                                                                                                \
  static const library_parameter parameters_##name[] = {ITEMS described};                          \
  enum { count_##name = sizeof parameters_##name / sizeof(library_parameter) };                    \
  _Static_assert(count_##name <= +MAX_ARGUMENTS, #name " has too many parameters");                \
  static library_function function_##name = {                                                      \
      #name, action, invoke_##name, parameters_##name, count_##name, &member, NULL, NULL};         \
  EXPORTED int __wrap_##name declarations {                                                        \
    return mgpu_library_call(&function_##name, (int64_t[]){ITEMS packed});                         \
  }
#include ROWS_OF(LIBRARY)
#undef WRAPPED

static library_function *const functions[] = {
#define WRAPPED(name, ...) &function_##name,
#include ROWS_OF(LIBRARY)
#undef WRAPPED
    NULL};

// That of its first function. In a table, it might be that of a stub in the program.
static const void *library_address(void) {
#define WRAPPED(name, ...) return (const void *)__real_##name;
#include ROWS_OF(LIBRARY)
  return NULL;
}
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((unused)) static const library_member member = {PREFIXED(LIBRARY_, LIBRARY),
                                                              functions, library_address};

__attribute__((destructor(102))) static void detach(void) {
  mgpu_library_detach(&member);
}
