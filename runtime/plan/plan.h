// What an operation needs, given what each device will touch: what to mirror before it, what to
// run, what to merge afterwards, and who then owns the result.
//
// All of this folder is pure. It reads the machine and the allocations that it is given, changes
// neither, and calls no device and no clock. Maps give each byte a set of devices.
#pragma once

#include "runtime/footprint/footprint.h"
#include "runtime/plan/route.h"
#include "runtime/ptx/variant.h"

// Whether so many shared bytes are worth a variant that marks or scouts.
bool plan_is_worth_observing(double bytes);

// Of a launch that is cut by trips: see trips/trips.h.
typedef struct {
  uint32_t number, count; // the count is 0 in any other
  int64_t first_key, end_key;
  double share; // of its blocks' work
} trip_group;

// A device's share of a grid. A device may have several.
typedef struct {
  int device;
  uint32_t first[3], count[3];
  bool is_edge;     // other devices wait for its results, so it goes ahead of the rest
  bool is_repeated; // every device runs the whole grid, and keeps what it writes of its own bytes
  double instructions;
  trip_group group;
} part;

typedef struct {
  bytemap reads, writes; // its own bytes, exactly
  bytemap scouted;       // that a scout's sites may touch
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
  bytemap wanted;        // who must hold each byte beforehand
  bytemap users;         // who must have memory behind it
  bytemap owners;        // who holds each written byte afterwards
  bytemap filled;        // 1 + the value that a fill gives each byte, wherever it is next needed
  device_use *by_device; // NULL in a copy or a fill
  route route;           // by which it was last mirrored, or priced
  uint64_t in_place_at;  // 1 + an arrangement of the allocation in which nothing has to move

  unsigned write_widths;
  LIST(footprint_reduction) reductions;
  bytemap sums;            // the targets of floating-point atomics, whose order shows in their bits
  bytemap asked;           // the plan rests on bounds of these bytes' values...
  uint64_t bounds_version; // ...as they were at this version
  byte_range scouted;      // the hull of the devices' own
  bool writes_unheld;      // devices may write bytes whose earlier values they lack
  uint64_t priced_version; // of the allocation, when a repeated launch was last priced
} plan_use;

typedef enum {
  BY_COMPARISON, // plain stores are found by comparing each replica with a copy from before
  BY_MARKS,      // the root fetches each unit from the last writer that marked it
  // The replicas other than the heir's start from the operator's identity, and all are combined in
  // the devices' order. A lone writer starts from it too, and then takes in the earlier value.
  BY_REDUCTION,
  // Each writer counts first, and its replica starts where those before it will end. The last is
  // the root and the heir.
  BY_COUNTING,
} merge_kind;

// Makes one replica whole again where several parts may have written the same bytes.
typedef struct {
  allocation *allocation;
  byte_rect bytes;
  uint64_t writers; // the set of devices
  int root;         // the one of them that ends up with the result
  int heir;         // the one that starts from the earlier value, where atomics write
  unsigned unit;    // the size of each write
  merge_kind kind;
  reduce_operator op;
  reduce_type type;
} merge;

// The bytes of an allocation for which each device keeps marks or counts, and where among its
// notes.
typedef struct {
  allocation *allocation; // NULL after the last
  byte_range bytes;
  unsigned unit;
  uint64_t place;
} noted_range;

typedef LIST(merge) merge_list;

// One device's share of a copy, or of a fill, which has no source.
typedef struct {
  place to, from;
  uint64_t width, rows;
} copy_part;

typedef struct {
  const machine *machine;
  LIST(part) parts;
  LIST(copy_part) copies;
  uint64_t devices;
  LIST(plan_use) uses;
  LIST(touch) touches; // if none are added, each part touches all that its device does
  bool has_edges, uses_host_memory;
  bool forbids_crossing; // refuse it if a device may read what another writes
  bool may_mark;         // its kernel has a variant that marks, and its devices are peers
  bool is_in_order; // a later device has only later blocks, so marks settle races as one GPU would
  const reason *why_local; // for refusing atomics that cannot be merged
  bool is_scouted;         // some of its footprints are
  bool keeps_order; // the first writer is the heir in every merge, so that one device can add alike
  bool crosses;     // a device may read or overwrite what another writes
  bool crosses_by_reading;
  double busiest_instructions, busiest_bytes; // the most that any device has
  merge_list merges;
  noted_range marked[PTX_NOTED_RANGES], counted[PTX_NOTED_RANGES];
  uint64_t note_bytes;
  const reason *refusal; // why it cannot run like this, in which case nothing else counts
  bool self_defeating;   // the refusal is that it writes what it rests on
  // Of a library call: how often it has run in an era of the policy, and the homes that it suits.
  uint64_t era, runs, division;
  uint64_t backed_at; // 1 + the windows' epoch when its memory was last backed
} plan;

// These return false for want of memory. A plan with only its machine is empty.
plan_use *plan_use_of(plan *p, allocation *a); // NULL for want of memory
bool plan_add_part(plan *p, part added);
bool plan_add_use(plan *p, int device, const footprint_use *use); // its identity is an allocation
bool plan_take_use(plan *p, int device, footprint_use *use); // likewise, but may empty its maps
bool plan_add_touch(plan *p, size_t part_index, const footprint_use *use);
bool plan_use_crosses(const plan *p, const plan_use *use); // before it is finished
bool plan_finish(plan *p);

static inline bool use_is_in_place(const plan_use *use) {
  return use->in_place_at == 1 + use->allocation->arrangement;
}

double plan_device_bytes(const plan *p, int device); // that it reads, and that it writes

// Whether one finished plan may write bytes that the other touches, apart from one allocation's.
bool plans_conflict(const plan *a, const plan *b, const allocation *apart_from);

// Hands a finished plan for one device to another.
bool plan_move(plan *p, int device);

void plan_free(plan *p);

// The memory that a device must back for some bytes of an allocation, or for all of a plan's.
uint64_t memory_for(const allocation *a, const bytemap *users, int device);
uint64_t plan_memory(const plan *p, int device);
bool plan_fits(const plan *p); // with its merges' scratch memory, on each of its devices

// A root's scratch memory holds an inbox, which takes the other replicas a slice at a time, and
// then each merge's copy from before the launch, if it keeps one. The notes follow, at one offset
// on all devices.
uint64_t merge_slice_bytes(const plan *p, const merge *m);
uint64_t merge_before_bytes(const merge *m);
void plan_size_inboxes(const plan *p, uint64_t ends[MAX_DEVICES]);
void plan_size_scratch(const plan *p, uint64_t ends[MAX_DEVICES]);
uint64_t plan_notes_offset(const plan *p);
const noted_range *plan_notes_of(const plan *p, const merge *m); // by marks or by counting
