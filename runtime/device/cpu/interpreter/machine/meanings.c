#include "runtime/device/cpu/interpreter/machine/meanings.h"

#define MEANING(name, expression) DEFINE_ACTION(do_##name, expression)
#include "runtime/device/cpu/interpreter/machine/meanings.def"

static const struct {
  step_action *action;
  const char *name;
} meanings[] = {
    {0},
#define MEANING(name, expression) {do_##name, #name},
#include "runtime/device/cpu/interpreter/machine/meanings.def"
};

meaning meaning_of(const step *s) {
  for (meaning which = 1; which < MEANING_COUNT; which++)
    if (meanings[which].action == s->run) return which;
  return NO_MEANING;
}

const char *meaning_name(meaning which) {
  return meanings[which].name;
}

uint64_t meaning_evaluate(meaning which, const step *s, uint64_t a, uint64_t b, uint64_t c) {
  const uint64_t d = 0;
  switch (which) {
#define MEANING(name, expression)                                                                  \
  case MEANS_##name:                                                                               \
    return expression;
#include "runtime/device/cpu/interpreter/machine/meanings.def"
  default: return 0;
  }
}

meaning meaning_of_update(const step *s, ptx_modifier operation) {
  switch (operation) {
  case PTX_MOD_MIN: return MEANS_minimum;
  case PTX_MOD_MAX: return MEANS_maximum;
  case PTX_MOD_AND: return MEANS_bitwise_and;
  case PTX_MOD_OR: return MEANS_bitwise_or;
  case PTX_MOD_XOR: return MEANS_bitwise_xor;
  case PTX_MOD_INC: return MEANS_increment;
  case PTX_MOD_DEC: return MEANS_decrement;
  case PTX_MOD_CAS: return MEANS_exchange_if_equal;
  case PTX_MOD_ADD:
    if (s->type == PTX_F32) return s->flush ? MEANS_add_flushing : MEANS_add_singles;
    if (s->type == PTX_F64) return MEANS_add_doubles;
    return ptx_type_family(s->type) <= PTX_SIGNED ? MEANS_add : NO_MEANING;
  default: return MEANS_exchange;
  }
}
