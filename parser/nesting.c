#include "parser/nesting.h"

typedef struct {
  uint32_t outer_branch;
  uint32_t open_before, open_after; // the innermost open bracket at the #if, and after its #endif
  bool has_open_after, is_dead;
} conditional;

typedef struct {
  source *file;
  uint32_t open, branch;
  uint32_t directive, open_outside_directive;
  uint32_t guard;
  conditional conditionals[MOST_NESTING];
  size_t conditional_count;
} nesting;

static bool opens_conditional(int kind) {
  return kind == TOKEN_IF || kind == TOKEN_IFNDEF;
}

static bool is_if_zero(const source *file, uint32_t at) {
  const token *condition = &file->tokens.at[at + 1];
  return kind_at(file, at) == TOKEN_IF && condition->kind == TOKEN_NUMBER &&
         condition->end == condition->begin + 1 && file->bytes[condition->begin] == '0' &&
         condition[1].kind == TOKEN_END_OF_DIRECTIVE;
}

// The #else or #endif that ends the branch in which `at` stands, or the end of the file.
static uint32_t end_of_branch(const source *file, uint32_t at) {
  for (size_t depth = 0; kind_at(file, at) != TOKEN_NONE; at++) {
    int kind = kind_at(file, at);
    if (!depth && (kind == TOKEN_ELSE || kind == TOKEN_ENDIF)) break;
    depth += opens_conditional(kind) - (kind == TOKEN_ENDIF);
  }
  return at;
}

static void drop_dead_branches(source *file) {
  token *tokens = file->tokens.at;
  size_t kept = 0;
  for (uint32_t at = 0; at < file->tokens.count;) {
    if (tokens[at].kind == TOKEN_IF && is_if_zero(file, at)) {
      for (int i = 0; i < 3; i++) tokens[kept++] = tokens[at++];
      at = end_of_branch(file, at);
    }
    tokens[kept++] = tokens[at++];
  }
  file->tokens.count = kept;
}

// `#ifndef NAME`, `#define NAME`, and an #endif that ends the file.
static uint32_t find_guard(const source *file) {
  uint32_t first = 1;
  if (kind_at(file, first) == TOKEN_PRAGMA && name_at(file, first + 1) == NAME_ONCE) first += 3;
  if (first + 8 >= file->tokens.count || kind_at(file, first) != TOKEN_IFNDEF ||
      kind_at(file, first + 3) != TOKEN_DEFINE ||
      name_at(file, first + 1) != name_at(file, first + 4))
    return 0;
  uint32_t end = end_of_branch(file, first + 1);
  return kind_at(file, end) == TOKEN_ENDIF && end + 3 == file->tokens.count ? first : 0;
}

static void end_branch(nesting *state, conditional *current) {
  if (!current->has_open_after && !current->is_dead) {
    current->open_after = state->open;
    current->has_open_after = true;
  }
  current->is_dead = false;
  state->open = current->open_before;
  state->branch = current->outer_branch;
}

static bool follow_conditional(nesting *state, uint32_t at) {
  int kind = kind_at(state->file, at);
  if (opens_conditional(kind)) {
    if (state->conditional_count == MOST_NESTING) return false;
    state->conditionals[state->conditional_count++] =
        (conditional){state->branch, state->open, state->open, false, is_if_zero(state->file, at)};
  } else if (state->conditional_count) {
    conditional *current = &state->conditionals[state->conditional_count - 1];
    end_branch(state, current);
    if (kind == TOKEN_ENDIF) {
      state->open = current->open_after;
      state->conditional_count--;
    }
  }
  return true;
}

static void place_token(nesting *state, uint32_t at) {
  place *places = state->file->places;
  places[at] = (place){.parent = state->open,
                       .branch = state->branch,
                       .depth = state->open ? places[state->open].depth + 1 : 0,
                       .in_directive = state->directive != 0};
}

static bool open_directive(nesting *state, uint32_t at) {
  int kind = kind_at(state->file, at);
  if (is_conditional(kind) && !follow_conditional(state, at)) return false;
  state->directive = at;
  state->open_outside_directive = state->open;
  state->open = 0;
  place_token(state, at);
  state->open = at;
  if (is_conditional(kind) && kind != TOKEN_ENDIF && at != state->guard) state->branch = at;
  return true;
}

static void close_bracket(nesting *state, uint32_t at, uint32_t opener) {
  place *places = state->file->places;
  state->open = places[opener].parent;
  place_token(state, at);
  places[at].partner = opener;
  places[opener].partner = at;
}

static bool follow_token(nesting *state, uint32_t at) {
  int kind = kind_at(state->file, at);
  int opener = kind == ')' ? '(' : kind == ']' ? '[' : kind == '}' ? '{' : -1;
  if (is_between(kind, TOKEN_IF, TOKEN_OTHER_DIRECTIVE)) return open_directive(state, at);
  if (kind == TOKEN_END_OF_DIRECTIVE) {
    close_bracket(state, at, state->directive);
    state->open = state->open_outside_directive;
    state->directive = 0;
  } else if (kind_at(state->file, state->open) == opener) {
    close_bracket(state, at, state->open);
  } else {
    place_token(state, at);
    if (kind == '(' || kind == '[' || kind == '{') state->open = at;
  }
  return state->file->places[at].depth <= MOST_NESTING;
}

uint32_t find_nesting(source *file, arena *memory) {
  drop_dead_branches(file);
  file->places = arena_allocate(memory, file->tokens.count * sizeof *file->places);
  nesting state = {.file = file, .guard = find_guard(file)};
  file->is_guarded = state.guard != 0;
  for (uint32_t at = 1; at + 1 < file->tokens.count; at++)
    if (!follow_token(&state, at)) return at;
  return 0;
}
