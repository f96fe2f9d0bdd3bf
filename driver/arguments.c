#include "driver/arguments.h"
#include "driver/hook/programs.h"
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_OPTIONS_FILES = 256 };

typedef struct {
  option kind;
  bool takes_value;
  const char *names;
} option_group;

static const option_group OPTIONS[] = {
    {OPTION_OUTPUT, true, "-o --output-file"},
    {OPTION_OUTPUT_FOLDER, true, "-odir --output-directory"},
    {OPTION_LANGUAGE, true, "-x --x"},
    {OPTION_INCLUDE, true, "-I --include-path"},
    {OPTION_SYSTEM_INCLUDE, true, "-isystem --system-include"},
    {OPTION_PREINCLUDE, true, "-include --pre-include"},
    {OPTION_DEFINE, true, "-D --define-macro"},
    {OPTION_FILE, true, "-optf --options-file"},
    {OPTION_STANDARD, true, "-std --std"},
    {OPTION_ARCHITECTURE, true, "-arch --gpu-architecture"},
    {OPTION_CODE, true, "-code --gpu-code -gencode --generate-code"},
    {OPTION_LTO, false, "-dlto --dlink-time-opt -lto --lto"},
    {OPTION_RELOCATABLE, true, "-rdc --relocatable-device-code"},
    {OPTION_ENTRIES, true, "-e --entries"},
    {OPTION_DEPENDENCIES, false,
     "-MD --generate-dependencies-with-compile "
     "-MMD --generate-nonsystem-dependencies-with-compile"},
    {OPTION_DEPENDENCY_FILE, true, "-MF --dependency-output"},
    {OPTION_KEEP, false, "-keep --keep -save-temps --save-temps -objtemp --objdir-as-tempdir"},
    {OPTION_DRY_RUN, false, "-dryrun --dryrun -clean --clean-targets"},
    {OPTION_COMPILE, false, "-c --compile -dw --device-w"},
    {OPTION_COMPILE_RELOCATABLE, false, "-dc --device-c"},
    {OPTION_LINK, false, "-link --link -run --run"},
    {OPTION_ARCHIVE, false, "-lib --lib"},
    {OPTION_OTHER_PRODUCT, false,
     "-cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -optix-ir --optix-ir -ltoir --ltoir "
     "-E --preprocess -M --generate-dependencies -MM --generate-nonsystem-dependencies "
     "-dlink --device-link -r --relocatable-link -fdevice-syntax-only --fdevice-syntax-only"},
    {OPTION_QUERY, false,
     "-h --help -V --version -code-ls --list-gpu-code -arch-ls --list-gpu-arch"},
    {OPTION_OTHER, true,
     "-l --library -L --library-path -U --undefine-macro -O --optimize -m --machine -t --threads "
     "-cudart --cudart -ccbin --compiler-bindir -arbin --archiver-binary -cudadevrt --cudadevrt "
     "-ldir --libdevice-directory -target-dir --target-directory -opt-info --optimization-info "
     "-Ofc --Ofast-compile -dopt --dopt -ftemplate-backtrace-limit --ftemplate-backtrace-limit "
     "-ftemplate-depth --ftemplate-depth -Xlinker --linker-options -Xarchive --archive-options "
     "-Xptxas --ptxas-options -Xnvlink --nvlink-options -Xcudafe --cudafe-options -Xcicc "
     "-Xcompiler --compiler-options "
     "-Xfatbin --fatbin-options -static-global-template-stub --static-global-template-stub "
     "-device-entity-has-hidden-visibility --device-entity-has-hidden-visibility "
     "-split-compile --split-compile -split-compile-extended --split-compile-extended "
     "-fdevice-time-trace --fdevice-time-trace -keep-dir --keep-dir -time --time "
     "-run-args --run-args -idp --input-drive-prefix -ddp --dependency-drive-prefix "
     "-dp --drive-prefix -MT --dependency-target-name -maxrregcount --maxrregcount -ftz --ftz "
     "-prec-div --prec-div -prec-sqrt --prec-sqrt -fmad --fmad -default-stream --default-stream "
     "-Werror --Werror -diag-error --diag-error -diag-suppress --diag-suppress "
     "-diag-warn --diag-warn -hls --host-linker-script -brief-diag --brief-diagnostics "
     "-jtd --jump-table-density -device-stack-protector --device-stack-protector "
     "-compress-mode --compress-mode -frandom-seed --frandom-seed -sanitize --sanitize"},
    // Those that would pass for a letter joined to its value, and the commonest.
    {OPTION_OTHER, false,
     "-lineinfo --generate-line-info -g --debug -shared --shared -G --device-debug "
     "-w --disable-warnings -v --verbose -MP --generate-dependency-targets "
     "-use_fast_math --use_fast_math -extended-lambda --extended-lambda -expt-extended-lambda "
     "--expt-extended-lambda -expt-relaxed-constexpr --expt-relaxed-constexpr"},
};

static const option_group *find_option(const char *name) {
  for (size_t i = 0; i < COUNT(OPTIONS); i++)
    if (is_one_of(name, OPTIONS[i].names)) return &OPTIONS[i];
  return NULL;
}

// -name, -name value, -name=value, or one letter joined to its value.
static argument read_argument(arena *memory, const char *word, const char *next) {
  argument read = {.kind = OPTION_INPUT, .value = word, .words = {word}};
  if (word[0] != '-' || !word[1]) return read;
  const char *name = arena_copy(memory, word, strcspn(word, "="));
  const char *joined = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
  const option_group *group = find_option(name);
  if (!group && (group = find_option(arena_copy(memory, word, 2)))) joined = word + 2;
  read.kind = group && (group->takes_value || !joined) ? group->kind : OPTION_UNKNOWN;
  read.value = joined ? joined : "";
  if (group && group->takes_value && !joined) read.value = read.words[1] = next;
  return read;
}

strings split_words(arena *memory, const char *line) {
  strings words = {0};
  for (;;) {
    while (isspace((unsigned char)*line)) line++;
    if (!*line) return words;
    text word = {0};
    text_append_string(memory, &word, "");
    for (char quote = 0; *line && (quote || !isspace((unsigned char)*line)); line++) {
      if (*line == '\\' && line[1])
        text_append(memory, &word, ++line, 1);
      else if (*line == '"')
        quote ^= 1;
      else
        text_append(memory, &word, line, 1);
    }
    APPEND(memory, words, word.at);
  }
}

// Items are separated by commas that have no backslash before them.
static void append_items(arena *memory, strings *items, const char *list) {
  while (list && *list) {
    size_t length = 0;
    while (list[length] && list[length] != ',')
      length += list[length] == '\\' && list[length + 1] ? 2 : 1;
    if (length) APPEND(memory, *items, arena_copy(memory, list, length));
    list += length + (list[length] == ',');
  }
}

typedef struct {
  arena *memory;
  arguments read;
  int files_read;
} reader;

static void read_words(reader *state, const strings *words, bool is_indirect);

static void read_text(reader *state, const char *line) {
  strings words = split_words(state->memory, line ? line : "");
  read_words(state, &words, true);
}

static void read_options_files(reader *state, const char *list) {
  strings paths = {0};
  append_items(state->memory, &paths, list);
  EACH(path, paths) {
    text contents = {0};
    if (++state->files_read > MOST_OPTIONS_FILES || read_file(state->memory, *path, &contents))
      state->read.is_incomplete = true;
    else
      read_text(state, contents.at);
  }
}

static void read_words(reader *state, const strings *words, bool is_indirect) {
  for (size_t i = 0; i < words->count; i++) {
    const char *next = i + 1 < words->count ? words->at[i + 1] : NULL;
    argument read = read_argument(state->memory, words->at[i], next);
    read.is_indirect = is_indirect;
    i += read.words[1] != NULL;
    state->read.is_incomplete |= !read.value;
    APPEND(state->memory, state->read.all, read);
    if (read.kind == OPTION_FILE) read_options_files(state, read.value);
  }
}

size_t count_programs(const strings *command) {
  return is_cache(command->at[0]) && command->count > 1 ? 2 : 1;
}

arguments read_arguments(arena *memory, const strings *words, bool with_environment) {
  reader state = {.memory = memory};
  if (with_environment) read_text(&state, getenv("NVCC_PREPEND_FLAGS"));
  read_words(&state, words, false);
  if (with_environment) read_text(&state, getenv("NVCC_APPEND_FLAGS"));
  return state.read;
}

const argument *last_option(const arguments *given, option kind) {
  for (size_t i = given->all.count; i--;)
    if (given->all.at[i].kind == kind) return &given->all.at[i];
  return NULL;
}

const char *value_of(const arguments *given, option kind, const char *otherwise) {
  const argument *last = last_option(given, kind);
  return last && last->value ? last->value : otherwise;
}

strings values_of(arena *memory, const arguments *given, option kind) {
  strings values = {0};
  EACH(each, given->all) {
    if (each->kind == kind) append_items(memory, &values, each->value);
  }
  return values;
}

preprocessor_flags preprocessor_flags_of(arena *memory, const arguments *given) {
  return (preprocessor_flags){.folders = values_of(memory, given, OPTION_INCLUDE),
                              .preincludes = values_of(memory, given, OPTION_PREINCLUDE),
                              .definitions = values_of(memory, given, OPTION_DEFINE)};
}

bool is_relocatable(const arguments *given) {
  return last_option(given, OPTION_COMPILE_RELOCATABLE) ||
         !strcmp(value_of(given, OPTION_RELOCATABLE, ""), "true");
}

bool stops_at_objects(const arguments *given) {
  return last_option(given, OPTION_COMPILE) || last_option(given, OPTION_COMPILE_RELOCATABLE);
}

bool chooses_product(const argument *each) {
  return is_between(each->kind, OPTION_COMPILE, OPTION_QUERY);
}

bool is_cuda_source(const arguments *given, const argument *each) {
  if (each->kind != OPTION_INPUT) return false;
  const char *language = value_of(given, OPTION_LANGUAGE, NULL);
  return language ? !strcmp(language, "cu") : has_extension(each->value, ".cu");
}

bool check_inputs(const arguments *given, const char *command) {
  EACH(each, given->all) {
    if (each->kind != OPTION_INPUT || !access(each->value, R_OK)) continue;
    if (each == given->all.at || each[-1].kind != OPTION_UNKNOWN)
      return report_error(false, "%s: %s", each->value, strerror(errno));
    return report_error(false, "%s is not a file, nor is %s known to take a value", each->value,
                        each[-1].words[0]);
  }
  return last_option(given, OPTION_INPUT) ||
         report_error(false, "%s needs a source file: see cu2mgpu --help", command);
}

void pass_on(arena *memory, strings *command, const argument *each) {
  for (int i = 0; i < 2 && each->words[i] && !each->is_indirect; i++)
    APPEND(memory, *command, each->words[i]);
}

void pass_on_compile_options(arena *memory, strings *command, const arguments *given) {
  EACH(each, given->all) {
    bool makes_object = each->kind == OPTION_COMPILE || each->kind == OPTION_COMPILE_RELOCATABLE;
    bool names_file = each->kind == OPTION_INPUT || each->kind == OPTION_OUTPUT;
    if (makes_object || !(names_file || chooses_product(each))) pass_on(memory, command, each);
  }
  if (!stops_at_objects(given)) APPEND(memory, *command, "-c");
}
