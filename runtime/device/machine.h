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

typedef enum { NVLINK, PCIE, THROUGH_THE_HOST, LINK_CLASSES } link_class;

// What becomes of managed memory when several devices use it.
typedef enum {
  PAGES_ARE_SHARED, // the devices are one GPU, or none
  PAGES_ARE_PLACED, // each stays where it is advised to, and the other GPUs reach it there
  PAGES_THRASH,     // or else they stay on the host
} managed_manner;

typedef struct {
  int count;
  int admitted;                   // so many are known to work: see devices_admit
  int ordinals[MAX_DEVICES];      // CUDA's numbers for their GPUs
  int gpu_count;                  // visible GPUs, in use or not; 0 with CPU devices
  bool are_lanes;                 // they share one GPU's memory bus, and its module variables
  bool take_turns;                // they are contexts of one GPU, which runs one at a time
  int multiprocessors;            // of device 0
  uint64_t first_memory;          // all that device 0 has, in use or not
  uint64_t capacity[MAX_DEVICES]; // the bytes that each may map
  bool may_exceed_capacity;       // it is an estimate, and mapping more is worth a try
  int node[MAX_DEVICES];          // 0 for those in this process, which device 0 is
  int architectures[MAX_DEVICES]; // such as 90
  const char *why_left_out[MAX_DEVICES]; // by ordinal
  managed_manner managed;

  // `speeds` are those of device 0, and of its link to device 1. These are multiples of them, with
  // 0 for 1.
  float paces[MAX_DEVICES], link_paces[LINK_CLASSES];
  float measured_paces[MAX_DEVICES];       // of each one's link to the one before it, or 0
  uint8_t links[MAX_DEVICES][MAX_DEVICES]; // each pair's link_class
  device_speeds speeds;
  device_speeds guessed_speeds; // as they were before they were measured
  uint64_t started;             // the set that are ready for work
  uint64_t in_use;              // the bytes that the program has allocated
} machine;

// Of the host's calls, with a thread for each device. The driver has locks of its own.
static inline double speed_up_by_threads(int count) {
  return count < 3 ? count : 2.25;
}

// Only neighbours are timed. Another pair gets the slowest link of its class that lies between the
// two, so that a card in a narrow slot is slow with all.
static inline double machine_link_rate(const machine *m, int to, int from) {
  double pace = 0;
  int last = to > from ? to : from;
  for (int device = to + from - last + 1; device <= last; device++) {
    double each = m->measured_paces[device];
    if (each && m->links[device][device - 1] == m->links[to][from] && (!pace || each < pace))
      pace = each;
  }
  if (!pace) pace = m->link_paces[m->links[to][from]];
  return m->speeds.link_bytes_per_second * (pace ? pace : 1);
}

// Takes the seconds in which each device below `width` copied so many bytes from the one before it:
// alone, or 0 if it is like device 1, and while all did.
void machine_learn_links(machine *m, int width, double bytes, const double *alone,
                         const double *together);

// The slowest between any of so many devices and device 0, or its neighbour.
static inline double machine_least_rate(const machine *m, int width) {
  double least = m->speeds.link_bytes_per_second;
  for (int device = 2; device < width; device++) {
    double to_first = machine_link_rate(m, device, 0),
           to_next = machine_link_rate(m, device, device - 1);
    least = to_first < least ? to_first : least;
    least = to_next < least ? to_next : least;
  }
  return least;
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
