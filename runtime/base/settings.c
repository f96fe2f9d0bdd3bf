#include "runtime/base/settings.h"

#include "runtime/base/notice.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

runtime_settings settings;

static bool skip(const char **text, const char *prefix) {
  bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
  if (found) *text += strlen(prefix);
  return found;
}

static bool read_number(const char **text, uint64_t *out) {
  const char *start = *text;
  for (*out = 0; isdigit((unsigned char)**text); ++*text)
    if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, **text - '0', out))
      return false;
  return *text > start;
}

static bool read_between(const char **text, int least, int greatest, int *out) {
  uint64_t number;
  if (!read_number(text, &number) || number < (uint64_t)least || number > (uint64_t)greatest)
    return false;
  *out = (int)number;
  return true;
}

// rate: N ("M" | "G"), in decimal bytes a second
static bool read_rate(const char *text) {
  int number;
  if (!read_between(&text, 1, 1000000, &number)) return false;
  settings.link_rate = number * (*text == 'M' ? 1e6 : 1e9);
  return (skip(&text, "M") || skip(&text, "G")) && !*text;
}

// devices: "native" [":" N] | "cpu:" N | "lanes:" [K "/"] N ["@" rate] | ordinal ("," ordinal)*
static bool read_devices(const char *text) {
  settings.is_native = skip(&text, "native");
  if (settings.is_native || skip(&text, "cpu")) {
    settings.kind = DEVICES_CPU;
    settings.count = 1;
    if (!skip(&text, ":")) return settings.is_native && !*text;
    return read_between(&text, 1, MAX_DEVICES, &settings.count) && !*text;
  }
  if (skip(&text, "lanes:")) {
    settings.kind = DEVICES_LANES;
    if (!read_between(&text, 1, MAX_DEVICES, &settings.count)) return false;
    settings.lanes = settings.count;
    if (skip(&text, "/") && !read_between(&text, settings.count, MAX_DEVICES, &settings.lanes))
      return false;
    return skip(&text, "@") ? read_rate(text) : !*text;
  }
  settings.kind = DEVICES_LISTED;
  do {
    if (settings.count == MAX_DEVICES ||
        !read_between(&text, 0, INT32_MAX, &settings.ordinals[settings.count++]))
      return false;
  } while (skip(&text, ","));
  return !*text;
}

static bool read_split(const char *text) {
  static const char *const names[] = {
      [SPLIT_AUTO] = "auto", [SPLIT_ALWAYS] = "always", [SPLIT_NEVER] = "never"};
  for (settings.split = SPLIT_AUTO; settings.split <= SPLIT_NEVER; settings.split++)
    if (strcmp(text, names[settings.split]) == 0) return true;
  return false;
}

// size: N ["K" | "M" | "G" | "T"]
static bool read_memory(const char *text) {
  static const char units[] = "KMGT";
  uint64_t number;
  if (!read_number(&text, &number)) return false;
  const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
  uint64_t scale = unit ? KIB << 10 * (unit - units) : 1;
  return !text[unit != NULL] && !__builtin_mul_overflow(number, scale, &settings.memory) &&
         settings.memory >= 2 * MIB;
}

static bool read_shown_memory(const char *text) {
  settings.shows_all_memory = strcmp(text, "all") == 0;
  return settings.shows_all_memory || strcmp(text, "first") == 0;
}

static bool read_switch(const char *text, bool *out) {
  *out = strcmp(text, "1") == 0;
  return *out || strcmp(text, "0") == 0;
}

static bool read_peer(const char *text) {
  return read_switch(text, &settings.peer);
}

static bool read_cluster(const char *text) {
  return settings.cluster = strcmp(text, "mpi") == 0;
}

static bool read_mpi_direct(const char *text) {
  return read_between(&text, 0, 1, &settings.mpi_direct) && !*text;
}

static bool read_report(const char *text) {
  const char *extension = strrchr(text, '.');
  if (!extension || strcmp(extension, ".json") != 0)
    return read_switch(text, &settings.report_table);
  settings.report_path = text;
  return true;
}

static bool read_trace(const char *text) {
  settings.trace_path = text;
  return true;
}

static bool read_cache(const char *text) {
  settings.cache_path = text;
  return true;
}

static bool read_schedule(const char *text) {
  settings.hostile = true;
  return read_number(&text, &settings.seed) && !*text;
}

static const struct {
  const char *name;
  bool (*read)(const char *text);
  const char *expected;
} variables[] = {
    {"MGPU_DEVICES", read_devices,
     "GPU numbers such as 0,2,3, or lanes:N, lanes:K/N, lanes:N@3G, native, native:N or cpu:N, "
     "with 1 to 64 devices"},
    {"MGPU_SPLIT", read_split, "auto, always or never"},
    {"MGPU_MEMORY", read_memory, "a size of at least 2M, such as 32M or 8G"},
    {"MGPU_SHOWN_MEMORY", read_shown_memory, "first or all"},
    {"MGPU_PEER", read_peer, "0 or 1"},
    {"MGPU_CLUSTER", read_cluster, "mpi"},
    {"MGPU_MPI_DIRECT", read_mpi_direct, "0 or 1"},
    {"MGPU_REPORT", read_report, "0, 1 or a path that ends in .json"},
    {"MGPU_TRACE", read_trace, "a path"},
    {"MGPU_CACHE", read_cache, "a path"},
    {"MGPU_SCHEDULE", read_schedule, "a whole number"},
};

bool settings_read(void) {
  settings = (runtime_settings){.peer = true,
                                .profiled = getenv("NVTX_INJECTION64_PATH"),
                                .mpi_direct = -1,
                                .record_path = getenv(RECORD_VARIABLE)};
  for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
    const char *text = getenv(variables[i].name);
    if (text && *text && !variables[i].read(text)) {
      notice("%s is \"%.200s\", but must be %s", variables[i].name, text, variables[i].expected);
      return false;
    }
  }
  return true;
}
