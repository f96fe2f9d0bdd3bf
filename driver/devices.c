#include "driver/devices.h"
#include "runtime/base/numbers.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int count_gpus(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW); // never closed, since it starts threads
  int (*initialise)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
  int (*get_count)(int *) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
  int count = 0;
  return initialise && get_count && !initialise(0) && !get_count(&count) ? count : 0;
}

const char *default_devices(arena *memory) {
  int gpus = count_gpus();
  if (gpus < 2) return gpus ? "0,0,0,0" : "cpu:4";
  const char *list = "0";
  for (int i = 1; i < gpus && i < MAX_DEVICES; i++) list = arena_format(memory, "%s,%d", list, i);
  return list;
}

typedef struct {
  long at[MAX_DEVICES];
  const char *ends[MAX_DEVICES];
  int count; // 0 if the list is malformed
} number_list;

static number_list read_numbers(const char *list, char separator) {
  number_list read = {0};
  while (read.count < MAX_DEVICES && *list >= '0' && *list <= '9') {
    char *end;
    read.at[read.count] = strtol(list, &end, 10);
    read.ends[read.count++] = end;
    if (!*end) return read;
    if (*end != separator) break;
    list = end + 1;
  }
  return (number_list){0};
}

strings growing_subsets(arena *memory, const char *devices) {
  bool is_cpu = starts_with(devices, "cpu:"), is_lanes = starts_with(devices, "lanes:");
  number_list read =
      is_cpu || is_lanes ? read_numbers(strchr(devices, ':') + 1, '/') : read_numbers(devices, ',');
  strings subsets = {0};
  if (!read.count || (is_cpu && read.count > 1) || (is_lanes && read.count > 2)) return subsets;
  long total = is_cpu || is_lanes ? read.at[0] : read.count, lanes = read.at[read.count - 1];
  if (total > MAX_DEVICES || (is_lanes && total > lanes)) return subsets;
  for (long count = 1; count < 2 * total; count *= 2) {
    long used = count < total ? count : total;
    APPEND(memory, subsets,
           is_cpu     ? arena_format(memory, "cpu:%ld", used)
           : is_lanes ? arena_format(memory, "lanes:%ld/%ld", used, lanes)
                      : arena_copy(memory, devices, (size_t)(read.ends[used - 1] - devices)));
  }
  return subsets;
}

bool are_separate_gpus(const char *devices) {
  number_list read = read_numbers(devices, ',');
  for (int i = 0; i < read.count; i++)
    for (int j = 0; j < i; j++)
      if (read.at[i] == read.at[j]) return false;
  return read.count > 1;
}
