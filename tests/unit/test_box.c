#include "runtime/regions/box.h"
#include "tests/unit/byte_model.h"
#include "tests/unit/check.h"

#include <string.h>

enum { MOST_BOXES = 12 };

static const uint64_t ROW = 512 * sizeof(float), PLANE = 512 * ROW, CUBE = 512 * PLANE;

static void paint(byte_model *model, const box *shape, int dimension, int64_t start,
                  int64_t limit) {
  if (dimension == shape->dimensions) {
    for (int64_t at = start; at < start + (int64_t)shape->width && at < limit; at++)
      if (at >= 0) model->values[at] = 1;
    return;
  }
  for (uint64_t i = 0; i < shape->along[dimension].count; i++)
    paint(model, shape, dimension + 1, start + (int64_t)(i * shape->along[dimension].stride),
          limit);
}

static box random_box(uint64_t *seed, uint64_t unit) {
  box shape = {.start = ((int64_t)random_below(seed, 3000 / unit) - 600) * (int64_t)unit,
               .width = random_below(seed, 5) * unit,
               .dimensions = (int)random_below(seed, 5)};
  for (int i = 0; i < shape.dimensions; i++) {
    shape.along[i].stride = (random_below(seed, 7) << random_below(seed, 7)) * unit;
    shape.along[i].count = random_below(seed, i ? 9 : 60) + (random_below(seed, 20) != 0);
  }
  return shape;
}

// Unrolled loops and stencils give the same box again at equal distances.
static size_t random_boxes(box *boxes, uint64_t *seed, uint64_t unit) {
  size_t count = 1 + random_below(seed, MOST_BOXES);
  int64_t distance = (int64_t)(unit << random_below(seed, 6));
  for (size_t i = 0; i < count; i++) {
    if (i && random_below(seed, 4)) {
      boxes[i] = boxes[i - 1];
      boxes[i].start += distance;
    } else {
      boxes[i] = random_box(seed, unit);
    }
  }
  return count;
}

static void check_filling(const bytemap *set, const byte_model *exact, uint64_t unit) {
  static byte_model model;
  bytemap filled = {0};
  CHECK(fill_gaps(&filled, set));
  model_of_map(&model, &filled);
  for (size_t i = 0; i < MODEL_BYTES; i++) {
    CHECK(model.values[i] >= exact->values[i] && model.values[i] <= 1);
    CHECK_EQUAL(model.values[i], model.values[i - i % unit]);
  }
  CHECK_EQUAL(bytemap_hull(&filled).begin, bytemap_hull(set).begin);
  CHECK_EQUAL(bytemap_hull(&filled).end, bytemap_hull(set).end);
  CHECK(label_without_gaps(&filled, &set, 1));
  check_map_is(&filled, &model);
  bytemap_free(&filled);
}

static bytemap set_of(const box *boxes, size_t count, uint64_t limit) {
  bytemap set = {0};
  CHECK(boxes_add(&set, boxes, count, limit));
  return set;
}

static void check_set(bytemap set, size_t rectangles, uint64_t bytes) {
  CHECK_EQUAL(count_rectangles(&set), rectangles);
  CHECK_EQUAL(bytemap_bytes(&set), bytes);
  bytemap_free(&set);
}

static bytemap filled(bytemap set) {
  CHECK(fill_gaps(&set, &set));
  return set;
}

TEST(small_boxes_are_exact_and_filling_only_adds) {
  static byte_model model;
  uint64_t seed = 2;
  for (int round = 0; round < 6000; round++) {
    uint64_t unit = 1U << random_below(&seed, 3);
    uint64_t limit = MODEL_BYTES - random_below(&seed, 500) * unit;
    bytemap set = {0};
    memset(&model, 0, sizeof model);
    for (int batch = 0; batch < 2; batch++) {
      box boxes[MOST_BOXES];
      size_t count = random_boxes(boxes, &seed, unit);
      for (size_t i = 0; i < count; i++)
        paint(&model, &boxes[i], 0, boxes[i].start, (int64_t)limit);
      CHECK(boxes_add(&set, boxes, count, limit));
      check_map_is(&set, &model);
      check_filling(&set, &model, unit);
    }
    bytemap_free(&set);
  }
}

static uint64_t random_magnitude(uint64_t *seed, uint64_t bits) {
  return 1 + random_below(seed, (uint64_t)1 << random_below(seed, bits));
}

static void check_some_points(const bytemap *set, const box *shape, uint64_t *seed) {
  for (int sample = 0; sample < 200; sample++) {
    unsigned __int128 reach = random_below(seed, shape->width);
    for (int i = 0; i < shape->dimensions; i++)
      reach += (unsigned __int128)shape->along[i].stride *
               (random_below(seed, shape->along[i].count) >> random_below(seed, 64));
    __int128 offset = shape->start + (__int128)reach;
    if (offset < 0 || offset >= CUBE) continue;
    byte_range around;
    CHECK(bytemap_at(set, (uint64_t)offset, &around));
    CHECK(around.begin % 4 == 0 && around.end % 4 == 0 && around.end <= CUBE);
  }
}

TEST(huge_boxes_are_widened_and_stay_aligned) {
  uint64_t seed = 3;
  for (int round = 0; round < 600; round++) {
    box boxes[2];
    uint64_t bits = round % 2 ? 60 : 20;
    for (box *shape = boxes; shape < boxes + 2; shape++) {
      *shape = (box){.start = 4 * (1000 - (int64_t)random_magnitude(&seed, bits)),
                     .width = 4 * random_magnitude(&seed, 5),
                     .dimensions = (int)random_below(&seed, BOX_MAX_DIMENSIONS - 1)};
      for (int i = 0; i < shape->dimensions; i++) {
        shape->along[i].stride = 4 * random_magnitude(&seed, bits);
        shape->along[i].count = random_magnitude(&seed, bits);
      }
    }
    bytemap set = set_of(boxes, 2, CUBE);
    for (int i = 0; i < 2; i++) check_some_points(&set, &boxes[i], &seed);
    bytemap_free(&set);
  }
}

TEST(an_unbounded_index_keeps_its_stride) {
  box field = {INT64_MIN + 4, 4, 1, {{16, UINT64_MAX}}};
  check_set(set_of(&field, 1, CUBE), 1, CUBE / 4);
}

TEST(an_unrolled_loop_is_one_run) {
  box boxes[4];
  for (int64_t i = 0; i < 4; i++)
    boxes[i] = (box){4 * i, 4, 3, {{16, ROW / 16}, {ROW, 512}, {PLANE, 512}}};
  check_set(set_of(boxes, 4, CUBE), 1, CUBE);
}

TEST(transposed_tiles_are_one_rectangle) {
  uint64_t pitch = 16384 * sizeof(float);
  box boxes[4];
  for (int64_t i = 0; i < 4; i++)
    boxes[i] = (box){
        8192 + i * 8 * (int64_t)pitch, 4, 4, {{32 * pitch, 512}, {4, 32}, {pitch, 8}, {128, 64}}};
  check_set(set_of(boxes, 4, 16384 * pitch), 1, 8192UL * 16384);
}

TEST(a_grid_stride_loop_is_one_rectangle_and_a_cut_row) {
  box loop = {0, 4, 3, {{4, 256}, {1024, 100}, {409600UL * 4, 1U << 31}}};
  check_set(set_of(&loop, 1, 409600UL * 4 * 50 + 1000), 2, 102400 * 50 + 1000);
}

TEST(the_interior_of_a_slab_fills_to_one_rectangle_on_every_axis) {
  for (int axis = 0; axis < 3; axis++) {
    box slab = {(int64_t)(4 + ROW + PLANE), 4, 3, {{4, 510}, {ROW, 510}, {PLANE, 510}}};
    slab.along[axis].count = 64;
    bytemap set = set_of(&slab, 1, CUBE);
    uint64_t bytes = 4UL * 64 * 510 * 510;
    CHECK_EQUAL(bytemap_bytes(&set), bytes);
    CHECK(count_rectangles(&set) <= 510);
    set = filled(set);
    CHECK_EQUAL(count_rectangles(&set), 1);
    CHECK(bytemap_bytes(&set) < bytes + bytes / 100);
    bytemap_free(&set);
  }
}

TEST(a_stencil_fills_to_few_rectangles_on_every_axis) {
  int64_t shifts[] = {0, 4, -4, (int64_t)ROW, -(int64_t)ROW, (int64_t)PLANE, -(int64_t)PLANE};
  for (int axis = 0; axis < 3; axis++) {
    box boxes[7];
    for (int i = 0; i < 7; i++) {
      boxes[i] =
          (box){(int64_t)(4 + ROW + PLANE) + shifts[i], 4, 3, {{4, 510}, {ROW, 510}, {PLANE, 510}}};
      boxes[i].along[axis].count = 64;
    }
    bytemap set = filled(set_of(boxes, 7, CUBE));
    CHECK_THAT(count_rectangles(&set) <= 5, "%zu on axis %d", count_rectangles(&set), axis);
    CHECK(bytemap_bytes(&set) <= 66 * PLANE);
    bytemap_free(&set);
  }
}

TEST(filling_leaves_columns_and_distant_runs_alone) {
  box column = {40, 4, 1, {{ROW, 512}}};
  check_set(filled(set_of(&column, 1, CUBE)), 1, 4UL * 512);
  box apart[] = {{.start = 0, .width = PLANE}, {.start = (int64_t)(PLANE + ROW), .width = ROW}};
  check_set(filled(set_of(apart, 2, CUBE)), 2, PLANE + ROW);
}

TEST(filling_joins_the_fields_of_small_structs) {
  box field = {4, 4, 1, {{12, 1000}}};
  check_set(filled(set_of(&field, 1, CUBE)), 1, 12 * 999 + 4);
}
