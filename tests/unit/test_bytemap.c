#include "runtime/regions/band.h"
#include "runtime/regions/box.h"
#include "tests/unit/byte_model.h"
#include "tests/unit/check.h"

#include <string.h>

typedef struct {
  bytemap map;
  byte_model model;
} twin;

static const uint64_t ROW = 16384 * sizeof(float), ROWS = 16384;

static bytemap map_of(byte_rect rect, uint64_t value) {
  bytemap map = {0};
  CHECK(bytemap_from_rect(&map, rect, value));
  return map;
}

static uint64_t owned_by(uint64_t holders, uint64_t written, uint64_t device) {
  return written ? device : holders;
}

static uint64_t shared_with(uint64_t holders, uint64_t read, uint64_t device) {
  return read ? holders | device : holders;
}

static uint64_t stale_on(uint64_t holders, uint64_t read, uint64_t device) {
  return read && !(holders & device) ? holders : 0;
}

static uint64_t different(uint64_t a, uint64_t b, uint64_t mask) {
  return (a ^ b) & mask;
}

static void apply(bytemap *out, const bytemap *map, byte_rect rect, bytemap_rule *rule,
                  uint64_t operand) {
  bytemap other = map_of(rect, 1);
  CHECK(bytemap_combine(out, map, &other, rule, operand));
  bytemap_free(&other);
}

static void make_random_rect(twin *out, uint64_t *seed) {
  static const uint64_t PITCHES[] = {2, 3, 4, 6, 8, 12, 16, 24, 35, 48, 64, 96, 128, 200, 512};
  byte_rect rect = {.offset = random_below(seed, MODEL_BYTES / 3)};
  rect.pitch = PITCHES[random_below(seed, sizeof PITCHES / sizeof *PITCHES)];
  rect.width = random_below(seed, rect.pitch + 2);
  rect.rows = random_below(seed, (MODEL_BYTES - rect.offset) / rect.pitch);
  uint64_t value = random_below(seed, 4);
  CHECK(bytemap_from_rect(&out->map, rect, value));
  memset(&out->model, 0, sizeof out->model);
  for (uint64_t row = 0; row < rect.rows; row++)
    for (uint64_t i = 0; i < rect.width; i++)
      out->model.values[rect.offset + row * rect.pitch + i] = value;
}

// Planes of 32 to 128 bytes, whose rows do not always divide them.
static void make_random_box(twin *out, uint64_t *seed) {
  uint64_t plane = 32 << random_below(seed, 3), pitch = random_below(seed, 5) ? plane / 16 : 3;
  byte_rect rows = {random_below(seed, MODEL_BYTES / 8), 1 + random_below(seed, pitch - 1), pitch,
                    plane / pitch - random_below(seed, 6)};
  uint64_t value = 1 + random_below(seed, 3), end = MODEL_BYTES - plane - random_below(seed, 512);
  bytemap_free(&out->map);
  memset(&out->model, 0, sizeof out->model);
  for (; rows.offset < end; rows.offset += plane) {
    apply(&out->map, &out->map, rows, owned_by, value);
    for (uint64_t i = 0; i < rect_bytes(rows); i++)
      out->model.values[rows.offset + i / rows.width * pitch + i % rows.width] = value;
  }
}

static void set_random_range(twin *out, uint64_t *seed) {
  uint64_t begin = random_below(seed, MODEL_BYTES), value = random_below(seed, 4);
  uint64_t end = begin + (random_below(seed, MODEL_BYTES - begin + 1) >> random_below(seed, 8));
  CHECK(bytemap_set(&out->map, (byte_range){begin, end}, value));
  for (uint64_t i = begin; i < end; i++) out->model.values[i] = value;
}

static void combine_at_random(twin *out, const twin *a, const twin *b, uint64_t *seed) {
  static bytemap_rule *const RULES[] = {owned_by, shared_with, stale_on, different};
  bytemap_rule *rule = RULES[random_below(seed, 4)];
  uint64_t kind = random_below(seed, 7), operand = 1 + random_below(seed, 3);
  CHECK(kind == 0   ? bytemap_unite(&out->map, &a->map, &b->map)
        : kind == 1 ? bytemap_intersect(&out->map, &a->map, &b->map)
        : kind == 2 ? bytemap_subtract(&out->map, &a->map, &b->map)
                    : bytemap_combine(&out->map, &a->map, &b->map, rule, operand));
  for (size_t i = 0; i < MODEL_BYTES; i++) {
    uint64_t x = a->model.values[i], y = b->model.values[i];
    uint64_t results[] = {x | y, y ? x : 0, y ? 0 : x};
    out->model.values[i] = kind < 3 ? results[kind] : rule(x, y, operand);
  }
}

// It moves as far up or down as keeps it within the model.
static void shift_at_random(twin *out, const twin *a, uint64_t *seed) {
  byte_range hull = bytemap_hull(&a->map);
  int64_t distance =
      (int64_t)(random_below(seed, MODEL_BYTES - (hull.end - hull.begin) + 1) - hull.begin);
  byte_model moved = {0};
  for (uint64_t i = hull.begin; i < hull.end; i++) moved.values[i + distance] = a->model.values[i];
  CHECK(bytemap_shift(&out->map, &a->map, distance));
  out->model = moved;
}

static void label_at_random(twin *out, const twin *all, uint64_t *seed) {
  const bytemap *maps[] = {&all[0].map, &all[1].map, &all[2].map, &all[3].map};
  uint64_t which = random_below(seed, 16);
  CHECK(bytemap_label(&out->map, maps, which));
  for (size_t i = 0; i < MODEL_BYTES; i++) {
    uint64_t labels = 0;
    for (int j = 0; j < 4; j++) labels |= (uint64_t)(all[j].model.values[i] != 0) << j;
    out->model.values[i] = labels & which;
  }
}

TEST(random_operations_match_an_array) {
  static twin twins[4];
  uint64_t seed = 1;
  for (int step = 0; step < 25000; step++) {
    twin *out = &twins[random_below(&seed, 4)];
    const twin *a = &twins[random_below(&seed, 4)], *b = &twins[random_below(&seed, 4)];
    switch (random_below(&seed, 15)) {
    case 13:
    case 14: make_random_box(out, &seed); break;
    case 0:
    case 1:
    case 2: make_random_rect(out, &seed); break;
    case 3: set_random_range(out, &seed); break;
    case 4:
      CHECK(step % 2 ? stacks_undo(&out->map, &a->map)
                     : bytemap_copy(&out->map, &a->map) && bytemap_same(&out->map, &a->map));
      out->model = a->model;
      break;
    case 5: shift_at_random(out, a, &seed); break;
    case 6:
    case 7: label_at_random(out, twins, &seed); break;
    default: combine_at_random(out, a, b, &seed);
    }
    check_map_is(&out->map, &out->model);
    if (bytemap_same(&out->map, &b->map)) check_map_is(&b->map, &out->model);
  }
  for (int i = 0; i < 4; i++) bytemap_free(&twins[i].map);
}

TEST(column_bands_stay_one_band_through_halo_exchanges) {
  bytemap directory = {0}, stale = {0}, earlier = {0};
  uint64_t width = ROW / 8;
  CHECK(bytemap_set(&directory, (byte_range){0, ROW * ROWS}, 1));
  for (int step = 0; step < 10; step++) {
    for (uint64_t part = 0; part < 8; part++) {
      uint64_t left = part ? 4 : 0, right = part < 7 ? 4 : 0;
      byte_rect read = {part * width - left, width + left + right, ROW, ROWS};
      apply(&stale, &directory, read, stale_on, 1U << part);
      if (step) CHECK_EQUAL(bytemap_bytes(&stale), (left + right) * ROWS);
      if (step) CHECK_EQUAL(count_rectangles(&stale), (left + right) / 4);
      apply(&directory, &directory, read, shared_with, 1U << part);
    }
    for (uint64_t part = 0; part < 8; part++)
      apply(&directory, &directory, (byte_rect){part * width, width, ROW, ROWS}, owned_by,
            1U << part);
    CHECK_EQUAL(directory.count, 1);
    CHECK_EQUAL(count_rectangles(&directory), 8);
    if (step) CHECK(bytemap_same(&directory, &earlier));
    CHECK(bytemap_copy(&earlier, &directory));
  }
  bytemap_free(&directory);
  bytemap_free(&stale);
  bytemap_free(&earlier);
}

static bytemap cube(uint64_t edge, uint64_t margin) {
  uint64_t row = 4 * edge, plane = row * edge, inner = edge - 2 * margin;
  box inside = {
      (int64_t)(margin * (plane + row + 4)), 4 * inner, 2, {{row, inner}, {plane, inner}}};
  bytemap bytes = {0};
  CHECK(boxes_add(&bytes, &inside, 1, plane * edge));
  return bytes;
}

static size_t size_of_nested_cubes(uint64_t edge) {
  bytemap holders = {0};
  for (uint64_t margin = 1; margin <= 33; margin += 16) {
    bytemap written = cube(edge, margin);
    CHECK(bytemap_combine(&holders, &holders, &written, owned_by, margin));
    bytemap_free(&written);
  }
  CHECK_EQUAL(bytemap_bytes(&holders), 4 * (edge - 2) * (edge - 2) * (edge - 2));
  size_t size = band_storage_size(&holders);
  bytemap_free(&holders);
  return size;
}

TEST(boxes_in_three_dimensions_take_no_more_room_for_more_rows) {
  CHECK_EQUAL(size_of_nested_cubes(2000), size_of_nested_cubes(200));
}

TEST(a_transpose_moves_one_rectangle_from_each_device) {
  bytemap directory = {0}, stale = {0};
  uint64_t share = ROW * ROWS / 8;
  for (int step = 0; step < 3; step++) {
    for (uint64_t part = 0; part < 8; part++)
      CHECK(bytemap_set(&directory, (byte_range){part * share, (part + 1) * share}, 1U << part));
    CHECK_EQUAL(directory.count, 8);
    for (uint64_t part = 0; part < 8; part++) {
      byte_rect columns = {part * ROW / 8, ROW / 8, ROW, ROWS};
      apply(&stale, &directory, columns, stale_on, 1U << part);
      CHECK_EQUAL(count_rectangles(&stale), 7);
      CHECK_EQUAL(bytemap_bytes(&stale), share / 8 * 7);
      apply(&directory, &directory, columns, shared_with, 1U << part);
    }
    CHECK(directory.count <= 16);
  }
  bytemap_free(&directory);
  bytemap_free(&stale);
}

TEST(a_run_that_crosses_the_period_is_one_rectangle) {
  bytemap map = map_of((byte_rect){ROW - 8, 24, ROW, 1000}, 5);
  bytemap_cursor at = {.map = &map};
  CHECK(bytemap_next(&at) && at.value == 5);
  CHECK(at.rect.offset == ROW - 8 && at.rect.width == 24 && at.rect.rows == 1000);
  CHECK(!bytemap_next(&at));
  bytemap_free(&map);
}

TEST(interleaved_rows_take_the_shorter_period) {
  bytemap map = {0}, wanted = map_of((byte_rect){4, 4, 64, 6000}, 1);
  for (uint64_t i = 0; i < 6; i++)
    apply(&map, &map, (byte_rect){4 + 64 * i, 4, 384, 1000}, owned_by, 1);
  CHECK(bytemap_same(&map, &wanted));
  bytemap_free(&map);
  bytemap_free(&wanted);
}

TEST(rows_set_one_at_a_time_fold_into_one_band) {
  bytemap map = {0}, wanted = map_of((byte_rect){100, 400, ROW, ROWS}, 2);
  for (uint64_t row = 0; row < ROWS; row++)
    CHECK(bytemap_set(&map, (byte_range){row * ROW + 100, row * ROW + 500}, 2));
  CHECK(bytemap_same(&map, &wanted));
  bytemap_free(&map);
  bytemap_free(&wanted);
}

TEST(grid_strides_of_different_grids_share_a_period) {
  uint64_t first = 1024UL * 1024, second = 1536UL * 1024, size = 3UL << 32;
  bytemap map = map_of((byte_rect){0, first / 4, first, size / first}, 1);
  apply(&map, &map, (byte_rect){0, second / 4, second, size / second}, shared_with, 2);
  CHECK(count_rectangles(&map) <= 6);
  bytemap_free(&map);
}

TEST(a_hopeless_clash_fails_and_changes_nothing) {
  bytemap a = map_of((byte_rect){0, 500, 1000003, 1U << 22}, 1);
  bytemap b = map_of((byte_rect){0, 700, 999983, 1U << 22}, 2), before = {0};
  CHECK(bytemap_copy(&before, &a));
  CHECK(!bytemap_unite(&a, &a, &b));
  CHECK(bytemap_same(&a, &before));
  bytemap_free(&a);
  bytemap_free(&b);
  bytemap_free(&before);
}

TEST(ranges_may_reach_the_last_offset) {
  bytemap map = {0};
  CHECK(bytemap_set(&map, (byte_range){0, UINT64_MAX}, 1));
  apply(&map, &map, (byte_rect){8, 4, 16, 100}, owned_by, 0);
  CHECK(bytemap_bytes(&map) == UINT64_MAX - 400);
  CHECK(bytemap_set(&map, (byte_range){0, UINT64_MAX}, 0));
  CHECK_EQUAL(map.count, 0);
}
