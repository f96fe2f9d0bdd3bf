// Chooses the accesses that a scout is to find, and slices the kernel for them.
#include "runtime/footprint/evaluate/evaluation.h"

enum { MOST_SITES_TRIED_ALONE = 64 };

// 0 if there are too many kinds.
static uint8_t site_for(scout *made, const step *access) {
  struct site_kind kind = {.reads = access->access == ACCESS_READ};
  if (access->access == ACCESS_WRITE) kind.write_width = access->width;
  if (access->access == ACCESS_REDUCE) kind.op = access->op, kind.type = access->type;
  for (int i = 0; i < PTX_SITE_KINDS; i++) {
    struct site_kind *known = &made->kinds[i];
    if (i == made->kind_count) made->kinds[made->kind_count++] = kind;
    if (known->reads == kind.reads && known->write_width == kind.write_width &&
        known->op == kind.op && known->type == kind.type)
      return (uint8_t)(1 + i);
  }
  return 0;
}

static bool keep_possible_sites(ptx_slice *slice, const ptx_graph *graph, ptx_indices sites,
                                arena *memory) {
  ptx_slice alone = {.fates = ARENA_NEW(memory, ptx_fate, graph->count)};
  size_t kept = 0;
  LIST_EACH (site, sites) {
    alone.fates[*site].site = 1;
    if (ptx_slice_complete(&alone, graph, memory))
      kept++;
    else
      slice->fates[*site].site = 0;
    alone.fates[*site].site = 0;
  }
  return kept && ptx_slice_complete(slice, graph, memory);
}

static scout *make_scout(const flow *code, arena *memory) {
  ptx_graph graph;
  ptx_indices sites = {0};
  if (!ptx_graph_build(&graph, memory, code->kernel)) return NULL;
  scout *made = ARENA_NEW(memory, scout, 1);
  ptx_slice *slice = &made->slice;
  *slice = (ptx_slice){code->kernel, .fates = ARENA_NEW(memory, ptx_fate, graph.count)};
  LIST_EACH (at, code->steps) {
    if (!at->is_wanted || at->access == ACCESS_UPDATE || !ptx_fate_of(slice, at->from)) continue;
    uint32_t index = (uint32_t)(at->from - code->kernel->instructions);
    if ((slice->fates[index].site = site_for(made, at))) ARENA_ADD(memory, sites, index);
  }
  if (!sites.count) return NULL;
  return ptx_slice_complete(slice, &graph, memory) ||
                 (sites.count <= MOST_SITES_TRIED_ALONE &&
                  keep_possible_sites(slice, &graph, sites, memory))
             ? made
             : NULL;
}

void analysis_want_sites(kernel_analysis *analysis, const void *target) {
  LIST_EACH (at, analysis->code.steps) {
    if (!at->was_loose || at->is_wanted || (target && at->loose_in != target)) continue;
    at->is_wanted = analysis->has_new_sites = true;
  }
}

const scout *analysis_scout(kernel_analysis *analysis) {
  if (!analysis->has_new_sites) return analysis->scout;
  analysis->has_new_sites = false;
  if (setjmp(analysis->scout_memory.escape)) return NULL;
  return analysis->scout = make_scout(&analysis->code, &analysis->scout_memory);
}
