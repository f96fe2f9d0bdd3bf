// Planning, with no device: layouts, the rules for overlapping writes, and tuning.
#include "runtime/policy/choice.h"
#include "runtime/report/report.h"
#include "tests/unit/check.h"

static allocation array = {.kind = IN_WINDOW, .base = GIB, .size = 4096};

static machine pretended;

static void pretend_devices(int count) {
  pretended = (machine){.count = count,
                        .multiprocessors = 16,
                        .speeds = {.instructions_per_second = 1e9,
                                   .memory_bytes_per_second = 1e12,
                                   .link_bytes_per_second = 1e10,
                                   .seconds_per_call = 4e-6,
                                   .calls_per_copy = 1}};
}

TEST(every_block_is_in_exactly_one_part) {
  uint64_t seed = 1;
  for (int trial = 0; trial < 2000; trial++) {
    uint32_t grid[3] = {3, 8 + (uint32_t)random_below(&seed, 500), 2};
    layout l = layout_even(1, 2 + (int)random_below(&seed, 7));
    l.rounds = random_below(&seed, 2) ? MAX_ROUNDS : 1;
    l.edges = (uint32_t)random_below(&seed, 4);
    for (int device = 0; trial % 2 && device < l.width; device++)
      l.weights[device] = (uint16_t)(EVEN_WEIGHT / 8 + random_below(&seed, 15000));
    part parts[MAX_PARTS];
    int covered[512] = {0};
    size_t count = layout_parts(&l, grid, parts);
    for (const part *p = parts; p < parts + count; p++) {
      CHECK(p->count[0] == 3 && p->count[1] > 0 && p->count[2] == 2 && p->device < l.width);
      for (uint32_t i = 0; i < p->count[1]; i++) covered[p->first[1] + i]++;
    }
    for (uint32_t i = 0; i < 512; i++) CHECK_EQUAL(covered[i], i < grid[1]);
  }
}

typedef struct {
  byte_range reads, writes, adds;
  unsigned widths;
} uses;

static void set_to(bytemap *map, byte_range range) {
  CHECK(range.begin == range.end || bytemap_set(map, range, 1));
}

static plan plan_for(uses first, uses second, bool forbids_crossing) {
  plan p = {&pretended, .forbids_crossing = forbids_crossing};
  pretend_devices(2);
  for (int device = 0; device < 2; device++) {
    uses u = device ? second : first;
    footprint_reduction sum = {.op = REDUCE_ADD, .type = REDUCE_U32};
    footprint_use use = {.target.identity = &array,
                         .write_widths = u.widths,
                         .reductions = &sum,
                         .reduction_count = u.adds.end > 0};
    set_to(&use.reads, u.reads);
    set_to(&use.writes, u.writes);
    set_to(&sum.bytes, u.adds);
    CHECK(plan_add_part(&p, (part){.device = device}) && plan_add_use(&p, device, &use));
    bytemap_free(&use.reads);
    bytemap_free(&use.writes);
    bytemap_free(&sum.bytes);
  }
  CHECK(plan_finish(&p));
  return p;
}

static bool is_refused(uses first, uses second, bool forbids_crossing) {
  plan p = plan_for(first, second, forbids_crossing);
  bool refused = p.refusal;
  plan_free(&p);
  return refused;
}

TEST(only_the_overlap_is_merged) {
  plan p = plan_for((uses){.writes = {0, 600}, .widths = 4},
                    (uses){.writes = {400, 1000}, .widths = 4}, false);
  CHECK(!p.refusal && p.merges.count == 1 && p.merges.items[0].unit == 4);
  CHECK(p.merges.items[0].bytes.offset == 400 && p.merges.items[0].bytes.width == 200);
  CHECK_EQUAL(bytemap_at(&p.uses.items[0].wanted, 500, NULL), 3);
  CHECK_EQUAL(bytemap_at(&p.uses.items[0].owners, 500, NULL), set_of(0));
  CHECK_EQUAL(bytemap_at(&p.uses.items[0].owners, 700, NULL), set_of(1));
  plan_free(&p);
}

TEST(only_the_root_of_a_reduction_needs_its_earlier_value) {
  plan p = plan_for((uses){.adds = {8, 16}}, (uses){.adds = {8, 16}, .reads = {16, 64}}, false);
  CHECK(!p.refusal && p.merges.count == 1 && p.merges.items[0].kind == BY_REDUCTION);
  CHECK_EQUAL(bytemap_at(&p.uses.items[0].wanted, 8, NULL), set_of(0));
  CHECK_EQUAL(bytemap_at(&p.uses.items[0].users, 8, NULL), 3);
  plan_free(&p);
}

TEST(what_no_rule_allows_is_refused) {
  uses ints = {.writes = {0, 64}, .widths = 4}, reader = {.reads = {60, 128}};
  CHECK(is_refused(ints, (uses){.writes = {32, 128}, .widths = 1}, false));
  CHECK(!is_refused(ints, (uses){.writes = {64, 128}, .widths = 1}, false));
  CHECK(is_refused((uses){.adds = {60, 64}}, reader, false));
  CHECK(is_refused((uses){.adds = {60, 64}}, ints, false));
  CHECK(is_refused(ints, reader, true) && !is_refused(ints, reader, false));
}

TEST(uneven_work_is_dealt_in_turn_and_a_slow_device_gets_less) {
  pretend_devices(2);
  double seconds[MAX_DEVICES] = {2e-3, 6e-3};
  measurement m = {&pretended, .seconds = seconds, .layers = 1024, .blocks = 1 << 20,
                   .may_shift = true};
  layout l = layout_even(1, 2);
  tuning t = {0};
  CHECK(tuning_step(&t, &l, &m) && l.rounds == MAX_ROUNDS);
  CHECK(tuning_step(&t, &l, &m) && l.rounds == 1); // no better, so taken back
  CHECK(tuning_step(&t, &l, &m) && l.weights[0] == 3 * l.weights[1]);
  seconds[0] = seconds[1] = 3e-3;
  CHECK(!tuning_step(&t, &l, &m) && l.weights[0] == 3 * l.weights[1]);
}

TEST(a_shift_needs_a_steady_laggard_and_must_not_cost_other_work_more) {
  pretend_devices(2);
  double seconds[MAX_DEVICES] = {2e-3, 3e-3};
  measurement m = {&pretended, .seconds = seconds, .layers = 1024, .blocks = 1024,
                   .may_shift = true};
  layout l = layout_even(1, 2);
  tuning t = {0};
  CHECK(!tuning_step(&t, &l, &m));
  seconds[0] = 4.5e-3;
  CHECK(!tuning_step(&t, &l, &m));
  CHECK(tuning_step(&t, &l, &m) && l.weights[0] < l.weights[1]);
  seconds[0] = seconds[1] = 3.6e-3;
  m.all_mirroring = 1e-3;
  CHECK(tuning_step(&t, &l, &m) && l.weights[0] == l.weights[1]);
}

TEST(costly_halos_make_edges_go_first) {
  pretend_devices(2);
  double seconds[MAX_DEVICES] = {1e-3, 1e-3};
  measurement m = {&pretended,
                   .seconds = seconds,
                   .recurring = {.bytes = 1e6, .seconds = 1e-4},
                   .halo_share = 0.005,
                   .layers = 1024,
                   .blocks = 1 << 20,
                   .follows_itself = true};
  layout l = layout_even(1, 2);
  CHECK(tuning_step(&(tuning){0}, &l, &m) && l.edges == 3);
}

TEST(the_advice_is_the_largest_gain) {
  report_row whole = {.name = "whole",
                      .launches = 1,
                      .why_not = "it has a fence",
                      .remedy = "",
                      .work = {1},
                      .timed_work = {1},
                      .timed_seconds = {2}};
  report_row chatty = {.name = "chatty",
                       .launches = 1,
                       .split = 1,
                       .bytes_between = GIB,
                       .work = {0, 1},
                       .timed_work = {0, 1},
                       .timed_seconds = {0, 2}};
  report_rows rows = {(report_row *[]){&whole, &chatty}, 2, 2};
  char text[600];
  advise(text, sizeof text, &rows, 4, 1e10);
  CHECK(strstr(text, "whole spends 50%") && strstr(text, "it has a fence"));
  advise(text, sizeof text, &rows, 4, 1e8);
  CHECK(strstr(text, "chatty moves 1048576 KiB"));
}

TEST(copies_that_share_a_link_take_turns) {
  plan p = plan_for((uses){.reads = {2048, 4096}}, (uses){.reads = {0, 2048}}, false);
  CHECK(bytemap_set(&array.holders, (byte_range){0, 2048}, set_of(0)) &&
        bytemap_set(&array.holders, (byte_range){2048, 4096}, set_of(1)));
  pretended.speeds.link_bytes_per_second = 2048;
  CHECK_EQUAL(cost_of_mirroring(&p).seconds, 1);
  pretended.speeds.shared_links = 1;
  CHECK_EQUAL(cost_of_mirroring(&p).seconds, 2);
  bytemap_free(&array.holders);
  plan_free(&p);
}

TEST(a_transform_has_stages_only_if_the_guessed_links_repay_its_exchange) {
  pretend_devices(8);
  plan whole = {&pretended,
                .busiest_instructions = 1e-3 * pretended.speeds.instructions_per_second};
  CHECK(choice_is_to_exchange(&whole, 1e7) && !choice_is_to_exchange(&whole, 1e8));
  pretended.guessed_speeds = pretended.speeds;
  pretended.speeds.measured = true;
  pretended.speeds.link_bytes_per_second *= 100;
  CHECK(!choice_is_to_exchange(&whole, 1e8));
}

TEST(a_route_is_for_one_directory) {
  bytemap wanted = {0}, owners = {0};
  route r = {0};
  CHECK(bytemap_set(&wanted, (byte_range){0, 200}, set_of(1)) &&
        bytemap_set(&owners, (byte_range){0, 50}, set_of(1)) &&
        bytemap_set(&array.holders, (byte_range){0, 100}, set_of(0) | set_of(3)) &&
        bytemap_set(&array.fills, (byte_range){100, 4096}, 1 + 7));
  CHECK(route_find(&r, &array, &wanted) && route_find_end(&r, &owners) && r.legs.count == 2);
  CHECK(r.legs.items[0].from == FROM_A_FILL && r.legs.items[0].fill == 7);
  CHECK(r.legs.items[1].from == 0 && r.legs.items[1].bytes.width == 100);
  CHECK_EQUAL(bytemap_at(&r.after.holders, 10, NULL), set_of(1));
  CHECK_EQUAL(bytemap_at(&r.after.holders, 60, NULL), set_of(0) | set_of(1) | set_of(3));
  CHECK(route_find(&r, &array, &wanted) && r.has_end);

  CHECK(bytemap_set(&array.fills, (byte_range){100, 4096}, 1 + 9));
  CHECK(route_find(&r, &array, &wanted) && !r.has_end && r.legs.items[0].fill == 9);
  CHECK(bytemap_set(&array.holders, (byte_range){0, 100}, set_of(2)));
  CHECK(route_find(&r, &array, &wanted) && r.legs.items[1].from == 2);
  route_free(&r);
  bytemap_free(&array.holders);
  bytemap_free(&array.fills);
  bytemap_free(&wanted);
  bytemap_free(&owners);
}
