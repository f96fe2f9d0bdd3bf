// Finds counters: integers at one address for the whole grid, which threads add to with a plain
// load and store, as in `++*changes`. Whatever that loses to races within a device, it adds to the
// earlier value and uses it for nothing else. So it merges as an atomic sum does, and the result is
// that of the parts run one after another.
#include "runtime/footprint/lower/flow.h"

static step *only_writer(const flow *code, register_id named) {
  const uint32_t *first = &code->writers.first[named];
  return first[1] - first[0] == 1 ? &code->steps.items[code->writers.steps[first[0]]] : NULL;
}

static bool is_made_of_arguments(const flow *code, register_id named, int *effort) {
  const step *writer = only_writer(code, named);
  if (!named || code->registers.items[named].is_constant) return true;
  if (!writer || --*effort < 0 || (writer->kind > STEP_WINDOW && writer->kind != STEP_ARGUMENT))
    return false;
  for (int i = 0; i < 3; i++)
    if (!is_made_of_arguments(code, writer->in[i], effort)) return false;
  return true;
}

// Of a load or a store that is no part of a vector.
static step *lone_access(step *transfer) {
  step *access = transfer - 1;
  return access->kind == STEP_ACCESS && is_global(access) && access->width * 8 == transfer->bits
             ? access
             : NULL;
}

static void note_if_counted(step *store, step *load) {
  step *read = lone_access(load), *write = lone_access(store);
  if (!read || !write || load->bits != store->bits || load->in[0] != store->in[0] ||
      load->number != store->number)
    return;
  read->access = write->access = ACCESS_REDUCE;
  read->op = write->op = REDUCE_ADD;
  read->type = write->type = store->bits == 32 ? REDUCE_U32 : REDUCE_U64;
}

void flow_find_counters(flow *code) {
  uint32_t *readers = ARENA_NEW(&code->memory, uint32_t, code->registers.count);
  LIST_EACH (at, code->steps)
    for (int i = 0; i < 3; i++) readers[at->in[i]]++;
  LIST_EACH (store, code->steps) {
    const step *sum = store->kind == STEP_STORE ? only_writer(code, store->in[1]) : NULL;
    int effort = 64;
    if (!sum || sum->kind != STEP_ADD || sum->bits != store->bits || sum->bits < 32 ||
        readers[sum->result] != 1 || !is_made_of_arguments(code, store->in[0], &effort))
      continue;
    for (int i = 0; i < 2; i++) {
      step *load = only_writer(code, sum->in[i]);
      if (load && load->kind == STEP_LOAD && readers[load->result] == 1)
        note_if_counted(store, load);
    }
  }
}
