#include "runtime/base/json.h"
#include "runtime/base/settings.h"
#include "runtime/base/table.h"
#include "tests/unit/check.h"

#include <stdlib.h>
#include <string.h>

TEST(a_table_agrees_with_an_array) {
  enum { KEYS = 300 };
  static char values[KEYS];
  bool present[KEYS] = {0};
  table t = {0};
  uint64_t seed = 1;
  for (int step = 0; step < 20000; step++) {
    uint64_t key = random_below(&seed, KEYS);
    CHECK(table_get(&t, key << 12) == (present[key] ? &values[key] : NULL));
    bool put = random_below(&seed, 2);
    CHECK(put ? table_put(&t, key << 12, &values[key])
              : !table_take(&t, key << 12) == !present[key]);
    present[key] = put;
  }
  table_clear(&t, NULL);
}

static bool accepts(const char *name, const char *value) {
  setenv(name, value, true);
  bool accepted = settings_read();
  unsetenv(name);
  return accepted;
}

TEST(variables_are_read) {
  CHECK(accepts("MGPU_DEVICES", "lanes:1/8") && settings.count == 1 && settings.lanes == 8);
  CHECK(accepts("MGPU_DEVICES", "0,2,2") && settings.count == 3 && settings.ordinals[2] == 2);
  CHECK(accepts("MGPU_DEVICES", "") && settings.kind == DEVICES_ALL);
  CHECK(accepts("MGPU_MEMORY", "8G") && settings.memory == 8 * GIB);
  CHECK(accepts("MGPU_PEER", "0") && !settings.peer);
}

TEST(malformed_variables_are_refused) {
  static const char *const rows[][2] = {
      {"MGPU_DEVICES", "cpu:0"},     {"MGPU_DEVICES", "cpu:65"}, {"MGPU_DEVICES", "0,"},
      {"MGPU_DEVICES", "lanes:9/8"}, {"MGPU_DEVICES", "-1"},     {"MGPU_DEVICES", "cpu:2x"},
      {"MGPU_MEMORY", "32MM"},       {"MGPU_MEMORY", "1K"},      {"MGPU_MEMORY", "99999999999T"},
      {"MGPU_SPLIT", "often"},       {"MGPU_PEER", "2"},         {"MGPU_REPORT", "report.txt"}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    CHECK_THAT(!accepts(rows[i][0], rows[i][1]), "%s=%s", rows[i][0], rows[i][1]);
}

TEST(text_stays_text_in_json) {
  char written[100] = "";
  FILE *out = fmemopen(written, sizeof written, "w");
  json_string(out, "a\"b\\\n\xC3\xA9\xE9");
  json_number(out, 2.5);
  fclose(out);
  CHECK(strcmp(written, "\"a\\u0022b\\u005c\\u000a\xC3\xA9\\u00e9\"2.500000000") == 0);
}
