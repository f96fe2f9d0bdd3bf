// Between the grammar and the source: what hands tokens to it, and what its actions call.
#pragma once
#include "parser/source.h"

typedef struct {
  source *file;
  name_table *names;
  uint32_t next;
  uint32_t chevrons; // a <<< whose >>> has not come yet
  bool has_comma;    // since then
} parser;

// The grammar's kind of the next token, whose index becomes its value.
int syntax_lex(uint32_t *value, parser *state);

// Between constructs, passes over the tokens that can begin none. It only saves time.
void skip_plain_tokens(parser *state);

void add_kernel(parser *state, kernel found);
void add_launch(parser *state, uint32_t first, uint32_t last);
void add_call(parser *state, uint32_t name);
void add_macro(parser *state, uint32_t directive);
void add_include(parser *state, uint32_t header);

// Looks back from <<< for the expression that names the kernel. Returns its first token, or 0 if
// that is not certain. A kernel that is named outright gets ROLE_LAUNCHED.
uint32_t find_callee(source *file, uint32_t chevrons);
