// Identifiers as numbers: equal spellings get the same one, in all the files of a translation.
#pragma once
#include "lexer/arrays.h"
#include <stdint.h>

// The names that the translator knows, in groups that are tested as ranges with is_between.
// clang-format off
#define KNOWN_NAMES(X)                                                                             \
  /* followed by a condition in parentheses */                                                     \
  X(IF, "if") X(FOR, "for") X(WHILE, "while") X(SWITCH, "switch") X(CONSTEXPR, "constexpr")        \
  /* followed by an expression */                                                                  \
  X(ELSE, "else") X(DO, "do") X(RETURN, "return")                                                  \
  /* in a kernel's head, followed by parentheses that are not its parameters */                    \
  X(LAUNCH_BOUNDS, "__launch_bounds__") X(ATTRIBUTE, "__attribute__") X(MAXNREG, "__maxnreg__")    \
  X(CLUSTER_DIMS, "__cluster_dims__") X(BLOCK_SIZE, "__block_size__")                              \
  /* in a parameter, but not its type */                                                           \
  X(CONST, "const") X(VOLATILE, "volatile") X(TYPENAME, "typename") X(ENUM, "enum")                \
  X(REGISTER, "register") X(CLASS, "class") X(STRUCT, "struct") X(UNION, "union")                  \
  /* words of a built-in type */                                                                   \
  X(VOID, "void") X(CHAR, "char") X(SHORT, "short") X(INT, "int") X(LONG, "long")                  \
  X(DOUBLE, "double") X(SIGNED, "signed") X(UNSIGNED, "unsigned")                                  \
  /* CUDA's */                                                                                     \
  X(GLOBAL, "__global__") X(DEVICE, "__device__") X(BLOCK_INDEX, "blockIdx")                       \
  X(GRID_SIZE, "gridDim") X(RESTRICT, "__restrict__") X(SHORT_RESTRICT, "__restrict")              \
  /* whose value depends on where the file lies */                                                 \
  X(HAS_INCLUDE, "__has_include") X(HAS_INCLUDE_NEXT, "__has_include_next")                        \
  X(BASE_FILE, "__BASE_FILE__") X(TIMESTAMP, "__TIMESTAMP__")                                      \
  /* others */                                                                                     \
  X(TEMPLATE, "template") X(NAMESPACE, "namespace") X(EXTERN, "extern") X(NOEXCEPT, "noexcept")    \
  X(OPERATOR, "operator") X(DEFINED, "defined") X(ONCE, "once") X(VA_ARGS, "__VA_ARGS__")          \
  X(PRETTY_FUNCTION, "__PRETTY_FUNCTION__") X(CASE, "case") X(DEFAULT, "default")                  \
  X(CATCH, "catch") X(TRY, "try")                                                                  \
  /* calls that allocate device memory */                                                          \
  X(MALLOC, "cudaMalloc") X(MALLOC_PITCH, "cudaMallocPitch") X(MALLOC_3D, "cudaMalloc3D")          \
  X(MALLOC_ASYNC, "cudaMallocAsync")
// clang-format on

#define NAME_CONSTANT(constant, spelling) NAME_##constant,
enum { NAME_NONE, KNOWN_NAMES(NAME_CONSTANT) FIRST_UNKNOWN_NAME };
#undef NAME_CONSTANT

typedef uint32_t name_id;

typedef struct {
  const char *bytes; // not NUL-terminated
  uint32_t length, hash;
} spelling;

typedef struct {
  arena *memory;
  ARRAY(spelling) spellings; // by name
  name_id *slots;
  size_t slot_count;
} name_table;

void names_start(name_table *names, arena *memory);

// The bytes must outlive the table.
name_id names_intern(name_table *names, const char *bytes, size_t length);

// NAME_NONE if no file has had this name.
name_id names_find(const name_table *names, const char *string);
