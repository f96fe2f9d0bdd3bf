// The record of a run on one device, from which `cu2mgpu predict` runs the program again on a
// model.
//
// It is a series of entries, each a heading and a payload, in the structures of this build. Nothing
// keeps it: the command that asked for it reads it at once.
#pragma once

#include "runtime/execute/launch.h"
#include "runtime/execute/transfer.h"
#include "runtime/memory/known_bounds.h"

enum { RECORD_VERSION = 1, RECORD_ALIGNMENT = 16 };

typedef enum {
  RECORDED_START,      // a machine; its id is the version
  RECORDED_MODULE,     // a fat binary's containers, each a part of its own
  RECORDED_KERNEL,     // its module's id, and its name
  RECORDED_FILE,       // the name of a source file
  RECORDED_ALLOCATION, // a recorded_allocation, and a variable's name
  RECORDED_FREE,       // of the allocation whose base is its id
  RECORDED_BOUNDS,     // recorded_bounds, of such an allocation
  RECORDED_HOST,       // a recorded_host
  RECORDED_LAUNCH,     // a recorded_launch, its arguments, and recorded_textures; the kernel's id
  RECORDED_COPY,       // a recorded_copy
  RECORDED_CALL,       // see libraries/call_record.h
  RECORDED_TIMES,      // the seconds of the next so many launches and calls
  RECORDED_OFF,        // why splitting was turned off
  RECORDED_END,        // the seconds since the start
} record_kind;

// A payload is made of parts, each its size in a heading of its own, and its bytes.
typedef struct {
  uint64_t kind_or_size, id;
  uint64_t parts, unused;
} record_heading;

typedef struct {
  const void *bytes;
  size_t size;
} record_part;

typedef struct {
  allocation_kind kind;
  allocation_use use;
  byte_range extent;
  uint64_t size, module;
} recorded_allocation;

typedef struct {
  byte_range bytes;
  integer_kind kind;
  int64_t least, greatest;
} recorded_bounds;

// The program's own time before an operation, and the runtime's in the first of its kind.
typedef struct {
  double seconds;
  bool waited; // for the device, before that
} recorded_host;

typedef struct {
  uint32_t grid[3], block[3];
  uint64_t shared_bytes, file;
  int line;
  bool stays_first;           // by its attributes
  double instructions, bytes; // of its whole plan; 0 without one
} recorded_launch;

typedef struct {
  uint64_t argument; // the offset of its handle
  byte_range addresses;
} recorded_texture;

typedef struct {
  transfer transfer; // a fill has no source
  uint8_t value;
  bool is_pageable;
} recorded_copy;

// The rest does nothing unless a record was asked for, and this process was the first to start.
bool record_is_open(void);
void record_open(void); // once the devices are
void record_close_devices(void);
void record_entry(record_kind kind, uint64_t id, const record_part *parts, size_t count);
#define RECORD(kind, id, ...)                                                                      \
  record_entry(kind, id, (record_part[]){__VA_ARGS__},                                             \
               sizeof((record_part[]){__VA_ARGS__}) / sizeof(record_part))

// Around an operation. With `is_own`, the time between them counts as the program's.
void record_begin(void);
void record_end(bool is_own);

bool record_is_first(const void *identity); // true once for each
double *record_next_seconds(void); // where to add those of the operation; NULL if there is nowhere
uint64_t record_module(const module *m); // gives its id
void record_variable(const module *m, const char *name, const allocation *a);
