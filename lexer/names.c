#include "lexer/names.h"
#include <string.h>

static uint32_t hash_of(const char *bytes, size_t length) {
  uint32_t hash = 2166136261U;
  for (size_t i = 0; i < length; i++) hash = (hash ^ (unsigned char)bytes[i]) * 16777619U;
  return hash ^ hash >> 15;
}

// The slot that holds this spelling, or the empty one where it belongs.
static name_id *slot_of(const name_table *names, spelling wanted) {
  for (size_t i = wanted.hash;; i++) {
    name_id *slot = &names->slots[i & (names->slot_count - 1)];
    const spelling *held = &names->spellings.at[*slot];
    if (!*slot || (held->hash == wanted.hash && held->length == wanted.length &&
                   !memcmp(held->bytes, wanted.bytes, wanted.length)))
      return slot;
  }
}

static void resize(name_table *names, size_t slot_count) {
  names->slot_count = slot_count;
  names->slots = arena_allocate(names->memory, slot_count * sizeof *names->slots);
  for (name_id name = 1; name < names->spellings.count; name++)
    *slot_of(names, names->spellings.at[name]) = name;
}

name_id names_intern(name_table *names, const char *bytes, size_t length) {
  if (2 * names->spellings.count > names->slot_count) resize(names, 4 * names->slot_count);
  spelling wanted = {bytes, (uint32_t)length, hash_of(bytes, length)};
  name_id *slot = slot_of(names, wanted);
  if (!*slot) {
    *slot = (name_id)names->spellings.count;
    APPEND(names->memory, names->spellings, wanted);
  }
  return *slot;
}

void names_start(name_table *names, arena *memory) {
#define NAME_SPELLING(constant, spelling) spelling,
  static const char *const known[] = {KNOWN_NAMES(NAME_SPELLING)};
  *names = (name_table){.memory = memory};
  APPEND(memory, names->spellings, (spelling){"", 0, 0});
  resize(names, 4096);
  for (size_t i = 0; i < COUNT(known); i++) names_intern(names, known[i], strlen(known[i]));
}

name_id names_find(const name_table *names, const char *string) {
  size_t length = strlen(string);
  return *slot_of(names, (spelling){string, (uint32_t)length, hash_of(string, length)});
}
