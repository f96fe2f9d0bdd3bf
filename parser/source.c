#include "parser/builders.h"
#include "parser/nesting.h"
#include "parser/syntax.tab.h"
#include <string.h>

static int kind_of_name(parser *state, uint32_t at) {
  source *file = state->file;
  name_id name = name_at(file, at);
  if (name >= FIRST_UNKNOWN_NAME || is_between(name, NAME_MALLOC, NAME_MALLOC_ASYNC)) {
    if (kind_at(file, at + 1) != '(') return SYNTAX_NAME;
    spelling word = state->names->spellings.at[name];
    return word.length > 4 && !memcmp(word.bytes, "cuda", 4) ? SYNTAX_CALLED_CUDA_NAME
                                                             : SYNTAX_NAME;
  }
  if (is_between(name, NAME_LAUNCH_BOUNDS, NAME_BLOCK_SIZE)) return SYNTAX_ATTRIBUTE;
  if (is_between(name, NAME_HAS_INCLUDE, NAME_HAS_INCLUDE_NEXT))
    file->is_anchored |= kind_at(file, at + 1) == '(' &&
                         (kind_at(file, at + 2) != '<' || name == NAME_HAS_INCLUDE_NEXT);
  if (is_between(name, NAME_BASE_FILE, NAME_TIMESTAMP)) file->is_anchored = true;
  return name == NAME_GLOBAL     ? SYNTAX_GLOBAL
         : name == NAME_NOEXCEPT ? SYNTAX_NOEXCEPT
                                 : SYNTAX_NAME;
}

static bool is_in_configuration(const parser *state, uint32_t at) {
  return state->chevrons && parent_of(state->file, at) == parent_of(state->file, state->chevrons);
}

// A configuration has two sizes or more, so `>>>(` before its first comma closes templates.
static bool closes_configuration(const parser *state, uint32_t at) {
  const source *file = state->file;
  return is_in_configuration(state, at) && kind_at(file, at + 1) == '>' &&
         kind_at(file, at + 2) == '>' && kind_at(file, at + 3) == '(' &&
         (state->has_comma || at == state->chevrons + 2);
}

static int kind_of_chevrons(parser *state, uint32_t at) {
  if (name_at(state->file, at - 1) == NAME_OPERATOR) return SYNTAX_OTHER;
  state->chevrons = at;
  state->has_comma = false;
  return SYNTAX_LAUNCH_OPEN;
}

int syntax_lex(uint32_t *value, parser *state) {
  source *file = state->file;
  uint32_t at = *value = state->next++;
  int kind = kind_at(file, at);
  switch (kind) {
  case TOKEN_NONE: state->next = at; return SYNTAX_END;
  case TOKEN_NAME: return kind_of_name(state, at);
  case TOKEN_CHEVRONS: return kind_of_chevrons(state, at);
  case TOKEN_DEFINE: return SYNTAX_DEFINE;
  case TOKEN_INCLUDE: return SYNTAX_INCLUDE;
  case TOKEN_HEADER: return SYNTAX_HEADER;
  case TOKEN_INCLUDE_NEXT: file->is_anchored = true; return SYNTAX_DIRECTIVE;
  case TOKEN_PRAGMA: return name_at(file, at + 1) == NAME_ONCE ? SYNTAX_ONCE : SYNTAX_DIRECTIVE;
  case TOKEN_OBSCURE: file->is_obscure = true; return SYNTAX_OTHER;
  case ',': state->has_comma |= is_in_configuration(state, at); return SYNTAX_OTHER;
  case '>':
    if (!closes_configuration(state, at)) return kind;
    state->next += 2;
    state->chevrons = 0;
    return SYNTAX_LAUNCH_CLOSE;
  case '(':
  case ')':
  case '[':
  case ']':
  case '{':
  case '}':
  case '<':
  case ';': return kind;
  default: return kind >= TOKEN_IF ? SYNTAX_DIRECTIVE : SYNTAX_OTHER;
  }
}

void skip_plain_tokens(parser *state) {
  for (;; state->next++) {
    int kind = kind_at(state->file, state->next);
    if (kind == TOKEN_NAME ? kind_of_name(state, state->next) != SYNTAX_NAME
                           : kind == TOKEN_NONE || kind >= TOKEN_CHEVRONS)
      return;
  }
}

void add_kernel(parser *state, kernel found) {
  state->file->places[found.name].role = ROLE_DECLARED_KERNEL;
  APPEND(state->names->memory, state->file->kernels, found);
}

void add_launch(parser *state, uint32_t first, uint32_t last) {
  if (first) APPEND(state->names->memory, state->file->launches, (launch){first, last});
}

void add_call(parser *state, uint32_t name) {
  APPEND(state->names->memory, state->file->calls, name);
}

void add_include(parser *state, uint32_t header) {
  APPEND(state->names->memory, state->file->includes, (include){.header = header});
}

void add_macro(parser *state, uint32_t directive) {
  source *file = state->file;
  macro found = {.directive = directive, .name = directive + 1, .body = directive + 2};
  const token *name = &file->tokens.at[found.name];
  if (name->kind != TOKEN_NAME) return;
  found.has_parameters =
      name[1].kind == '(' && name[1].begin == name->end && partner_of(file, found.body);
  if (found.has_parameters) found.body = partner_of(file, found.body) + 1;
  APPEND(state->names->memory, file->macros, found);
}

const char *source_error(const source *file, arena *memory, uint32_t at, const char *problem) {
  unsigned line = 1;
  for (const char *byte = file->bytes; byte < file->bytes + file->tokens.at[at].begin; byte++)
    line += *byte == '\n' || (*byte == '\r' && byte[1] != '\n');
  return arena_format(memory, "%s:%u: %s", file->path, line, problem);
}

const char *source_parse(source *file, name_table *names) {
  arena *memory = names->memory;
  file->tokens = lex(file->bytes, file->length, names);
  uint32_t too_deep = find_nesting(file, memory);
  parser state = {.file = file, .names = names, .next = 1};
  if (!too_deep && !syntax_parse(&state)) return NULL;
  return source_error(file, memory, too_deep ? too_deep : state.next - 1,
                      arena_format(memory, "nested more than %d deep", MOST_NESTING));
}
