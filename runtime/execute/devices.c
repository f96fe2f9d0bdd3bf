#include "runtime/execute/devices.h"

#include "runtime/base/settings.h"
#include "runtime/device/local/open.h"
#include "runtime/device/mpi/cluster.h"
#include "runtime/device/native/native.h"
#include "runtime/execute/bounds.h"
#include "runtime/execute/contents.h"
#include "runtime/execute/history.h"
#include "runtime/execute/links.h"
#include "runtime/execute/marks.h"
#include "runtime/execute/reach.h"
#include "runtime/execute/record.h"
#include "runtime/execute/scene.h"
#include "runtime/execute/start.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/move.h"
#include "runtime/memory/staging.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/order/replay.h"
#include "runtime/order/span.h"

static report_totals totals = {.write_more = cluster_write_report};

static const char *why_not_on(int architecture) {
  return modules_have_code_for(architecture) ? NULL
                                             : "the program has no code for its architecture";
}

static gpu_wishes wishes = {-1, cluster_share_gpus, .why_not_on = why_not_on};

int devices_choose_first(int ordinal, int *first) {
  wishes.chosen = ordinal;
  return cluster_is_joined() ? 0 : devices_foresee(&wishes, first);
}

cudaError_t devices_open(void) {
  program_policy.machine = &devices;
  program_policy.mode = settings.split;
  settings.cluster = cluster_is_joined();
  TRY(settings.cluster ? cluster_open() : devices_open_local(&wishes));
  if (settings.split == SPLIT_ALWAYS && devices.count > 1) devices_admit(devices.count);
  record_open();
  return cudaSuccess;
}

static void note_links(void) {
  if (totals.link_was_measured || !backend) return;
  totals.link_was_measured = devices.speeds.measured;
  totals.link_bytes_per_second = devices.speeds.link_bytes_per_second;
  totals.link_is_peer = devices.speeds.has_peers;
}

void devices_close(void) {
  queues_finish(BLOCK_LOCKED);
  replay_forget();
  record_close_devices();
  spans_close();
  note_links();
  start_close();
  links_close();
  timing_close();
  kernels_each(NULL, history_close);
  kernels_each(NULL, kernel_close);
  launch_forget_stream(NULL);
  textures_close();
  modules_close();
  builtins_close();
  bounds_close();
  scene_forget(NULL);
  reach_close();
  contents_close();
  marks_close();
  staging_close();
  allocations_close();
  streams_close();
  queues_close();
  backend->close();
  devices_forget();
}

void devices_report(int count) {
  totals.devices = count;
  totals.moved = bytes_moved;
  for (int device = 0; device < count; device++) totals.peak_bytes[device] = window_peak(device);
  note_links();
  cpu_totals(&totals.cpu_instructions, &totals.cpu_seconds);
  if (settings.is_native) totals.why_interpreted = native_why_interpreted;
  report_write(&totals);
}
