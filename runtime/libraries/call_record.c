#include "runtime/libraries/call_record.h"

#include "runtime/execute/record.h"

enum { FIRST_ARRAYS = 2 };

typedef struct {
  record_part parts[FIRST_ARRAYS + 1 + AXES * MAX_STAGES];
  int count;
} payload;

// Returns 1 + its index among them, or 0 for none.
static int add_arrays(payload *p, const array_call *arrays) {
  int index = FIRST_ARRAYS;
  if (!arrays) return 0;
  while (index < p->count && p->parts[index].bytes != arrays) index++;
  if (index == p->count) p->parts[p->count++] = (record_part){arrays, sizeof *arrays};
  return 1 + index - FIRST_ARRAYS;
}

void call_record(library_op *j) {
  const char *name = j->call->function->name;
  const reason *why = j->history ? j->why_indivisible : j->operation.why_whole;
  recorded_call made = {j->method_count, .why = why ? 1 + (int)why->id : 0,
                        .is_entrywise = j->is_entrywise, .visible = j->operation.visible};
  payload p = {{{&made, sizeof made}, {name, strlen(name) + 1}}, FIRST_ARRAYS};
  add_arrays(&p, j->history ? j->whole : j->stage.arrays);
  for (int i = 0; i < j->method_count; i++) {
    made.methods[i].exchanged_bytes = j->methods[i].exchanged_bytes;
    for (int at = 0; at < MAX_STAGES; at++) {
      made.methods[i].arrays[at] = add_arrays(&p, j->methods[i].stages[at].arrays);
      made.methods[i].axes[at] = j->methods[i].stages[at].axis;
    }
  }
  record_entry(RECORDED_CALL, (uintptr_t)j->history, p.parts, (size_t)p.count);
  j->operation.recorded_seconds = record_next_seconds();
}
