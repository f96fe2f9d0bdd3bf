// The meanings of PTX's words: opcodes, modifiers, attributes and special registers.
#include "runtime/ptx/reader.h"
#include <string.h>

static const char *const type_names[PTX_TYPE_COUNT] = {
    "",
#define TYPE(NAME, text, bytes, family) text,
#include "runtime/ptx/names.def"
};

static const char *const modifier_names[PTX_MODIFIER_COUNT] = {
    "",
#define MODIFIER(NAME, text) text,
#include "runtime/ptx/names.def"
};

static const char *const space_names[] = {"", "global", "const", "shared", "local", "param"};
static const char *const linkage_names[] = {"", "extern", "weak", "visible"};
static const char *const cache_advice[] = {
    "",
    "L2::64B",
    "L2::256B",
    "L1::no_allocate",
    "L1::evict_normal",
    "L1::evict_unchanged",
    "L1::evict_first",
    "L1::evict_last",
    "L2::evict_normal",
    "L2::evict_unchanged",
    "L2::evict_first",
    "L2::evict_last",
};

bool span_is(ptx_span span, const char *text) {
  for (const char *at = span.begin; at < span.end; at++, text++)
    if (*at != *text) return false;
  return !*text;
}

ptx_span span_of(const char *text) {
  return (ptx_span){text, text + strlen(text)};
}

// Entry 0 of each table stands for none.
static unsigned find(ptx_span word, const char *const *names, size_t count) {
  for (unsigned i = 1; i < count; i++)
    if (span_is(word, names[i])) return i;
  return 0;
}
#define FIND(word, names) find(word, names, sizeof(names) / sizeof *(names))

static ptx_space space_named(ptx_span word) {
  if (span_is(word, "shared::cta")) return PTX_SHARED;
  if (span_is(word, "param::entry") || span_is(word, "param::func")) return PTX_PARAM;
  return FIND(word, space_names);
}

static uint32_t vector_named(ptx_span word) {
  return span_is(word, "v2") ? 2 : span_is(word, "v4") ? 4 : span_is(word, "v8") ? 8 : 0;
}

void attributes_add(ptx_attributes *attributes, ptx_span dotted) {
  ptx_span word = {dotted.begin + 1, dotted.end};
  ptx_type type = FIND(word, type_names);
  ptx_linkage linkage = span_is(word, "common") ? LINKAGE_WEAK : FIND(word, linkage_names);
  ptx_space space = space_named(word);
  if (type)
    attributes->type = type;
  else if (linkage)
    attributes->linkage = linkage;
  else if (space)
    attributes->space = attributes->is_pointer ? attributes->space : space;
  else if (vector_named(word))
    attributes->vector = vector_named(word);
  else if (span_is(word, "reg"))
    attributes->is_register = true;
  else if (span_is(word, "ptr"))
    attributes->is_pointer = true;
  else if (span_is(word, "managed"))
    attributes->managed = true;
  else
    attributes->unknown = dotted;
}

static bool add_type(ptx_instruction *instruction, ptx_type type) {
  for (int i = 0; i < PTX_MAX_TYPES; i++)
    if (!instruction->types[i]) {
      instruction->types[i] = type;
      return true;
    }
  return false;
}

static bool is_copy(const ptx_instruction *instruction) {
  return instruction->opcode == PTX_OP_CP || instruction->opcode == PTX_OP_CP_BULK;
}

static bool add_space(ptx_instruction *instruction, ptx_space space) {
  if (!instruction->space)
    instruction->space = space;
  else if (!instruction->source_space && is_copy(instruction))
    instruction->source_space = space;
  else
    return false;
  return true;
}

static ptx_modifier as_comparison(ptx_modifier modifier) {
  switch (modifier) {
  case PTX_MOD_LO: return PTX_MOD_LT;
  case PTX_MOD_LS: return PTX_MOD_LE;
  case PTX_MOD_HI: return PTX_MOD_GT;
  case PTX_MOD_HS: return PTX_MOD_GE;
  default: return modifier;
  }
}

static bool add_modifier(ptx_instruction *instruction, ptx_modifier modifier) {
  if (instruction->opcode == PTX_OP_SET || instruction->opcode == PTX_OP_SETP)
    modifier = as_comparison(modifier);
  instruction->modifiers[modifier / 64] |= UINT64_C(1) << (modifier % 64);
  ptx_modifier *group = modifier <= PTX_MOD_UNORDERED ? &instruction->comparison
                        : modifier <= PTX_MOD_POPC    ? &instruction->operation
                        : modifier <= PTX_MOD_RPI     ? &instruction->rounding
                                                      : NULL;
  if (!group) return true;
  if (*group) return false;
  *group = modifier;
  return true;
}

static bool add_word(ptx_instruction *instruction, ptx_span word) {
  ptx_type type = FIND(word, type_names);
  if (type) return add_type(instruction, type);
  if (instruction->opcode == PTX_OP_CP && span_is(word, "bulk")) {
    instruction->opcode = PTX_OP_CP_BULK;
    return true;
  }
  ptx_space space = space_named(word);
  // Only mapa, which is unknown, gives an address in another block's shared memory.
  if (span_is(word, "shared::cluster") &&
      (instruction->opcode == PTX_OP_CP_BULK || instruction->opcode == PTX_OP_ISSPACEP))
    space = PTX_SHARED;
  if (space) return add_space(instruction, space);
  if (vector_named(word)) {
    instruction->vector = vector_named(word);
    return true;
  }
  ptx_modifier modifier = FIND(word, modifier_names);
  if (!modifier && FIND(word, cache_advice)) modifier = PTX_MOD_CACHE_ADVICE;
  return modifier && add_modifier(instruction, modifier);
}

static const char *next_dot(const char *from, const char *end) {
  const char *dot = memchr(from, '.', (size_t)(end - from));
  return dot ? dot : end;
}

void mnemonic_add(ptx_reader *reader, ptx_span words) {
  ptx_instruction *instruction = &reader->instruction;
  instruction->mnemonic.end = words.end;
  for (const char *dot = words.begin, *end; dot < words.end; dot = end) {
    end = next_dot(dot + 1, words.end);
    if (!add_word(instruction, (ptx_span){dot + 1, end}) && !instruction->unknown)
      instruction->unknown = reader_keep_text(reader, (ptx_span){dot, end});
  }
}

void mnemonic_begin(ptx_reader *reader, ptx_span word) {
  ptx_instruction *instruction = &reader->instruction;
  ptx_span name = {word.begin, next_dot(word.begin, word.end)};
  for (ptx_opcode opcode = 1; opcode < PTX_OPCODE_COUNT && !instruction->opcode; opcode++)
    if (span_is(name, ptx_opcode_name(opcode))) instruction->opcode = opcode;
  if (!instruction->opcode) instruction->unknown = reader_keep_text(reader, name);
  instruction->vector = 1;
  instruction->mnemonic = word;
  mnemonic_add(reader, (ptx_span){name.end, word.end});
}

bool special_named(ptx_span name, ptx_operand *operand) {
  ptx_span stem = {name.begin, next_dot(name.begin, name.end)}, suffix = {stem.end, name.end};
  int axis = span_is(suffix, ".x") ? 0 : span_is(suffix, ".y") ? 1 : span_is(suffix, ".z") ? 2 : -1;
  for (ptx_special special = 0; special < PTX_SPECIAL_COUNT; special++) {
    if (!span_is(stem, ptx_special_name(special))) continue;
    bool has_axis = special <= PTX_SPECIAL_NCTAID;
    if (has_axis ? axis < 0 : !span_is(suffix, "")) return false;
    *operand = (ptx_operand){.kind = PTX_SPECIAL, .index = special, .value = has_axis ? axis : 0};
    return true;
  }
  return false;
}
