// Compiled once for each function of the class TURNS_OFF, as NAME. The linker takes the member only
// if the program refers to that function, and splitting is then off before it begins.
#include "runtime/api/exports.h"

#define JOIN(prefix, name) prefix##name
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define QUOTE(name) #name
#define QUOTED(name) QUOTE(name)

__attribute__((constructor(101))) static void announce(void) {
  mgpu_turn_off(QUOTED(NAME));
}

int PREFIXED(__real_, NAME)(ANY_PARAMETERS);

EXPORTED int PREFIXED(__wrap_, NAME)(ANY_PARAMETERS) {
  int refusal = mgpu_refusal(QUOTED(NAME));
  int (*real)(ANY_PARAMETERS) = mgpu_cuda_function(QUOTED(NAME));
  return refusal ? refusal : (real ? real : PREFIXED(__real_, NAME))(ANY_ARGUMENTS);
}
