// The interpreter's guarantees. What instructions compute is tested by tests/test_interpreter.py.
#include "tests/unit/check.h"
#include "tests/unit/ptx_support.h"
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// `at` is the kernel's argument, t the thread, and `own` the address of the word t.
#define KERNEL(body)                                                                               \
  ".entry k(.param .u64 memory) { .reg .b64 at, own, d; .reg .b32 t, r<8>; .reg .pred p;\n"        \
  "ld.param.u64 at, [memory]; mov.u32 t, %tid.x; mad.wide.u32 own, t, 4, at;\n" body "\n}"

static _Alignas(16) uint32_t words[64];

static interpreter_result run(const char *text, uint32_t threads) {
  return run_module(text, threads, (test_memory){words, sizeof words});
}

static void run_well(const char *text, uint32_t threads) {
  interpreter_result result = run(text, threads);
  CHECK_THAT(result.status == INTERPRETER_OK, "%s", result.message);
}

TEST(a_kernel_that_goes_wrong_yields_a_fault) {
  static const struct {
    const char *text;
    interpreter_status status;
    const char *message;
  } rows[] = {
      {KERNEL("st.global.u32 [own+100], t;"), INTERPRETER_ILLEGAL_ADDRESS,
       "thread (39,0,0), at st.global.u32 [own+100], t;"},
      {KERNEL("ld.u32 r0, [0];"), INTERPRETER_ILLEGAL_ADDRESS, "read of 4 bytes"},
      {KERNEL("ld.global.v2.u32 {r0, r1}, [own];"), INTERPRETER_MISALIGNED_ADDRESS, "thread (1,"},
      {KERNEL(".shared .b32 s[4]; st.shared.u32 [s+16], t;"), INTERPRETER_ILLEGAL_ADDRESS,
       "shared"},
      {KERNEL(".local .b32 l[4]; ld.local.u32 t, [l+16];"), INTERPRETER_ILLEGAL_ADDRESS, "local"},
      {KERNEL("ld.param.u32 t, [memory+8];"), INTERPRETER_ILLEGAL_ADDRESS, "param"},
      {KERNEL("cvta.param.u64 d, memory; st.u32 [d], t;"), INTERPRETER_ILLEGAL_ADDRESS, "write"},
      {".func f() { call f; }" KERNEL("call f;"), INTERPRETER_ILLEGAL_ADDRESS, "stack overflow"},
      {KERNEL("P: .callprototype _ (); call at, (), P;"), INTERPRETER_ILLEGAL_ADDRESS, "function"},
      {KERNEL("T: .branchtargets L; brx.idx t, T; L:"), INTERPRETER_ILLEGAL_ADDRESS, "target 1"},
      {KERNEL("tex.1d.v4.u32.s32 {r0, r1, r2, r3}, [at, {t}];"), INTERPRETER_ILLEGAL_ADDRESS,
       "not a texture"},
      {".extern .func free(.param .b64 a);" KERNEL(
           ".param .b64 a; st.param.b64 [a], at; call free, (a);"),
       INTERPRETER_ILLEGAL_ADDRESS, "not from malloc"},
      {KERNEL(".loc 1 12 1\ntrap;") ".file 1 \"a.cu\"", INTERPRETER_TRAP, "(a.cu:12)"},
      {KERNEL("shr.u32 r0, t, 5; bar.sync r0;"), INTERPRETER_TRAP, "deadlock"},
      {KERNEL("frobnicate;"), INTERPRETER_UNSUPPORTED, "frobnicate"},
      {KERNEL("and.sat.b32 r0, t, t;"), INTERPRETER_UNSUPPORTED, "and.sat"},
      {KERNEL("add.u32 r0, t;"), INTERPRETER_UNSUPPORTED, "add.u32"},
      {".extern .func far();" KERNEL("call far;"), INTERPRETER_UNSUPPORTED, "lack far"},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    interpreter_result result = run(rows[i].text, 64);
    CHECK_THAT(result.status == rows[i].status && strstr(result.message, rows[i].message),
               "row %zu: status %d, %s", i, result.status, result.message);
  }
  CHECK_EQUAL(run(KERNEL(""), 1025).status, INTERPRETER_UNSUPPORTED);
}

TEST(an_unknown_instruction_matters_only_if_it_is_reached) {
  interpreter_result result = run(KERNEL("setp.gt.u32 p, t, 99; @p frobnicate; ret;"), 40);
  CHECK_EQUAL(result.status, INTERPRETER_OK);
  CHECK_EQUAL(result.instructions, 6 * 40);
}

// nvcc often lays a rare path out after the place where it joins the common one.
TEST(threads_meet_again_wherever_their_paths_are_laid_out) {
  run_well(KERNEL("mov.u32 r1, 0; bra TEST;\n"
                  "JOIN: activemask.b32 r0; st.global.u32 [own], r0; ret;\n"
                  "BODY: add.u32 r1, r1, 1;\n"
                  "TEST: setp.ge.u32 p, r1, t; @p bra JOIN; setp.eq.u32 p, r1, 7; @p bra RARE;\n"
                  "bra BODY; RARE: setp.eq.u32 p, t, 9; @p bra JOIN; bra BODY;"),
           20);
  for (int t = 0; t < 20; t++) CHECK_EQUAL(words[t], 0xfffff);
}

TEST(a_branch_table_sends_each_thread_its_own_way) {
  run_well(KERNEL("and.b32 r0, t, 1; T: .branchtargets EVEN, ODD; brx.idx r0, T;\n"
                  "ODD: neg.s32 t, t; EVEN: st.global.u32 [own], t;"),
           4);
  CHECK(words[2] == 2 && words[3] == -3u);
}

TEST(an_old_vote_is_among_the_running_threads) {
  run_well(KERNEL("setp.lt.u32 p, t, 5; mov.u32 r0, 0; @p vote.ballot.b32 r0, p;\n"
                  "st.global.u32 [own], r0;"),
           8);
  CHECK(words[4] == 31 && words[5] == 0);
}

// (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 if it is fused, and else 0.
TEST(a_mul_and_an_add_are_fused_as_by_ptxas) {
#define FUSING(body)                                                                               \
  KERNEL("mov.f32 r0, 0f3F800800; mov.f32 r1, 0f3F801000;" body "st.global.f32 [at], r7;")
  static const struct {
    const char *text;
    uint32_t result;
  } rows[] = {
      {FUSING("mul.f32 r2, r0, r0; sub.f32 r7, r2, r1;"), 0x33800000},
      {FUSING("mul.f32 r2, r0, r0; mov.f32 r0, 0f00000000; sub.f32 r7, r1, r2;"), 0xb3800000},
      {FUSING("mul.f32 r2, r0, r0; neg.f32 r3, r2; add.f32 r7, r3, r1;"), 0xb3800000},
      {FUSING("mul.f32 r2, r0, r0; mul.f32 r3, r0, r0; sub.f32 r7, r3, r2;"), 0x33800000},
      {FUSING("mul.rn.f32 r2, r0, r0; sub.f32 r7, r2, r1;"), 0},
      {FUSING("mul.f32 r2, r0, r0; sub.rn.f32 r7, r2, r1;"), 0},
      {FUSING("mul.f32 r2, r0, r0; st.global.f32 [at+4], r2; sub.f32 r7, r2, r1;"), 0},
      {FUSING("mul.f32 r2, r0, r0; setp.eq.u32 p, t, 5; L: sub.f32 r7, r2, r1; @p bra L;"), 0},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    run_well(rows[i].text, 1);
    CHECK_THAT(words[0] == rows[i].result, "row %zu gave %#x", i, words[0]);
  }
}

// As the PTX ISA defines it. instructions.cu says why no GPU vouches for this one.
TEST(set_gives_a_float_one_or_zero) {
  run_well(KERNEL("set.ge.f32.f32 r0, 2.0, 2.0; set.ge.f32.f32 r1, 1.0, 2.0;\n"
                  "set.ge.f32.f32 r2, 0f7FC00000, 2.0; set.geu.f32.f32 r3, 0f7FC00000, 2.0;\n"
                  "st.global.v4.b32 [at], {r0, r1, r2, r3};"),
           1);
  CHECK(words[0] == 0x3f800000 && words[1] == 0 && words[2] == 0 && words[3] == 0x3f800000);
}

TEST(the_hosts_rounding_mode_is_neither_used_nor_changed) {
  fesetround(FE_UPWARD);
  run_well(KERNEL("add.f32 r0, 0f3F800000, 0f30000000; st.global.f32 [at], r0;"), 1);
  CHECK_EQUAL(fegetround(), FE_UPWARD);
  fesetround(FE_TONEAREST);
  CHECK_EQUAL(words[0], 0x3f800000);
}

static void *count_up(void *unused) {
  run_well(KERNEL("mov.u32 r0, 0; L: red.global.add.u32 [at], 1; atom.add.f32 r1, [at+4], 1.0;\n"
                  "add.u32 r0, r0, 1; setp.lt.u32 p, r0, 2000; @p bra L;"),
           64);
  return unused;
}

TEST(atomics_are_atomic_between_host_threads) {
  memset(words, 0, sizeof words);
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, count_up, NULL) == 0);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  CHECK_EQUAL(words[0], 384000);
  CHECK_EQUAL(words[1], 0x48bb8000);
}

static interpreter_result run_in(const char *text, interpreter_world world) {
  ptx_program *program = read_module(text);
  interpreter_module *module = interpreter_load(program, NULL);
  const void *address = words;
  interpreter_launch launch = {read_kernel(program, "k"), (const uint8_t *)&address,
                               .grid = {1, 1, 1}, .block = {1, 1, 1}, .world = world};
  interpreter_result result = interpreter_run(module, &launch);
  interpreter_unload(module);
  ptx_free(program);
  return result;
}

// Each word is a range of its own. The first six may be read, and the first one written.
static bool permits_words(void *context, uint64_t address, bool write, uint64_t *begin,
                          uint64_t *end) {
  (void)context;
  *begin = address & ~UINT64_C(3);
  *end = *begin + 4;
  return address - (uintptr_t)words < (write ? 4 : 24);
}

TEST(every_byte_needs_permission_of_its_kind) {
  interpreter_world world = {.permits = permits_words};
  CHECK(!run_in(KERNEL("ld.global.v4.u32 {r0, r1, r2, r3}, [at]; st.u32 [at], r0;"), world).status);
  CHECK(run_in(KERNEL("ld.global.v4.u32 {r0, r1, r2, r3}, [at+16];"), world).status);
  CHECK(run_in(KERNEL("ld.u32 r0, [at+4]; st.u32 [at+4], r0;"), world).status);
  CHECK(run_in(KERNEL("red.add.u32 [at+4], 1;"), world).status);
}

static bool the_texture(void *context, uint64_t handle, interpreter_texture *out) {
  (void)handle;
  *out = *(const interpreter_texture *)context;
  return true;
}

static bool permits_words_and_texels(void *context, uint64_t address, bool write, uint64_t *begin,
                                     uint64_t *end) {
  const interpreter_texture *t = context;
  if (write) return permits_words(NULL, address, write, begin, end);
  *begin = (uintptr_t)t->texels;
  *end = *begin + t->pitch * (t->height ? t->height * t->depth : 1);
  return address >= *begin && address < *end;
}

static float sample(interpreter_texture texture, const char *geometry, const char *coordinates) {
  char text[600];
  snprintf(text, sizeof text, "%s%s%s%s]; st.f32 [at], r0; }",
           ".entry k(.param .u64 m) { .reg .b64 at; .reg .b32 r<4>; ld.param.u64 at, [m]; ",
           geometry, " {r0, r1, r2, r3}, [at, ", coordinates);
  interpreter_result result =
      run_in(text, (interpreter_world){&texture, permits_words_and_texels, the_texture, NULL});
  CHECK_THAT(!result.status, "%s", result.message);
  float value;
  memcpy(&value, words, sizeof value);
  return value;
}

TEST(textures_are_addressed_and_filtered) {
  static const float texels[2][2][3] = {{{1, 2, -1}, {3, 4, -1}}, {{5, 6, -1}, {7, 8, -1}}};
  interpreter_texture t = {texels, 2, 2, 2, 12, 1, 4, 2, .address_mode = {1, 1, 1}, .border = {9}};
  CHECK(sample(t, "tex.3d.v4.f32.f32", "{1.5, 0.5, 7.0, 0.0}") == 6);
  CHECK(sample(t, "tex.a2d.v4.f32.f32", "{1, -3.0, 1.0, 0.0}") == 7);
  CHECK(sample(t, "tex.1d.v4.f32.s32", "{2}") == 0);
  CHECK(sample(t, "tld4.r.2d.v4.f32.f32", "{1.0, 1.0}") == 3);
  t.filter_mode = 1;
  CHECK(sample(t, "tex.2d.v4.f32.f32", "{0.75, 1.0}") == 2.25f);
  t.address_mode[0] = 3;
  CHECK(sample(t, "tex.1d.v4.f32.f32", "{0.0}") == 5);
  t.filter_mode = t.address_mode[0] = 0;
  t.normalized_coordinates = true;
  CHECK(sample(t, "tex.1d.v4.f32.f32", "{1.25}") == 1);
  t.address_mode[0] = 2;
  CHECK(sample(t, "tex.1d.v4.f32.f32", "{1.25}") == 2);
  interpreter_texture bytes = {"\x33", 1, 0, 0, 1, 1, 1, 1, .read_mode = 1};
  CHECK(sample(bytes, "tex.1d.v4.f32.s32", "{0}") == 0.2f);
}

TEST(variables_are_initialised_unless_they_are_placed) {
  ptx_program *program =
      read_module(".global .u32 placed = 1; .const .align 512 .u64 pointer = generic(placed)+4;");
  words[0] = 77;
  interpreter_module *module = interpreter_load(program, (void *[]){words, NULL});
  const uint32_t *const *pointer = interpreter_variable(module, 1);
  CHECK(interpreter_variable(module, 0) == words && words[0] == 77);
  CHECK((uintptr_t)pointer % 512 == 0 && *pointer == words + 1);
  interpreter_unload(module);
  ptx_free(program);
}

TEST(needs_count_what_a_kernel_reaches) {
  ptx_program *program = read_module(
      ".shared .align 8 .b8 used[8], unused[99]; .extern .shared .b8 dynamic[];\n"
      ".func f() { .reg .b32 r; mov.u32 r, used; mov.u32 r, dynamic; }\n"
      ".entry k() .maxntid 16, 4, 1 { .shared .b8 own[3]; .local .b32 l[5]; .reg .b32 r;\n"
      "mov.u32 r, own; call f; }");
  interpreter_needs needs = interpreter_kernel_needs(read_kernel(program, "k"));
  CHECK(needs.static_shared_bytes == 16 && needs.local_bytes == 20 && needs.max_threads == 64);
  ptx_free(program);
}
