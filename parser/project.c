#include "parser/project.h"
#include <string.h>
#include <sys/stat.h>

typedef struct {
  project *out;
  const strings *folders;
  bool *is_foreign; // for each folder: it is the system's or the toolkit's
  name_table identities;
  ARRAY(source *) by_identity;
  const char *error;
} reader;

static source *add_source(reader *state, const char *path, text contents) {
  project *out = state->out;
  source *file = arena_allocate(out->memory, sizeof *file);
  *file = (source){
      .path = path, .bytes = contents.at, .length = contents.count, .index = out->files.count};
  APPEND(out->memory, out->files, file);
  state->error = source_parse(file, &out->names);
  return state->error ? NULL : file;
}

static source *load(reader *state, const char *path) {
  arena *memory = state->out->memory;
  text contents = {0};
  const char *problem = read_file(memory, path, &contents);
  if (!problem && contents.count && memchr(contents.at, '\0', contents.count))
    problem = "not text in UTF-8 or an 8-bit encoding";
  if (!problem) return add_source(state, path, contents);
  state->error = arena_format(memory, "%s: %s", path, problem);
  return NULL;
}

// The slot of a file, whatever path leads to it.
static source **slot_of(reader *state, const struct stat *status) {
  arena *memory = state->out->memory;
  const char *key =
      arena_format(memory, "%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
  name_id identity = names_intern(&state->identities, key, strlen(key));
  while (state->by_identity.count <= identity) APPEND(memory, state->by_identity, NULL);
  return &state->by_identity.at[identity];
}

static bool is_foreign_folder(arena *memory, const char *folder) {
  static const char *const signs[] = {"cuda_runtime_api.h", "cuda/std/version"};
  for (size_t i = 0; i < COUNT(signs); i++)
    if (is_regular_file(path_in(memory, folder, signs[i]))) return true;
  return is_same_file(folder, "/usr/include") || is_same_file(folder, "/usr/local/include");
}

static const char *search_folders(const reader *state, const char *name) {
  for (size_t i = 0; i < state->folders->count; i++) {
    const char *path = path_in(state->out->memory, state->folders->at[i], name);
    if (is_regular_file(path)) return state->is_foreign[i] ? NULL : path;
  }
  return NULL;
}

static const char *find_header(const reader *state, const source *file, include *wanted) {
  arena *memory = state->out->memory;
  const token *header = &file->tokens.at[wanted->header];
  const char *spelled = file->bytes + header->begin;
  const char *name = arena_copy(memory, spelled + 1, header->end - header->begin - 2);
  if (*name == '/') return is_regular_file(name) ? name : NULL;
  const char *sibling = path_in(memory, folder_of(memory, file->path), name);
  wanted->is_sibling = *spelled == '"' && is_regular_file(sibling);
  return wanted->is_sibling ? sibling : search_folders(state, name);
}

static source *visit(reader *state, const char *path, source *includer, uint32_t at, int depth) {
  arena *memory = state->out->memory;
  struct stat status = {0};
  source *file = stat(path, &status) ? NULL : *slot_of(state, &status);
  if (file) {
    // Through a link in another folder it has other siblings, and one copy cannot serve both.
    file->is_anchored |= !is_same_file(folder_of(memory, path), folder_of(memory, file->path));
    file->times_included++;
    return file;
  }
  if (depth > MOST_INCLUDE_DEPTH) {
    const char *problem = arena_format(memory, "#include nested more than %d deep", depth - 1);
    state->error = source_error(includer, memory, at, problem);
    return NULL;
  }
  if (!(file = load(state, path))) return NULL;
  *slot_of(state, &status) = file;
  file->includer = includer;
  file->included_at = at;
  file->times_included = 1;
  EACH(each, file->includes) {
    const char *found = find_header(state, file, each);
    if (found && !(each->file = visit(state, found, file, each->header, depth + 1))) return NULL;
  }
  return file;
}

// -D as the directives that it stands for, so that its macros are known like any other.
static bool add_definitions(reader *state, const strings *definitions) {
  arena *memory = state->out->memory;
  text contents = {0};
  EACH(each, *definitions) {
    char *line = arena_format(memory, "#define %s\n", *each);
    char *equals = strchr(line, '=');
    if (equals) *equals = ' ';
    text_append_string(memory, &contents, line);
  }
  text_append(memory, &contents, "", 1); // the lexer needs a second NUL
  contents.count--;
  return add_source(state, "<command line>", contents) != NULL;
}

// The compiler reads these where they lie, with all that they include.
static bool add_preincludes(reader *state, const strings *names) {
  EACH(name, *names) {
    const char *path = is_regular_file(*name) ? *name : search_folders(state, *name);
    if (path && !visit(state, path, NULL, 0, 0)) return false;
  }
  EACH(file, state->out->files) {
    (*file)->is_anchored = true;
  }
  return true;
}

const char *project_read(project *out, arena *memory, const char *path,
                         const preprocessor_flags *flags) {
  *out = (project){.memory = memory};
  reader state = {.out = out, .folders = &flags->folders};
  names_start(&out->names, memory);
  names_start(&state.identities, memory);
  state.is_foreign = arena_allocate(memory, flags->folders.count * sizeof *state.is_foreign);
  for (size_t i = 0; i < flags->folders.count; i++)
    state.is_foreign[i] = is_foreign_folder(memory, flags->folders.at[i]);
  if (add_definitions(&state, &flags->definitions) && add_preincludes(&state, &flags->preincludes))
    out->main = visit(&state, path, NULL, 0, 0);
  return state.error;
}
