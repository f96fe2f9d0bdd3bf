// Arrays and texture objects, which exist once on each device that needs them.
//
// An array's elements live packed in an ordinary allocation, which copies address like any other.
// A device's real array is reloaded from its replica of that allocation when it is out of date.
#pragma once
#include "runtime/device/array_layout.h"
#include "runtime/memory/allocation.h"

typedef struct array array;
typedef struct texture texture;

// The program's handles are those of device 0's real arrays and textures. The format must have
// whole bytes in each channel.
cudaError_t array_new(const device_array_shape *shape, cudaArray_t *handle);
array *array_find(cudaArray_const_t handle); // NULL if there is none
const device_array_shape *array_shape(const array *a);
uint64_t array_address(const array *a); // of its packed elements
uint64_t arrays_bytes(void); // of all their elements, which a device that samples them holds twice
void array_free(array *a);   // no queued work may be using it

// Surfaces and graphics APIs write device 0's real array, which is then newer than the elements
// until a copy needs those. Such an array is sampled only there.
cudaError_t array_adopt(cudaArray_t handle, const device_array_shape *shape); // one that is newer
cudaError_t array_allow_stores(array *a);
void arrays_note_stores(void);                       // in all that allow them
array *array_newer_than(const allocation *elements); // or NULL
cudaError_t array_store(array *a, queue *q);         // in the elements, which device 0 is to own
cudaError_t array_hand_back(array *a, queue *q);     // loads it if need be; it is newer again

typedef struct {
  struct cudaResourceDesc resource; // over an array, linear memory or pitched memory
  struct cudaTextureDesc sampling;
  const struct cudaResourceViewDesc *view; // or NULL
} texture_description;

cudaError_t texture_new(const texture_description *description, uint64_t *handle);
const texture_description *texture_describe(const texture *t);
void texture_free(texture *t);

texture *texture_find(uint64_t handle); // by the program's handle; NULL if there is none

// The bytes that sampling it may read. NULL if the program has freed them.
allocation *texture_source(const texture *t, byte_range *bytes);

bool texture_stays_first(const texture *t);

// Of all arrays and textures. It stops at the first visit that gives false.
bool textures_visit_sources(bool (*visit)(void *context, allocation *a, bool allows_stores),
                            void *context);

// Readies it for a launch in `q`, whose device already holds its source, and gives the handle that
// it has there. The launch counts as a read of the source.
cudaError_t texture_prepare(texture *t, queue *q, uint64_t *handle);

// The same for all textures and arrays, on device 0, where the program's own handles are valid.
cudaError_t textures_prepare_all(queue *q);

void textures_close(void); // frees all arrays and textures
