#include "runtime/ptx/ir.h"
#include "tests/unit/check.h"
#include "tests/unit/ptx_support.h"
#include <stdio.h>
#include <string.h>

#define SAME_TEXT(a, b) CHECK((a) && strcmp(a, b) == 0)

TEST(signature_follows_alignment_and_needs_no_body) {
  ptx_program *program =
      read_module(".visible .entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b,\n"
                  ".param .align 16 .b8 c[20], .param .f32 d) { this is ? not PTX }");
  ptx_signature signature;
  CHECK(ptx_kernel_signature(program, "k", &signature));
  static const ptx_parameter wanted[] = {{0, 1}, {8, 8}, {16, 20}, {36, 4}};
  CHECK_EQUAL(signature.count, 4);
  CHECK(memcmp(signature.parameters, wanted, sizeof wanted) == 0);
  CHECK_EQUAL(signature.bytes, 40);
  CHECK_EQUAL(ptx_architecture(program), 90);
  CHECK(!ptx_kernel_signature(program, "absent", &signature));
  ptx_error first, again;
  CHECK(!ptx_kernel(program, "k", &first) && !ptx_kernel(program, "k", &again));
  SAME_TEXT(first.text, again.text);
  ptx_free(program);
}

TEST(a_part_needs_both_the_mark_and_the_parameter) {
  ptx_program *program =
      read_module(".entry both(.param .align 4 .b8 p[24]) { { .reg .b32 mgpu_part_v1; }\n"
                  "  { .reg .b32 mgpu_grid_v1; mov.u32 mgpu_grid_v1, %ctaid.y; }\n"
                  "  .reg .b32 raw; mov.u32 raw, %ctaid.y; }\n"
                  ".entry mark(.param .u64 p) { { .reg .b32 mgpu_part_v1; } }\n"
                  ".entry size(.param .align 4 .b8 p[24]) { }");
  const ptx_function *both = read_kernel(program, "both");
  CHECK(both->has_part);
  CHECK(!read_kernel(program, "mark")->has_part && !read_kernel(program, "size")->has_part);
  CHECK(ptx_is_marked_read(both, &both->instructions[0]));
  CHECK(!ptx_is_marked_read(both, &both->instructions[1]));
  ptx_free(program);
}

TEST(instructions_keep_their_parts) {
  ptx_program *program =
      read_module(".entry k() { .reg .pred p; .reg .b64 %rd<11>; .reg .f32 a, b;\n"
                  "@!p ld.volatile.shared::cta.v2.f32 {a, _}, [%rd10+-8];\n"
                  "setp.hs.and.u64 p|_, %rd1, -1, !p; /* } */ cvt.rzi.s32.f32 a, 0fBF800000; }");
  const ptx_function *kernel = read_kernel(program, "k");
  const ptx_instruction *load = kernel->instructions, *test = load + 1, *convert = load + 2;
  CHECK(load->opcode == PTX_OP_LD && load->space == PTX_SHARED && load->vector == 2);
  CHECK(load->guard->negated && ptx_has(load, PTX_MOD_VOLATILE));
  CHECK(load->operands[0].kind == PTX_VECTOR && load->operands[0].elements[1].kind == PTX_SINK);
  CHECK(load->operands[1].bracketed && load->operands[1].value == -8);
  SAME_TEXT(kernel->registers[load->operands[1].index].name, "%rd10");
  CHECK(test->comparison == PTX_MOD_GE && test->operation == PTX_MOD_AND);
  CHECK(test->operands[0].kind == PTX_PAIR && test->operands[3].negated);
  CHECK(convert->types[0] == PTX_S32 && convert->types[1] == PTX_F32);
  CHECK(convert->rounding == PTX_MOD_RZI && convert->operands[1].value == 0xbf800000);
  CHECK(kernel->instruction_count == 4 && load[3].opcode == PTX_OP_RET);
  ptx_free(program);
}

TEST(each_scope_has_its_own_registers_and_labels) {
  ptx_program *program = read_module(".entry k() { .reg .b32 t; mov.b32 t, 0;\n"
                                     "{ .reg .b32 t; L: mov.b32 t, 1; bra L; }\n"
                                     "{ bra L; mov.b32 t, 2; L: } }");
  const ptx_instruction *code = read_kernel(program, "k")->instructions;
  CHECK(code[0].operands[0].index != code[1].operands[0].index);
  CHECK_EQUAL(code[0].operands[0].index, code[4].operands[0].index);
  CHECK_EQUAL(code[2].operands[0].index, 1);
  CHECK_EQUAL(code[3].operands[0].index, 5);
  ptx_free(program);
}

TEST(what_is_not_understood_is_marked) {
  ptx_program *program = read_module(
      ".global .texref old; .extern .global .u32 elsewhere;\n"
      ".entry k() .explicitcluster { .reg .b32 r<2>; .reg .b64 a;\n"
      "frobnicate.b32 r0; ld.shared::cluster.b32 r0, [r1]; mov.b32 r0, %clusterid.x;\n"
      "mov.b32 r0, r2; mov.b64 a, old; mov.b64 a, elsewhere; mov.b32 r0, %tid; add.rn.rz.f32 a; }\n"
      ".entry other() { .reg .v2 .b32 pair; }");
  static const char *const wanted[] = {"frobnicate", ".shared::cluster", "%clusterid.x", "r2",
                                       "old",        "elsewhere",        "%tid",         ".rz"};
  const ptx_function *kernel = read_kernel(program, "k");
  SAME_TEXT(kernel->unknown, ".explicitcluster");
  for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
    SAME_TEXT(kernel->instructions[i].unknown, wanted[i]);
  SAME_TEXT(read_kernel(program, "other")->unknown, "pair");
  ptx_free(program);
}

TEST(a_long_table_has_its_initial_bytes) {
  ptx_program *program = read_module(
      ".global .u16 t[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 999, 017, 1000};");
  const uint16_t wanted[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 999, 15, 1000};
  CHECK_EQUAL(ptx_variable_at(program, 0).size, sizeof wanted);
  CHECK(memcmp(ptx_module_variable(program, 0)->initial, wanted, sizeof wanted) == 0);
  ptx_free(program);
}

TEST(variables_have_their_initial_bytes) {
  ptx_program *program = read_module(
      ".shared .b8 not_listed[4]; .const .align 8 .s16 c[] = {-2, 0x103};\n"
      ".global .attribute(.managed) .f32 m = 1.5; .global .u64 p[3] = {0, generic(c)+2};\n"
      ".global .u8 packed = 0xFF00(generic(m));");
  CHECK_EQUAL(ptx_variable_count(program), 4);
  ptx_variable_info c = ptx_variable_at(program, 0), m = ptx_variable_at(program, 1);
  CHECK(c.constant && c.size == 4 && c.alignment == 8 && !c.holds_address && m.managed);
  CHECK(memcmp(ptx_module_variable(program, 0)->initial, "\xfe\xff\x03\x01", 4) == 0);
  CHECK(memcmp(ptx_module_variable(program, 1)->initial, "\0\0\xc0\x3f", 4) == 0);
  CHECK(ptx_variable_at(program, 2).holds_address);
  const ptx_relocation *whole = ptx_module_variable(program, 2)->relocations;
  CHECK(whole->offset == 8 && whole->bytes == 8 && whole->addend == 2);
  CHECK(whole->variable == ptx_module_variable(program, 0));
  const ptx_relocation *byte = ptx_module_variable(program, 3)->relocations;
  CHECK(byte->first_byte == 1 && byte->bytes == 1);
  ptx_free(program);
}

TEST(a_kernel_reaches_what_it_can_call) {
  ptx_program *program = read_module(
      ".extern .func outside(); .func inner(); .func other_name(); .alias other_name, inner;\n"
      ".func outer() { call other_name; call outer, (); call outside; } .func inner() { }\n"
      ".func unused() { } .func broken() { ? } .entry k() { call.uni outer; }\n"
      ".entry any() { .reg .b64 f; P: .callprototype _ (); call f, (), P; }");
  const ptx_function *kernel = read_kernel(program, "k");
  CHECK_EQUAL(kernel->reachable_count, 3);
  SAME_TEXT(kernel->reachable[2]->name, "inner");
  CHECK(read_kernel(program, "any")->calls_indirectly);
  CHECK_EQUAL(read_kernel(program, "any")->reachable_count, 4);
  ptx_free(program);
}

TEST(locations_lead_out_to_the_users_line) {
  ptx_program *program =
      read_module(".entry k() {\n.loc 1 20 5\n.loc 2 7 1, function_name $L__a, inlined_at 1 20 5\n"
                  ".loc 2 3 9, function_name $L__b+4, inlined_at 2 7 1\nret; }\n"
                  ".file 1 \"my {\\\"app\\\".cu\", 0, 0\n.file 2 \"lib.h\"\n.section .debug_str { "
                  "$L__a: .b8 0 }");
  const ptx_location *inner = read_kernel(program, "k")->instructions[0].location;
  SAME_TEXT(inner->file, "lib.h");
  CHECK(inner->line == 3 && inner->inlined_at->line == 7);
  SAME_TEXT(inner->inlined_at->inlined_at->file, "my {\"app\".cu");
  ptx_free(program);
}

TEST(a_file_name_has_its_escapes_undone) {
  ptx_program *program = read_module(".entry k() {\n.loc 1 1 1\nret; }\n"
                                     ".file 1 \"\\303\\2441\\t\\\\n.cu\\7\"");
  SAME_TEXT(read_kernel(program, "k")->instructions[0].location->file, "ä1\t\\n.cu\7");
  ptx_free(program);
}

TEST(bad_text_is_refused_with_its_line) {
  static const char *const rows[][2] = {
      {"\n\n.entry k() {", "line 6: a brace is not closed"},
      {".entry k() {\nmov.b32 ; , }", "line 5: syntax error"},
      {"/* never ends", "a comment does not end"},
      {"\x80", "stray byte 0x80"},
      {".global .b8 a[99999999999999999999];", "not a 64-bit number"},
      {".global .b64 a[4294967296][4294967296];", "larger than 1 TiB"},
      {".global .b8 a[1] = {1, 2};", "too many initial values"},
      {".global .align 3 .b8 a;", "impossible alignment"},
      {".global .b8 a; .global .b8 a;", "defined twice"},
      {".global .b8 k; .entry k() { }", "a function and a variable"},
      {".entry k(.param .b8 a[2000000]) { }", "more than 1 MiB"},
      {".entry k() { .reg .b32 r; .reg .b32 r; }", "declared twice"},
      {".entry k() { bra nowhere; }", "does not name a label"},
      {".entry k() { .reg .b32 r; L: brx.idx r, L; }", "no .branchtargets"},
      {".entry k() { .reg .b32 r; @r ret; }", "not a predicate"},
      {".func f(.param .b32 a) { } .entry k() { call f; }", "does not match f"},
      {".func f() { ? } .entry k() { call f; }", "stray byte"},
      {".entry other() { }", "no kernel named k"},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    ptx_error error = reading_error(rows[i][0]);
    CHECK_THAT(strstr(error.text, rows[i][1]), "%s gave \"%s\"", rows[i][0], error.text);
  }
}

TEST(a_zero_byte_is_refused_even_in_a_comment) {
  static const char text[] = PTX_PREAMBLE "// \0\xff\n.entry k() { }";
  ptx_error error;
  CHECK(!ptx_from_text(text, sizeof text - 1, &error) && strstr(error.text, "zero byte"));
}

TEST(deep_nesting_is_refused) {
  char opening[1001] = "", closing[1001] = "", text[2100];
  memset(opening, '{', sizeof opening - 1);
  memset(closing, '}', sizeof closing - 1);
  snprintf(text, sizeof text, ".entry k() %s%s", opening, closing);
  ptx_error error = reading_error(text);
  CHECK(strstr(error.text, "nest deeper"));
  snprintf(text, sizeof text, ".entry k() { mov.b32 %s 0 %s; }", opening, closing);
  error = reading_error(text);
  CHECK(strstr(error.text, "line 4"));
}

TEST(every_prefix_of_a_module_is_read_or_refused) {
  static const char text[] = PTX_PREAMBLE ".global .u64 v[2] = {1, generic(v)};\n"
                                          ".entry k(.param .u64 p) { L: bra L; } // the end";
  size_t whole = 0;
  for (size_t length = 0; length < sizeof text; length++) {
    ptx_error error = {""};
    ptx_program *program = ptx_from_text(text, length, &error);
    whole += program && ptx_kernel(program, "k", &error);
    CHECK(error.text[0] || length >= (size_t)(strrchr(text, '}') - text));
    ptx_free(program);
  }
  CHECK_EQUAL(whole, strlen("} // the end") - 1); // all but the one that ends in a single slash
}
