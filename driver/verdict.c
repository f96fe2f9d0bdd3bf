#include "driver/verdict.h"
#include "runtime/footprint/footprint.h"
#include "runtime/ptx/variant.h"

static const ptx_location *location_of(const ptx_instruction *instruction) {
  return instruction ? instruction->location : NULL;
}

static verdict refusal(arena *memory, const char *reason, const ptx_instruction *at,
                       const char *advice) {
  return (verdict){.obstacle = {arena_format(memory, "%s", reason), location_of(at)},
                   .advice = advice};
}

// In the order in which a launch meets them.
static verdict find_obstacle(arena *memory, const ptx_program *program,
                             const kernel_traits *traits) {
  if (traits->why_opaque)
    return refusal(memory, traits->why_opaque, traits->opaque_at,
                   footprint_advice(traits->why_opaque));
  if (traits->why_whole)
    return refusal(memory, traits->why_whole, traits->whole_at,
                   footprint_advice(traits->why_whole));
  if (traits->prints)
    return refusal(memory, "it calls printf", traits->prints_at,
                   "print from the host, or put the call under an #if");
  if (traits->takes_function_at)
    return refusal(memory, "it takes the address of a function", traits->takes_function_at,
                   "store a number, and choose the function with a switch");
  for (size_t i = 0; i < traits->variable_count; i++) {
    ptx_variable_info variable = ptx_variable_at(program, traits->variables[i]);
    if (variable.holds_address)
      return refusal(memory, "it uses a variable that is initialised with an address", NULL,
                     arena_format(memory,
                                  "pass the address in %s as an argument, or store an index",
                                  variable.name));
  }
  return (verdict){0};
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
    if (!ptx_make_variant(program, kernel, false, &variant, &error))
      return refusal(memory, arena_format(memory, "its PTX cannot be rewritten: %s", error.text),
                     traits->raw_block_index_at,
                     "read blockIdx and gridDim in the kernel's own body");
    ptx_variant_free(&variant);
    remark offsets = {
        "its offsets are added to its PTX, which is compiled again when it is first split",
        kernel->has_part ? location_of(traits->raw_block_index_at) : NULL};
    APPEND(memory, found.how, offsets);
  }
  remark_on(memory, &found, traits->reduces_at,
            "its atomics are merged across devices after each launch");
  remark_on(memory, &found, traits->loads_index_at,
            "an address comes from data, so the data's range decides how much moves");
  remark_on(memory, &found, traits->loads_pointer_at,
            "it follows pointers kept in memory, so what they point to decides how much moves");
  return found;
}

verdict judge_kernel(arena *memory, ptx_program *program, const char *name) {
  ptx_error error = {"out of memory"};
  const ptx_function *kernel = ptx_kernel(program, name, &error);
  kernel_analysis *analysis = kernel ? analysis_new(program, kernel) : NULL;
  if (!analysis)
    return refusal(memory, arena_format(memory, "its PTX cannot be read: %s", error.text), NULL,
                   NULL);
  const kernel_traits *traits = analysis_traits(analysis);
  verdict found = find_obstacle(memory, program, traits);
  if (!found.obstacle.text) found = describe_split(memory, program, kernel, traits);
  analysis_free(analysis);
  return found;
}
