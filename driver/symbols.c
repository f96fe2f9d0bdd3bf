#include "driver/symbols.h"
#include <stdlib.h>
#include <string.h>

char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

static const char MANGLED_PART[] = "9mgpu_part";

static const char *demangled(arena *memory, const char *symbol) {
  char *name = starts_with(symbol, "_Z") ? __cxa_demangle(symbol, NULL, NULL, &(int){0}) : NULL;
  if (name) symbol = arena_copy(memory, name, strlen(name));
  free(name);
  return symbol;
}

const char *original_symbol(arena *memory, const char *symbol) {
  if (!ends_with(symbol, MANGLED_PART)) return NULL;
  const char *name = demangled(memory, symbol);
  bool is_only = ends_with(name, "(mgpu_part)");
  if (!is_only && !ends_with(name, ", mgpu_part)")) return NULL;
  int kept = (int)(strlen(symbol) - strlen(MANGLED_PART));
  return arena_format(memory, "%.*s%s", kept, symbol, is_only ? "v" : "");
}

const char *readable_name(arena *memory, const char *symbol) {
  const char *original = original_symbol(memory, symbol);
  return demangled(memory, original ? original : symbol);
}
