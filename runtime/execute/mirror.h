// Brings devices the bytes that they are about to use, and records who will own those that they
// are about to write. Maps give each byte a set of devices.
#pragma once
#include "runtime/order/stream.h"
#include "runtime/plan/route.h"

// The memory for `wanted` must be backed. Either map may be empty. A device that owns bytes which
// it did not ask for must overwrite all of them. The route is kept for these maps alone.
cudaError_t mirror_by(stream_op *op, allocation *a, const bytemap *wanted, const bytemap *owners,
                      route *r);
// The same, once, and it backs the memory too. `owners` must lie within `wanted`, unless that is
// empty.
cudaError_t mirror_to(stream_op *op, allocation *a, const bytemap *wanted, const bytemap *owners);

// Backs, brings and gives every allocation to device 0, whose queue may then read and write
// anything.
cudaError_t mirror_gather_all(stream_op *op, bool dormant_too);

// One device for each of some bytes: its first holder, or where it should go if it has none.
bool mirror_homes(bytemap *out, const allocation *a, const bytemap *bytes);

// The same, but makes sure that those devices do hold them.
cudaError_t mirror_sources(stream_op *op, allocation *a, const bytemap *bytes, bytemap *out);

// Many small operations in scattered places each leave a piece in a directory, and each takes time
// in proportion to its pieces. If it has grown too much that way, this completes each ragged slab
// on the devices that hold most of it.
cudaError_t tidy_directory(stream *s, allocation *a);
