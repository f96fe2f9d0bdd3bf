// Footprints of compiled kernels. Every split here is also run, and checked byte by byte.
#include "tests/unit/check.h"
#include "tests/unit/footprint_rig.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char optimised[] = "footprint_kernels.ptx", debug[] = "footprint_kernels.debug.ptx";

typedef struct {
  const char *kernel;
  uint32_t grid[3], block[3];
  int sizes[3];
  int excess_percent; // by which the footprints may exceed the bytes touched
} regular_case;

static const regular_case tight_cases[] = {
    {"elementwise", {16}, {64}, {1001}, 0},
    {"reversed", {16}, {64}, {1001}, 0},
    {"unsigned_guard", {16}, {64}, {1001}, 0},
    {"vectors", {16}, {64}, {4001}, 0},
    {"grid_stride", {12}, {64}, {10007}, 0},
    {"grid_stride_wide", {12}, {64}, {10007}, 0},
    {"grid_stride_unrolled", {16}, {64}, {10007}, 0},
    {"ends_only", {16}, {64}, {1024}, 0},
    {"ends_by_branches", {16}, {64}, {1001}, 0},
    {"single_writers", {16}, {64}, {1001}, 0},
    {"writer_by_remainder", {16}, {64}, {0, 12}, 0},
    {"squares", {16}, {64}, {1001}, 1500},
    {"rows_and_columns", {8, 16}, {16, 8}, {121}, 0},
    {"chunks", {8}, {32}, {2503, 10}, 1},
    {"downwards", {4}, {32}, {37, 111}, 0},
    {"row_per_block", {12}, {64}, {333}, 0},
    {"row_per_warp", {12}, {128}, {205, 47}, 0},
    {"column_sums", {8}, {32}, {250, 31}, 0},
    {"stencil_2d", {8, 12}, {16, 8}, {121, 91}, 0},
    {"stencil_3d", {4, 5, 8}, {8, 4, 4}, {31, 19, 30}, 0},
    {"stencil_flat", {40}, {128}, {77, 66}, 3},
    {"periodic_rows", {8, 12}, {16, 8}, {121, 91}, 0},
    {"periodic_select", {8, 12}, {16, 8}, {121, 91}, 0},
    {"periodic_remainder", {8, 12}, {16, 8}, {121, 91}, 0},
    {"clamped", {8, 12}, {16, 8}, {121, 91}, 0},
    {"window", {4, 8}, {16, 8}, {61, 59, 3}, 0},
    {"naive_product", {6, 6}, {8, 8}, {45}, 0},
    {"tiled_product", {6, 6}, {8, 8}, {45}, 0},
    {"transpose", {8, 12}, {16, 8}, {121, 91}, 0},
    {"transpose_flat", {40}, {128}, {77, 66}, 0},
    {"pitched_by_constant", {40}, {128}, {0, 51}, 0},
    {"pitched_by_seven", {40}, {128}, {0, 701}, 0},
    {"permute_3d", {40}, {128}, {13, 17, 23}, 0},
    {"triangle", {4}, {32}, {111}, 30},
    {"insert_bit", {16}, {64}, {0, 3}, 0},
    {"insert_bit", {16}, {64}, {0, 9}, 0},
    {"bodies", {8}, {64}, {500}, 0},
    {"tree_in_place", {8}, {64}, {0}, 0},
    {"unsigned_seven", {40}, {128}, {0, 701}, 15},
    {"wide_division", {40}, {128}, {77, 66}, 0},
    {"grid_stride_2d", {4, 4}, {16, 4}, {221, 91}, 0},
    {"grid_stride_stencil", {8}, {128}, {121, 91}, 3},
    {"grid_stride_2d", {4, 4}, {16, 4}, {50, 91}, 0},
    {"tiles_from_thread", {8, 12}, {128}, {121, 91}, 0},
    {"tiles_in_a_loop", {4, 6}, {128}, {121, 91}, 0},
    {"block_stride_rows", {12}, {64}, {221, 91}, 0},
    {"block_chunks", {12}, {64}, {10007}, 0},
    {"even_shares", {8}, {32}, {10007}, 0},
    {"linear_blocks", {8, 12}, {64}, {6001}, 0},
    {"tiles_from_block", {7 * 11}, {16, 8}, {101, 83}, 0},
    {"red_black", {4, 12}, {16, 8}, {121, 91, 1}, 2},
    {"marching", {4, 5}, {8, 4}, {31, 19, 30}, 0},
    {"tile_with_halo", {8, 12}, {16, 8}, {121, 91}, 15},
    {"streaming_by_table", {4, 8}, {16, 4}, {61, 31}, 0},
    {"streaming_in_a_loop", {4, 8}, {16, 4}, {61, 31}, 30},
    {"periodic_by_mask", {8, 8}, {16, 8}, {128, 64}, 0},
    {"periodic_if", {8, 12}, {16, 8}, {121, 91}, 0},
    {"mirrored", {8, 12}, {16, 8}, {121, 91}, 0},
    {"butterfly", {16}, {64}, {0, 4}, 0},
    {"butterfly", {16}, {64}, {0, 512}, 0},
    {"pointer_walk", {8}, {32}, {0, 11}, 0},
    {"bulk_copy", {8}, {64}, {500}, 0},
    {"through_calls", {8, 12}, {16, 8}, {121, 91}, 0},
};

static const regular_case treacherous_cases[] = {
    {"shuffled_warp", {8}, {128}, {0}, 0},       {"wrapping_product", {8}, {64}, {0}, 0},
    {"first_trip", {8}, {64}, {300}, 0},         {"wrapping_counter", {8}, {32}, {0}, 0},
    {"stepping_past", {4}, {1}, {1000}, 0},      {"negative_division", {8}, {64}, {300}, 0},
    {"moving_bound", {4}, {32}, {0}, 0},         {"binary_search", {8}, {64}, {3000}, 0},
    {"swapping_pointers", {8}, {64}, {0, 5}, 0}, {"switched", {8}, {64}, {0}, 0},
    {"staircase", {32}, {64}, {0, 3}, 0},        {"stack_table", {4}, {32}, {3, 2}, 0},
};

static const rig_result *split_regular(const regular_case *row, int axis, int parts) {
  rig_launch launch = {.kernel = row->kernel, .axis = axis, .parts = parts};
  memcpy(launch.grid, row->grid, sizeof launch.grid);
  memcpy(launch.block, row->block, sizeof launch.block);
  for (int i = 0; i < 2; i++) launch.arguments[i] = ADDRESS(rig_buffer(1 << 17));
  for (int i = 0; i < 3; i++) launch.arguments[2 + i] = row->sizes[i];
  const rig_result *split = rig_split(launch);
  if (getenv("FOOTPRINT_TABLE"))
    printf(
        "%-22s axis %d  reads %7zu/%7zu  writes %7zu/%7zu  %s  work %5.2f  %6.1f us (%6.1f apart) "
        "%zu walks %s %s\n",
        row->kernel, axis, (size_t)split->reads, (size_t)split->real_reads, (size_t)split->writes,
        (size_t)split->real_writes, split->writes_disjoint ? "disjoint" : "OVERLAP ",
        split->instructions / split->real_instructions, split->microseconds,
        split->microseconds_apart, split->prints.walks,
        split->why_opaque ? split->why_opaque->text : "", split->unmovable ? "unmovable" : "");
  return split;
}

TEST(regular_kernels_are_tight_on_every_axis) {
  for (const regular_case *row = tight_cases; row < tight_cases + COUNT(tight_cases); row++)
    for (int axis = 0; axis < 3 && row->grid[axis]; axis++) {
      rig_load(optimised);
      const rig_result *split = split_regular(row, axis, 4);
      if (getenv("FOOTPRINT_TABLE")) continue;
      uint64_t allowed = 100 + row->excess_percent;
      CHECK_THAT(!split->why_opaque && !split->unmovable && split->writes_disjoint &&
                     100 * split->reads <= allowed * split->real_reads &&
                     100 * split->writes <= allowed * split->real_writes,
                 "%s is loose on axis %d", row->kernel, axis);
      double ratio = split->instructions / split->real_instructions;
      CHECK_THAT(ratio > 0.3 && ratio < 10, "%s: %g times its instructions", row->kernel, ratio);
    }
}

TEST(a_shared_walk_gives_the_footprints_of_separate_ones) {
  int shared = 0, all = 0;
  for (const regular_case *row = tight_cases; row < tight_cases + COUNT(tight_cases); row++)
    for (int axis = 0; axis < 3 && row->grid[axis]; axis++)
      for (int parts = 3; parts <= 8 && (uint32_t)parts <= row->grid[axis]; parts += 5) {
        rig_load(optimised);
        const rig_result *split = split_regular(row, axis, parts);
        // The two ways peel a different ragged end off these.
        bool is_ragged = !strcmp(row->kernel, "stencil_flat") || !strcmp(row->kernel, "triangle");
        CHECK_THAT(is_ragged ? 100 * split->reads <= 103 * split->reads_apart &&
                                   100 * split->writes <= 103 * split->writes_apart
                             : split->is_same_apart,
                   "%s differs on axis %d in %d parts", row->kernel, axis, parts);
        shared += !split->prints.walks;
        all++;
      }
  CHECK_THAT(10 * shared >= 8 * all, "only %d of %d launches shared a walk", shared, all);
}

// Smaller sizes move each guard's edge into other parts, and leave some parts with nothing to do.
// FOOTPRINT_TRIALS makes it longer.
TEST(shared_walks_cover_every_access_wherever_guards_end) {
  const char *trials = getenv("FOOTPRINT_TRIALS");
  uint64_t seed = 1;
  for (size_t i = 0; i < (trials ? strtoul(trials, NULL, 10) : 3) * COUNT(tight_cases); i++) {
    regular_case row = tight_cases[i % COUNT(tight_cases)];
    if (!strcmp(row.kernel, "bulk_copy")) continue; // it has no guard for empty blocks
    for (int j = 0; j < 3; j++)
      if (row.sizes[j] > 32) row.sizes[j] -= (int)random_below(&seed, (uint64_t)row.sizes[j] - 16);
    int axis = (int)random_below(&seed, 3);
    while (!row.grid[axis]) axis--;
    rig_load(optimised);
    const rig_result *split = split_regular(&row, axis, 2 + (int)random_below(&seed, 7));
    CHECK_THAT(!split->why_opaque, "%s: %s", row.kernel, split->why_opaque->text);
  }
}

TEST(unoptimised_kernels_write_disjoint_bytes) {
  for (const regular_case *row = tight_cases; row < tight_cases + COUNT(tight_cases); row++) {
    rig_load(debug);
    const rig_result *split = split_regular(row, 0, 4);
    // Not unrolled, it scatters by a table's least and greatest entries.
    if (getenv("FOOTPRINT_TABLE") || !strcmp(row->kernel, "streaming_by_table")) continue;
    CHECK_THAT(!split->why_opaque && !split->unmovable && split->writes_disjoint, "%s",
               row->kernel);
  }
}

TEST(treacherous_kernels_stay_inside_their_footprints) {
  for (size_t i = 0; i < 2 * COUNT(treacherous_cases); i++) {
    rig_load(i % 2 ? debug : optimised);
    const rig_result *split = split_regular(&treacherous_cases[i / 2], 0, 4);
    // Unoptimised code keeps pointers beside its arrays, where an index could overwrite them.
    if (i % 2 && !strcmp(treacherous_cases[i / 2].kernel, "stack_table")) continue;
    CHECK_THAT(!split->why_opaque && split->real_writes, "%s", treacherous_cases[i / 2].kernel);
  }
}

// Eight blocks of 64 threads, in four parts.
#define SPLIT(name, ...) rig_split((rig_launch){name, {8}, {64}, .arguments = {__VA_ARGS__}})
enum { THREADS = 512, BYTES = 4 * THREADS };

static bool is_exact(const rig_result *split) {
  return !split->why_opaque && split->writes_disjoint && split->real_writes &&
         split->reads == split->real_reads && split->writes == split->real_writes;
}

static bool is_exact_and_movable(const rig_result *split) {
  return is_exact(split) && !split->unmovable;
}

typedef struct {
  char tag;
  int *plane[3];
  int count;
} planes;

TEST(pointers_inside_a_struct_are_words) {
  rig_load(optimised);
  planes given = {3, {rig_buffer(BYTES), rig_buffer(BYTES), rig_buffer(BYTES)}, 500};
  const rig_result *split = SPLIT("in_struct", ADDRESS(&given));
  CHECK(is_exact_and_movable(split));
  const launch_footprints *prints = &split->prints;
  CHECK(prints->word_count == 2 && prints->words[0].offset == 8 && prints->words[1].offset == 24);
  CHECK(prints->words[1].kind == WORD_POINTER &&
        prints->words[1].target.base == ADDRESS(given.plane[2]));
  CHECK_EQUAL(rig_use(split, 0, given.plane[2])->write_widths, 4);
  CHECK(is_exact_and_movable(SPLIT("indexed_struct", ADDRESS(&given))));
}

TEST(pointers_may_be_compared_aligned_null_or_just_outside) {
  for (int i = 0; i < 2; i++) {
    rig_load(i ? debug : optimised);
    int *a = rig_buffer(BYTES + 32), *b = rig_buffer(BYTES);
    const rig_result *split = SPLIT("between", ADDRESS(b + 77), ADDRESS(b + THREADS));
    CHECK(is_exact_and_movable(split) && split->prints.word_count == 2);
    CHECK(is_exact_and_movable(SPLIT("optional", ADDRESS(a), 0)));
    CHECK(is_exact_and_movable(SPLIT("optional", ADDRESS(a), ADDRESS(a))));
    CHECK(is_exact_and_movable(SPLIT("from_offset", ADDRESS(a) - 4, 1)));
    CHECK(is_exact_and_movable(SPLIT("aligned", ADDRESS(a + 1))));
    CHECK(is_exact_and_movable(SPLIT("compares_pointers", ADDRESS(a), ADDRESS(b))));
    CHECK(
        is_exact_and_movable(SPLIT("guarded_by_data", ADDRESS(a), ADDRESS(rig_buffer(BYTES)), 0)));
  }
}

TEST(a_foreign_pointer_is_opaque_only_if_it_may_be_followed) {
  rig_load(optimised);
  int *a = rig_buffer(BYTES), foreign[1];
  CHECK(SPLIT("optional", ADDRESS(a), ADDRESS(foreign))->why_opaque);
  CHECK(SPLIT("optional", ADDRESS(a), 0x601000)->why_opaque);
  CHECK(!SPLIT("elementwise", ADDRESS(foreign), ADDRESS(a), 0)->why_opaque);
}

TEST(a_pointer_far_outside_its_allocation_still_reaches_it) {
  rig_load(optimised);
  int *neighbour = rig_buffer(BYTES), *real = rig_buffer(BYTES);
  CHECK(is_exact_and_movable(SPLIT("from_offset", ADDRESS(neighbour), real - neighbour)));
  const rig_result *split =
      SPLIT("from_offset", ADDRESS(real) - (UINT64_C(4) << 32), UINT64_C(1) << 32);
  CHECK(is_exact(split) && split->unmovable);
  CHECK(SPLIT("from_offset", ADDRESS(real), UINT64_C(1) << 32)->why_opaque);
}

TEST(a_pointer_whose_value_shows_is_unmovable) {
  for (int i = 0; i < 2; i++) {
    rig_load(i ? debug : optimised);
    int **table = rig_buffer(2 * (size_t)BYTES), *a = rig_buffer(BYTES), *b = rig_buffer(BYTES);
    const rig_result *split = SPLIT("unused_pointer", ADDRESS(table), ADDRESS(a));
    CHECK(is_exact_and_movable(split) && split->prints.word_count == 1);
    split = SPLIT("stores_pointer", ADDRESS(table), ADDRESS(a));
    CHECK(is_exact(split) && split->unmovable && !split->prints.leaks_variable);
    CHECK(SPLIT("hashes_pointer", ADDRESS(a))->unmovable);
    CHECK(SPLIT("compares_loaded", ADDRESS(table), ADDRESS(a))->unmovable);
    CHECK(SPLIT("compares_pointers", ADDRESS(a), ADDRESS(rig_variable("counts")))->unmovable);
    split = SPLIT("rebases", ADDRESS(table), ADDRESS(a), ADDRESS(b));
    CHECK(!split->why_opaque && split->unmovable);
  }
}

TEST(module_variables_are_targets) {
  rig_load(optimised);
  CHECK_EQUAL(rig_traits("uses_variables")->variable_count, 2);
  const rig_result *split = SPLIT("uses_variables", ADDRESS(rig_buffer(BYTES)));
  CHECK(is_exact_and_movable(split) && !split->prints.leaks_variable);
  CHECK(is_exact_and_movable(SPLIT("uses_many_variables", 0)));
  CHECK(SPLIT("compares_variables", ADDRESS(rig_buffer(BYTES)))->unmovable);
  float *angles = rig_buffer(BYTES);
  angles[9] = 1e30F;
  CHECK(!SPLIT("takes_sine", ADDRESS(angles))->unmovable);
  CHECK(rig_use(SPLIT("takes_sine", ADDRESS(angles)), 0, rig_variable("__cudart_i2opi_f")));
  CHECK(SPLIT("leaks_variable", ADDRESS(rig_buffer(2 * (size_t)BYTES)))->prints.leaks_variable);
}

TEST(a_single_loaded_pointer_is_as_good_as_an_argument) {
  for (int i = 0; i < 2; i++) {
    rig_load(i ? debug : optimised);
    *(int **)rig_variable("favourite") = rig_buffer(BYTES);
    const rig_result *split = SPLIT("through_constant", 0);
    CHECK(is_exact(split) && split->unmovable);
    struct {
      int width, height, *pixels;
    } *image = rig_buffer(sizeof *image);
    image->width = 30, image->height = 29, image->pixels = rig_buffer(4000);
    split =
        rig_split((rig_launch){"through_struct", {4, 4}, {8, 8}, 1, .arguments = {ADDRESS(image)}});
    CHECK(is_exact(split) && rig_use(split, 0, image)->bounds_asked);
    rig_refuse_bounds();
    CHECK(SPLIT("through_constant", 0)->why_opaque);
  }
}

TEST(an_offset_may_be_carried_from_one_loaded_pointer_to_another) {
  rig_load(optimised);
  char **pair = rig_buffer(2 * sizeof *pair);
  pair[0] = rig_buffer(THREADS), pair[1] = rig_buffer(THREADS);
  CHECK(is_exact(SPLIT("carries_offset", ADDRESS(pair), ADDRESS(pair[0]))));
  rig_refuse_bounds();
  CHECK(SPLIT("carries_offset", ADDRESS(pair), ADDRESS(pair[0]))->why_opaque);
}

TEST(a_loaded_pointer_to_a_variable_is_opaque) {
  rig_load(optimised);
  *(int **)rig_variable("favourite") = rig_variable("counts");
  CHECK(SPLIT("through_constant", 0)->why_opaque);
}

TEST(recursion_is_allowed_if_it_only_computes) {
  rig_load(optimised);
  CHECK(is_exact_and_movable(SPLIT("computes_recursively", ADDRESS(rig_buffer(BYTES)))));
  CHECK(rig_traits("fills_recursively")->why_opaque);
}

TEST(only_loops_that_data_ends_are_uneven) {
  rig_load(optimised);
  void *in = rig_buffer(1 << 16), *out = rig_buffer(BYTES);
  CHECK(SPLIT("binary_search", ADDRESS(in), ADDRESS(out), 3000)->prints.uneven);
  CHECK(!SPLIT("column_sums", ADDRESS(in), ADDRESS(out), 500, 9)->prints.uneven);
}

TEST(a_pointer_table_names_the_targets_in_its_range) {
  rig_load(optimised);
  int **rows = rig_buffer(8 * sizeof *rows), foreign[1];
  for (int i = 0; i < 8; i++) rows[i] = rig_buffer(256);
  rows[3] = NULL;
  const rig_result *split = SPLIT("through_table", ADDRESS(rows));
  CHECK(is_exact(split) && split->prints.parts[0].use_count == 3);
  rows[5] = foreign;
  CHECK(SPLIT("through_table", ADDRESS(rows))->why_opaque);
}

TEST(a_banded_sparse_product_reads_only_its_halo) {
  enum { ROWS = 8000, BAND = 7 };
  for (int i = 0; i < 4; i++) {
    rig_load(i % 2 ? debug : optimised);
    int *starts = rig_buffer(sizeof(int[ROWS + 1])), *columns = rig_buffer(sizeof(int[ROWS][BAND]));
    for (int row = 0, count = 0; row < ROWS; starts[++row] = count)
      for (int column = row - BAND / 2; column <= row + row % 4; column++)
        if (column >= 0 && column < ROWS) columns[count++] = column;
    rig_launch launch = {i < 2 ? "sparse_product" : "sparse_doubles",
                         {ROWS / 128 + 1},
                         {128},
                         .arguments = {ADDRESS(starts), ADDRESS(columns),
                                       ADDRESS(rig_buffer(sizeof(double[ROWS]))),
                                       ADDRESS(rig_buffer(sizeof(double[ROWS]))), ROWS}};
    const rig_result *split = rig_split(launch);
    CHECK(split->writes_disjoint && !split->unmovable && split->reads <= split->real_reads + 200);
    CHECK(rig_use(split, 1, starts)->bounds_asked && rig_use(split, 1, columns)->bounds_asked);
    rig_refuse_bounds();
    split = rig_split(launch);
    CHECK(split->writes_disjoint && !split->why_opaque && !rig_use(split, 1, starts)->bounds_asked);
  }
}

TEST(beside_a_scout_only_what_it_reads_is_bounded) {
  enum { ROWS = 8000, BAND = 7 };
  rig_load(optimised);
  int *starts = rig_buffer(sizeof(int[ROWS + 1])), *columns = rig_buffer(sizeof(int[ROWS][BAND]));
  for (int row = 0; row <= ROWS; row++) starts[row] = row * BAND;
  const rig_result *split = rig_split((rig_launch){
      "sparse_product",
      {ROWS / 128 + 1},
      {128},
      .arguments = {ADDRESS(starts), ADDRESS(columns), ADDRESS(rig_buffer(sizeof(double[ROWS]))),
                    ADDRESS(rig_buffer(sizeof(double[ROWS]))), ROWS},
      .is_scouted = true});
  CHECK(rig_use(split, 1, starts)->bounds_asked && !rig_use(split, 1, columns)->bounds_asked);
  CHECK(bytemap_bytes(&rig_use(split, 1, columns)->scouted) < sizeof(int[ROWS / 3][BAND]));
}

TEST(an_index_is_bounded_unless_the_kernel_writes_it) {
  rig_load(optimised);
  int *to = rig_buffer(BYTES), *out = rig_buffer(1 << 16);
  for (int i = 0; i < THREADS; i++) to[i] = 1000 + (i ^ 5);
  CHECK(is_exact_and_movable(SPLIT("scatter", ADDRESS(to), ADDRESS(out))));
  const rig_result *split = SPLIT("rewrites_index", ADDRESS(to), ADDRESS(out));
  CHECK(!split->why_opaque && !rig_use(split, 0, to)->bounds_asked && !split->questions);
  // Here the scatter itself may land on the indices.
  for (int i = 0; i < THREADS; i++) out[i] = i ^ 1;
  split = SPLIT("scatter", ADDRESS(out), ADDRESS(out));
  CHECK(split->questions && !rig_use(split, 0, out)->bounds_asked);
  CHECK_EQUAL(bytemap_bytes(&rig_use(split, 0, out)->writes), 1 << 16);
}

TEST(a_shifted_pointer_is_indexed_by_data_only_within_known_bounds) {
  rig_load(optimised);
  int *to = rig_buffer(BYTES), *neighbour = rig_buffer(BYTES), *real = rig_buffer(BYTES);
  for (int i = 0; i < THREADS; i++) to[i] = (int)(real - (neighbour + 100)) + i;
  CHECK(is_exact_and_movable(SPLIT("scatter", ADDRESS(to), ADDRESS(neighbour + 100))));
  rig_refuse_bounds();
  CHECK(SPLIT("scatter", ADDRESS(to), ADDRESS(neighbour + 100))->why_opaque);
}

TEST(a_wide_offset_may_lead_to_another_allocation) {
  rig_load(optimised);
  int64_t *to = rig_buffer(2 * (size_t)BYTES);
  int *first = rig_buffer(BYTES), *second = rig_buffer(BYTES);
  for (int i = 0; i < THREADS; i++) to[i] = i + (i % 2 ? second - first : 0);
  CHECK(rig_use(SPLIT("scatter_far", ADDRESS(to), ADDRESS(first)), 0, second));
  rig_refuse_bounds();
  CHECK(SPLIT("scatter_far", ADDRESS(to), ADDRESS(first))->why_opaque);
}

TEST(a_small_index_is_not_asked_about) {
  rig_load(optimised);
  void *bins = rig_buffer(1 << 16);
  const rig_result *split = SPLIT("histogram", ADDRESS(rig_buffer(THREADS)), ADDRESS(bins));
  CHECK_EQUAL(split->questions, 0);
  CHECK_EQUAL(bytemap_bytes(&rig_use(split, 0, bins)->reductions[0].bytes), 1024);
}

static bool reduces(const footprint_use *use, reduce_operator op, reduce_type type, byte_range at) {
  for (size_t i = 0; i < use->reduction_count; i++) {
    byte_range hull = bytemap_hull(&use->reductions[i].bytes);
    if (use->reductions[i].op == op && use->reductions[i].type == type)
      return hull.begin == at.begin && hull.end == at.end && !use->reads.count &&
             !use->writes.count;
  }
  return false;
}

TEST(atomics_with_unused_results_are_reductions) {
  for (int i = 0; i < 2; i++) {
    rig_load(i ? debug : optimised);
    void *ints = rig_buffer(32), *longs = rig_buffer(32), *floats = rig_buffer(32);
    CHECK(!rig_traits("reductions")->why_whole);
    const rig_result *split = SPLIT("reductions", ADDRESS(ints), ADDRESS(longs), ADDRESS(floats));
    CHECK(reduces(rig_use(split, 1, ints), REDUCE_ADD, REDUCE_U32, (byte_range){0, 4}));
    CHECK(reduces(rig_use(split, 1, ints), REDUCE_MIN, REDUCE_S32, (byte_range){4, 8}));
    CHECK(reduces(rig_use(split, 1, ints), REDUCE_MAX, REDUCE_U32, (byte_range){8, 12}));
    CHECK(reduces(rig_use(split, 1, longs), REDUCE_XOR, REDUCE_U64, (byte_range){0, 8}));
    CHECK(reduces(rig_use(split, 1, floats), REDUCE_ADD, REDUCE_F32, (byte_range){0, 8}));
  }
}

TEST(kernels_are_whole_or_opaque_for_a_reason) {
  static const struct {
    const char *kernel, *whole, *opaque;
  } rows[] = {
      {"private_talk", NULL, NULL},
      {"prints_number", NULL, NULL},
      {"bulk_copy", NULL, NULL},
      {"samples", NULL, NULL},
      {"takes_ticket", NULL, NULL},
      {"ticket_through_shared", NULL, NULL},
      {"exchanges", NULL, NULL},
      {"fences", "fence", NULL},
      {"polls", "volatile", NULL},
      {"polls_uncached", "polls", NULL},
      {"streams", NULL, NULL},
      {"acquires", "", NULL},
      {"by_multiprocessor", "multiprocessor", NULL},
      {"uses_heap", NULL, "heap"},
      {"calls_pointer", NULL, "indirect call"},
      {"prints_string", NULL, "string"},
      {"samples_loaded", NULL, "texture"},
  };
  for (size_t i = 0; i < 2 * COUNT(rows); i++) {
    if (i % COUNT(rows) == 0) rig_load(i ? debug : optimised);
    const char *kernel = rows[i % COUNT(rows)].kernel;
    const kernel_traits *traits = rig_traits(kernel);
    CHECK(!traits->why_whole == !traits->whole_at && !traits->why_opaque == !traits->opaque_at);
    CHECK(!traits->why_whole || traits->why_whole->advice);
    CHECK(!traits->why_opaque || traits->why_opaque->advice);
    const char *got[] = {traits->why_whole ? traits->why_whole->text : NULL,
                         traits->why_opaque ? traits->why_opaque->text : NULL};
    const char *wanted[] = {rows[i % COUNT(rows)].whole, rows[i % COUNT(rows)].opaque};
    for (int j = 0; j < 2; j++)
      CHECK_THAT(wanted[j] ? got[j] && strstr(got[j], wanted[j]) : !got[j], "%s: %s", kernel,
                 got[j] ? got[j] : "no reason");
    CHECK_EQUAL(traits->prints, !strncmp(kernel, "prints", 6) ||
                                    (!strcmp(kernel, "calls_pointer") && traits->prints));
  }
}

TEST(traits_name_the_instruction_behind_them) {
  rig_load(debug);
  const ptx_instruction *cause = rig_traits("fences")->whole_at;
  CHECK_EQUAL(ptx_effect_of(cause->opcode), PTX_ORDERS);
  CHECK_EQUAL(rig_traits("reductions")->reduces_at->opcode, PTX_OP_ATOM);
  CHECK(rig_traits("scatter")->loads_index_at && !rig_traits("scatter")->loads_pointer_at);
  CHECK(rig_traits("through_table")->loads_pointer_at &&
        !rig_traits("elementwise")->loads_index_at);
}

// Both arms have one address, and differ only in a fact about a quotient that it does not mention.
TEST(arms_that_differ_in_a_later_quotient_are_covered_apart) {
  rig_load_text(".version 8.0\n.target sm_90\n.address_size 64\n"
                ".entry tiles(.param .u64 left, .param .u64 right) {\n"
                ".reg .b32 block, thread, row, column, cell, tile; .reg .b64 at; .reg .pred p;\n"
                "mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x;\n"
                "div.u32 row, thread, 16; rem.u32 column, thread, 16;\n"
                "mad.lo.u32 cell, block, 16, column; mad.lo.u32 cell, row, 1000, cell;\n"
                "mov.u32 row, %ctaid.y; mad.lo.u32 cell, row, 8000, cell;\n"
                "rem.u32 tile, block, 4; mad.lo.u32 tile, tile, 16, column;\n"
                "setp.lt.u32 p, tile, 37; @p bra LEFT;\n"
                "ld.param.u64 at, [right]; mad.wide.u32 at, cell, 4, at;\n"
                "st.global.u32 [at], cell; ret;\n"
                "LEFT: ld.param.u64 at, [left]; mad.wide.u32 at, cell, 4, at;\n"
                "st.global.u32 [at], cell;\n}\n");
  rig_launch launch = {"tiles", {32, 2}, {64}, .parts = 1};
  for (int i = 0; i < 2; i++) launch.arguments[i] = ADDRESS(rig_buffer(1 << 16));
  CHECK(is_exact(rig_split(launch)));
}

// Thousands of loops, each with a trip count and an offset that the last one computed.
TEST(a_huge_kernel_is_evaluated_coarsely_and_still_covered) {
  char *text;
  size_t size;
  FILE *out = open_memstream(&text, &size);
  fputs(".version 8.0\n.target sm_90\n.address_size 64\n.entry huge(.param .u64 out) {\n"
        ".reg .b32 i, k; .reg .b64 base, at; .reg .pred p;\n"
        "ld.param.u64 base, [out]; mov.u32 i, %tid.x;\n",
        out);
  for (int loop = 0; loop < 3000; loop++)
    fprintf(out,
            "and.b32 k, i, 3;\nL%d: mad.lo.u32 i, i, 5, k; rem.u32 i, i, 499;\n"
            "mad.wide.u32 at, i, 4, base; st.global.u32 [at], k;\n"
            "add.u32 k, k, 1; setp.lt.u32 p, k, 4; @p bra L%d;\n",
            loop, loop);
  fputs("}\n", out);
  fclose(out);
  rig_load_text(text);
  const rig_result *split = rig_split(
      (rig_launch){"huge", {1}, {8}, .parts = 1, .arguments = {ADDRESS(rig_buffer(1 << 16))}});
  CHECK(!split->why_opaque && split->real_writes);
  if (getenv("FOOTPRINT_TABLE")) fprintf(stderr, "huge: %.0f us\n", split->microseconds);
  free(text);
}

TEST(a_load_after_a_store_and_a_barrier_is_noted) {
  for (int i = 0; i < 2; i++) {
    rig_load(i ? debug : optimised);
    CHECK(rig_traits("rewrites_index")->rereads_after_barrier);
    CHECK(rig_traits("tree_in_place")->rereads_after_barrier);
    CHECK(!rig_traits("tiled_product")->rereads_after_barrier);
    CHECK(!rig_traits("grid_stride")->rereads_after_barrier);
  }
}

TEST(a_used_atomic_counts_or_stays_on_one_device) {
  rig_load(optimised);
  int *out = rig_buffer(2 * (size_t)BYTES);
  const footprint_use *use = rig_use(SPLIT("takes_ticket", ADDRESS(out)), 0, out);
  CHECK(use->reduction_count == 1 && use->reductions->op == REDUCE_COUNT &&
        bytemap_bytes(&use->reductions->bytes) == 4);
  CHECK(rig_traits("ticket_through_shared")->counting && !rig_traits("takes_ticket")->why_local);
  CHECK(strstr(rig_traits("exchanges")->why_local->text, "cannot be merged"));
}

TEST(a_sampled_argument_is_a_texture_word) {
  rig_load(optimised);
  rig_launch launch = {
      "samples", {8}, {64}, .arguments = {7, ADDRESS(rig_buffer(BYTES))}, .predicts_only = true};
  const launch_footprints *prints = &rig_split(launch)->prints;
  CHECK(prints->word_count == 2 && prints->words[1].kind == WORD_TEXTURE &&
        prints->words[1].offset == 0);
}

TEST(only_some_arguments_are_relevant) {
  rig_load(optimised);
  const kernel_traits *traits = rig_traits("scales");
  for (int i = 0; i < 16; i++) CHECK_EQUAL(traits->relevant[i], i < 8 || i >= 12);
  CHECK(!traits->raw_block_index && rig_traits("untranslated")->raw_block_index);
}
