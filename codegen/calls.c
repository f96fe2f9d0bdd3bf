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
