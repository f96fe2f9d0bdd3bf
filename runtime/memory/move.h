// Single copies and fills between replicas and the host, each ordered after the work that it
// conflicts with. They know nothing of the directory, and need their bytes, but not the gaps
// between their rows, to be backed.
#pragma once
#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"

typedef struct {
  allocation *allocation; // NULL for host memory, whose address is then the offset
  int device;             // whose replica; HOST for host memory
  uint64_t offset, pitch;
} place;

// `borrowed` is as for device_copy.
cudaError_t move_copy(operation *op, place to, place from, uint64_t width, uint64_t rows,
                      bool borrowed);
cudaError_t move_fill(operation *op, place to, uint64_t width, uint64_t rows, uint8_t value);

// Copies the same bytes from one replica to another.
cudaError_t move_between(operation *op, allocation *a, int to, int from, byte_rect bytes);

typedef struct {
  uint64_t host_to_device, device_to_host, between_devices;
  uint64_t for_checks; // between devices too, but not counted there
} traffic;

traffic move_totals(void);
void move_set_totals(traffic counted); // to leave the runtime's own trials out of the report
