#include "codegen/translate.h"
#include "codegen/calls.h"
#include <string.h>

typedef struct {
  project *whole;
  const translation_options *options;
  bool stays_beside; // the main file's copy is in its original's folder
  edit_list *edits;  // by file, as are the next
  bool *is_copied;
  const char **names; // of each copy, relative to the main file's
} plan;

// A file that is read where it lies includes originals, so those cannot change either.
static void anchor_headers(project *whole, bool all) {
  for (bool changed = true; changed;) {
    changed = false;
    EACH(file, whole->files) {
      EACH(each, (*file)->includes) {
        if (each->file && !each->file->is_anchored && (all || (*file)->is_anchored))
          changed = each->file->is_anchored = true;
      }
    }
  }
}

// Digraphs hide brackets from us. Our own names mean a second translation, or a clash.
static bool is_off_limits(const project *whole) {
  EACH(file, whole->files) {
    if ((*file)->is_obscure) return true;
  }
  return names_find(&whole->names, "mgpu_") || names_find(&whole->names, "mgpu_part") ||
         names_find(&whole->names, "MGPU_FOR_EACH_DEVICE") ||
         names_find(&whole->names, "MGPU_ALLOCATES");
}

static void make_edits(plan *state, translation *out, strings *preamble) {
  project *whole = state->whole;
  trait_table traits = find_traits(whole);
  const strings *renamed = state->options->renamed;
  const bool *has_alias = renamed ? find_aliases(&traits, renamed) : NULL;
  size_t calls = 0;
  out->rewritten_kernels = rewrite_kernels(&traits, state->options->kept, state->edits);
  EACH(file, whole->files) {
    edit_list *edits = &state->edits[(*file)->index];
    if ((*file)->is_anchored && *file != whole->main) continue;
    mark_allocations(&traits, *file, edits);
    wrap_launches(&traits, *file, edits);
    if (has_alias) calls += rename_calls(&traits, has_alias, *file, edits);
    state->is_copied[(*file)->index] = edits->count > 0;
    out->has_edits |= edits->count > 0;
  }
  APPEND(whole->memory, *preamble,
         arena_format(whole->memory, "#include %s", state->options->runtime_header));
  if (calls) APPEND(whole->memory, *preamble, "#include <mgpu_calls.h>");
}

// Whether the copy of this file would no longer find that header.
static bool loses_sight(const plan *state, const source *file, const include *header) {
  return header->is_sibling && !(file == state->whole->main && state->stays_beside);
}

static void choose_copies(plan *state) {
  state->is_copied[state->whole->main->index] = true;
  for (bool changed = true; changed;) {
    changed = false;
    EACH(file, state->whole->files) {
      EACH(each, (*file)->includes) {
        if (!each->file || each->file->is_anchored) continue;
        bool *outer = &state->is_copied[(*file)->index];
        bool *inner = &state->is_copied[each->file->index];
        if (*outer != *inner && (*inner || loses_sight(state, *file, each)))
          changed = *outer = *inner = true;
      }
    }
  }
}

// `name` with its extension replaced, and with nothing that #include could not spell.
static char *derived_name(arena *memory, const char *name, const char *ending) {
  char *derived = with_extension(memory, name, ending);
  for (char *byte = derived; (byte = strpbrk(byte, "\"\\\r\n?"));) *byte = '_';
  return derived;
}

// For app.mgpu.cu, the copy of grid.h is app.mgpu.headers/grid.mgpu.h: no other #include that
// looks beside a copy finds it by mistake.
static void name_copies(plan *state) {
  arena *memory = state->whole->memory;
  const char *main_name = base_name(state->options->output ? state->options->output : "");
  const char *folder = derived_name(memory, main_name, ".headers");
  name_table taken;
  names_start(&taken, memory);
  EACH(file, state->whole->files) {
    if (!state->is_copied[(*file)->index]) continue;
    const char *name = base_name((*file)->path), *dot = strrchr(name, '.');
    const char *ending = arena_format(memory, ".mgpu%s", dot ? dot : "");
    if (names_find(&taken, derived_name(memory, name, ending)))
      ending = arena_format(memory, ".mgpu%zu%s", (*file)->index, dot ? dot : "");
    name = derived_name(memory, name, ending);
    if (*file != state->whole->main) names_intern(&taken, name, strlen(name));
    state->names[(*file)->index] =
        *file == state->whole->main ? main_name : arena_format(memory, "%s/%s", folder, name);
  }
}

static const char *path_to_copy(const plan *state, const source *from, const source *to) {
  const char *name = state->names[to->index];
  if (from == state->whole->main) return name;
  return to == state->whole->main ? arena_format(state->whole->memory, "../%s", name)
                                  : base_name(name);
}

static const char *absolute_path(arena *memory, const char *path) {
  return path_in(memory, resolved(memory, folder_of(memory, path)), base_name(path));
}

static const char *redirect_includes(plan *state, const source *file) {
  arena *memory = state->whole->memory;
  EACH(each, file->includes) {
    if (!each->file) continue;
    bool is_copied = state->is_copied[each->file->index] && state->options->output;
    if (!is_copied && !loses_sight(state, file, each)) continue;
    const char *path =
        is_copied ? path_to_copy(state, file, each->file) : absolute_path(memory, each->file->path);
    if (strpbrk(path, "\"\r\n"))
      return source_error(file, memory, each->header, "#include cannot spell this header's path");
    replace(memory, &state->edits[file->index], &file->tokens.at[each->header],
            arena_format(memory, "\"%s\"", path));
  }
  return NULL;
}

static const char *add_copy(plan *state, const source *file, const strings *preamble,
                            translation *out) {
  arena *memory = state->whole->memory;
  const char *error = redirect_includes(state, file), *output = state->options->output;
  translated_file copy = {
      file, NULL, splice_edits(memory, file, &state->edits[file->index], preamble, file->path)};
  if (output)
    copy.path = arena_format(memory, "%s%s", folder_of(memory, output), state->names[file->index]);
  APPEND(memory, out->files, copy);
  return error;
}

// Each has the preamble, since a flag that we do not know may have it read before the main file.
static void add_stand_ins(plan *state, const strings *preamble, translation *out) {
  arena *memory = state->whole->memory;
  EACH(each, state->whole->files) {
    const source *file = *each;
    if (file == state->whole->main || state->is_copied[file->index])
      APPEND(memory, out->files,
             (translated_file){
                 file, file->path,
                 splice_edits(memory, file, &state->edits[file->index], preamble, NULL)});
  }
}

const char *translate(project *whole, const translation_options *options, translation *out) {
  arena *memory = whole->memory;
  size_t count = whole->files.count;
  plan state = {.whole = whole,
                .options = options,
                .stays_beside =
                    !options->output || is_same_file(folder_of(memory, options->output),
                                                     folder_of(memory, whole->main->path)),
                .edits = arena_allocate(memory, count * sizeof *state.edits),
                .is_copied = arena_allocate(memory, count * sizeof *state.is_copied),
                .names = arena_allocate(memory, count * sizeof *state.names)};
  anchor_headers(whole, !options->output && !options->stands_in);
  *out = (translation){0};
  strings preamble = {0};
  if (!is_off_limits(whole)) make_edits(&state, out, &preamble);
  if (options->stands_in) {
    add_stand_ins(&state, &preamble, out);
    return NULL;
  }
  choose_copies(&state);
  name_copies(&state);
  const char *error = add_copy(&state, whole->main, &preamble, out);
  EACH(file, whole->files) {
    if (!error && *file != whole->main && state.is_copied[(*file)->index])
      error = add_copy(&state, *file, &(strings){0}, out);
  }
  return error;
}
