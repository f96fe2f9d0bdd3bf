// What a launch needs of memory, given what each device will touch: what to mirror before it, what
// to merge after it, and who then owns the result. Pure: it looks at no device and no directory.
//
// Maps here give each byte a set of devices.
#pragma once
#include "runtime/memory/merge.h"
#include "runtime/memory/route.h"

// A device's share of a grid. A device may have several.
typedef struct {
  int device;
  uint32_t first[3], count[3];
  bool is_edge; // other devices wait for its results, so it goes ahead of the rest
  double instructions;
} part;

typedef struct {
  bytemap reads, writes; // its own bytes, exactly
  overshoot outside;
} device_use;

// The hulls of what a part reads and writes of an allocation, by which it is ordered.
typedef struct {
  size_t part;
  allocation *allocation;
  byte_range reads, writes;
} touch;

typedef struct {
  allocation *allocation;
  bytemap wanted; // who must hold each byte beforehand
  bytemap users;  // who must have memory behind it
  bytemap owners; // who holds each written byte afterwards
  device_use *by_device;
  route route;          // by which it was last mirrored, or priced
  uint64_t in_place_at; // 1 + an arrangement of the allocation in which nothing has to move

  unsigned write_widths;
  LIST(footprint_reduction) reductions;
  bytemap sums;            // the targets of floating-point atomics, whose order shows in their bits
  bytemap asked;           // the plan rests on bounds of these bytes' values...
  uint64_t bounds_version; // ...as they were at this version
} plan_use;

typedef struct {
  LIST(part) parts;
  uint64_t devices;
  LIST(plan_use) uses;
  LIST(touch) touches; // if none are added, each part touches all that its device does
  bool has_edges;
  bool forbids_crossing; // refuse it if a device may read what another writes
  bool keeps_roots;      // the first writer is the root of every merge, whatever its size
  bool crosses;          // a device may read or overwrite what another writes
  double busiest_instructions, busiest_bytes; // the most that any device has
  merge_list merges;
  const char *refusal; // why it cannot run like this, in which case nothing else counts
  bool self_defeating; // the refusal is that it writes what it rests on
  uint64_t backed_at;  // 1 + the windows' epoch when its memory was last backed
} plan;

// These return false for want of memory. A zeroed plan is empty.
plan_use *plan_use_of(plan *p, allocation *a); // NULL for want of memory
bool plan_add_part(plan *p, part added);
bool plan_add_use(plan *p, int device, const footprint_use *use); // its identity is an allocation
bool plan_take_use(plan *p, int device, footprint_use *use); // likewise, but may empty its maps
bool plan_add_touch(plan *p, const footprint_use *use);      // for the part that was added last
bool plan_use_crosses(const plan *p, const plan_use *use);   // before it is finished
bool plan_finish(plan *p);

static inline bool use_is_in_place(const plan_use *use) {
  return use->in_place_at == 1 + use->allocation->arrangement;
}

double plan_device_bytes(const plan *p, int device); // that it reads, and that it writes

// Hands a finished plan for one device to another.
bool plan_move(plan *p, int device);

void plan_free(plan *p);
