// Finds the accesses that can only reach shared memory, the stack or the arguments. A stack object
// whose every use is in sight is replaced by registers: that covers the arguments of calls, the
// locals of unoptimised code, and small arrays. Any other is left as unknown memory.
#include "runtime/footprint/lower/flow.h"

enum { MAX_PROMOTED_BYTES = 8192, MAX_INDEXED_ELEMENTS = 32, MAX_INDEXED_USES = 24 };

// Where a register may point. An address of a stack or argument object that is lost sight of has
// escaped, so ELSEWHERE and ANYWHERE never point into an object that is promoted.
typedef enum {
  UNSET,
  ELSEWHERE, // a number, or an address of which nothing is known
  AT_OFFSET,
  IN_OBJECT,
  PRIVATE, // in shared memory, or some escaped stack object
  ANYWHERE,
} place_kind;

typedef struct {
  place_kind kind;
  uint32_t object;
  int64_t offset;
} place;

typedef struct {
  bool escaped;
  int indexed_uses;
  place *words;          // what each 8 bytes hold
  bool *cuts;            // the offsets at which some access begins or ends
  register_id *contents; // of the bytes from each cut to the next
} object_use;

typedef struct {
  flow *code;
  place *of;
  object_use *objects;
  bool changed;
} placing;

static bool is_tracked(place a) {
  return a.kind == AT_OFFSET || a.kind == IN_OBJECT;
}

static bool is_argument(const placing *all, place a) {
  return is_tracked(a) && all->code->objects.items[a.object].kind == OBJECT_ARGUMENT;
}

// Returns what is still known of the address.
static place escape(placing *all, place a) {
  if (!is_tracked(a)) return a;
  if (is_argument(all, a)) flow_refuse(all->code, WHY(ARGUMENT_ADDRESS));
  all->changed |= !all->objects[a.object].escaped;
  all->objects[a.object].escaped = true;
  return (place){.kind = PRIVATE};
}

static void widen(placing *all, place *known, place added) {
  place joined = *known;
  if (added.kind == UNSET) return;
  if (joined.kind == UNSET) {
    joined = added;
  } else if (is_tracked(joined) && is_tracked(added) && joined.object == added.object) {
    if (added.kind == IN_OBJECT || added.offset != joined.offset) joined.kind = IN_OBJECT;
  } else {
    joined = escape(all, joined);
    if (joined.kind != escape(all, added).kind) joined.kind = ANYWHERE;
  }
  all->changed |= joined.kind != known->kind;
  *known = joined;
}

static place moved_by(const placing *all, place a, register_id amount, int sign) {
  const flow_register *by = &all->code->registers.items[amount];
  if (a.kind != AT_OFFSET) return a;
  if (by->is_constant && by->constant == (int32_t)by->constant)
    a.offset += sign * by->constant;
  else
    a.kind = IN_OBJECT;
  return a;
}

static place escape_inputs(placing *all, const step *at) {
  for (int i = 0; i < 3; i++) escape(all, all->of[at->in[i]]);
  return (place){.kind = ELSEWHERE};
}

static place place_of_sum(placing *all, const step *at) {
  place a = all->of[at->in[0]], b = all->of[at->in[1]];
  bool subtracts = at->kind == STEP_SUBTRACT;
  if (a.kind == UNSET || b.kind == UNSET) return (place){.kind = UNSET};
  if (at->bits != 64) return escape_inputs(all, at);
  // What is taken from an address that has escaped may be a copy of it, which leaves a number.
  bool is_exposed = a.kind == PRIVATE || (is_tracked(a) && all->objects[a.object].escaped);
  if (subtracts && is_exposed && b.kind == ELSEWHERE &&
      !all->code->registers.items[at->in[1]].is_constant)
    return (place){.kind = ANYWHERE};
  if (b.kind == ELSEWHERE) return moved_by(all, a, at->in[1], subtracts ? -1 : 1);
  if (a.kind == ELSEWHERE && !subtracts) return moved_by(all, b, at->in[0], 1);
  if (subtracts && is_tracked(a) && is_tracked(b) && a.object == b.object)
    return (place){.kind = ELSEWHERE};
  return escape_inputs(all, at);
}

// Compilers add a small offset to an aligned address with `or`.
static place place_of_or(placing *all, const step *at) {
  place a = all->of[at->in[0]];
  const flow_register *bits = &all->code->registers.items[at->in[1]];
  if (a.kind == UNSET) return a;
  if (at->bits != 64 || !bits->is_constant || bits->constant < 0 || bits->constant > 255)
    return escape_inputs(all, at);
  if (a.kind != AT_OFFSET) return a;
  if ((uint64_t)bits->constant < all->code->objects.items[a.object].alignment)
    a.offset |= bits->constant;
  else
    a.kind = IN_OBJECT;
  return a;
}

// The stack object that a load or store stays within, if it has not escaped. The offset is -1 if
// it is known only at run time.
static object_use *object_accessed(placing *all, const step *at, int64_t *offset) {
  place address = all->of[at->in[0]];
  if (!is_tracked(address) || (is_argument(all, address) && at->kind == STEP_LOAD)) return NULL;
  const flow_object *object = &all->code->objects.items[address.object];
  uint64_t width = at->bits / 8U;
  *offset = address.kind == IN_OBJECT ? -1 : address.offset + at->number;
  bool fits = address.kind == IN_OBJECT
                  ? width <= object->alignment && width <= object->size &&
                        object->size / width <= MAX_INDEXED_ELEMENTS
                  : *offset >= 0 && *offset % width == 0 && *offset + width <= object->size;
  if (!fits || is_argument(all, address)) escape(all, address);
  object_use *use = &all->objects[address.object];
  return use->escaped ? NULL : use;
}

// No address is followed through an array.
static void blur_words(placing *all, const step *at, object_use *use) {
  uint64_t size = all->code->objects.items[all->of[at->in[0]].object].size;
  for (uint64_t i = 0; i <= size / 8; i++) widen(all, &use->words[i], (place){.kind = ELSEWHERE});
}

static place place_loaded(placing *all, const step *at) {
  int64_t offset;
  if (all->of[at->in[0]].kind == UNSET) return (place){.kind = UNSET};
  object_use *use = object_accessed(all, at, &offset);
  if (use && offset < 0)
    blur_words(all, at, use);
  else if (use && at->bits == 64)
    return use->words[offset / 8];
  else if (use)
    escape(all, use->words[offset / 8]);
  return (place){.kind = ELSEWHERE};
}

static void note_store(placing *all, const step *at) {
  int64_t offset;
  place value = all->of[at->in[1]];
  if (all->of[at->in[0]].kind == UNSET) return;
  object_use *use = object_accessed(all, at, &offset);
  if (!use || offset < 0 || at->bits != 64) value = escape_inputs(all, &(step){.in = {at->in[1]}});
  if (use && offset < 0)
    blur_words(all, at, use);
  else if (use)
    widen(all, &use->words[offset / 8], value);
}

static place place_of_object(const placing *all, const step *at) {
  if (all->code->objects.items[at->index].kind == OBJECT_SHARED) return (place){.kind = PRIVATE};
  return (place){AT_OFFSET, at->index, at->number};
}

static place place_of_result(placing *all, const step *at) {
  place first = all->of[at->in[0]];
  switch (at->kind) {
  case STEP_OBJECT: return place_of_object(all, at);
  case STEP_MOVE: return at->bits == 64 ? first : escape_inputs(all, at);
  case STEP_WINDOW:
    if (first.kind == UNSET || (is_tracked(first) && at->space == PTX_LOCAL)) return first;
    escape(all, first);
    return (place){.kind = PRIVATE};
  case STEP_ADD:
  case STEP_SUBTRACT: return place_of_sum(all, at);
  case STEP_OR: return place_of_or(all, at);
  case STEP_SELECT:
    if (at->bits != 64) return escape_inputs(all, at);
    widen(all, &all->of[at->result], all->of[at->in[1]]);
    return first;
  case STEP_LOAD: return place_loaded(all, at);
  case STEP_STORE: note_store(all, at); return first;
  case STEP_ACCESS: // one that moves no data in sight is an atomic or a copy of a whole tile
    if (at->from->opcode != PTX_OP_LD && at->from->opcode != PTX_OP_ST) escape(all, first);
    return (place){.kind = ELSEWHERE};
  case STEP_LESS:
  case STEP_EQUAL: return (place){.kind = ELSEWHERE};
  default: return at->blind ? (place){.kind = ELSEWHERE} : escape_inputs(all, at);
  }
}

static void settle(placing *all) {
  do {
    all->changed = false;
    LIST_EACH (at, all->code->steps) {
      all->code->current = at->from;
      place result = place_of_result(all, at);
      if (at->result) widen(all, &all->of[at->result], result);
    }
  } while (all->changed);
}

// What is still unset was never given a value, but must not hide the addresses it is added to.
static void find_places(placing *all) {
  const flow *code = all->code;
  for (size_t i = 0; i < code->registers.count; i++)
    if (code->registers.items[i].is_constant) all->of[i].kind = ELSEWHERE;
  settle(all);
  for (size_t i = 1; i < code->registers.count; i++)
    if (all->of[i].kind == UNSET) all->of[i].kind = ELSEWHERE;
  settle(all);
  LIST_EACH (at, all->code->steps) {
    place address = all->of[at->in[0]];
    if ((at->kind == STEP_LOAD || at->kind == STEP_STORE) && address.kind == IN_OBJECT &&
        !is_argument(all, address) &&
        ++all->objects[address.object].indexed_uses > MAX_INDEXED_USES)
      escape(all, address);
  }
  settle(all);
}

static void find_cuts(placing *all) {
  arena *memory = &all->code->memory;
  LIST_EACH (at, all->code->steps) {
    int64_t offset;
    bool transfers = at->kind == STEP_LOAD || at->kind == STEP_STORE;
    object_use *use = transfers ? object_accessed(all, at, &offset) : NULL;
    if (!use) continue;
    uint64_t size = all->code->objects.items[all->of[at->in[0]].object].size;
    if (!use->cuts) {
      use->cuts = ARENA_NEW(memory, bool, size + 1);
      use->contents = ARENA_NEW(memory, register_id, size);
    }
    if (offset >= 0) use->cuts[offset] = use->cuts[offset + at->bits / 8] = true;
    for (uint64_t cut = 0; offset < 0 && cut <= size; cut += at->bits / 8) use->cuts[cut] = true;
  }
}

// The register for the piece of an object that starts at `offset`.
static register_id piece_at(flow *code, object_use *use, int64_t offset, int *bits) {
  int bytes = 1;
  while (!use->cuts[offset + bytes]) bytes++;
  *bits = 8 * bytes;
  if (!use->contents[offset]) use->contents[offset] = flow_new_register(code, *bits);
  return use->contents[offset];
}

static void promote_store(flow *code, object_use *use, int64_t offset, const step *store) {
  for (int done = 0, bits; done < store->bits; done += bits) {
    step part = {.kind = STEP_CONVERT, .bits = store->bits, .in = {store->in[1]}};
    part.result = piece_at(code, use, offset + done / 8, &bits);
    if (done)
      part.in[0] =
          flow_compute(code, STEP_SHIFT_RIGHT, store->bits, part.in[0], flow_constant(code, done));
    flow_emit(code, part);
  }
}

static void finish_load(flow *code, const step *load, register_id loaded) {
  flow_emit(code, (step){.kind = STEP_CONVERT,
                         .bits = load->bits,
                         .is_signed = load->is_signed,
                         .result = load->result,
                         .in = {loaded}});
}

static void promote_load(flow *code, object_use *use, int64_t offset, const step *load) {
  int bits;
  register_id sum = piece_at(code, use, offset, &bits);
  if (bits < load->bits) sum = flow_convert(code, sum, bits, false, load->bits);
  for (int done = bits; done < load->bits; done += bits) {
    register_id piece = piece_at(code, use, offset + done / 8, &bits);
    piece = flow_convert(code, piece, bits, false, load->bits);
    piece = flow_compute(code, STEP_SHIFT_LEFT, load->bits, piece, flow_constant(code, done));
    sum = flow_compute(code, STEP_ADD, load->bits, sum, piece);
  }
  finish_load(code, load, sum);
}

static register_id element_at(flow *code, object_use *use, int64_t offset, int bits) {
  step load = {.bits = (uint8_t)bits, .result = flow_new_register(code, bits)};
  promote_load(code, use, offset, &load);
  return load.result;
}

static register_id choose(flow *code, step_kind relation, register_id offset, int64_t limit,
                          register_id a, register_id b, int bits) {
  register_id test = flow_compare(code, relation, 64, offset, flow_constant(code, limit));
  return flow_select(code, bits, a, b, test);
}

// A load chooses among the elements, and a store gives each element a choice.
static void promote_indexed(flow *code, object_use *use, uint32_t object, step at) {
  step start = {.kind = STEP_OBJECT, .bits = 64, .index = object, .number = -at.number};
  register_id offset = start.result = flow_new_register(code, 64), value = at.in[1];
  flow_emit(code, start);
  if (at.space == PTX_GENERIC) {
    step window = {
        .kind = STEP_WINDOW, .bits = 64, .space = PTX_LOCAL, .number = 1, .in = {offset}};
    offset = window.result = flow_new_register(code, 64);
    flow_emit(code, window);
  }
  offset = flow_compute(code, STEP_SUBTRACT, 64, at.in[0], offset);
  int64_t width = at.bits / 8, size = (int64_t)code->objects.items[object].size;
  for (int64_t each = 0; each + width <= size; each += width) {
    register_id element = element_at(code, use, each, at.bits);
    if (at.kind == STEP_LOAD) {
      value = each ? choose(code, STEP_LESS, offset, each, value, element, at.bits) : element;
      continue;
    }
    at.in[1] = choose(code, STEP_EQUAL, offset, each, value, element, at.bits);
    promote_store(code, use, each, &at);
  }
  if (at.kind == STEP_LOAD) finish_load(code, &at, value);
}

static void read_argument(flow *code, step load, place address) {
  const flow_object *argument = &code->objects.items[address.object];
  int64_t offset = argument->offset + address.offset + load.number;
  load.index = address.object;
  load.kind = STEP_ARGUMENT_AT;
  if (address.kind == AT_OFFSET) {
    if (offset < 0 || offset + load.bits / 8 > code->argument_bytes)
      flow_refuse(code, WHY(BEYOND_ARGUMENTS));
    load.kind = STEP_ARGUMENT;
    load.number = offset;
    load.in[0] = 0;
  }
  flow_emit(code, load);
}

static void rewrite_transfer(placing *all, step at) {
  flow *code = all->code;
  place address = all->of[at.in[0]];
  int64_t offset;
  object_use *use = at.kind == STEP_ACCESS ? NULL : object_accessed(all, &at, &offset);
  bool is_private = is_tracked(address) || address.kind == PRIVATE;
  if (is_private ? at.space == PTX_GLOBAL || at.space == PTX_CONST : at.space == PTX_PARAM)
    flow_refuse(code, WHY(WRONG_SPACE));
  if (is_private && !use && at.space == PTX_GENERIC) at.space = PTX_LOCAL;
  if (use && offset < 0)
    promote_indexed(code, use, address.object, at);
  else if (use)
    (at.kind == STEP_LOAD ? promote_load : promote_store)(code, use, offset, &at);
  else if (at.kind == STEP_LOAD && is_argument(all, address))
    read_argument(code, at, address);
  else
    flow_emit(code, at);
}

void flow_resolve_places(flow *code) {
  placing all = {.code = code};
  all.of = ARENA_NEW(&code->memory, place, code->registers.count);
  all.objects = ARENA_NEW(&code->memory, object_use, code->objects.count);
  for (size_t i = 0; i < code->objects.count; i++) {
    const flow_object *object = &code->objects.items[i];
    all.objects[i].escaped = object->size > MAX_PROMOTED_BYTES;
    if (object->kind == OBJECT_STACK && !all.objects[i].escaped)
      all.objects[i].words = ARENA_NEW(&code->memory, place, object->size / 8 + 1);
  }
  find_places(&all);
  find_cuts(&all);
  const step *old = code->steps.items, *end = old + code->steps.count;
  memset(&code->steps, 0, sizeof code->steps);
  for (; old < end; old++) {
    code->current = old->from;
    if (old->kind == STEP_LOAD || old->kind == STEP_STORE || old->kind == STEP_ACCESS)
      rewrite_transfer(&all, *old);
    else
      flow_emit(code, *old);
  }
}
