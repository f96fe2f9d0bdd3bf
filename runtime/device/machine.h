// What is known of the devices, as plain data: all that plans and policies may know of them.
#pragma once

#include "runtime/base/numbers.h"

enum { HOST = -1 }; // in place of a device: memory that the host and all devices address alike

enum { DEVICE_GRANULE = 2 << 20 };

// Rough speeds of one device, from which the cost of a launch is estimated.
typedef struct {
  double instructions_per_second, memory_bytes_per_second, link_bytes_per_second;
  double bus_bytes_per_second; // of its whole GPU
  double seconds_per_call;     // of the host's time, to queue one launch or copy
  double network_bytes_per_second, network_latency; // between machines
  int shared_links;      // if not 0, all copies between devices share this many links
  double calls_per_copy; // between devices
  double seconds_to_start;
  bool measured;  // the link's speed, which is a guess at first
  bool has_peers; // that was without the host
} device_speeds;

typedef struct {
  int count;
  int first_ordinal;              // CUDA's number for the GPU of device 0
  int gpu_count;                  // visible GPUs, in use or not; 0 with CPU devices
  bool are_lanes;                 // they share one GPU's memory bus, and its module variables
  bool take_turns;                // they are contexts of one GPU, which runs one at a time
  int multiprocessors;            // of device 0
  uint64_t first_memory;          // all that device 0 has, in use or not
  uint64_t capacity[MAX_DEVICES]; // the bytes that each may map
  bool may_exceed_capacity;       // it is an estimate, and mapping more is worth a try
  int node[MAX_DEVICES];          // 0 for those in this process, which device 0 is
  device_speeds speeds;
  device_speeds guessed_speeds; // as they were before they were measured
  uint64_t started;             // the set that are ready for work
  uint64_t in_use;              // the bytes that the program has allocated
} machine;

// Of the host's calls, with a thread for each device. The driver has locks of its own.
static inline double speed_up_by_threads(int count) {
  return count < 3 ? count : 2.25;
}

// Of all the devices together.
static inline uint64_t machine_capacity(const machine *m) {
  uint64_t total = 0;
  for (int device = 0; device < m->count; device++) total += m->capacity[device];
  return total;
}

// How many are in this process. They come first.
static inline int machine_local_count(const machine *m) {
  int count = 1;
  while (count < m->count && m->node[count] == 0) count++;
  return count;
}
