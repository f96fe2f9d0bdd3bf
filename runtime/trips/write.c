// Writes the rewritten kernel. A segment stays as it was, behind a test of its key. A group that
// fails the test runs its skeleton instead, which stands with the other additions after the kernel.
#include "runtime/trips/writer.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>

#define ARGUMENT(name) offsetof(trip_arguments, name)

// A skip is worth its cost only in a loop that has been idle for this many trips.
enum { IDLE_TRIPS_BEFORE_A_SKIP = 2 };

static void write_heading(const writer *w) {
  const ptx_function *kernel = w->code->kernel;
  const char *start = kernel->module->text.begin, *middle = kernel->parameter_text.end;
  fprintf(w->out, "%.*s,\n\t.param .align 8 .b8 mgpu_t_trips[%zu]\n%.*s\n", (int)(middle - start),
          start, sizeof(trip_arguments), (int)(kernel->heading.end - middle), middle);
  fprintf(w->out, ".maxnreg %u\n{\n", w->code->most_registers);
}

static void write_declarations(const writer *w) {
  const trip_code *code = w->code;
  for (uint32_t i = 0; i < code->register_count; i++) {
    if (code->registers[i].bytes)
      SAY(w, ".reg .b%u %%t%u;", 8 * code->registers[i].bytes, i);
    else
      SAY(w, ".reg .pred %%t%u;", i);
  }
  for (size_t i = 0; i < code->kernel->variable_count; i++) {
    const ptx_variable *variable = code->kernel->variables[i];
    SAY(w, ".shared .align %" PRIu64 " .b8 mgpu_t_shared%zu[%" PRIu64 "];", variable->alignment, i,
        variable->size);
  }
  SAY(w, ".reg .pred %%test, %%seeds, %%finishes, %%shows_keys;");
  SAY(w, ".reg .b16 %%other16; .reg .b32 %%other32, %%count, %%idle, %%group, %%group_count;");
  // Footprints take a register that ever holds a pointer to hold nothing else.
  SAY(w, ".reg .b64 %%key, %%lead, %%low, %%high, %%partials, %%base, %%place;");
  SAY(w,
      ".reg .b64 %%other64, %%index, %%first_key, %%end_key, %%group_bytes, %%thread, %%threads;");
}

static void write_start(const writer *w) {
  static const struct {
    const char *into;
    size_t offset;
  } loads[] = {
      {"s64 %first_key", ARGUMENT(first_key)},     {"s64 %end_key", ARGUMENT(end_key)},
      {"u64 %partials", ARGUMENT(partials)},       {"u64 %group_bytes", ARGUMENT(group_bytes)},
      {"u64 %threads", ARGUMENT(threads)},         {"u32 %group", ARGUMENT(group)},
      {"u32 %group_count", ARGUMENT(group_count)}, {"u32 %count", ARGUMENT(role)}};
  for (size_t i = 0; i < sizeof loads / sizeof *loads; i++)
    SAY(w, "ld.param.%s, [mgpu_t_trips+%zu];", loads[i].into, loads[i].offset);
  SAY(w, "setp.eq.u32 %%finishes, %%count, %d; setp.eq.u32 %%shows_keys, %%count, %d;", FINISH,
      SHOW_KEYS);
  SAY(w, "setp.eq.u32 %%seeds, %%group, 0; mov.u32 %%idle, 0;");
  write_argument_load(w, "u64 %lead", w->code->made->lead_offset);
  SAY(w, "mad.lo.s64 %%low, %%first_key, %d, %%lead; mad.lo.s64 %%high, %%end_key, %d, %%lead;",
      KEY_BYTES, KEY_BYTES);
}

static void write_test_of_key(const writer *w, const node *start) {
  uint32_t at = index_of(w->code, start);
  write_key(w, start->segment);
  if (w->as_outline) SAY(w, "@%%shows_keys ld.global.u8 %%other16, [%%key];");
  SAY(w,
      "setp.lt.s64 %%test, %%key, %%low; setp.ge.or.s64 %%test, %%key, %%high, %%test; @%%test bra "
      "IDLE%u;",
      at);
  SAY(w, "mov.u32 %%idle, 0;");
}

static void write_in_place(const writer *w, const node *n) {
  uint32_t at = index_of(w->code, n);
  fprintf(w->out, "L%u:", at);
  if (n->skip && !w->as_outline)
    SAY(w, "setp.ge.s32 %%test, %%idle, %u; @%%test bra SKIP%u;\nTRIP%u:",
        IDLE_TRIPS_BEFORE_A_SKIP * n->skip->segment_count, at, at);
  if (n->segment && n->segment->start == at) write_test_of_key(w, n);
  write_node(w, n);
  bool is_seed = n->in_body && !n->segment &&
                 (n->copied == NO_REGISTER || w->code->registers[n->copied].is_plain);
  LIST_EACH (written, n->writes) {
    if (is_seed && !w->code->registers[*written].is_plain) write_identity(w, "@!%seeds ", *written);
  }
  if (n->in_body && n->next[0] == at + 1 && n[1].is_meeting) SAY(w, "bra MEET%u;", at + 1);
}

static void write_skeleton(const writer *w, const segment *s) {
  fprintf(w->out, "IDLE%u:\n", s->start);
  SAY(w, "add.s32 %%idle, %%idle, 1;");
  EACH_NODE (n, w->code, s->skeleton) write_node(w, n);
  write_forwards(w, s);
  fputs("\tbra ", w->out);
  write_label(w, &w->code->nodes[s->start], s->end);
}

char *code_write(trip_code *code, bool as_outline) {
  char *text = NULL;
  size_t length;
  const writer w = {code, open_memstream(&text, &length), as_outline};
  if (!w.out) return NULL;
  write_heading(&w);
  write_declarations(&w);
  write_start(&w);
  for (const node *n = code->nodes; n < code->nodes + code->node_count; n++)
    if (n->rank) write_in_place(&w, n);
  LIST_EACH (s, code->segments) write_skeleton(&w, *s);
  EACH_NODE (n, code, code->order) {
    if (n->is_meeting) write_meeting(&w, n);
    if (n->skip && !as_outline) write_skip(&w, n);
  }
  fputs("}\n", w.out);
  bool failed = ferror(w.out);
  if (fclose(w.out) == 0 && !failed) return text;
  free(text);
  return NULL;
}
