#include "driver/verdict.h"
#include "runtime/footprint/footprint.h"
#include "runtime/ptx/variant.h"

static const ptx_location *location_of(const ptx_instruction *instruction) {
  return instruction ? instruction->location : NULL;
}

static verdict refusal(arena *memory, const reason *why, const ptx_instruction *at) {
  return (verdict){.obstacle = {arena_format(memory, "%s", why->text), location_of(at)},
                   .advice = why->advice,
                   .needs_other_files = why->id == WHY_UNKNOWN_CALLEE};
}

static void remark_on(arena *memory, verdict *found, const ptx_instruction *at, const char *words) {
  if (at) APPEND(memory, found->how, (remark){words, at->location});
}

static verdict describe_split(arena *memory, ptx_program *program, const ptx_function *kernel,
                              const kernel_traits *traits) {
  verdict found = {0};
  if (!kernel->has_part || traits->raw_block_index) {
    ptx_variant variant;
    ptx_error error;
    if (!ptx_make_variant(program, kernel, (ptx_changes){0}, &variant, &error))
      return refusal(memory, reason_with(&(detailed_reason){0}, WHY(NO_VARIANT), error.text),
                     traits->raw_block_index_at);
    ptx_variant_free(&variant);
    remark offsets = {
        "its offsets are added to its PTX, which is compiled again when it is first split",
        kernel->has_part ? location_of(traits->raw_block_index_at) : NULL};
    APPEND(memory, found.how, offsets);
  }
  if (traits->reads_objects)
    APPEND(memory, found.how,
           (remark){"it calls virtual functions, so each device builds their objects again", NULL});
  remark_on(memory, &found, traits->reduces_at,
            "its atomics are merged across devices after each launch");
  remark_on(memory, &found, traits->counts_at,
            "it takes slots from a counter, so each device first counts how many it will take");
  remark_on(
      memory, &found, traits->local_at,
      "this atomic cannot be merged, so a launch splits only if no two devices share a target");
  remark_on(memory, &found, traits->loads_index_at,
            "an address comes from data, so the data decides how much moves");
  remark_on(memory, &found, traits->loads_pointer_at,
            "it follows pointers kept in memory, so what they point to decides how much moves");
  return found;
}

verdict judge_kernel(arena *memory, ptx_program *program, const char *name) {
  ptx_error error = {"out of memory"};
  const ptx_function *kernel = ptx_kernel(program, name, &error);
  kernel_analysis *analysis = kernel ? analysis_new(program, kernel) : NULL;
  if (!analysis)
    return refusal(memory, reason_with(&(detailed_reason){0}, WHY(NO_PTX), error.text), NULL);
  const kernel_traits *traits = analysis_traits(analysis);
  const ptx_instruction *at;
  const reason *why_not = traits_why_not(traits, &at);
  verdict found =
      why_not ? refusal(memory, why_not, at) : describe_split(memory, program, kernel, traits);
  analysis_free(analysis);
  return found;
}
