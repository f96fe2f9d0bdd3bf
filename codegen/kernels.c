#include "codegen/kernels.h"
#include "codegen/scope.h"
#include "codegen/signature.h"
#include <stdlib.h>

// Branches of an #if may each open a kernel and share one body. Past this many it is left alone.
enum { MOST_HEADS = 16 };

typedef struct {
  const source *file;
  const kernel *at;
  name_id name;
  uint64_t key;
  bool gets_default;
} declaration;

typedef struct {
  bool is_instantiation, is_specialisation, has_c_linkage;
} kernel_head;

static bool is_definition(const declaration *each) {
  return kind_at(each->file, each->at->end) == '{';
}

static kernel_head read_head(const declaration *each) {
  const source *file = each->file;
  kernel_head head = {.is_specialisation = kind_at(file, each->at->name + 1) == '<'};
  for (uint32_t at = start_of_declaration(file, each->at->global); at < each->at->name; at++) {
    head.has_c_linkage |= is_c_linkage(file, at);
    if (name_at(file, at) != NAME_TEMPLATE) continue;
    head.is_instantiation |= kind_at(file, at + 1) != '<';
    head.is_specialisation |= kind_at(file, at + 2) == '>';
  }
  return head;
}

static bool may_have_c_linkage(const trait_table *traits, const declaration *each) {
  uint32_t at = each->at->name;
  for (const source *file = each->file; file; at = file->included_at, file = file->includer)
    for (uint32_t open = parent_of(file, at); open; open = parent_of(file, open))
      if (kind_at(file, previous_in_code(file, open)) == TOKEN_LITERAL) return true;
  return traits->has_linkage_macros || read_head(each).has_c_linkage;
}

static bool parameters_allow_another(const trait_table *traits, const declaration *each) {
  const source *file = each->file;
  uint32_t open = each->at->parameters, close = partner_of(file, open);
  for (uint32_t at = open + 1; at < close; at++)
    if (kind_at(file, at) == TOKEN_ELLIPSIS ||
        traits_at(traits, file, at) & (READS_GRID | BARS_REWRITING))
      return false;
  // A macro that is the whole list may be empty, or `void`.
  bool is_one_word = open + 2 == close || partner_of(file, open + 2) + 1 == close;
  return close && !(is_one_word && traits->of_name[name_at(file, open + 1)] & IS_MACRO);
}

// The body is taken to run until its brace is closed, and any #if in which that happens has ended.
static bool body_allows_offsets(const trait_table *traits, const declaration *each) {
  const source *file = each->file;
  const place *open = &file->places[each->at->end];
  int heads = 0;
  unsigned seen = 0;
  for (uint32_t at = each->at->end + 1; kind_at(file, at) != TOKEN_NONE; at++) {
    const place *here = &file->places[at];
    bool is_outside = !here->in_directive && here->depth <= open->depth;
    if (is_outside && here->branch <= open->branch) return true;
    unsigned found = traits_at(traits, file, at);
    seen |= found;
    heads += name_at(file, at) == NAME_GLOBAL;
    if (found & BARS_REWRITING || (found & READS_GRID && seen & OPENS_CLOSURE) ||
        heads > MOST_HEADS)
      return false;
  }
  return false;
}

static bool can_rewrite(const trait_table *traits, kept_kernels kept, const declaration *each) {
  const source *file = each->file;
  bool may_repeat = file->times_included > 1 && !file->is_guarded;
  if ((file->is_anchored && file != traits->whole->main) || (may_repeat && !is_definition(each)) ||
      !is_at_namespace_scope(file, each->at->name) || read_head(each).is_instantiation ||
      (kept == KEEP_EXPORTED && may_have_c_linkage(traits, each)))
    return false;
  return parameters_allow_another(traits, each) &&
         (!is_definition(each) || body_allows_offsets(traits, each));
}

static bool is_before(const declaration *one, const declaration *two) {
  return always_precedes(one->file, one->at->name, two->file, two->at->name);
}

// The default of the new parameter must be given once, on the declaration that comes first.
// Definitions with no prototype are in different branches, so each of them comes first.
static bool place_default(declaration *overload, size_t count, kept_kernels kept) {
  size_t definitions = 0;
  declaration *first = overload;
  for (size_t i = 0; i < count; i++) {
    definitions += is_definition(&overload[i]);
    if (is_before(&overload[i], first)) first = &overload[i];
  }
  for (declaration *each = overload; each < overload + count; each++) {
    if (definitions < count && each != first &&
        (!is_before(first, each) || (kept == KEEP_EXPORTED && each->file != first->file)))
      return false;
    each->gets_default =
        (each == first || definitions == count) && !read_head(each).is_specialisation;
  }
  return definitions > 0;
}

// Otherwise the braces in `k<<<...>>>(p, {1, 2})` could make the part of a shorter overload.
static bool are_equally_long(const declaration *all, size_t count) {
  size_t parameters = count_parameters(all->file, all->at);
  for (size_t i = 1; i < count; i++)
    if (count_parameters(all[i].file, all[i].at) != parameters) return false;
  return true;
}

static bool plan_name(const trait_table *traits, kept_kernels kept, declaration *all,
                      size_t count) {
  if (traits->of_name[all->name] & (IS_MACRO | IS_USED_AS_VALUE)) return false;
  if (!are_equally_long(all, count)) return false;
  for (size_t i = 0; i < count; i++)
    if (!can_rewrite(traits, kept, &all[i])) return false;
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && all[end].key == all[first].key) end++;
    if (!place_default(all + first, end - first, kept)) return false;
  }
  // Specialisations alone belong to a template that is declared out of sight.
  for (size_t i = 0; i < count; i++)
    if (all[i].gets_default) return true;
  return false;
}

static void rewrite(arena *memory, const declaration *each, edit_list *edits) {
  const token *tokens = each->file->tokens.at;
  uint32_t open = each->at->parameters, last = partner_of(each->file, open) - 1;
  const char *added = each->gets_default ? ", mgpu_part mgpu_ = {}" : ", mgpu_part mgpu_";
  const char *alone = added + 2;
  if (last == open + 1 && tokens[last].name == NAME_VOID)
    replace(memory, edits, &tokens[last], alone);
  else
    insert_after(memory, edits, &tokens[last], last == open ? alone : added);
  if (is_definition(each))
    insert_after(memory, edits, &tokens[each->at->end], " MGPU_OFFSET_BLOCKS(mgpu_);");
}

static int compare_declarations(const void *left, const void *right) {
  const declaration *one = left, *two = right;
  if (one->name != two->name) return one->name < two->name ? -1 : 1;
  return (one->key > two->key) - (one->key < two->key);
}

size_t rewrite_kernels(const trait_table *traits, kept_kernels kept, edit_list *edits) {
  arena *memory = traits->whole->memory;
  ARRAY(declaration) all = {0};
  EACH(file, traits->whole->files) {
    EACH(each, (*file)->kernels) {
      declaration found = {*file, each, name_at(*file, each->name),
                           signature_key(traits, *file, each), false};
      APPEND(memory, all, found);
    }
  }
  if (kept == KEEP_ALL || traits->hides_grid || !all.count) return 0;
  qsort(all.at, all.count, sizeof *all.at, compare_declarations);
  size_t rewritten = 0;
  for (size_t first = 0, end = 0; first < all.count; first = end) {
    while (end < all.count && all.at[end].name == all.at[first].name) end++;
    if (!plan_name(traits, kept, all.at + first, end - first)) continue;
    for (const declaration *each = all.at + first; each < all.at + end; each++) {
      rewrite(memory, each, &edits[each->file->index]);
      rewritten += is_definition(each);
    }
  }
  return rewritten;
}
