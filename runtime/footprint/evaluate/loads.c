// Values from the arguments, and from memory that footprint_memory.bounds can speak for.
#include "runtime/footprint/evaluate/evaluation.h"

enum {
  MAX_TARGETS_ASKED = 16,
  MAX_QUESTIONS = 256,
  MAX_ARGUMENT_CHOICES = 32,
  MOST_SCANNED_PER_BYTE_GAINED = 256,
};

// A value that fills its register may be read either way, and most indices are signed.
static integer_type type_loaded(const evaluation *run, const step *load) {
  bool fills = load->bits >= 32 && load->bits == run->code->registers.items[load->result].bits;
  return (integer_type){load->bits, fills || load->is_signed};
}

static const value *argument_at(evaluation *run, const step *load, int64_t offset) {
  const flow *code = run->code;
  for (size_t i = 0; load->bits == 64 && i < code->address_words.count; i++)
    if (code->address_words.items[i] == offset) return run->sources[i];
  uint64_t bits = 0;
  memcpy(&bits, run->query->arguments + offset, load->bits / 8);
  wide number = type_loaded(run, load).is_signed ? wrapped(bits, load->bits) : (wide)bits;
  origin_set origins = load->bits == 64 && bits ? ORIGIN_FOREIGN : ORIGIN_INTEGER;
  return value_new(run, form_constant(number), origins);
}

// An array in the arguments, indexed at run time, is a choice among its elements.
static const value *argument_among(evaluation *run, facts *known, const step *load,
                                   const form *offset, interval offsets, int64_t stride) {
  bool chains = (offsets.high - offsets.low) / stride < MAX_ARGUMENT_CHOICES;
  const value *first = argument_at(run, load, (int64_t)offsets.low);
  value *made = value_new(run, first->number, first->origins);
  interval range = exactly(first->number.constant);
  for (wide at = offsets.low + stride; at <= offsets.high; at += stride) {
    const value *element = argument_at(run, load, (int64_t)at);
    made->origins |= element->origins;
    range = interval_hull(range, exactly(element->number.constant));
    run->symbols.work++;
    if (!chains) continue;
    form position = form_constant(at);
    const condition *is_earlier =
        condition_compare(known->table, CONDITION_LESS, offset, form_kept(known->table, &position),
                          (integer_type){64, true});
    made->number = condition_select(known, is_earlier, &made->number, &element->number, 64);
  }
  if (!chains) made->number = integer_between(known, range, 1, true);
  return made;
}

const value *argument_value(evaluation *run, state *at, const step *load) {
  if (load->kind == STEP_ARGUMENT) return argument_at(run, load, load->number);
  const flow_object *whole = &run->code->objects.items[load->index];
  int64_t width = load->bits / 8;
  form offset = integer_add(&at->known, &state_read(run, at, load->in[0])->number,
                            &run->arguments_base, -1, 64);
  offset.constant += load->number;
  offset = integer_read(&at->known, &offset, (integer_type){64, true});
  interval offsets = {whole->offset, (wide)whole->offset + whole->size - width};
  offsets = interval_meet(offsets, integer_range(&at->known, &offset));
  int64_t stride = form_gcd(&offset);
  wide phase = offset.constant;
  if (!stride || stride % width || phase % width) stride = width, phase = 0;
  offsets = interval_round(offsets, stride, phase);
  if (is_empty(offsets) || whole->offset % width)
    return value_new(run, integer_unknown(&at->known, 64), ORIGIN_FOREIGN);
  return argument_among(run, &at->known, load, form_kept(&run->symbols, &offset), offsets, stride);
}

static bool is_worth_asking(evaluation *run, const question *asked, const step *load) {
  return !bytes_overlap(&asked->bytes, &run->uses.items[asked->use].firm_writes) &&
         (load->may_point || load->sites & run->code->uniform_sites ||
          bytemap_bytes(&asked->bytes) / MOST_SCANNED_PER_BYTE_GAINED <= run->greatest_gain);
}

// The records are of one use. NULL if there is no answer.
static const question *ask(evaluation *run, const record *first, size_t count, const step *load,
                           bool are_pointers) {
  if (run->questions.count == MAX_QUESTIONS) return NULL;
  integer_type type = type_loaded(run, load);
  ARENA_ADD(run->scratch, run->questions,
            (question){.use = first->use,
                       .width = type.bits / 8,
                       .is_signed = type.is_signed && !are_pointers,
                       .are_pointers = are_pointers});
  question *added = &run->questions.items[run->questions.count - 1], *same = run->questions.items;
  records_to_bytes(run, first, count, &added->bytes);
  while (same->use != added->use || same->width != added->width ||
         same->is_signed != added->is_signed || same->are_pointers != are_pointers ||
         (same != added && !bytemap_same(&same->bytes, &added->bytes)))
    same++;
  if (same != added) {
    bytemap_free(&added->bytes);
    run->questions.count--;
  } else if (is_worth_asking(run, added, load)) {
    const footprint_memory *memory = run->memory;
    added->answered = memory->bounds(memory->context, &run->uses.items[added->use].target,
                                     &added->bytes, added->width, added->is_signed, are_pointers,
                                     &added->least, &added->greatest);
  }
  same->relied_on |= same->answered && !run->symbols.guessing;
  return same->answered ? same : NULL;
}

// The bounds of what the records from `first` on hold; empty if they are not to be had.
static interval bounds_of(evaluation *run, size_t first, const step *load, bool are_pointers) {
  interval all = nothing();
  int targets = 0;
  for (size_t end = first; first < run->records.count; first = end) {
    const record *records = run->records.items;
    while (end < run->records.count && records[end].use == records[first].use) end++;
    const question *asked = ++targets > MAX_TARGETS_ASKED
                                ? NULL
                                : ask(run, records + first, end - first, load, are_pointers);
    if (!asked) return nothing();
    all = interval_hull(all, (interval){asked->least, asked->greatest});
  }
  return all;
}

// `range` is that of the words as numbers, nulls included, or empty if that is not known.
static const value *pointer_among(evaluation *run, facts *known, size_t first, const step *load,
                                  interval range) {
  origin named = {0};
  if (is_point(range)) return value_of_word(run, (uint64_t)range.low, false, &named);
  interval pointers = bounds_of(run, first, load, true);
  const footprint_memory *memory = run->memory;
  if (is_empty(pointers) || pointers.low <= 0 ||
      !memory->find(memory->context, (uint64_t)pointers.low, &named.first))
    return NULL;
  named.least = (uint64_t)pointers.low;
  named.greatest = (uint64_t)pointers.high;
  form number = integer_between(known, pointers, 1, true), null = form_constant(0);
  if (is_empty(range) || range.low <= 0) number = condition_select(known, NULL, &number, &null, 64);
  return value_new(run, number, origins_add(run, named));
}

static bool should_ask(evaluation *run, state *at, const step *load) {
  if (!run->may_ask || !is_global(load) || !(load->may_point || load->sites & run->asked_sites))
    return false;
  const form *address = &state_read(run, at, load->in[0])->number;
  return !run->symbols.guessing || !address->count || form_newest(address) < run->first_guessed;
}

// False unless the records are all that the load may read. This is never a guess, because covers
// are kept for later.
static bool record_load(evaluation *run, state *at, const step *load) {
  bool was_guessing = run->symbols.guessing;
  run->symbols.guessing = false;
  reference made = reference_of(run, at, load, load->bits / 8);
  const reason *why_not = record_reference(run, &at->known, &made);
  run->symbols.guessing = was_guessing;
  return !why_not && !(made.origins & ORIGIN_PRIVATE);
}

const value *load_value(evaluation *run, state *at, const step *load) {
  integer_type type = type_loaded(run, load);
  interval range = nothing();
  const value *pointer = NULL;
  size_t first = run->records.count;
  bool asks = should_ask(run, at, load);
  if (asks && run->cut.is_shared) cut_abandon(run); // each part has questions of its own
  if (asks && record_load(run, at, load)) {
    range = bounds_of(run, first, load, false);
    if (load->may_point) pointer = pointer_among(run, &at->known, first, load, range);
  }
  run->records.count = first;
  if (pointer) return pointer;
  if (type.bits == 64 && !run->symbols.guessing) run->wide_sites |= load->sites;
  if (is_empty(range)) range = type_range(type.bits, type.is_signed);
  origin_set origins = type.bits < 64 ? ORIGIN_INTEGER : ORIGIN_FOREIGN;
  if (run->symbols.guessing && load->may_point) origins = 0; // too early to say
  return value_new(run, integer_between(&at->known, range, 1, true), origins);
}
