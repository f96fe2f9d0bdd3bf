#include "codegen/traits.h"
#include "codegen/scope.h"
#include <string.h>

// The macros that mention each name, as linked lists in one array. Index 0 ends a list.
typedef struct {
  name_id macro;
  uint32_t next;
} mention;

typedef struct {
  ARRAY(mention) all;
  uint32_t *first; // by name
} mention_lists;

static bool is_member(const source *file, uint32_t at) {
  return kind_at(file, at - 1) == '.' || kind_at(file, at - 1) == TOKEN_ARROW;
}

static bool names_grid(const source *file, uint32_t at) {
  return is_between(name_at(file, at), NAME_BLOCK_INDEX, NAME_GRID_SIZE) && !is_member(file, at);
}

static bool may_open_lambda(const source *file, uint32_t at) {
  uint32_t close = partner_of(file, at);
  int after = kind_at(file, close + 1);
  return !close || kind_at(file, at + 1) == '=' || after == '(' || after == '{' ||
         after == TOKEN_NAME;
}

static bool may_open_class(const source *file, uint32_t at) {
  if (kind_at(file, at + 1) != TOKEN_NAME) return true;
  int after = kind_at(file, at + 2);
  return after != '*' && after != '&' && after != ')' &&
         (after != TOKEN_NAME || kind_at(file, at + 3) == '{' || kind_at(file, at + 3) == ':');
}

unsigned traits_at(const trait_table *traits, const source *file, uint32_t at) {
  name_id name = name_at(file, at);
  switch (kind_at(file, at)) {
  case '[': return may_open_lambda(file, at) ? OPENS_CLOSURE : 0;
  case '#':
  case TOKEN_PASTE: return QUOTES;
  case TOKEN_CHEVRONS: return LAUNCHES | BARS_REWRITING;
  case TOKEN_INCLUDE:
  case TOKEN_INCLUDE_NEXT: return BARS_REWRITING;
  default: break;
  }
  // Without a member after it, it may be a declaration, which would clash with ours.
  if (names_grid(file, at)) return kind_at(file, at + 1) == '.' ? READS_GRID : BARS_REWRITING;
  if (is_between(name, NAME_CLASS, NAME_UNION) && may_open_class(file, at)) return OPENS_CLOSURE;
  if (name == NAME_PRETTY_FUNCTION) return BARS_REWRITING;
  if (is_c_linkage(file, at)) return GIVES_C_LINKAGE;
  return traits->of_name[name] & INHERITED_TRAITS;
}

// Whether what stands before this parenthesis may be a macro that quotes its arguments. One that
// the project does not define may be the system's, as `assert` is.
static bool leader_may_quote(const trait_table *traits, const source *file, uint32_t open) {
  uint32_t leader = open - 1;
  name_id name = name_at(file, leader);
  if (!name) {
    uint32_t inner = kind_at(file, leader) == ')' ? partner_of(file, leader) : 0;
    return inner && traits->of_name[name_at(file, inner - 1)] & IS_MACRO &&
           kind_at(file, inner - 2) != TOKEN_DEFINE;
  }
  if (is_between(name, NAME_IF, NAME_RETURN) || kind_at(file, leader - 1) == TOKEN_DEFINE)
    return false;
  unsigned known = traits->of_name[name];
  if (known & IS_MACRO) return known & (QUOTES | IS_PLAIN_MACRO);
  return !(known & IS_FUNCTION) && !is_member(file, leader) &&
         kind_at(file, leader - 1) != TOKEN_SCOPE;
}

bool may_be_quoted(const trait_table *traits, const source *file, uint32_t at) {
  if (kind_at(file, at - 1) == TOKEN_PASTE) return true;
  while ((at = parent_of(file, at)))
    if (kind_at(file, at) == '(' && leader_may_quote(traits, file, at)) return true;
  return false;
}

// These calls take a kernel of any type, and reveal neither its name nor its parameters.
static bool is_argument_of_query(const trait_table *traits, const source *file, uint32_t at) {
  static const char *const starts[] = {"cudaFuncSet", "cudaFuncGetAttributes", "cudaOccupancy"};
  uint32_t open = parent_of(file, at);
  if (kind_at(file, open) != '(' || kind_at(file, at - 1) == ')') return false;
  spelling called = traits->whole->names.spellings.at[name_at(file, open - 1)];
  for (size_t i = 0; i < COUNT(starts); i++)
    if (called.length >= strlen(starts[i]) && !memcmp(called.bytes, starts[i], strlen(starts[i])))
      return true;
  return false;
}

static bool declares_function(const source *file, uint32_t at) {
  int before = kind_at(file, at - 1);
  return kind_at(file, at + 1) == '(' && (before == TOKEN_NAME || before == '*' || before == '&') &&
         (!parent_of(file, at) || opens_namespace(file, parent_of(file, at)));
}

static void note_names(trait_table *traits, const source *file) {
  EACH(each, file->macros) {
    traits->of_name[name_at(file, each->name)] |=
        IS_MACRO | (each->has_parameters ? 0 : IS_PLAIN_MACRO);
  }
  for (uint32_t at = 1; at < file->tokens.count; at++) {
    name_id name = name_at(file, at);
    if (!name || is_member(file, at)) continue;
    uint16_t *known = &traits->of_name[name];
    if (!(*known & IS_USED_AS_VALUE) && !file->places[at].role &&
        !is_argument_of_query(traits, file, at))
      *known |= IS_USED_AS_VALUE;
    if (declares_function(file, at)) *known |= IS_FUNCTION;
    if (names_grid(file, at) && kind_at(file, at + 1) != '.' && is_at_namespace_scope(file, at))
      traits->hides_grid = true;
  }
}

// `parameter_of` is scratch space: the macro that last had each name as a parameter.
static void note_macro(trait_table *traits, const source *file, const macro *defined,
                       mention_lists *mentions, const macro **parameter_of) {
  name_id name = name_at(file, defined->name);
  parameter_of[NAME_VA_ARGS] = defined;
  for (uint32_t at = defined->name + 1; at < defined->body; at++) {
    parameter_of[name_at(file, at)] = defined;
    traits->of_name[name_at(file, at)] |= IS_MACRO_PARAMETER;
  }
  for (uint32_t at = defined->body; at < partner_of(file, defined->directive); at++) {
    name_id used = name_at(file, at);
    traits->of_name[name] |= traits_at(traits, file, at);
    if (used && parameter_of[used] == defined && may_be_quoted(traits, file, at))
      traits->of_name[name] |= QUOTES;
    if (traits->of_name[used] & IS_MACRO) {
      APPEND(traits->whole->memory, mentions->all, (mention){name, mentions->first[used]});
      mentions->first[used] = (uint32_t)mentions->all.count - 1;
    }
  }
}

// A name is queued again only when it gains a trait, so this is linear.
static void pass_on_traits(trait_table *traits, const mention_lists *mentions) {
  arena *memory = traits->whole->memory;
  ARRAY(name_id) queue = {0};
  for (name_id name = 0; name < traits->whole->names.spellings.count; name++)
    if (mentions->first[name]) APPEND(memory, queue, name);
  while (queue.count) {
    name_id used = queue.at[--queue.count];
    unsigned passed = traits->of_name[used] & INHERITED_TRAITS;
    for (uint32_t i = mentions->first[used]; i; i = mentions->all.at[i].next) {
      name_id user = mentions->all.at[i].macro;
      if (passed & ~traits->of_name[user]) APPEND(memory, queue, user);
      traits->of_name[user] |= passed;
    }
  }
}

static void note_macro_uses(trait_table *traits, const source *file) {
  for (uint32_t at = 1; at < file->tokens.count; at++) {
    unsigned known = traits->of_name[name_at(file, at)];
    if (known & LAUNCHES && may_be_quoted(traits, file, at)) traits->quotes_launches = true;
    if (known & GIVES_C_LINKAGE) traits->has_linkage_macros = true;
  }
}

trait_table find_traits(const project *whole) {
  arena *memory = whole->memory;
  size_t count = whole->names.spellings.count;
  trait_table traits = {.whole = whole,
                        .of_name = arena_allocate(memory, count * sizeof(uint16_t))};
  EACH(file, whole->files) note_names(&traits, *file);
  traits.hides_grid |=
      (traits.of_name[NAME_BLOCK_INDEX] | traits.of_name[NAME_GRID_SIZE]) & IS_MACRO;

  mention_lists mentions = {.first = arena_allocate(memory, count * sizeof *mentions.first)};
  APPEND(memory, mentions.all, (mention){0});
  const macro **parameter_of = arena_allocate(memory, count * sizeof *parameter_of);
  EACH(file, whole->files) {
    EACH(each, (*file)->macros) note_macro(&traits, *file, each, &mentions, parameter_of);
  }
  pass_on_traits(&traits, &mentions);
  EACH(file, whole->files) note_macro_uses(&traits, *file);
  return traits;
}
