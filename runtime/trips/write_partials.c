// Identities, and the meetings at which a group stores its partials and the finish combines them.
#include "runtime/trips/writer.h"

#include <inttypes.h>

static bool is_real(const trip_register *class) {
  return class->type == PTX_F32 || class->type == PTX_F64;
}

// A partial that nothing updates is nonzero in at most one group, and is combined by `or`.
static uint64_t identity_of(const trip_register *class) {
  uint64_t sign = UINT64_C(1) << (8 * class->bytes - 1), ones = sign | (sign - 1);
  uint64_t infinity = class->bytes == 4 ? 0x7F800000 : UINT64_C(0x7FF) << 52;
  bool is_signed = ptx_type_family(class->type) == PTX_SIGNED;
  switch (class->kind) {
  case ADD: return is_real(class) ? sign : 0;
  case MINIMUM: return is_real(class) || is_signed ? sign - 1 : ones; // as a real, that is a NaN
  case MAXIMUM: return is_real(class) ? sign - 1 : is_signed ? sign : 0;
  case AND: return ones;
  case PICK_LESS: return infinity;
  case PICK_GREATER: return sign | infinity;
  default: return 0;
  }
}

void write_identity(const writer *w, const char *guard, uint32_t partial) {
  const trip_register *class = code_class_of(w->code, partial);
  if (class->bytes >= 2 && class->bytes <= 8) // any other is dead
    SAY(w, "%smov.b%u %%t%u, 0x%" PRIX64 ";", guard, 8 * class->bytes, partial, identity_of(class));
}

// All at once, since one may be another's source.
void write_forwards(const writer *w, const segment *s) {
  SAY(w, "{");
  LIST_EACH (f, s->forwards) {
    uint32_t bits = 8 * w->code->registers[f->to].bytes;
    if (f->from != NO_REGISTER)
      SAY(w, ".reg .b%u %%for%u; mov.b%u %%for%u, %%t%u;", bits, f->to, bits, f->to, f->from);
  }
  LIST_EACH (f, s->forwards) {
    if (f->from == NO_REGISTER)
      write_identity(w, "", f->to);
    else
      SAY(w, "mov.b%u %%t%u, %%for%u;", 8 * w->code->registers[f->to].bytes, f->to, f->to);
  }
  SAY(w, "}");
}

// A NaN is never picked, so it was the seed, and the original kept it.
static void write_combining(const writer *w, uint32_t partial) {
  static const char *const names[] = {
      [NO_OPERATOR] = "or", [ADD] = "add", [MINIMUM] = "min",  [MAXIMUM] = "max",    [AND] = "and",
      [OR] = "or",          [XOR] = "xor", [PICK_LESS] = "lt", [PICK_GREATER] = "gt"};
  const trip_register *class = code_class_of(w->code, partial);
  uint32_t bits = 8 * class->bytes;
  bool is_bitwise = !class->kind || class->kind >= AND;
  const char *family = is_real(class)                               ? "f"
                       : is_bitwise                                 ? "b"
                       : ptx_type_family(class->type) == PTX_SIGNED ? "s"
                                                                    : "u";
  if (class->kind < PICK_LESS) {
    SAY(w, "%s.%s%u %%t%u, %%t%u, %%other%u;", names[class->kind], family, bits, partial, partial,
        bits);
    return;
  }
  SAY(w, "setp.nan.f%u %%test, %%other%u, %%other%u;", bits, bits, bits);
  SAY(w, "setp.%s.or.f%u %%test, %%other%u, %%t%u, %%test;", names[class->kind], bits, bits,
      partial);
  SAY(w, "@%%test mov.b%u %%t%u, %%other%u;", bits, partial, bits);
}

// Its place among all the threads of the whole grid.
static void write_thread_number(const writer *w) {
  SAY(w, "mov.b64 %%thread, 0;");
  for (int level = 5; level >= 0; level--) {
    bool of_blocks = level >= 3;
    for (uint32_t is_index = 0; is_index < 2; is_index++) {
      SAY(w, "mov.u32 %%count, %%%s%s.%c;", is_index ? "" : "n", of_blocks ? "ctaid" : "tid",
          "xyz"[level % 3]);
      if (of_blocks)
        write_argument_load(w, "u32 %other32",
                            w->code->part_offset + 4 * (3 * !is_index + level % 3));
      if (of_blocks) SAY(w, "add.u32 %%count, %%count, %%other32;");
      SAY(w, "cvt.u64.u32 %%index, %%count; %s.s64 %%thread, %%thread, %%index;",
          is_index ? "add" : "mul.lo");
    }
  }
}

typedef enum { STORE, LOAD, COMBINE } transfer;

// The group at %base has each partial for all threads, and then the next.
static void write_transfers(const writer *w, const node *n, transfer how) {
  uint32_t offset = 0;
  for (uint32_t i = 0; i < w->code->register_count; i++) {
    uint32_t bytes = w->code->registers[i].bytes, bits = 8 * bytes;
    if (!is_live_partial(w->code, n, i)) continue;
    SAY(w, "mad.lo.s64 %%place, %%threads, %u, %%base; mad.lo.s64 %%place, %%thread, %u, %%place;",
        offset, bytes);
    if (how == STORE) SAY(w, "st.global.b%u [%%place], %%t%u;", bits, i);
    if (how == LOAD) SAY(w, "ld.global.b%u %%t%u, [%%place];", bits, i);
    if (how == COMBINE) SAY(w, "ld.global.b%u %%other%u, [%%place];", bits, bits);
    if (how == COMBINE) write_combining(w, i);
    offset += bytes;
  }
}

static void write_slots(const writer *w, const node *n) {
  LIST_EACH (read, n->reads) {
    uint32_t named = *read;
    if (named < w->code->kernel->register_count) continue;
    const shared_slot *slot = &w->code->slots.items[named - w->code->kernel->register_count];
    fputs("\tmov.u32 %count, ", w->out);
    write_variable(w, slot->variable);
    fputs(";\n", w->out);
    for (int axis = 0; axis < 3; axis++)
      SAY(w, "mov.u32 %%other32, %%tid.%c; mad.lo.u32 %%count, %%other32, %u, %%count;",
          "xyz"[axis], slot -> shape.strides[axis]);
    SAY(w, "st.shared.b%u [%%count+%" PRId64 "], %%t%u;", 8 * slot->shape.width, slot->offset,
        named);
  }
}

void write_meeting(const writer *w, const node *n) {
  uint32_t at = index_of(w->code, n);
  fprintf(w->out, "MEET%u:\n", at);
  write_thread_number(w);
  SAY(w, "@%%finishes bra FINISH%u;", at);
  SAY(w, "cvt.u64.u32 %%index, %%group; mad.lo.s64 %%base, %%index, %%group_bytes, %%partials;");
  write_transfers(w, n, STORE);
  SAY(w, "ret;\nFINISH%u:", at);
  SAY(w, "mov.b64 %%base, %%partials; mov.u32 %%count, 1;");
  write_transfers(w, n, LOAD);
  fprintf(w->out, "COMBINE%u:\n", at);
  SAY(w, "cvt.u64.u32 %%index, %%count; mad.lo.s64 %%base, %%index, %%group_bytes, %%partials;");
  write_transfers(w, n, COMBINE);
  SAY(w,
      "add.u32 %%count, %%count, 1; setp.lt.u32 %%test, %%count, %%group_count; @%%test bra "
      "COMBINE%u;",
      at);
  write_slots(w, n);
  SAY(w, "bra L%u;", at);
}
