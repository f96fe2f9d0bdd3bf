// Fat binaries put together by hand. tests/test_interpreter.py reads those that nvcc makes.
#include "runtime/ptx/ir.h"
#include "tests/unit/check.h"
#include "tests/unit/ptx_support.h"
#include <lz4.h>
#include <string.h>
#include <zstd.h>

enum { PTX = 1, CUBIN = 2, LZ4 = 0x2000, ZSTD = 0x8000, SUFFIX_A = 0x100000 };
enum { HEADER = 16, ENTRY_HEADER = 64, ROOM = 512 };

typedef struct {
  char bytes[HEADER + 3 * (ENTRY_HEADER + ROOM)];
  uint64_t used;
} container;

typedef struct {
  uint32_t magic, version;
  const void *data, *prelinked;
} wrapper;

static void set(char *at, size_t bytes, uint64_t value) {
  memcpy(at, &value, bytes);
}

static void add(container *to, int kind, int architecture, uint64_t flags, const char *text) {
  char *entry = to->bytes + HEADER + to->used, *payload = entry + ENTRY_HEADER;
  size_t plain = strlen(text) + 1, packed = 0;
  if (flags & ZSTD)
    packed = ZSTD_compress(payload, ROOM, text, plain, 1);
  else if (flags & LZ4)
    packed = (size_t)LZ4_compress_default(text, payload, (int)plain, ROOM);
  else
    memcpy(payload, text, plain);
  set(entry, 4, 0x01010000 | (uint64_t)kind);
  set(entry + 4, 4, ENTRY_HEADER);
  set(entry + 8, 8, ROOM);
  set(entry + 16, 4, packed);
  set(entry + 28, 4, (uint64_t)architecture);
  set(entry + 40, 8, flags | 0x11);
  set(entry + 56, 8, packed ? plain : 0);
  to->used += ENTRY_HEADER + ROOM;
  set(to->bytes, 8, 0x00100001ba55ed50);
  set(to->bytes + 8, 8, to->used);
}

// The name of the first function in the PTX that is chosen, or else the reason.
static bool gives(const container *from, int architecture, const char *wanted) {
  ptx_error error = {""};
  ptx_program *program =
      ptx_from_fatbin(&(wrapper){0x466243b1, 1, from, NULL}, architecture, &error);
  bool found = strstr(program ? ptx_function_at(program, 0)->name : error.text, wanted);
  ptx_free(program);
  return found;
}

#define MODULE(target, name)                                                                       \
  ".version 8.0\n.target " target "\n.address_size 64\n.entry " name "(){}"

TEST(only_the_very_architecture_counts) {
  container c = {0};
  add(&c, PTX, 75, LZ4, MODULE("sm_75", "turing"));
  add(&c, PTX, 90, ZSTD, MODULE("sm_90", "hopper"));
  add(&c, PTX, 80, 0, MODULE("sm_80", "ampere"));
  CHECK(gives(&c, 75, "turing") && gives(&c, 80, "ampere") && gives(&c, 90, "hopper"));
  CHECK(gives(&c, PTX_ANY_ARCHITECTURE, "hopper"));
  CHECK(gives(&c, 86, "no PTX for compute_86"));
}

TEST(a_suffixed_twin_must_agree) {
  container same = {0}, different = {0}, unseen = {0};
  add(&same, PTX, 90, SUFFIX_A, MODULE("sm_90a", "both"));
  add(&same, PTX, 90, ZSTD, MODULE("sm_90", "both"));
  CHECK(gives(&same, 90, "both"));
  add(&different, PTX, 90, 0, MODULE("sm_90", "plain"));
  add(&different, PTX, 90, SUFFIX_A, MODULE("sm_90a", "special"));
  CHECK(gives(&different, 90, "several forms"));
  CHECK(gives(&different, PTX_ANY_ARCHITECTURE, "plain"));
  add(&unseen, PTX, 90, 0, MODULE("sm_90", "plain"));
  add(&unseen, CUBIN, 90, SUFFIX_A, "");
  CHECK(gives(&unseen, 90, "several forms"));
}

TEST(each_damaged_field_is_refused) {
  static const struct {
    size_t offset, bytes;
    uint64_t value;
    const char *reason;
  } rows[] = {
      {0, 4, 0, "unknown form"},
      {4, 2, 2, "unknown form"},
      {8, 8, ENTRY_HEADER - 1, "damaged"},
      {HEADER, 2, CUBIN, "no PTX"},
      {HEADER + 2, 2, 0x102, "unknown form"},
      {HEADER + 4, 4, 0, "damaged"},
      {HEADER + 4, 4, UINT32_MAX, "damaged"},
      {HEADER + 8, 8, -(uint64_t)ENTRY_HEADER, "damaged"},
      {HEADER + 16, 4, ROOM + 1, "does not decompress"},
      {HEADER + 40, 8, 0x4000, "unknown form"},
      {HEADER + 40, 8, LZ4, "does not decompress"},
      {HEADER + 48, 8, 7, "unknown form"},
      {HEADER + 56, 8, 5, "does not decompress"},
      {HEADER + 56, 8, UINT64_MAX, "larger than"},
      {HEADER + ENTRY_HEADER, 4, 0, "does not decompress"},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    container c = {0};
    add(&c, PTX, 90, ZSTD, MODULE("sm_90", "k"));
    set(c.bytes + rows[i].offset, rows[i].bytes, rows[i].value);
    CHECK_THAT(gives(&c, 90, rows[i].reason), "row %zu", i);
  }
  ptx_error error;
  CHECK(!ptx_from_fatbin(&(wrapper){0x466243b1, 3, NULL, NULL}, 90, &error));
}

static const ptx_operand *operand_of(const ptx_function *function, size_t instruction) {
  return &function->instructions[instruction].operands[1];
}

TEST(prelinked_modules_are_linked) {
  container first = {0}, second = {0};
  add(&first, PTX, 90, ZSTD,
      PTX_PREAMBLE ".extern .func far(); .extern .global .u32 common; .global .u32 own = 1;\n"
                   ".weak .func chosen() { trap; } .weak .global .u32 once = 3;\n"
                   ".visible .entry k() { .reg .b64 a; call far; call chosen;\n"
                   "mov.b64 a, common; mov.b64 a, own; }");
  add(&second, PTX, 90, ZSTD,
      PTX_PREAMBLE ".visible .global .u32 common = 9; .global .u32 own = 2;\n"
                   ".visible .func chosen() { exit; } .weak .global .u32 once = 3;\n"
                   ".visible .func far() { .reg .b64 a; mov.b64 a, own; }");
  const void *list[] = {&first, &second, NULL};
  ptx_error error;
  ptx_program *program = ptx_from_fatbin(&(wrapper){0x466243b1, 2, NULL, list}, 90, &error);
  CHECK_THAT(program, "%s", error.text);
  const ptx_function *kernel = read_kernel(program, "k");
  CHECK_EQUAL(ptx_variable_count(program), 4);
  CHECK_EQUAL(operand_of(operand_of(kernel, 0)->function, 0)->variable->initial[0], 2);
  CHECK_EQUAL(operand_of(kernel, 1)->function->instructions[0].opcode, PTX_OP_EXIT);
  CHECK_EQUAL(operand_of(kernel, 2)->variable->initial[0], 9);
  CHECK_EQUAL(operand_of(kernel, 3)->variable->initial[0], 1);
  ptx_free(program);

  set(second.bytes + HEADER, 2, CUBIN);
  CHECK(!ptx_from_fatbin(&(wrapper){0x466243b1, 2, NULL, list}, 90, &error));
}
