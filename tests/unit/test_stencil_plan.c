// A stencil on eight GPUs that are not there, from its PTX to the transfers of each step.
#include "runtime/plan/copy.h"
#include "runtime/plan/cost.h"
#include "runtime/plan/layout.h"
#include "runtime/ptx/program.h"
#include "tests/unit/check.h"

enum {
  GPUS = 8,
  SIDE = 1024,
  ROW = SIDE * sizeof(float),
  BAND = SIDE / GPUS * ROW,
  BYTES = SIDE * ROW
};

// A block for each row. All but the outer rows add up their neighbours.
static const char stencil[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".visible .entry stencil(.param .u64 in, .param .u64 out) {\n"
    ".reg .b32 %r<4>; .reg .b64 %d<5>; .reg .f32 %f<3>; .reg .pred %p;\n"
    "mov.u32 %r0, %ctaid.y; sub.u32 %r1, %r0, 1; setp.ge.u32 %p, %r1, 1022; @%p bra END;\n"
    "mov.u32 %r2, %tid.x; mad.lo.u32 %r3, %r0, 1024, %r2; mul.wide.u32 %d0, %r3, 4;\n"
    "ld.param.u64 %d1, [in]; ld.param.u64 %d2, [out]; add.u64 %d3, %d1, %d0; add.u64 %d4, %d2, "
    "%d0;\n"
    "ld.global.f32 %f0, [%d3+-4096]; ld.global.f32 %f1, [%d3+4096]; add.f32 %f2, %f0, %f1;\n"
    "st.global.f32 [%d4], %f2;\nEND: ret;\n}\n";

static const machine eight_gpus = {.count = GPUS,
                                   .speeds = {.instructions_per_second = 1e13,
                                              .memory_bytes_per_second = 3e12,
                                              .link_bytes_per_second = 24e9,
                                              .calls_per_copy = 1}};
static allocation arrays[] = {{.kind = IN_WINDOW, .base = 64 * GIB, .size = BYTES},
                              {.kind = IN_WINDOW, .base = 96 * GIB, .size = BYTES}};

static bool next_array(void *unused, uint64_t address, footprint_target *out) {
  (void)unused;
  allocation *a = &arrays[address >= arrays[0].base + BYTES];
  *out = (footprint_target){.identity = a, .base = a->base, .size = a->size, .moves_with = arrays};
  return address < a->base + BYTES;
}

static bool find_array(void *unused, uint64_t address, footprint_target *out) {
  return next_array(unused, address, out) && address >= out->base;
}

static plan plan_step(kernel_analysis *analysis, const allocation *in, const allocation *out) {
  uint64_t arguments[] = {in->base, out->base};
  footprint_blocks blocks[GPUS];
  footprint_query query = {
      (const uint8_t *)arguments, {1, SIDE, 1}, {SIDE, 1, 1}, blocks, .part_count = GPUS};
  layout by_rows = layout_even(1, GPUS);
  part parts[MAX_PARTS];
  CHECK_EQUAL(layout_parts(&by_rows, query.grid, parts), GPUS);
  for (int i = 0; i < GPUS; i++)
    blocks[i] = (footprint_blocks){{0, parts[i].first[1], 0}, {1, parts[i].count[1], 1}};
  launch_footprints prints;
  CHECK(footprints_evaluate(analysis, &query,
                            &(footprint_memory){.find = find_array, .next = next_array}, &prints) &&
        !prints.why_opaque);
  plan p = {.machine = &eight_gpus};
  for (int i = 0; i < GPUS; i++) {
    CHECK(plan_add_part(&p, parts[i]));
    for (size_t j = 0; j < prints.parts[i].use_count; j++)
      CHECK(plan_add_use(&p, i, &prints.parts[i].uses[j]));
  }
  footprints_free(&prints);
  CHECK(plan_finish(&p) && !p.refusal && !p.merges.count && !p.crosses);
  return p;
}

static void upload(allocation *a) {
  plan p = {.machine = &eight_gpus};
  byte_rect all = rect_of((byte_range){0, BYTES});
  CHECK(plan_copy(&p, &(copy_side){a, all, .homes = GPUS}, &(copy_side){.bytes = all}));
  CHECK_EQUAL(p.copies.count, GPUS);
  for (int i = 0; i < GPUS; i++) {
    const copy_part *c = &p.copies.items[i];
    CHECK(c->to.device == i && c->from.device == HOST && c->to.offset == (uint64_t)i * BAND &&
          c->width == BAND);
  }
  CHECK(bytemap_copy(&a->holders, &p.uses.items[0].owners));
  plan_free(&p);
}

// Each GPU gets the nearest row of each neighbour, and nothing else moves.
static void check_halos(const route *r) {
  uint64_t from_above = 0, from_below = 0;
  CHECK_EQUAL(r->legs.count, 2 * (GPUS - 1));
  LIST_EACH (l, r->legs) {
    bool is_above = l->from == l->to - 1;
    CHECK(is_above || l->from == l->to + 1);
    CHECK_EQUAL(l->bytes.offset, is_above ? l->to * BAND - ROW : l->from * BAND);
    CHECK_EQUAL(rect_bytes(l->bytes), ROW);
    *(is_above ? &from_above : &from_below) |= set_of(l->to);
  }
  CHECK(from_above == 0xFE && from_below == 0x7F);
}

TEST(only_halo_rows_travel_between_eight_gpus) {
  ptx_error error;
  ptx_program *program = ptx_from_text(stencil, strlen(stencil), &error);
  CHECK_THAT(program, "%s", error.text);
  kernel_analysis *analysis = analysis_new(program, ptx_kernel(program, "stencil", &error));
  upload(&arrays[0]);
  upload(&arrays[1]);
  for (int step = 0; step < 4; step++) {
    allocation *in = &arrays[step % 2], *out = &arrays[1 - step % 2];
    plan p = plan_step(analysis, in, out);
    CHECK_EQUAL(cost_of_mirroring(&p).bytes, 2 * (GPUS - 1) * ROW);
    check_halos(&plan_use_of(&p, in)->route);
    CHECK_EQUAL(plan_use_of(&p, out)->route.legs.count, 0);
    LIST_EACH (use, p.uses)
      CHECK(route_find_end(&use->route, &use->owners) &&
            bytemap_copy(&use->allocation->holders, &use->route.after.holders));
    plan_free(&p);
  }
  bytemap_free(&arrays[0].holders);
  bytemap_free(&arrays[1].holders);
  analysis_free(analysis);
  ptx_free(program);
}
