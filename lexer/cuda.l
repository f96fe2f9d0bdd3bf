%top{
#include "lexer/lexer.h"
#include <stdbool.h>
#include <string.h>

typedef struct {
  const char *bytes;
  name_table *names;
  token_list tokens;
  bool in_directive;
  bool line_has_token; // a # is a directive only as the first token of its line
  int before_comment;
  const char *raw_string, *delimiter;
  size_t delimiter_length;
} lexer;
}

%{
static inline void add(lexer *state, int kind, const char *begin, const char *end, name_id name) {
  token added = {(uint32_t)(begin - state->bytes), (uint32_t)(end - state->bytes), name, kind};
  APPEND(state->names->memory, state->tokens, added);
  state->line_has_token = true;
}

static name_id intern_without_splices(lexer *state, const char *bytes, size_t length) {
  char *joined = arena_allocate(state->names->memory, length);
  size_t kept = 0;
  for (size_t i = 0; i < length; i++)
    if (!strchr("\\ \t\r\n", bytes[i])) joined[kept++] = bytes[i];
  return names_intern(state->names, joined, kept);
}

static void end_line(lexer *state, const char *at) {
  if (state->in_directive) add(state, TOKEN_END_OF_DIRECTIVE, at, at, NAME_NONE);
  state->in_directive = state->line_has_token = false;
}

static int directive_kind(spelling word) {
  static const struct { const char *word; int kind; } kinds[] = {
      {"if", TOKEN_IF},           {"ifdef", TOKEN_IF},
      {"ifndef", TOKEN_IFNDEF},   {"else", TOKEN_ELSE},
      {"elif", TOKEN_ELSE},       {"elifdef", TOKEN_ELSE},
      {"elifndef", TOKEN_ELSE},   {"endif", TOKEN_ENDIF},
      {"define", TOKEN_DEFINE},   {"pragma", TOKEN_PRAGMA},
      {"include", TOKEN_INCLUDE}, {"include_next", TOKEN_INCLUDE_NEXT},
      {"import", TOKEN_INCLUDE_NEXT}};
  for (size_t i = 0; i < COUNT(kinds); i++)
    if (strlen(kinds[i].word) == word.length && !memcmp(kinds[i].word, word.bytes, word.length))
      return kinds[i].kind;
  return TOKEN_OTHER_DIRECTIVE;
}

// Gives the # that was just added the kind of the word that follows it, if nothing is between.
static int name_directive(lexer *state, const char *word, size_t length) {
  name_id name = intern_without_splices(state, word, length);
  token *hash = &state->tokens.at[state->tokens.count - 1];
  if (hash->kind != TOKEN_OTHER_DIRECTIVE) return TOKEN_OTHER_DIRECTIVE;
  hash->end = (uint32_t)(word + length - state->bytes);
  return hash->kind = directive_kind(state->names->spellings.at[name]);
}

static bool closes_raw_string(const lexer *state, const char *bytes, size_t length) {
  return length == state->delimiter_length + 2 && !memcmp(bytes + 1, state->delimiter, length - 2);
}

#define ADD_NAMED(kind, name) add(yyextra, kind, yytext, yytext + yyleng, name)
#define ADD(kind) ADD_NAMED(kind, NAME_NONE)
%}

%option reentrant prefix="cuda_" extra-type="lexer *"
%option 8bit full never-interactive nodefault noinput nounput noyywrap warn

 /* DIRECTIVE: after the # that opens a directive.  HEADER: after #include.
    COMMENT, RAW: inside a block comment or a raw string.  INITIAL: everywhere else. */
%s DIRECTIVE HEADER
%x COMMENT RAW

NEWLINE   \r\n|\n|\r
SPLICE    \\[ \t]*{NEWLINE}
LETTER    [A-Za-z_$\x80-\xff]
WORD      {LETTER}({SPLICE}*({LETTER}|[0-9]))*
ESCAPE    {SPLICE}|\\{SPLICE}*[^\r\n]
ENCODING  (u8|u|U|L)?
DELIMITER [^ ()\\\t\v\f\r\n]{0,16}

%%

[ \t\v\f]+ |{SPLICE}                       ;
\/{SPLICE}*\/({SPLICE}|[^\r\n])*            ;
\/{SPLICE}*\*                               { yyextra->before_comment = YY_START; BEGIN(COMMENT); }
<COMMENT>\*{SPLICE}*\/                      BEGIN(yyextra->before_comment);
<COMMENT>[^*]+|\*                           ;
{NEWLINE}[ \t]*                             { end_line(yyextra, yytext); BEGIN(INITIAL); }

<DIRECTIVE>{WORD} {
  BEGIN(name_directive(yyextra, yytext, yyleng) == TOKEN_INCLUDE ? HEADER : INITIAL);
}
<HEADER>\"[^"\r\n]*\"|<[^>\r\n]*>           { ADD(TOKEN_HEADER); BEGIN(INITIAL); }

"#" {
  bool opens = !yyextra->line_has_token;
  ADD(opens ? TOKEN_OTHER_DIRECTIVE : '#');
  yyextra->in_directive |= opens;
  BEGIN(opens ? DIRECTIVE : INITIAL);
}

{ENCODING}R\"{DELIMITER}\( {
  yyextra->raw_string = yytext;
  yyextra->delimiter = strchr(yytext, '"') + 1;
  yyextra->delimiter_length = yytext + yyleng - 1 - yyextra->delimiter;
  BEGIN(RAW);
}
<RAW>\)[^ ()\\\t\v\f\r\n"]{0,16}\" {
  if (closes_raw_string(yyextra, yytext, yyleng)) {
    add(yyextra, TOKEN_LITERAL, yyextra->raw_string, yytext + yyleng, NAME_NONE);
    BEGIN(INITIAL);
  }
}
<RAW>[^)]+|\)                               ;

 /* A quote that is never closed takes the rest of its line, as in the compiler. */
{ENCODING}\"({ESCAPE}|[^"\\\r\n])*\"?       ADD(TOKEN_LITERAL);
{ENCODING}'({ESCAPE}|[^'\\\r\n])*'?         ADD(TOKEN_LITERAL);
\.?[0-9]([0-9A-Za-z_.]|'[0-9A-Za-z_]|[eEpP][+-])* { ADD(TOKEN_NUMBER); BEGIN(INITIAL); }

{LETTER}({LETTER}|[0-9])*  ADD_NAMED(TOKEN_NAME, names_intern(yyextra->names, yytext, yyleng));
{WORD}                     ADD_NAMED(TOKEN_NAME, intern_without_splices(yyextra, yytext, yyleng));

"<<"([ \t\r\n]|{SPLICE})*"<"                ADD(TOKEN_CHEVRONS);
"::"                                        ADD(TOKEN_SCOPE);
"->"                                        ADD(TOKEN_ARROW);
"..."                                       ADD(TOKEN_ELLIPSIS);
"##"                                        ADD(TOKEN_PASTE);
"<::"                                       { yyless(1); ADD('<'); }
"<%"|"%>"|"<:"|"%:"|"??"[=/'()!<>-]         ADD(TOKEN_OBSCURE);
"<<"|"--"|"&&"|[<>=!+*/%&|^-]=              ADD(TOKEN_OTHER);
[][(){}<>,;:?.=*&]                          ADD(yytext[0]);
.                                           ADD(TOKEN_OTHER);

%%

token_list lex(char *bytes, size_t length, name_table *names) {
  lexer state = {.bytes = bytes, .names = names};
  size_t skipped = length >= 3 && !memcmp(bytes, "\xEF\xBB\xBF", 3) ? 3 : 0;
  RESERVE(names->memory, state.tokens, length / 4 + 2);
  add(&state, TOKEN_NONE, bytes + skipped, bytes + skipped, NAME_NONE);
  state.line_has_token = false;

  yyscan_t scanner;
  if (cuda_lex_init_extra(&state, &scanner)) yy_fatal_error("out of memory", NULL);
  cuda__scan_buffer(bytes + skipped, length - skipped + 2, scanner);
  cuda_lex(scanner);
  cuda_lex_destroy(scanner);

  end_line(&state, bytes + length);
  add(&state, TOKEN_NONE, bytes + length, bytes + length, NAME_NONE);
  return state.tokens;
}
