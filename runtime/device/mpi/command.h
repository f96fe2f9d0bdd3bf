// What ranks say to one another. All run one binary, so a command travels as its bytes, and its
// payload follows it. Commands go only from rank 0 or to it, and keep their order; the program's
// data goes straight from one rank to another, in messages of its own.
//
// Queues have numbers that hold on all ranks, and devices have those of their own rank. A queue's
// position is the number of the last mark that it has passed.
#pragma once
#include "runtime/base/list.h"
#include "runtime/device/stand_ins.h"

enum { COMMAND_TAG, IDENTITY_TAG, FIRST_CHANNEL };

typedef enum {
  // Work in a queue.
  DO_MARK,
  DO_WAIT,
  DO_COPY,
  DO_FILL,
  DO_LAUNCH, // payload: see launch_form.h
  DO_CALL,
  DO_ARRAY_LOAD,
  DO_SEND,
  DO_RECEIVE,
  LAST_WORK = DO_RECEIVE,

  // Carried out on arrival, with no answer.
  NEW_QUEUE,
  WATCH, // asks for REACHED, once the queue has
  REACHED,
  STAMPED,
  FAULTED,
  MAP,
  UNMAP,
  UNRESERVE,
  UNFENCE,
  UNLOAD,
  FREE_ARRAY,
  FREE_TEXTURE,
  STOP, // answered when the rank has no message left to send or receive
  ANSWER,
  LAST_NOTICE = ANSWER,

  // Carried out on arrival, and answered.
  ASK_OPEN, // the answer's payload is an offer
  ASK_CLOSE,
  ASK_RESERVE,
  ASK_FENCE,        // to keep a range of addresses unused
  ASK_LOAD_TEXT,    // payload: PTX
  ASK_LOAD_PROGRAM, // payload: see image.h; on rank 0, a device_code
  ASK_FUNCTION,     // payload: the name
  ASK_VARIABLE,     // payload: the name
  ASK_LIMITS,
  ASK_PARAMETER,
  ASK_SET_ATTRIBUTE,
  ASK_SET_LIMIT,
  ASK_ARRAY,   // payload: a device_array_shape
  ASK_TEXTURE, // payload: a texture_request
} command_kind;

typedef struct {
  uint32_t queue;
  uint64_t position;
} milestone;

// One message's worth of a copy between ranks, as one end sees it.
typedef struct {
  device_place place;
  uint64_t width, rows;
  int peer;
  int channel; // the message's tag: one for each pair of queues, so that their messages match up
} piece;

typedef struct {
  device_function *function;
  uint32_t grid[3], block[3], shared_bytes;
  uint32_t argument_bytes, attribute_count, bounds_count;
  bool cooperative, trusted;
} launch_heading;

typedef struct {
  cudaError_t status;
  union {
    uint64_t number;
    void *object;
    device_limits limits;
    ptx_parameter parameter;
  };
} answer;

typedef struct {
  command_kind kind;
  union {
    uint32_t queue;
    int device;
  };
  uint64_t payload_bytes;
  union {
    struct {
      uint64_t position;
      uint64_t stamp; // nonzero to have its time reported under this number
    } mark;
    milestone milestone;
    device_copy copy;
    struct {
      byte_rect addresses;
      uint8_t value;
    } fill;
    launch_heading launch;
    struct {
      void (*function)(void *);
      void *argument;
    } call;
    piece piece;
    struct {
      int device; // HOST for one that only sends or receives host memory
      int priority;
    } new_queue;
    struct {
      uint64_t stamp;
      double seconds; // on its device's clock
    } stamped;
    struct {
      uint64_t address, size;
    } range;
    struct {
      void *object; // a module, function or array of the rank that gets the command
      uint64_t number;
      int64_t value;
    } about;
    answer answer;
  };
} command;

// What a rank lends.
typedef struct {
  int count;
  int architecture; // 0 for CPU devices
  bool is_native;
  uint64_t capacity[MAX_DEVICES];
  uint64_t peers[MAX_DEVICES]; // for each destination, the sources that it copies from directly
} offer;

typedef struct {
  struct cudaResourceDesc resource;
  struct cudaTextureDesc sampling;
  struct cudaResourceViewDesc view;
  bool has_view;
} texture_request;
