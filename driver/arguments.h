// nvcc's command line, read as nvcc reads it: with its options files and NVCC_*_FLAGS.
//
// Reading changes nothing. Each argument remembers its words, so that a command made from some of
// them passes on exactly what the user wrote, options that we do not know included.
#pragma once
#include "driver/tool.h"
#include "parser/project.h"

typedef enum {
  OPTION_UNKNOWN,
  OPTION_OTHER,
  OPTION_INPUT,
  OPTION_OUTPUT,
  OPTION_OUTPUT_FOLDER,
  OPTION_LANGUAGE,
  OPTION_INCLUDE,
  OPTION_SYSTEM_INCLUDE,
  OPTION_PREINCLUDE,
  OPTION_DEFINE,
  OPTION_FILE,
  OPTION_STANDARD,
  OPTION_ARCHITECTURE,
  OPTION_CODE,
  OPTION_LTO,
  OPTION_ENTRIES,
  OPTION_RELOCATABLE,
  OPTION_DEPENDENCIES,
  OPTION_DEPENDENCY_FILE,
  OPTION_KEEP,
  OPTION_DRY_RUN,
  // What to make. The default is a program.
  OPTION_COMPILE,
  OPTION_COMPILE_RELOCATABLE,
  OPTION_LINK,
  OPTION_ARCHIVE,
  OPTION_OTHER_PRODUCT, // PTX, preprocessed text, a device link and so on
  OPTION_QUERY,         // --version and the like
} option;

typedef struct {
  option kind;
  const char *value;    // "" if it takes none, NULL if one is missing
  const char *words[2]; // the second may be NULL
  bool is_indirect;     // from an options file or the environment, so we cannot take it away
} argument;

typedef struct {
  ARRAY(argument) all;
  bool is_incomplete; // an options file or a value could not be read
} arguments;

// How many words of a command come before its arguments: the compiler, and a cache such as ccache.
size_t count_programs(const strings *command);

arguments read_arguments(arena *memory, const strings *words, bool with_environment);

const argument *last_option(const arguments *given, option kind);
const char *value_of(const arguments *given, option kind, const char *otherwise);

// Every value of an option that takes lists separated by commas.
strings values_of(arena *memory, const arguments *given, option kind);
preprocessor_flags preprocessor_flags_of(arena *memory, const arguments *given);

bool is_relocatable(const arguments *given);
bool stops_at_objects(const arguments *given);
bool chooses_product(const argument *each);
bool is_cuda_source(const arguments *given, const argument *each);

// Whether there are inputs, and all can be read. If not, says so for the command of that name.
bool check_inputs(const arguments *given, const char *command);

// Appends the argument's words, unless nvcc will find them by itself.
void pass_on(arena *memory, strings *command, const argument *each);

// The same for all that a compile of one source to an object needs, except its source and -o.
void pass_on_compile_options(arena *memory, strings *command, const arguments *given);

// Splits the text of an options file at white space, honouring quotes and backslashes.
strings split_words(arena *memory, const char *line);
