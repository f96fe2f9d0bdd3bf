// Single copies and fills between replicas and the host, each ordered after the work that it
// conflicts with. They know nothing of the directory, and need their bytes, but not the gaps
// between their rows, to be backed.
#pragma once
#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"
#include "runtime/report/report.h"

// `borrowed` is as for device_copy.
cudaError_t move_copy(stream_op *op, place to, place from, uint64_t width, uint64_t rows,
                      bool borrowed);
cudaError_t move_fill(stream_op *op, place to, uint64_t width, uint64_t rows, uint8_t value);

// Copies the same bytes from one replica to another.
cudaError_t move_between(stream_op *op, allocation *a, int to, int from, byte_rect bytes);

extern traffic bytes_moved;
