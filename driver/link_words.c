#include "driver/link_words.h"
#include "driver/arguments.h"
#include "driver/hook/programs.h"

enum { MOST_RESPONSE_FILES = 256 };

static void expand(arena *memory, const strings *words, strings *expanded, int *files_read) {
  EACH(word, *words) {
    text contents = {0};
    if (**word == '@' && ++*files_read <= MOST_RESPONSE_FILES && is_regular_file(*word + 1) &&
        !read_file(memory, *word + 1, &contents)) {
      strings inner = split_words(memory, contents.at);
      expand(memory, &inner, expanded, files_read);
    } else {
      APPEND(memory, *expanded, *word);
    }
  }
}

strings expand_response_files(arena *memory, const strings *words) {
  strings expanded = {0};
  expand(memory, words, &expanded, &(int){0});
  return expanded;
}

bool has_any(const strings *words, const char *list) {
  EACH(word, *words) {
    if (is_one_of(*word, list)) return true;
  }
  return false;
}

void collect_values(arena *memory, const strings *words, const char *name, strings *values) {
  for (size_t i = 0; i < words->count; i++) {
    if (!starts_with(words->at[i], name)) continue;
    const char *joined = words->at[i] + strlen(name);
    if (*joined || i + 1 < words->count)
      APPEND(memory, *values, *joined ? joined : words->at[i + 1]);
  }
}

#define CUDA_LIBRARIES "@(cublas|cufft|curand|cusparse|cusolver|cudnn|culibos|cudart|cudadevrt)"

bool is_cuda_library(const char *word) {
  return is_named(word,
                  *word == '-' ? "-l" CUDA_LIBRARIES "*" : "lib" CUDA_LIBRARIES "*.@(a|so|so.*)");
}

// -lcudart, -l cudart, a path to the library, or any of these inside -Wl.
bool links_cudart(const strings *words) {
  EACH(word, *words) {
    if (strstr(*word, "-lcudart") || strstr(*word, "libcudart") ||
        is_one_of(*word, "cudart cudart_static"))
      return true;
  }
  return false;
}

bool links_runtime(const strings *words) {
  EACH(word, *words) {
    if (is_named(*word, "@(-lmgpu|libmgpu.a|libmgpu-*.so)")) return true;
  }
  return false;
}
