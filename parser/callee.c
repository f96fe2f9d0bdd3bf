// Finds where a launch begins by reading backwards from its <<<.
#include "parser/builders.h"

// A name that is not a keyword before a condition or an expression.
static bool is_operand(const source *file, uint32_t at) {
  return kind_at(file, at) == TOKEN_NAME && !is_between(name_at(file, at), NAME_IF, NAME_RETURN);
}

// Whether the token is the name of a #define, or closes its parameters.
static bool ends_macro_head(const source *file, uint32_t at) {
  if (kind_at(file, at) == ')') {
    uint32_t open = partner_of(file, at);
    if (!open || file->tokens.at[open].begin != file->tokens.at[open - 1].end) return false;
    at = open - 1;
  }
  return at && kind_at(file, at - 1) == TOKEN_DEFINE;
}

static uint32_t opening_angle(const source *file, uint32_t at) {
  for (size_t depth = 0; at; at--) {
    int kind = kind_at(file, at);
    depth += (kind == '>') - (kind == '<');
    if (!depth) return at;
    if (kind == ';' || kind == '(' || kind == '{' || kind == '}' || kind >= TOKEN_CHEVRONS) break;
    if ((kind == ')' || kind == ']') && !(at = partner_of(file, at))) break;
  }
  return 0;
}

// The name in `name` or `name<arguments>` that ends at `at`, or 0.
static uint32_t name_ending_at(const source *file, uint32_t at) {
  if (kind_at(file, at) == '>') {
    uint32_t angle = opening_angle(file, at);
    at = angle ? angle - 1 : 0;
  }
  return is_operand(file, at) && !ends_macro_head(file, at) ? at : 0;
}

static bool may_precede_expression(const source *file, uint32_t at) {
  switch (kind_at(file, at)) {
  case TOKEN_NONE:
  case TOKEN_END_OF_DIRECTIVE:
  case ';':
  case '{':
  case '}':
  case '(':
  case ')':
  case ',':
  case ':':
  case '?': return true;
  default:
    return is_between(name_at(file, at), NAME_ELSE, NAME_RETURN) || ends_macro_head(file, at);
  }
}

// In `if (x) (*f)` the second group begins an expression. In `get(x)(y)` it does not.
static bool ends_condition(const source *file, uint32_t at) {
  uint32_t open = partner_of(file, at);
  return open && is_between(name_at(file, open - 1), NAME_IF, NAME_CONSTEXPR);
}

// postfix: name | :: name | ( expression )
//        | postfix ( ... ) | postfix [ ... ] | postfix joiner name
// joiner:  :: | . | -> | ##
static uint32_t first_of_postfix(const source *file, uint32_t at) {
  while (at) {
    int kind = kind_at(file, at);
    if (kind == ')' || kind == ']') {
      uint32_t open = partner_of(file, at);
      if (!open) return 0;
      at = open - 1;
      if (kind_at(file, at) == ')' && !ends_condition(file, at) && !ends_macro_head(file, at))
        return 0;
      if (may_precede_expression(file, at)) return kind == ')' ? open : 0;
      continue;
    }
    uint32_t name = name_ending_at(file, at);
    if (!name) return 0;
    int joiner = kind_at(file, name - 1);
    if (joiner == TOKEN_SCOPE && may_precede_expression(file, name - 2)) return name - 1;
    if (joiner != TOKEN_SCOPE && joiner != '.' && joiner != TOKEN_ARROW && joiner != TOKEN_PASTE)
      return may_precede_expression(file, name - 1) ? name : 0;
    at = name - 2;
  }
  return 0;
}

uint32_t find_callee(source *file, uint32_t chevrons) {
  uint32_t name = name_ending_at(file, chevrons - 1);
  if (name) file->places[name].role = ROLE_LAUNCHED;
  uint32_t first = first_of_postfix(file, chevrons - 1);
  return file->places[first].branch == file->places[chevrons].branch ? first : 0;
}
