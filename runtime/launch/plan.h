// What a launch needs of memory, given what each device will touch: what to mirror before it, what
// to merge after it, and who then owns the result. Pure: it looks at no device and no directory.
//
// Maps here give each byte a set of devices.
#pragma once
#include "runtime/memory/merge.h"

// A device's share of a grid. A device may have several.
typedef struct {
  int device;
  uint32_t first[3], count[3];
  double instructions;
} part;

typedef struct {
  bytemap reads, writes; // its own bytes, exactly
  byte_range read_hull, write_hull;
} device_use;

typedef struct {
  allocation *allocation;
  bytemap wanted; // who must hold each byte beforehand
  bytemap users;  // who must have memory behind it
  bytemap owners; // who holds each written byte afterwards
  device_use *by_device;

  unsigned write_widths;
  LIST(footprint_reduction) reductions;
  bytemap asked;           // the plan rests on bounds of these bytes' values...
  uint64_t bounds_version; // ...as they were at this version
} plan_use;

typedef struct {
  LIST(part) parts;
  uint64_t devices;
  LIST(plan_use) uses;
  merge_list merges;
  const char *refusal; // why it cannot run like this, in which case nothing else counts
  bool self_defeating; // the refusal is that it writes what it rests on
  uint64_t backed_at;  // 1 + the windows' epoch when its memory was last backed
} plan;

// These return false for want of memory. A zeroed plan is empty.
plan_use *plan_use_of(plan *p, allocation *a); // NULL for want of memory
bool plan_add_part(plan *p, part added);
bool plan_add_use(plan *p, int device, const footprint_use *use); // its identity is an allocation
bool plan_finish(plan *p);

// Hands a finished plan for one device to another.
bool plan_move(plan *p, int device);

void plan_free(plan *p);
