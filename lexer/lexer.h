// CUDA source, not preprocessed, as tokens with byte spans.
//
// Any bytes but NUL are accepted, in any encoding that agrees with ASCII, and split where the
// compiler's preprocessor would split them. White space, comments and line splices leave no token.
// Every directive is a TOKEN_ of its kind, then its own tokens, then TOKEN_END_OF_DIRECTIVE.
#pragma once
#include "lexer/names.h"

// One of ( ) [ ] { } < > , ; : ? . = * & # is its own character. `>>` is two tokens.
enum {
  TOKEN_NONE,
  TOKEN_NAME = 128,
  TOKEN_NUMBER,
  TOKEN_LITERAL, // a string or a character
  TOKEN_HEADER,  // "name" or <name>, after #include
  TOKEN_SCOPE,   // ::
  TOKEN_ARROW,
  TOKEN_ELLIPSIS,
  TOKEN_PASTE, // ##
  TOKEN_OTHER,
  // From here on, each begins or ends something.
  TOKEN_CHEVRONS, // <<<
  TOKEN_OBSCURE,  // a digraph or a trigraph: the brackets around it cannot be trusted
  TOKEN_IF,       // also #ifdef
  TOKEN_IFNDEF,
  TOKEN_ELSE, // also #elif
  TOKEN_ENDIF,
  TOKEN_DEFINE,
  TOKEN_INCLUDE,
  TOKEN_INCLUDE_NEXT, // also #import
  TOKEN_PRAGMA,
  TOKEN_OTHER_DIRECTIVE,
  TOKEN_END_OF_DIRECTIVE,
};

typedef struct {
  uint32_t begin, end; // offsets of bytes
  name_id name;        // NAME_NONE unless it is a TOKEN_NAME
  uint8_t kind;
} token;

typedef ARRAY(token) token_list;

// The list opens and closes with a TOKEN_NONE, so that every real token has two neighbours. The
// bytes must outlive the name table, and be followed by two NULs. They are left as they were.
token_list lex(char *bytes, size_t length, name_table *names);
