// Boxes, the shape in which a kernel's accesses are found, and their way into a bytemap.
// Everything here may widen a set of bytes and never narrows one.
#pragma once
#include "runtime/regions/bytemap.h"

enum { BOX_MAX_DIMENSIONS = 7 };

// The bytes start + i0*stride0 + i1*stride1 + ... + [0, width), with each i in [0, count).
// Dimensions come in any order and may overlap. The start may be negative.
typedef struct {
  int64_t start;
  uint64_t width;
  int dimensions;
  struct {
    uint64_t stride, count;
  } along[BOX_MAX_DIMENSIONS];
} box;

// Adds to `set` the bytes of the boxes that lie in [0, limit), with value 1. It is exact for
// shapes that a bytemap holds cheaply, and fails only for want of memory. If every start, width
// and stride, and the limit, is a multiple of some power of two, so is every edge that it adds.
bool boxes_add(bytemap *set, const box *boxes, size_t count, uint64_t limit);

// Closes the gaps of `set` that cost more to skip than to move: those of up to 64 KiB that are at
// most an eighth as long as either neighbour, and very short ones beside very short runs. The
// result has value 1, and the hull and the alignment of edges stay. It fails only for want of
// memory.
bool fill_gaps(bytemap *out, const bytemap *set);

// bytemap_label, of the maps as fill_gaps would leave them.
bool label_without_gaps(bytemap *out, const bytemap *const *maps, uint64_t which);
