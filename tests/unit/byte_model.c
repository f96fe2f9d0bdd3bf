#include "tests/unit/byte_model.h"
#include "tests/unit/check.h"

#include <string.h>

static void paint(byte_model *model, byte_rect rect, uint64_t value) {
  CHECK(value && rect.rows && rect.width);
  CHECK(rect.rows == 1 ? rect.pitch == rect.width : rect.pitch > rect.width);
  for (uint64_t row = 0; row < rect.rows; row++) {
    for (uint64_t i = 0; i < rect.width; i++) {
      uint64_t offset = rect.offset + row * rect.pitch + i;
      CHECK(offset < MODEL_BYTES && !model->values[offset]);
      model->values[offset] = value;
    }
  }
}

static void check_runs(const bytemap *map, const byte_model *model) {
  for (uint64_t offset = 0; offset < MODEL_BYTES;) {
    byte_range around, again;
    uint64_t value = bytemap_at(map, offset, &around);
    CHECK(around.begin <= offset && offset < around.end);
    for (offset = around.begin; offset < around.end && offset < MODEL_BYTES; offset++)
      CHECK_EQUAL(value, model->values[offset]);
    CHECK_EQUAL(bytemap_at(map, offset - 1, &again), value);
    CHECK(again.begin == around.begin && again.end == around.end);
  }
}

static void check_covers(const bytemap *map, const byte_model *model) {
  bool covered[MODEL_BYTES] = {0};
  for (bytemap_cursor at = {.map = map}; bytemap_next_cover(&at);)
    for (uint64_t row = 0; row < at.rect.rows; row++)
      for (uint64_t i = rect_row(at.rect, row).begin; i < rect_row(at.rect, row).end; i++)
        covered[i] |= model->values[i] == at.value;
  for (size_t i = 0; i < MODEL_BYTES; i++) CHECK(covered[i] || !model->values[i]);
}

void model_of_map(byte_model *out, const bytemap *map) {
  memset(out, 0, sizeof *out);
  for (bytemap_cursor at = {.map = map}; bytemap_next(&at);) paint(out, at.rect, at.value);
  check_runs(map, out);
  check_covers(map, out);
  uint64_t bytes = 0;
  byte_range hull = {0, 0};
  for (uint64_t offset = 0; offset < MODEL_BYTES; offset++) {
    if (!out->values[offset]) continue;
    if (!bytes++) hull.begin = offset;
    hull.end = offset + 1;
  }
  CHECK_EQUAL(bytemap_bytes(map), bytes);
  for (bytemap_cursor at = {.map = map}; bytemap_next_amount(&at);) bytes -= rect_bytes(at.rect);
  CHECK_EQUAL(bytes, 0);
  CHECK_EQUAL(bytemap_hull(map).begin, hull.begin);
  CHECK_EQUAL(bytemap_hull(map).end, hull.end);
}

void check_map_is(const bytemap *map, const byte_model *wanted) {
  static byte_model got;
  model_of_map(&got, map);
  for (size_t i = 0; i < MODEL_BYTES; i++)
    CHECK_THAT(got.values[i] == wanted->values[i], "byte %zu is %lu, not %lu", i, got.values[i],
               wanted->values[i]);
}

size_t count_rectangles(const bytemap *map) {
  size_t count = 0;
  for (bytemap_cursor at = {.map = map}; bytemap_next(&at);) count++;
  return count;
}
