// The model back end. Its devices compute nothing and hold nothing. They keep the time that a
// described machine would take, on a clock that only the runtime's calls advance, so a run comes
// out the same every time. Everything above it plans and chooses as it does on real devices.
#pragma once

#include "runtime/device/device.h"

typedef struct {
  machine told;                               // to the runtime, whose guesses may be wrong
  double link_bytes_per_second, link_latency; // of each device, in each direction
  int shared_links;                           // if not 0, all transfers take turns on so many
  bool has_peers;
} model_machine;

// Of the operation that is being issued.
typedef struct {
  double seconds;      // that a launch's whole grid takes on one device
  double bus_seconds;  // that its bytes would take, where the devices share their memory
  bool is_on_the_host; // its copies to and from the host are counted in the host's own time
} model_work;

typedef struct {
  double now;      // on the host
  double end;      // of all that has been queued
  double starting; // the host's time so far on starting devices, loading code and mapping memory
  model_work work;
} model_state;

extern model_state model;

// Fills `devices`, and takes over the clock.
void model_open(const model_machine *described);

// Queues a share of the present work, as a library's call would.
void model_compute(device_queue *queue, double share);

// Between its files.
void model_add_queues(device_backend *entries, const model_machine *described);
void model_await_start(int device);
int model_device_at(uint64_t address); // HOST outside the windows
