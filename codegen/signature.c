#include "codegen/signature.h"
#include "codegen/scope.h"

static uint64_t mix(uint64_t key, uint64_t value) {
  key = (key ^ value) * 0x9E3779B97F4A7C15U;
  return key ^ key >> 29;
}

static uint64_t mix_token(uint64_t key, const source *file, uint32_t at) {
  const token *each = &file->tokens.at[at];
  if (each->name) return mix(key, 256 + (each->name == NAME_CLASS ? NAME_TYPENAME : each->name));
  for (uint32_t i = each->begin; i < each->end; i++) key = mix(key, (unsigned char)file->bytes[i]);
  return key;
}

// Innermost first, so that `a::b {` and `a { namespace b {` agree.
static uint64_t mix_namespaces(uint64_t key, const source *file, uint32_t at) {
  for (; file; at = file->included_at, file = file->includer)
    for (uint32_t open = parent_of(file, at); open; open = parent_of(file, open)) {
      uint32_t word = previous_in_code(file, open);
      if (name_at(file, word) == NAME_NAMESPACE) key = mix_token(key, file, word);
      for (; name_at(file, word) >= FIRST_UNKNOWN_NAME; word -= 2) {
        key = mix_token(key, file, word);
        if (kind_at(file, word - 1) != TOKEN_SCOPE) break;
      }
    }
  return key;
}

static uint64_t mix_template_head(uint64_t key, const source *file, const kernel *declared) {
  uint32_t at = start_of_declaration(file, declared->global);
  while (at < declared->name && name_at(file, at) != NAME_TEMPLATE) at++;
  for (int depth = 0; ++at < declared->name;) {
    key = mix_token(key, file, at);
    depth += (kind_at(file, at) == '<') - (kind_at(file, at) == '>');
    if (!depth) break;
  }
  return key;
}

// Whether this word is surely a type, so that a name after it is the parameter's own. A macro or
// a reserved name may be a mere qualifier.
static bool is_type(const trait_table *traits, const source *file, uint32_t at) {
  name_id name = name_at(file, at);
  if (name < FIRST_UNKNOWN_NAME)
    return is_between(name, NAME_VOID, NAME_UNSIGNED) || kind_at(file, at) == '*';
  const char *spelled = traits->whole->names.spellings.at[name].bytes;
  return !(traits->of_name[name] & IS_MACRO) && spelled[0] != '_';
}

static bool may_name_parameter(const trait_table *traits, const source *file, uint32_t at) {
  int next = kind_at(file, at + 1);
  return name_at(file, at) >= FIRST_UNKNOWN_NAME && is_type(traits, file, at) &&
         kind_at(file, at - 1) != TOKEN_SCOPE &&
         (next == ',' || next == ')' || next == '=' || next == '[');
}

static uint64_t mix_parameters(uint64_t key, const trait_table *traits, const source *file,
                               uint32_t open) {
  bool has_type = false, in_default = false;
  int angles = 0;
  for (uint32_t at = open + 1; at < partner_of(file, open); at++) {
    int kind = kind_at(file, at);
    bool is_outermost = parent_of(file, at) == open && !angles;
    if (is_outermost && kind == ',') has_type = in_default = false;
    if (is_outermost && kind == '=') in_default = true;
    if (in_default || is_between(name_at(file, at), NAME_RESTRICT, NAME_SHORT_RESTRICT)) continue;
    angles += (kind == '<') - (kind == '>');
    if (!is_outermost || !has_type || !may_name_parameter(traits, file, at))
      key = mix_token(key, file, at);
    has_type |= is_outermost && is_type(traits, file, at);
  }
  return key;
}

static bool has_no_parameters(const source *file, const kernel *declared) {
  uint32_t first = declared->parameters + 1;
  return kind_at(file, first + (name_at(file, first) == NAME_VOID)) == ')';
}

size_t count_parameters(const source *file, const kernel *declared) {
  if (has_no_parameters(file, declared)) return 0;
  size_t count = 1;
  int angles = 0;
  bool in_default = false; // where < and > may compare
  for (uint32_t at = declared->parameters + 1; at < partner_of(file, declared->parameters); at++) {
    int kind = parent_of(file, at) == declared->parameters ? kind_at(file, at) : TOKEN_OTHER;
    if (!in_default) angles += (kind == '<') - (kind == '>');
    if (!angles && (kind == ',' || kind == '=')) in_default = kind == '=';
    count += !angles && kind == ',';
  }
  return count;
}

uint64_t signature_key(const trait_table *traits, const source *file, const kernel *declared) {
  uint64_t key = mix(mix_namespaces(1, file, declared->name), '{');
  key = mix(mix_template_head(key, file, declared), '(');
  for (uint32_t at = declared->name; at < declared->parameters; at++)
    key = mix_token(key, file, at);
  if (has_no_parameters(file, declared)) return key;
  return mix_parameters(key, traits, file, declared->parameters);
}
