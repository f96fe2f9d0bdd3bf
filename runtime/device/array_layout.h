// How an array's elements lie when they are packed.
#pragma once
#include "runtime/device/device.h"

// No count is zero. Layers and the faces of a cube are slices.
typedef struct {
  uint64_t element_bytes, width, rows, slices;
} array_layout;

static inline uint64_t format_bytes(const struct cudaChannelFormatDesc *format) {
  return (uint64_t)(format->x + format->y + format->z + format->w) / 8;
}

static inline array_layout array_layout_of(const device_array_shape *shape) {
  return (array_layout){format_bytes(&shape->format), shape->extent.width,
                        greater(shape->extent.height, 1), greater(shape->extent.depth, 1)};
}

static inline uint64_t array_bytes(array_layout layout) {
  return layout.element_bytes * layout.width * layout.rows * layout.slices;
}
