// Arrays and texture objects, which exist once on each device that needs them.
//
// An array's elements live packed in an ordinary allocation, which copies address like any other.
// A device's real array is reloaded from its replica of that allocation when it is out of date.
#pragma once
#include "runtime/memory/allocation.h"

typedef struct texture texture;

texture *texture_find(uint64_t handle); // by the program's handle; NULL if there is none

// The bytes that sampling it may read.
allocation *texture_source(const texture *t, byte_range *bytes);

// Readies it for a launch in `q`, whose device already holds its source, and gives the handle that
// it has there. The launch counts as a read of the source.
cudaError_t texture_prepare(texture *t, queue *q, uint64_t *handle);

// The same for all of them, on device 0, where the program's own handles are valid.
cudaError_t textures_prepare_all(queue *q);

void textures_close(void); // frees all arrays and textures
