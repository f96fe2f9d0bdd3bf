// The actions that meanings.def describes, each as do_NAME.
#pragma once
#include "runtime/device/cpu/interpreter/machine/machine.h"

#define KEEPS_NAN(s) ((void)(s), false)
#include "runtime/device/cpu/interpreter/machine/meaning_helpers.h"

typedef enum {
  NO_MEANING,
#define MEANING(name, expression) MEANS_##name,
#include "runtime/device/cpu/interpreter/machine/meanings.def"
  MEANING_COUNT
} meaning;

#define MEANING(name, expression) step_action do_##name;
#include "runtime/device/cpu/interpreter/machine/meanings.def"

meaning meaning_of(const step *s);
const char *meaning_name(meaning which);
uint64_t meaning_evaluate(meaning which, const step *s, uint64_t a, uint64_t b, uint64_t c);

// What an atomic operation makes of the old value and the new. NO_MEANING for a half type.
meaning meaning_of_update(const step *s, ptx_modifier operation);
