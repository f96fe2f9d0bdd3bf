#include "driver/architectures.h"
#include "driver/process.h"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool contains(const strings *list, const char *wanted) {
  EACH(each, *list) {
    if (!strcmp(*each, wanted)) return true;
  }
  return false;
}

// Collects what follows each `marker`, such as "90a".
static void collect(arena *memory, const char *steps, const char *marker, strings *found) {
  while ((steps = strstr(steps, marker))) {
    steps += strlen(marker);
    const char *name = arena_copy(memory, steps, strspn(steps, "0123456789af"));
    if (!contains(found, name)) APPEND(memory, *found, name);
  }
}

static long number_of(const char *architecture) {
  return strtol(architecture, NULL, 10);
}

// A GPU with no binary of its own takes the newest PTX that it can run, so new PTX would displace
// older. That with a suffix runs only where its binary does.
static bool would_displace(const char *architecture, const strings *embedded) {
  if (strpbrk(architecture, "af")) return false;
  EACH(each, *embedded) {
    if (!strpbrk(*each, "af") && number_of(*each) < number_of(architecture)) return true;
  }
  return false;
}

ptx_plan plan_ptx(const tool *self, const arguments *given, const strings *compile) {
  arena *memory = self->memory;
  if (last_option(given, OPTION_LTO)) return (ptx_plan){0};
  const char *named = value_of(given, OPTION_ARCHITECTURE, "sm_");
  ptx_plan plan = {.is_complete = true};
  if (!last_option(given, OPTION_CODE) &&
      (starts_with(named, "sm_") || starts_with(named, "compute_")))
    return plan;

  // Only nvcc knows what `native` or `all-major` comes to, so it is asked for its steps.
  strings dry_run = {0}, compiled = {0}, embedded = {0};
  append_all(memory, &dry_run, compile);
  APPEND(memory, dry_run, "--dryrun");
  text steps = {0};
  if (run_capturing(self, &dry_run, STDERR_FILENO, &steps) || strstr(steps.at, "kind=nvvm"))
    return (ptx_plan){0};
  collect(memory, steps.at, " -arch compute_", &compiled);
  collect(memory, steps.at, "kind=ptx,sm=", &embedded);
  EACH(each, compiled) {
    if (contains(&embedded, *each)) continue;
    const char *flag =
        arena_format(memory, "-gencode=arch=compute_%s,code=compute_%s", *each, *each);
    if (would_displace(*each, &embedded)) {
      report_warning("kernels will not be split on sm_%s, which has no PTX: add %s", *each, flag);
      plan.is_complete = false;
    } else {
      APPEND(memory, plan.flags, flag);
    }
  }
  plan.is_complete &= compiled.count > 0;
  return plan;
}
