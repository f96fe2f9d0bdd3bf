#include "driver/devices.h"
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

static const char *first_devices(arena *memory, const runtime_settings *set, int count) {
  if (set->kind == DEVICES_CPU) return arena_format(memory, "cpu:%d", count);
  if (set->kind == DEVICES_LANES) return arena_format(memory, "lanes:%d/%d", count, set->lanes);
  const char *list = arena_format(memory, "%d", set->ordinals[0]);
  for (int i = 1; i < count; i++) list = arena_format(memory, "%s,%d", list, set->ordinals[i]);
  return list;
}

strings growing_subsets(arena *memory, const runtime_settings *set) {
  strings subsets = {0};
  for (int count = 1; count < set->count; count *= 2)
    APPEND(memory, subsets, first_devices(memory, set, count));
  APPEND(memory, subsets, first_devices(memory, set, set->count));
  return subsets;
}

bool are_separate_gpus(const runtime_settings *set) {
  if (set->kind != DEVICES_LISTED) return false;
  for (int i = 0; i < set->count; i++)
    for (int j = 0; j < i; j++)
      if (set->ordinals[i] == set->ordinals[j]) return false;
  return set->count > 1;
}

const char *first_gpu_alone(arena *memory, const runtime_settings *set) {
  if (set->kind != DEVICES_LISTED || set->ordinals[0] == 0) return NULL;
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (!visible) return first_devices(memory, set, 1);
  char *rest = arena_copy(memory, visible, strlen(visible)), *entry = strsep(&rest, ",");
  for (int i = 0; entry && i < set->ordinals[0]; i++) entry = strsep(&rest, ",");
  return entry ? entry : "";
}
