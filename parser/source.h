// What the translator knows of one source file.
//
// The parser reports only what it has recognised for certain. All else is just tokens, which pass
// through. Tokens are named by their index in the file, and 0 is no token.
#pragma once
#include "lexer/lexer.h"
#include <stdbool.h>

enum { MOST_NESTING = 1024 }; // of brackets, and of #if

typedef enum { ROLE_NONE, ROLE_DECLARED_KERNEL, ROLE_LAUNCHED } token_role;

// Where a token stands. A directive is a pair of brackets that stands outside all others.
typedef struct {
  uint32_t parent;  // the innermost opening bracket around it
  uint32_t partner; // of a bracket: the other one, or the last if #if gives it several
  uint32_t branch;  // the #if or #else that it depends on; an include guard does not count
  uint16_t depth;   // how many brackets are around it
  uint8_t role;     // of a name
  bool in_directive;
} place;

typedef struct {
  uint32_t global;     // __global__
  uint32_t name;       // followed by template arguments in a specialisation
  uint32_t parameters; // the opening parenthesis
  uint32_t end;        // the { of a definition, or the ; of a prototype
} kernel;

typedef struct {
  uint32_t first, last;
} launch;

typedef struct {
  uint32_t directive, name;
  uint32_t body; // its first token
  bool has_parameters;
} macro;

typedef struct {
  uint32_t header;
  struct source *file; // NULL for a header that is not the project's
  bool is_sibling;     // found beside the file that includes it
} include;

typedef struct source {
  const char *path; // as the compiler would spell it in __FILE__
  char *bytes;      // followed by two NULs
  size_t length;
  token_list tokens; // without those under `#if 0`
  place *places;     // one for each token

  ARRAY(kernel) kernels; // each list is in the order of the text
  ARRAY(launch) launches;
  ARRAY(macro) macros;
  ARRAY(include) includes;
  ARRAY(uint32_t) calls; // names that begin with `cuda` and are followed by a parenthesis

  bool is_guarded;  // a second #include of it adds nothing
  bool is_anchored; // a copy elsewhere would mean something else, as with `#include MACRO`
  bool is_obscure;  // it has digraphs or trigraphs

  // Filled in by the project.
  size_t index;
  struct source *includer; // the first, and the place of its #include
  uint32_t included_at;
  unsigned times_included;
} source;

// Lexes and parses `bytes`. Returns NULL, or an error that names the file and the line.
const char *source_parse(source *file, name_table *names);

// An error about the line of a token.
const char *source_error(const source *file, arena *memory, uint32_t at, const char *problem);

static inline int kind_at(const source *file, uint32_t at) {
  return file->tokens.at[at].kind;
}
static inline name_id name_at(const source *file, uint32_t at) {
  return file->tokens.at[at].name;
}
static inline uint32_t parent_of(const source *file, uint32_t at) {
  return file->places[at].parent;
}
static inline uint32_t partner_of(const source *file, uint32_t at) {
  return file->places[at].partner;
}
static inline bool is_between(uint32_t value, uint32_t first, uint32_t last) {
  return value >= first && value <= last;
}
static inline bool is_conditional(int kind) {
  return is_between(kind, TOKEN_IF, TOKEN_ENDIF);
}
