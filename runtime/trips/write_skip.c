// Passes over many idle trips at once. Two trips of the loop's plain arithmetic show the step of
// each carried register, and of each *watched* difference: of a comparison's sides, or of a key and
// an end of the group's range. That suggests how long all differences keep their signs. A third
// trip, run that far ahead, must bear it out, or nothing is skipped.
#include "runtime/trips/writer.h"

enum { FIRST_TRIP, SECOND_TRIP, FAR_TRIP };

// Idle segments to wait after a try in vain.
enum { PATIENCE = 8 };

// The difference is in %key.
static void write_watch(const writer *w, int trip, int number) {
  if (trip == FIRST_TRIP)
    SAY(w, ".reg .b64 %%first%d, %%step%d; mov.b64 %%first%d, %%key;", number, number, number);
  if (trip == SECOND_TRIP) {
    SAY(w, "sub.s64 %%step%d, %%key, %%first%d;", number, number);
    SAY(w, "cvt.rn.f32.s64 %%other32, %%first%d; cvt.rn.f32.s64 %%count, %%step%d;", number,
        number);
    SAY(w,
        "div.approx.f32 %%other32, %%other32, %%count; setp.le.f32 %%test, %%other32, 0f00000000;");
    SAY(w, "neg.f32 %%other32, %%other32; @%%test min.f32 %%reach, %%reach, %%other32;");
  }
  if (trip != FAR_TRIP) return;
  SAY(w,
      "mad.lo.s64 %%other64, %%trips, %%step%d, %%first%d; setp.eq.and.s64 %%holds, %%other64, "
      "%%key, %%holds;",
      number, number);
  SAY(w,
      "setp.gt.s64 %%test, %%first%d, 0; setp.gt.xor.s64 %%test, %%key, 0, %%test; @%%test "
      "mov.pred %%holds, 0;",
      number);
  SAY(w,
      "setp.lt.s64 %%test, %%first%d, 0; setp.lt.xor.s64 %%test, %%key, 0, %%test; @%%test "
      "mov.pred %%holds, 0;",
      number);
}

static void write_side(const writer *w, const ptx_instruction *at, int operand, const char *into) {
  bool is_narrow = ptx_type_bytes(at->types[0]) == 4;
  fprintf(w->out, "\tmov.%s, ", is_narrow ? "b32 %other32" : "b64 %other64");
  write_operand(w, &at->operands[operand]);
  fputs(";\n", w->out);
  if (!is_narrow)
    SAY(w, "mov.b64 %s, %%other64;", into);
  else
    SAY(w, "cvt.%s %s, %%other32;",
        ptx_type_family(at->types[0]) == PTX_UNSIGNED ? "u64.u32" : "s64.s32", into);
}

static void write_trip(const writer *w, const skip *loop, int trip) {
  int watched = 0;
  LIST_EACH (step, loop->steps) {
    const node *n = &w->code->nodes[step->node];
    if (step->kind == SKIP_COMPARES) {
      write_side(w, n->at, 1, "%key");
      write_side(w, n->at, 2, "%base");
      SAY(w, "sub.s64 %%key, %%key, %%base;");
      write_watch(w, trip, watched++);
    }
    if (step->kind == SKIP_COMPARES || step->kind == SKIP_COMPUTES) write_node(w, n);
    if (step->kind == SKIP_EXIT)
      SAY(w, "@%s%%t%u mov.pred %%holds, 0;", step->exits_if ? "" : "!", n->at->guard->index);
    for (int end = 0; step->kind == SKIP_KEY && end < 2; end++) {
      write_key(w, n->segment);
      if (!end)
        SAY(w, "setp.ge.s64 %%test, %%key, %%low; setp.lt.and.s64 %%test, %%key, %%high, %%test; "
               "@%%test mov.pred %%holds, 0;");
      SAY(w, "sub.s64 %%key, %%key, %s;", end ? "%high" : "%low");
      write_watch(w, trip, watched++);
    }
  }
}

// Each carried register must have moved by its step, from %from.
static void write_check_of_steps(const writer *w, const skip *loop) {
  LIST_EACH (named, loop->carried) {
    uint32_t r = *named, bits = 8 * w->code->registers[r].bytes;
    SAY(w, "add.s%u %%from%u, %%from%u, %%by%u; setp.eq.and.s%u %%holds, %%from%u, %%t%u, %%holds;",
        bits, r, r, r, bits, r, r);
  }
}

void write_skip(const writer *w, const node *header) {
  const skip *loop = header->skip;
  fprintf(w->out, "SKIP%u:\n", index_of(w->code, header));
  SAY(w, "{ .reg .pred %%holds; .reg .b32 %%reach; .reg .b64 %%trips;");
  SAY(w, "mov.pred %%holds, 1; mov.f32 %%reach, 0f4E800000; // 2^30");
  LIST_EACH (named, loop->carried) {
    uint32_t r = *named, bits = 8 * w->code->registers[r].bytes;
    SAY(w, ".reg .b%u %%kept%u, %%from%u, %%by%u; mov.b%u %%kept%u, %%t%u;", bits, r, r, r, bits, r,
        r);
  }
  write_trip(w, loop, FIRST_TRIP);
  LIST_EACH (named, loop->carried) {
    uint32_t r = *named, bits = 8 * w->code->registers[r].bytes;
    SAY(w, "sub.s%u %%by%u, %%t%u, %%kept%u; mov.b%u %%from%u, %%t%u;", bits, r, r, r, bits, r, r);
  }
  write_trip(w, loop, SECOND_TRIP);
  write_check_of_steps(w, loop);
  SAY(w, "mul.f32 %%reach, %%reach, 0f3F7FFF00; // a little short of the first change of sign");
  SAY(w, "cvt.rzi.s32.f32 %%reach, %%reach; cvt.s64.s32 %%trips, %%reach;");
  LIST_EACH (named, loop->carried) {
    uint32_t r = *named, bits = 8 * w->code->registers[r].bytes;
    SAY(w, "mad.lo.s%u %%t%u, %%by%u, %s, %%kept%u; mov.b%u %%from%u, %%t%u;", bits, r, r,
        bits == 32 ? "%reach" : "%trips", r, bits, r, r);
  }
  write_trip(w, loop, FAR_TRIP);
  write_check_of_steps(w, loop);
  LIST_EACH (named, loop->carried)
    SAY(w, "@!%%holds mov.b%u %%t%u, %%kept%u;", 8 * w->code->registers[*named].bytes, *named,
        *named);
  SAY(w, "selp.s32 %%idle, 0, %d, %%holds; }", -PATIENCE);
  SAY(w, "bra TRIP%u;", index_of(w->code, header));
}
