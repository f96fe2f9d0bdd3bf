// Memory of device 0 that the directory does not follow, and for which an allocation stands: a real
// array, or a graphics API's buffer. These copy all of one to the other, in a stream.
#pragma once
#include "runtime/memory/texture.h"
#include "runtime/order/stream.h"

cudaError_t original_read_array(stream *s, allocation *a); // if it has one, and that is newer
cudaError_t original_write_array(stream *s, array *a);
cudaError_t original_read_buffer(stream *s, allocation *a, uint64_t address);
cudaError_t original_write_buffer(stream *s, allocation *a, uint64_t address);
