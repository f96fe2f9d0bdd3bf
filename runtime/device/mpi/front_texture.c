// Arrays and texture objects. The program may come to hold an array of rank 0, so those are the
// back end's own, and only the agents' have records here.
#include "runtime/base/table.h"
#include "runtime/device/mpi/front_queue.h"
#include "runtime/device/mpi/job.h"

typedef struct {
  int rank;
  void *object;
} array_home;

static table agents_arrays; // by their own addresses

static array_home home_of(device_array *array) {
  const array_home *home = table_get(&agents_arrays, (uintptr_t)array);
  return home ? *home : (array_home){0, array};
}

static cudaError_t array_new(int device, const device_array_shape *shape, device_array **out) {
  LOCKED;
  command c = {ASK_ARRAY, .device = number_of(device), .payload_bytes = sizeof *shape};
  answer a = ask(rank_of(device), c, shape);
  TRY(a.status);
  *out = a.object;
  if (rank_of(device) == 0) return cudaSuccess;
  array_home *home = job_allocate(sizeof *home);
  *home = (array_home){rank_of(device), a.object};
  job_need(table_put(&agents_arrays, (uintptr_t)home, home));
  *out = (device_array *)home;
  return cudaSuccess;
}

static void array_free(device_array *array) {
  LOCKED;
  array_home home = home_of(array);
  tell(home.rank, (command){FREE_ARRAY, .about.object = home.object}, NULL);
  free(table_take(&agents_arrays, (uintptr_t)array));
}

static cudaError_t array_load(device_queue *queue, device_array *array, uint64_t address) {
  LOCKED;
  command c = {DO_ARRAY_LOAD, .about = {home_of(array).object, address}};
  return front_issue(front_queue_of(queue), c, NULL);
}

static cudaError_t texture_new(int device, const struct cudaResourceDesc *resource,
                               const struct cudaTextureDesc *sampling,
                               const struct cudaResourceViewDesc *view, uint64_t *out) {
  LOCKED;
  texture_request request = {.resource = *resource, .sampling = *sampling, .has_view = view};
  if (view) request.view = *view;
  if (resource->resType == cudaResourceTypeArray)
    request.resource.res.array.array = home_of((device_array *)resource->res.array.array).object;
  command c = {ASK_TEXTURE, .device = number_of(device), .payload_bytes = sizeof request};
  answer a = ask(rank_of(device), c, &request);
  if (a.status == cudaSuccess) *out = a.number;
  return a.status;
}

static void texture_free(int device, uint64_t handle) {
  LOCKED;
  command c = {FREE_TEXTURE, .device = number_of(device), .about.number = handle};
  tell(rank_of(device), c, NULL);
}

const device_textures front_textures = {array_new, array_free, array_load, texture_new,
                                        .texture_free = texture_free};
