#include "codegen/calls.h"
#include "codegen/scope.h"
#include <string.h>

static const char CUDA_PREFIX[] = "cuda", ALIAS_PREFIX[] = "mgpu";
enum { PREFIX_LENGTH = sizeof CUDA_PREFIX - 1 };

// The text of #error, #pragma and the like is not code.
static bool is_code(const source *file, uint32_t at) {
  if (!file->places[at].in_directive) return true;
  while (parent_of(file, at)) at = parent_of(file, at);
  return kind_at(file, at) == TOKEN_DEFINE;
}

static bool may_edit(const trait_table *traits, const source *file, uint32_t at) {
  return is_code(file, at) && !may_be_quoted(traits, file, at) && !is_in_device_function(file, at);
}

void wrap_launches(const trait_table *traits, const source *file, edit_list *edits) {
  arena *memory = traits->whole->memory;
  EACH(each, file->launches) {
    if (file->places[each->first].in_directive && traits->quotes_launches) continue;
    if (!may_edit(traits, file, each->first)) continue;
    const token *first = &file->tokens.at[each->first];
    bool follows_word = first[-1].name && first[-1].end == first->begin;
    insert_before(memory, edits, first,
                  follows_word ? " MGPU_FOR_EACH_DEVICE(" : "MGPU_FOR_EACH_DEVICE(");
    insert_after(memory, edits, &file->tokens.at[each->last], ")");
  }
}

static bool opens_a_block(const source *file, uint32_t brace) {
  uint32_t before = previous_in_code(file, brace);
  name_id name = name_at(file, before);
  return kind_at(file, brace) == '{' &&
         (kind_at(file, before) == ')' || name == NAME_ELSE || name == NAME_DO ||
          name == NAME_TRY || name == NAME_CONST || name == NAME_NOEXCEPT);
}

// A macro may stand for `else`, and what follows an #if may be the body of an earlier `if`.
static bool begins_a_statement(const trait_table *traits, const source *file, uint32_t at) {
  name_id name = name_at(file, at);
  int before = kind_at(file, at - 1);
  bool may_continue =
      name == NAME_ELSE || name == NAME_WHILE || name == NAME_CATCH || name == NAME_CASE ||
      name == NAME_DEFAULT ||
      (traits->of_name[name] & IS_MACRO &&
       (kind_at(file, at + 1) != '(' || kind_at(file, partner_of(file, at + 1) + 1) != ';'));
  return name && !may_continue && (before == ';' || before == '{' || before == '}') &&
         !file->places[at].in_directive && opens_a_block(file, parent_of(file, at));
}

void mark_allocations(const trait_table *traits, const source *file, edit_list *edits) {
  uint32_t marked = 0;
  EACH(call, file->calls) {
    uint32_t outermost = *call;
    if (!is_between(name_at(file, *call), NAME_MALLOC, NAME_MALLOC_ASYNC)) continue;
    while (kind_at(file, parent_of(file, outermost)) == '(') outermost = parent_of(file, outermost);
    uint32_t first = start_of_declaration(file, outermost);
    if (first == marked || !begins_a_statement(traits, file, first) ||
        !may_edit(traits, file, first))
      continue;
    insert_before(traits->whole->memory, edits, &file->tokens.at[marked = first],
                  "MGPU_ALLOCATES; ");
  }
}

const bool *find_aliases(const trait_table *traits, const strings *functions) {
  const name_table *names = &traits->whole->names;
  bool *has_alias = arena_allocate(names->memory, names->spellings.count * sizeof *has_alias);
  EACH(function, *functions) {
    if (names_find(names,
                   arena_format(names->memory, "%s%s", ALIAS_PREFIX, *function + PREFIX_LENGTH)))
      return has_alias;
  }
  EACH(function, *functions) {
    name_id name = names_find(names, *function);
    has_alias[name] =
        name && !(traits->of_name[name] & (IS_MACRO | IS_MACRO_PARAMETER | IS_FUNCTION));
  }
  return has_alias;
}

size_t rename_calls(const trait_table *traits, const bool *has_alias, const source *file,
                    edit_list *edits) {
  size_t before = edits->count;
  EACH(at, file->calls) {
    uint32_t begin = file->tokens.at[*at].begin;
    bool is_spliced = memcmp(file->bytes + begin, CUDA_PREFIX, PREFIX_LENGTH) != 0;
    if (has_alias[name_at(file, *at)] && !is_spliced && may_edit(traits, file, *at))
      APPEND(traits->whole->memory, *edits, (edit){begin, begin + PREFIX_LENGTH, ALIAS_PREFIX});
  }
  return edits->count - before;
}
