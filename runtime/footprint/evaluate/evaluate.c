// One launch: names its pointers, then repeats passes over the kernel until one is good enough.
#include "runtime/footprint/evaluate/evaluation.h"

enum { WINDOW_ALIGNMENT_BITS = 21, MAX_WITHDRAWALS = 3 };

void evaluation_give_up(evaluation *run, const reason *why_opaque) {
  run->why_opaque = why_opaque;
  longjmp(run->scratch->escape, PASS_OPAQUE);
}

void evaluation_out_of_memory(evaluation *run) {
  longjmp(run->scratch->escape, ARENA_EXHAUSTED);
}

static shift_source source_for(evaluation *run, const footprint_target *target,
                               int alignment_bits) {
  int group = group_of(run, target);
  if (group < 0) return (shift_source){.kind = SOURCE_FIXED};
  return (shift_source){SOURCE_SHIFTED, group, alignment_bits, is_variable(target)};
}

static shift_source name_word(evaluation *run, uint32_t offset, const value **held) {
  uint64_t word;
  origin named;
  memcpy(&word, run->query->arguments + offset, sizeof word);
  *held = value_of_word(run, word, true, &named);
  if (!((*held)->origins >> FIRST_ORIGIN))
    return (shift_source){.kind = word ? SOURCE_FIXED : SOURCE_NULL};
  ARENA_ADD(run->scratch, run->words, (argument_word){WORD_POINTER, offset, named.first});
  return source_for(run, &named.first, is_variable(&named.first) ? 0 : WINDOW_ALIGNMENT_BITS);
}

static shift_source name_variable(evaluation *run, const ptx_variable *variable,
                                  const value **held) {
  origin named = {.by_source = true};
  if (!run->memory->variable(run->memory->context, variable->index, &named.first))
    return (shift_source){SOURCE_SHIFTED, SHIFT_ODD_GROUP, 0, true};
  named.least = named.greatest = named.first.base;
  *held = value_new(run, form_constant(named.least), origins_add(run, named));
  int alignment_bits = variable->alignment ? __builtin_ctzll(variable->alignment) : 0;
  return source_for(run, &named.first, alignment_bits);
}

static void name_sources(evaluation *run) {
  flow *code = run->code;
  size_t words = code->address_words.count, count = words + code->variables.count;
  shift_source *sources = ARENA_NEW(run->scratch, shift_source, count);
  run->sources = ARENA_NEW(run->scratch, const value *, count);
  for (size_t i = 0; i < count; i++)
    sources[i] = i < words ? name_word(run, code->address_words.items[i], &run->sources[i])
                           : name_variable(run, code->variables.items[i - words], &run->sources[i]);
  LIST_EACH (offset, code->texture_words)
    ARENA_ADD(run->scratch, run->words, (argument_word){.kind = WORD_TEXTURE, .offset = *offset});
  shifts_follow(code, sources, &run->analysis->shifts);
}

typedef void stage(evaluation *run, void *out);

// Runs one stage, and says how it ended.
static int attempt(evaluation *run, stage *work, void *out) {
  switch (setjmp(run->scratch->escape)) {
  case PASS_COMPLETE: work(run, out); return PASS_COMPLETE;
  case PASS_OPAQUE: return PASS_OPAQUE;
  case PASS_TOO_LONG: return PASS_TOO_LONG;
  case PASS_UNSHARED: return PASS_UNSHARED;
  default: return ARENA_EXHAUSTED;
  }
}

static void prepare(evaluation *run, void *launch) {
  launch_footprints *out = launch;
  name_sources(run);
  out->leaks_variable = run->analysis->shifts.leaks_variable;
  if (out->words || !run->words.count) return;
  out->words = malloc(run->words.count * sizeof *out->words);
  if (!out->words) evaluation_out_of_memory(run);
  out->word_count = run->words.count;
  memcpy(out->words, run->words.items, out->word_count * sizeof *out->words);
}

static void make_pass(evaluation *run, void *unused) {
  (void)unused;
  run->records.count = 0;
  run->covers_made = 0;
  run->wide_sites = 0;
  run->why_opaque = NULL;
  run->unmovable = run->is_loose = run->has_lost_site = false;
  LIST_EACH (asked, run->questions) asked->relied_on = false;
  LIST_EACH (use, run->uses) use->outside = (overshoot){0};
  walk_kernel(run);
}

static void note_writes(evaluation *run, void *unused) {
  (void)unused;
  find_firm_writes(run);
}

static void gather(evaluation *run, void *print) {
  gather_uses(run, print);
}

static void share_a_walk(evaluation *run, void *launch) {
  cut_evaluate(run, launch);
}

static int pass_within_budget(evaluation *run) {
  int outcome;
  while ((outcome = attempt(run, make_pass, NULL)) == PASS_TOO_LONG) {
    if (run->effort == EFFORT_COARSE) {
      run->why_opaque = WHY(TOO_LONG);
      return PASS_OPAQUE;
    }
    run->effort++;
  }
  return outcome;
}

// The first pass asks only about pointers, and shows which other loads matter. Once anything is
// asked, so are the scalars that guard the kernel.
static bool widen_questions(evaluation *run) {
  site_set wanted = run->wanted_sites;
  if (wanted || run->questions.count) wanted |= run->code->guard_sites;
  bool is_more = run->may_ask && wanted & ~run->asked_sites;
  run->asked_sites |= wanted;
  return is_more;
}

static void free_uses(footprint *print) {
  for (footprint_use *use = print->uses; use && use < print->uses + print->use_count; use++) {
    bytemap_free(&use->reads);
    bytemap_free(&use->writes);
    bytemap_free(&use->scouted);
    for (size_t i = 0; i < use->reduction_count; i++) bytemap_free(&use->reductions[i].bytes);
    free(use->reductions);
  }
  free(print->uses);
  *print = (footprint){0};
}

// Answers about memory hold only if the footprint that follows from them leaves that memory alone.
static int find_uses(evaluation *run, footprint *out) {
  for (int withdrawals = 0;;) {
    int outcome = pass_within_budget(run);
    if (outcome == ARENA_EXHAUSTED) return outcome;
    if (widen_questions(run)) {
      if (outcome == PASS_COMPLETE && attempt(run, note_writes, NULL)) return ARENA_EXHAUSTED;
      continue;
    }
    if (outcome == PASS_COMPLETE) outcome = attempt(run, gather, out);
    if (outcome != PASS_COMPLETE || !withdraw_stale_answers(run, out)) return outcome;
    free_uses(out);
    run->may_ask = ++withdrawals < MAX_WITHDRAWALS;
  }
}

static double threads_in(const footprint_query *query, const footprint_blocks *blocks) {
  double threads = 1;
  for (int axis = 0; axis < 3; axis++) threads *= (double)blocks->count[axis] * query->block[axis];
  return threads;
}

// For the parts from `first` up to `end`, which the last walk has covered.
static void estimate_work(const evaluation *run, size_t first, size_t end, launch_footprints *out) {
  double per_thread = 0;
  for (size_t i = 0; i < run->code->blocks.count; i++) {
    const flow_block *block = &run->code->blocks.items[i];
    per_thread += run->weights[i] * block->cost;
    out->uneven |= run->weights[i] > 1 && run->code->loops.items[block->loop].is_uneven;
  }
  for (size_t i = first; i < end; i++)
    out->parts[i].instructions = per_thread * threads_in(run->query, &run->query->parts[i]);
}

typedef struct {
  kernel_analysis *analysis;
  const footprint_query *query;
  const footprint_memory *memory;
} request;

static int start(evaluation *run, const request *asked, const footprint_blocks *range,
                 launch_footprints *out) {
  *run = (evaluation){.analysis = asked->analysis,
                      .code = &asked->analysis->code,
                      .query = asked->query,
                      .range = range,
                      .memory = asked->memory,
                      .scratch = &asked->analysis->scratch,
                      .may_ask = asked->memory->bounds != NULL};
  return attempt(run, prepare, out);
}

static void take_verdicts(const evaluation *run, launch_footprints *out) {
  out->why_opaque = run->why_opaque;
  out->is_loose |= run->is_loose;
  out->has_lost_site |= run->has_lost_site;
  out->unmovable |= run->analysis->shifts.unmovable || run->unmovable;
}

static void finish(evaluation *run) {
  LIST_EACH (asked, run->questions) bytemap_free(&asked->bytes);
  LIST_EACH (use, run->uses) bytemap_free(&use->firm_writes);
  arena_rewind(run->scratch);
}

// False for want of memory.
static bool evaluate_part(const request *asked, size_t index, launch_footprints *out) {
  evaluation run;
  int outcome = start(&run, asked, &asked->query->parts[index], out);
  if (outcome == PASS_COMPLETE && threads_in(asked->query, run.range) > 0) {
    out->walks++;
    outcome = find_uses(&run, &out->parts[index]);
    if (outcome == PASS_COMPLETE) estimate_work(&run, index, index + 1, out);
  }
  take_verdicts(&run, out);
  finish(&run);
  return outcome != ARENA_EXHAUSTED;
}

// False if the parts must be walked one by one, which then also gives any verdict.
static bool evaluate_together(const request *asked, launch_footprints *out) {
  footprint_blocks all;
  int axis = cut_find(asked->query, &all);
  if (axis == NO_CUT || asked->query->view != ALL_ACCESSES) return false;
  evaluation run;
  int outcome = start(&run, asked, &all, out);
  run.cut = (cut_walk){.is_shared = true, .axis = axis};
  if (outcome == PASS_COMPLETE) outcome = attempt(&run, share_a_walk, out);
  if (outcome == PASS_COMPLETE) {
    estimate_work(&run, 0, out->part_count, out);
    take_verdicts(&run, out);
  } else {
    for (size_t i = 0; i < out->part_count; i++) free_uses(&out->parts[i]);
  }
  finish(&run);
  return outcome == PASS_COMPLETE;
}

bool footprints_evaluate(kernel_analysis *analysis, const footprint_query *query,
                         const footprint_memory *memory, launch_footprints *out) {
  const request asked = {analysis, query, memory};
  *out = (launch_footprints){.why_opaque = analysis->code.traits.why_opaque,
                             .parts = calloc(query->part_count, sizeof *out->parts)};
  if (!out->parts) return false;
  out->part_count = query->part_count;
  if (out->why_opaque || evaluate_together(&asked, out)) return true;
  for (size_t i = 0; i < query->part_count && !out->why_opaque; i++)
    if (!evaluate_part(&asked, i, out)) {
      footprints_free(out);
      return false;
    }
  return true;
}

void footprints_free(launch_footprints *prints) {
  for (size_t i = 0; i < prints->part_count; i++) free_uses(&prints->parts[i]);
  free(prints->parts);
  free(prints->words);
  *prints = (launch_footprints){0};
}
