#include "codegen/scope.h"

// No real declaration has a longer head. The limit keeps the time linear on any input.
enum { MOST_HEAD_TOKENS = 2048 };

uint32_t previous_in_code(const source *file, uint32_t at) {
  for (at--; kind_at(file, at) == TOKEN_END_OF_DIRECTIVE;) at = partner_of(file, at) - 1;
  return at;
}

uint32_t start_of_declaration(const source *file, uint32_t at) {
  for (int count = 0; count < MOST_HEAD_TOKENS; count++) {
    uint32_t before = previous_in_code(file, at);
    int kind = kind_at(file, before);
    if (!before || kind == ';' || kind == '{' || kind == '}') break;
    at = before;
  }
  return at;
}

bool is_c_linkage(const source *file, uint32_t at) {
  return name_at(file, at) == NAME_EXTERN && kind_at(file, at + 1) == TOKEN_LITERAL;
}

bool opens_namespace(const source *file, uint32_t at) {
  if (kind_at(file, at) != '{') return false;
  uint32_t before = previous_in_code(file, at);
  if (before && is_c_linkage(file, before - 1)) return true;
  for (int count = 0; count < MOST_HEAD_TOKENS && name_at(file, before) != NAME_NAMESPACE;
       count++) {
    if (kind_at(file, before) != TOKEN_NAME && kind_at(file, before) != TOKEN_SCOPE) break;
    before--;
  }
  return name_at(file, before) == NAME_NAMESPACE;
}

bool is_at_namespace_scope(const source *file, uint32_t at) {
  while ((at = parent_of(file, at)))
    if (!opens_namespace(file, at)) return false;
  return true;
}

bool is_in_device_function(const source *file, uint32_t at) {
  while ((at = parent_of(file, at))) {
    if (kind_at(file, at) != '{' || file->places[at].in_directive) continue;
    for (uint32_t head = start_of_declaration(file, at); head < at; head++)
      if (is_between(name_at(file, head), NAME_GLOBAL, NAME_DEVICE)) return true;
  }
  return false;
}

static bool always_precedes_in_file(const source *file, uint32_t at, uint32_t later) {
  uint32_t branch = file->places[later].branch;
  while (branch > file->places[at].branch) branch = file->places[branch].branch;
  return at < later && branch == file->places[at].branch;
}

bool always_precedes(const source *file, uint32_t at, const source *later_file, uint32_t later) {
  // A file is numbered after its includer, so this climbs to the file that includes both.
  while (file && later_file && file != later_file) {
    if (file->index < later_file->index) {
      later = later_file->included_at;
      later_file = later_file->includer;
    } else {
      if (file->places[at].branch) return false;
      at = file->included_at;
      file = file->includer;
    }
  }
  return file && later_file && always_precedes_in_file(file, at, later);
}
