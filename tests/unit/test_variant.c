// Variants, run on the interpreter. tests/test_interpreter.py has ptxas assemble others.
#include "runtime/mgpu.h"
#include "runtime/ptx/variant.h"
#include "tests/unit/check.h"
#include "tests/unit/ptx_support.h"
#include <string.h>

// All that the variant may touch. `program_words` stands for the first window, and is never used.
static struct {
  uint32_t words[16];
  uint32_t *pointer;
  uint32_t variables[2][2];
} memory;
static uint32_t program_words[16];

static ptx_variant variant_of(ptx_program *program, bool rebase) {
  ptx_variant variant;
  ptx_error error;
  CHECK_THAT(ptx_make_variant(program, read_kernel(program, "k"), (ptx_changes){.rebase = rebase},
                              &variant, &error),
             "%s", error.text);
  return variant;
}

// Runs blocks 2 and 3 of 5. The original's first parameter is `argument`.
static void run_part(const char *text, bool rebase, const void *argument) {
  ptx_program *original = read_module(text);
  ptx_variant variant = variant_of(original, rebase);
  uint8_t arguments[128] = {0};
  memcpy(arguments, &argument, sizeof argument);
  memcpy(arguments + variant.part_offset, &(struct mgpu_part){{2, 0, 0}, {3, 0, 0}}, 24);
  ptx_rebase moved = {(uintptr_t)program_words, sizeof program_words,
                      (uintptr_t)memory.words - (uintptr_t)program_words};
  if (rebase) memcpy(arguments + variant.rebase_offset, &moved, sizeof moved);
  for (size_t i = 0; i < variant.variable_count; i++)
    memcpy(arguments + variant.variables_offset + 8 * i,
           &(void *){memory.variables[variant.variables[i]]}, 8);

  ptx_error error;
  ptx_program *program = ptx_from_text(variant.text, variant.length, &error);
  CHECK_THAT(program, "%s", error.text);
  CHECK_EQUAL(ptx_variable_count(program), 0);
  ptx_signature signature;
  CHECK(ptx_kernel_signature(program, "k", &signature));
  CHECK(signature.bytes == variant.bytes && signature.count == variant.parameter_count);
  CHECK(!memcmp(signature.parameters, variant.parameters, signature.count * sizeof(ptx_parameter)));
  interpreter_module *module = interpreter_load(program, NULL);
  test_memory all = {&memory, sizeof memory};
  interpreter_launch launch = {
      read_kernel(program, "k"), arguments, {2, 1, 1}, {1, 1, 1}, .shared_bytes = 4,
      .world = world_of(&all)};
  interpreter_result result = interpreter_run(module, &launch);
  CHECK_THAT(result.status == INTERPRETER_OK, "%s", result.message);
  interpreter_unload(module);
  ptx_free(program);
  ptx_variant_free(&variant);
  ptx_free(original);
}

#define REGISTERS ".reg .b64 at, d; .reg .b32 r<4>; ld.param.u64 at, [a];\n"

TEST(offsets_reach_callees) {
  run_part(".func (.param .b32 out) inner() { .reg .b32 r;\n"
           "  mad.lo.u32 r, %nctaid.x, 10, %ctaid.x; st.param.b32 [out], r; }\n"
           ".func outer(.param .b64 a) {" REGISTERS "{ .param .b32 got; call (got), inner;\n"
           "  ld.param.b32 r0, [got]; } st.u32 [at], r0; }\n"
           ".entry k(.param .u64 a) {" REGISTERS
           "cvt.u64.u32 d, %ctaid.x; mad.lo.u64 at, d, 4, at;\n"
           "  { .param .b64 p; st.param.b64 [p], at; call.uni outer, (p); } }",
           false, memory.words);
  CHECK(memory.words[2] == 52 && memory.words[3] == 53);
}

TEST(a_marked_read_is_not_offset_twice) {
  run_part(".entry k(.param .u64 a, .param .align 4 .b8 part[24]) {" REGISTERS
           "{ .reg .b32 mgpu_part_v1; }\n"
           "{ .reg .b32 mgpu_grid_v1; mov.u32 mgpu_grid_v1, %ctaid.x; mov.u32 r0, mgpu_grid_v1; }\n"
           "ld.param.u32 r1, [part]; add.u32 r0, r0, r1; mov.u32 r2, %ctaid.x;\n"
           "mad.wide.u32 at, r0, 4, at; st.global.u32 [at], r2; }",
           false, memory.words);
  CHECK(memory.words[2] == 2 && memory.words[3] == 3);
}

TEST(variables_are_reached_through_the_addresses_given) {
  memory.variables[0][0] = 30;
  memory.variables[0][1] = 400;
  run_part(
      ".const .u32 c[2]; .global .u32 g[2]; .shared .b32 s; .extern .shared .align 4 .b8 x[];\n"
      ".entry k(.param .u64 a) {" REGISTERS "red.global.add.u32 [g+4], 1;\n"
      "ld.const.u32 r0, [c+4]; mov.u64 d, c; cvta.const.u64 d, d; ld.u32 r1, [d];\n"
      "st.shared.u32 [s], r0; st.shared.u32 [x], r1; ld.shared.u32 r2, [s];\n"
      "ld.shared.u32 r3, [x]; add.u32 r0, r2, r3; st.u32 [at], r0; }",
      false, memory.words);
  CHECK(memory.words[0] == 430 && memory.variables[1][1] == 2);
}

TEST(only_addresses_in_the_range_move_and_values_stay) {
  memset(&memory, 0, sizeof memory);
  memory.pointer = program_words + 16;
  run_part(".func bump(.param .b64 a) {" REGISTERS "atom.add.u32 r0, [at+-4], 1; }\n"
           ".entry k(.param .u64 a) {" REGISTERS "ld.global.u64 d, [at];\n"
           "st.global.u64 [d+-64], d; { .param .b64 p; st.param.b64 [p], d; call bump, (p); } }",
           true, &memory.pointer);
  CHECK(memcmp(memory.words, &memory.pointer, sizeof memory.pointer) == 0);
  CHECK(memory.words[15] == 2 && program_words[15] == 0);
}

TEST(code_that_was_not_optimised_keeps_its_rounding) {
  static const char text[] =
      ".version 8.0\n.target sm_90, debug\n.address_size 64\n.entry k {\n.reg .f32 f; .reg .b32 "
      "r;\n"
      "\t.loc 1 2 3\n mul.ftz.f32 f, f, f; add.rz.f32 f, f, f; add.u32 r, r, r; }";
  ptx_error error;
  ptx_program *program = ptx_from_text(text, sizeof text - 1, &error);
  ptx_variant variant = variant_of(program, false);
  CHECK(strstr(variant.text, "mul.rn.ftz.f32 f, f, f; add.rz.f32 f, f, f; add.u32"));
  CHECK(!strstr(variant.text, "debug") && !strstr(variant.text, ".loc"));
  ptx_variant_free(&variant);
  ptx_free(program);
}

TEST(what_is_not_certain_is_refused) {
#define KERNEL(body) ".entry k(.param .u64 a) {" REGISTERS body "}"
  static const char *const rows[][2] = {
      {KERNEL("mov.u32 r0, %clusterid.x;"), "%clusterid.x"},
      {".entry k() .reqnctapercluster 2 { }", ".reqnctapercluster"},
      {KERNEL("P: .callprototype _ (); call at, (), P;"), "through a pointer"},
      {".func f() { }" KERNEL("mov.u64 d, f;"), "address of f"},
      {".extern .func far();" KERNEL("call far;"), "has no PTX"},
      {KERNEL("mov.u32 r0, %envreg1;"), "synchronises"},
      {KERNEL(".reg .b16 h; mov.u16 h, %ctaid.x;"), "unusual width"},
      {KERNEL("ld.const.u32 r0, [r1];"), "unusual width"},
      {KERNEL(".reg .pred p; isspacep.const p, at;"), "constant memory"},
      {KERNEL(".reg .b32 mgpu_grid_v1; mov.u32 mgpu_grid_v1, %ctaid.x;"), "offset of its own"},
      {KERNEL(".reg .b32 mgpu_v_by;"), "begins with"},
      {".entry k(.param .b8 a[4090]) { }", "no room"},
      {".extern .func vprintf(); .global .b8 f[] = {37, 51, 115, 0};" KERNEL(
           "mov.u64 d, f; call vprintf;"),
       "%s"},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    ptx_program *program = read_module(rows[i][0]);
    ptx_variant variant;
    ptx_error error = {""};
    CHECK(!ptx_make_variant(program, read_kernel(program, "k"), (ptx_changes){.rebase = true},
                            &variant, &error));
    CHECK_THAT(strstr(error.text, rows[i][1]), "row %zu: %s", i, error.text);
    ptx_free(program);
  }
}
