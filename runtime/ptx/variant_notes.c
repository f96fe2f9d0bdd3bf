// The code with which a variant notes what it touches: see ptx_changes.
#include "runtime/ptx/variant_plan.h"

#include <inttypes.h>

#define V VARIANT_PREFIX

static const char sighting_function[] =
    ".func " V "sight(.param .b64 address, .param .b64 table, .param .b32 kind)\n"
    "{\n"
    "\t.reg .pred %p;\n"
    "\t.reg .b32 %bit, %low, %seen;\n"
    "\t.reg .b64 %address, %table, %range, %at, %size, %place;\n"
    "\tld.param.b64 %address, [address]; ld.param.b64 %table, [table];\n"
    "\tmov.b64 %range, %table;\n"
    "next:\n"
    "\tadd.s64 %range, %range, 32; ld.global.nc.v2.u64 {%at, %size}, [%range];\n"
    "\tsetp.eq.u64 %p, %size, 0; @%p bra stray;\n"
    "\tsub.s64 %at, %address, %at; setp.ge.u64 %p, %at, %size; @%p bra next;\n"
    "\tld.global.nc.v2.u64 {%place, %size}, [%range+16];\n"
    "\tcvt.u32.u64 %low, %size; shr.u64 %at, %at, %low; add.s64 %at, %at, %place;\n"
    "\tcvt.u32.u64 %low, %at; and.b32 %low, %low, 3; shl.b32 %low, %low, 3;\n"
    "\tld.param.b32 %bit, [kind]; shl.b32 %bit, %bit, %low;\n"
    "\tand.b64 %at, %at, -4; add.s64 %at, %at, %table;\n"
    "\tld.global.u32 %seen, [%at]; and.b32 %seen, %seen, %bit; setp.eq.u32 %p, %seen, 0;\n"
    "\t@%p red.global.or.b32 [%at], %bit;\n"
    "\tret;\n"
    "stray:\n"
    "\tisspacep.global %p, %address; @%p st.global.u8 [%table], 1;\n"
    "\tret;\n"
    "}\n";

static bool scouts(const variant_plan *plan) {
  return plan->changes.slice && !plan->changes.slice->counts;
}

void notes_write_module(const variant_plan *plan, FILE *out) {
  if (scouts(plan)) fputs(sighting_function, out);
}

void notes_write_registers(const variant_plan *plan, FILE *out) {
  if (plan->changes.slice || plan->changes.marks)
    fputs("\t.reg .b64 " V "at, " V "offset, " V "place, " V "shift;\n"
          "\t.reg .b32 " V "low, " V "mask;\n",
          out);
}

static void write_guard(const ptx_function *function, const ptx_instruction *at, FILE *out) {
  fprintf(out, "%s%s", at->guard->negated ? "!" : "", function->registers[at->guard->index].name);
}

static void write_sighting(const ptx_function *function, const ptx_instruction *at, int kind,
                           FILE *out) {
  fprintf(out,
          "{ .param .b64 " V "a; .param .b64 " V "b; .param .b32 " V "c;\n\t"
          "st.param.b64 [" V "a], " V "at; st.param.b64 [" V "b], " V "word%d;\n\t"
          "st.param.b32 [" V "c], %d;\n\t%s",
          WORD_NOTES, 1 << kind, at->guard ? "@" : "");
  if (at->guard) write_guard(function, at, out);
  fputs(" call " V "sight, (" V "a, " V "b, " V "c); }\n\t", out);
}

// Sets `inside`, and if it is, the range's `place` and `shift` and the `offset` into it.
static void write_search(const variant_plan *plan, const ptx_function *function,
                         const ptx_instruction *at, FILE *out) {
  if (plan->changes.rebase) fprintf(out, "add.s64 " V "at, " V "at, " V "word%d;\n\t", WORD_SHIFT);
  fputs("mov.b64 " V "place, 0; mov.b64 " V "offset, 0; mov.b64 " V "shift, 0;\n\t", out);
  for (int word = WORD_NOTES; word < WORD_VARIABLES; word += WORDS_OF_A_RANGE)
    fprintf(out,
            "sub.s64 " V "by, " V "at, " V "word%d; setp.lt.u64 " V "inside, " V "by, " V
            "word%d;\n\t"
            "selp.b64 " V "offset, " V "by, " V "offset, " V "inside;\n\t"
            "selp.b64 " V "place, " V "word%d, " V "place, " V "inside;\n\t"
            "selp.b64 " V "shift, " V "word%d, " V "shift, " V "inside;\n\t",
            word, word + 1, word + 2, word + 3);
  fprintf(out, "setp.ne%s.u64 " V "inside, " V "place, 0%s", at->guard ? ".and" : "",
          at->guard ? ", " : "");
  if (at->guard) write_guard(function, at, out);
  fputs(";\n\t", out);
}

static void write_count(const ptx_instruction *at, FILE *out) {
  ptx_span amount = ptx_address_of(at)[1].text;
  fprintf(out,
          "add.s64 " V "place, " V "place, " V "offset;\n\t"
          "@" V "inside red.global.add.u%u [" V "place], %.*s;\n\t",
          8 * ptx_type_bytes(at->types[0]), (int)ptx_span_length(amount), amount.begin);
}

static void write_mark(const ptx_instruction *at, FILE *out) {
  fprintf(out,
          "cvt.u32.u64 " V "low, " V "shift; shr.u64 " V "offset, " V "offset, " V "low;\n\t"
          "shr.u32 " V "mask, %u, " V "low; shl.b32 " V "mask, 1, " V "mask;\n\t"
          "cvt.u32.u64 " V "low, " V "offset; and.b32 " V "low, " V "low, 31;\n\t"
          "sub.u32 " V "mask, " V "mask, 1; shl.b32 " V "mask, " V "mask, " V "low;\n\t"
          "shr.u64 " V "offset, " V "offset, 5; mad.lo.u64 " V "place, " V "offset, 4, " V
          "place;\n\t"
          "@" V "inside red.global.or.b32 [" V "place], " V "mask;\n\t",
          ptx_type_bytes(at->types[0]) * at->vector);
}

void notes_write(const variant_plan *plan, const ptx_function *function, const ptx_instruction *at,
                 FILE *out) {
  const ptx_operand *address = ptx_address_of(at);
  fprintf(out, "add.s64 " V "at, %s, %" PRId64 ";\n\t",
          address->kind == PTX_REGISTER ? function->registers[address->index].name : "0",
          address->value);
  if (scouts(plan)) {
    write_sighting(function, at, ptx_fate_of(plan->changes.slice, at)->site - 1, out);
    return;
  }
  write_search(plan, function, at, out);
  (plan->changes.slice ? write_count : write_mark)(at, out);
}
