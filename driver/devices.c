#include "driver/devices.h"
#include "runtime/device/cuda/cuda.h"
#include <stdlib.h>
#include <string.h>

int count_gpus(void) {
  cuda_load_driver(); // one that is too old can still count
  return gpus_count();
}

const char *devices_on_gpus(arena *memory, const int *ordinals, int count) {
  const char *list = arena_format(memory, "%d", ordinals[0]);
  for (int i = 1; i < (count > 1 ? count : 4); i++)
    list = arena_format(memory, "%s,%d", list, ordinals[i % count]);
  return list;
}

const char *default_devices(arena *memory) {
  gpu_choice choice = {.count = 1};
  if (!count_gpus()) return "cpu:4";
  settings.kind = DEVICES_ALL;
  if (cuda_load_driver() == cudaSuccess) gpus_choose(&(gpu_wishes){.chosen = -1}, 0, &choice);
  return devices_on_gpus(memory, choice.ordinals, choice.count);
}

static const char *first_devices(arena *memory, const runtime_settings *set, int count) {
  if (set->kind == DEVICES_CPU)
    return arena_format(memory, "%s:%d", set->is_native ? "native" : "cpu", count);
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
