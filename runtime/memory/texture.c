#include "runtime/memory/texture.h"

#include "runtime/base/table.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"

typedef struct {
  device_array *real;
  bool loaded;
  uint64_t version; // of the elements that it was loaded with
} array_replica;

struct array {
  device_array_shape shape;
  allocation *elements;
  bool allows_stores, is_newer;
  array_replica replicas[]; // for each device
};

struct texture {
  texture_description description;
  struct cudaResourceViewDesc view;
  array *array;           // NULL for one over memory, or once the array is freed
  uint64_t address, size; // of the memory; 0 for one over an array
  ticket_set users;       // once it is retired
  uint64_t handles[];     // for each device; 0 until it needs one
};

static table arrays, textures; // by the program's handle
static uint64_t element_bytes;
static LIST(array *) stored_in; // those that allow it
static LIST(texture *) retired; // oldest first

array *array_find(cudaArray_const_t handle) {
  return handle ? table_get(&arrays, (uintptr_t)handle) : NULL;
}

const device_array_shape *array_shape(const array *a) {
  return &a->shape;
}

uint64_t array_address(const array *a) {
  return a->elements->base;
}

uint64_t arrays_bytes(void) {
  return element_bytes;
}

static void release_array(void *record) {
  array *a = record;
  for (int device = 0; device < devices.count; device++)
    if (a->replicas[device].real) backend->textures->array_free(a->replicas[device].real);
  for (size_t i = stored_in.count; i-- > 0;)
    if (stored_in.items[i] == a) LIST_REMOVE(stored_in, i);
  if (a->elements) element_bytes -= a->elements->size;
  if (a->elements) allocation_free(a->elements);
  free(a);
}

static cudaError_t make_replica(array *a, int device) {
  if (a->replicas[device].real) return cudaSuccess;
  return backend->textures->array_new(device, &a->shape, &a->replicas[device].real);
}

// Around a real array that there is already, unless the handle is NULL.
static cudaError_t make_array(const device_array_shape *shape, cudaArray_t *handle) {
  array *a = calloc(1, sizeof *a + (size_t)devices.count * sizeof *a->replicas);
  TRY(allocated(a));
  a->shape = *shape;
  a->replicas[0].real = (device_array *)*handle;
  cudaError_t status = make_replica(a, 0); // which checks the extent
  if (status == cudaSuccess)
    status = allocation_new(array_bytes(array_layout_of(shape)), BY_THE_PROGRAM, &a->elements);
  if (a->elements) element_bytes += a->elements->size;
  if (status == cudaSuccess)
    status = allocated(table_put(&arrays, (uintptr_t)a->replicas[0].real, a));
  if (status == cudaSuccess)
    *handle = (cudaArray_t)a->replicas[0].real;
  else
    release_array(a);
  return status;
}

cudaError_t array_new(const device_array_shape *shape, cudaArray_t *handle) {
  cudaArray_t made = NULL;
  TRY(make_array(shape, &made));
  *handle = made;
  return cudaSuccess;
}

cudaError_t array_adopt(cudaArray_t handle, const device_array_shape *shape) {
  TRY(backend->textures->array_adopt((device_array *)handle, shape));
  TRY(make_array(shape, &handle));
  array_find(handle)->is_newer = true;
  return array_allow_stores(array_find(handle));
}

cudaError_t array_allow_stores(array *a) {
  TRY(allocated(a->allows_stores || LIST_ADD(stored_in, a)));
  a->allows_stores = true;
  return cudaSuccess;
}

void arrays_note_stores(void) {
  LIST_EACH (a, stored_in) (*a)->is_newer = true;
}

array *array_newer_than(const allocation *elements) {
  LIST_EACH (a, stored_in) {
    if ((*a)->elements == elements && (*a)->is_newer) return *a;
  }
  return NULL;
}

cudaError_t array_store(array *a, queue *q) {
  hazards *recent = allocation_hazards(a->elements, 0);
  byte_range all = {0, a->elements->size};
  TRY(hazards_await(recent, q, all, true));
  TRY(backend->textures->array_store(queue_handle(q), a->replicas[0].real, a->elements->base));
  a->is_newer = false;
  a->replicas[0] = (array_replica){a->replicas[0].real, true, a->elements->version};
  return hazards_note(recent, queue_issue(q), all, true);
}

static void release_texture(void *record) {
  texture *t = record;
  for (int device = 0; device < devices.count; device++)
    if (t->handles[device]) backend->textures->texture_free(device, t->handles[device]);
  LIST_FREE(t->users);
  free(t);
}

static void release_retired(bool all) {
  size_t count = 0;
  while (count < retired.count && (all || tickets_end_within(&retired.items[count]->users, 0)))
    release_texture(retired.items[count++]);
  if (count)
    memmove(retired.items, retired.items + count, (retired.count -= count) * sizeof *retired.items);
}

void array_free(array *a) {
  release_retired(false);
  for (size_t i = 0; i < textures.capacity; i++) {
    texture *t = textures.slots[i].value;
    if (t && t->array == a) t->array = NULL;
  }
  release_array(table_take(&arrays, (uintptr_t)a->replicas[0].real));
}

// Launches that sample the real array are known as reads of the elements, so a load, which must
// follow the earlier ones and precede the later ones, is known as a write.
static cudaError_t refresh(array *a, queue *q) {
  array_replica *replica = &a->replicas[q->device];
  if (a->is_newer) return cudaSuccess;
  // An earlier load may stand behind a hold.
  if (replica->loaded && replica->version == a->elements->version && !holds_were_confining())
    return cudaSuccess;
  uint64_t address;
  hazards *recent = allocation_hazards(a->elements, q->device);
  byte_range all = {0, a->elements->requested};
  TRY(make_replica(a, q->device));
  TRY(allocation_address(a->elements, q->device, &address));
  TRY(hazards_await(recent, q, all, true));
  TRY(backend->textures->array_load(queue_handle(q), replica->real, address));
  replica->loaded = true;
  replica->version = a->elements->version;
  return hazards_note(recent, queue_issue(q), all, true);
}

cudaError_t array_hand_back(array *a, queue *q) {
  TRY(refresh(a, q));
  a->is_newer = true;
  return cudaSuccess;
}

texture *texture_find(uint64_t handle) {
  return handle ? table_get(&textures, handle) : NULL;
}

const texture_description *texture_describe(const texture *t) {
  return &t->description;
}

allocation *texture_source(const texture *t, byte_range *bytes) {
  if (t->array) {
    *bytes = (byte_range){0, t->array->elements->requested};
    return t->array->elements;
  }
  allocation *a = t->address ? allocation_at(t->address) : NULL;
  if (!a) return NULL;
  uint64_t offset = t->address - a->base;
  *bytes = (byte_range){offset, offset + lesser(t->size, a->size - offset)};
  return a;
}

bool texture_stays_first(const texture *t) {
  return t->array && t->array->allows_stores;
}

bool textures_visit_sources(bool (*visit)(void *context, allocation *a, bool allows_stores),
                            void *context) {
  byte_range bytes;
  for (size_t i = 0; i < arrays.capacity; i++) {
    const array *a = arrays.slots[i].value;
    if (a && !visit(context, a->elements, a->allows_stores)) return false;
  }
  for (size_t i = 0; i < textures.capacity; i++) {
    allocation *a =
        textures.slots[i].value ? texture_source(textures.slots[i].value, &bytes) : NULL;
    if (a && !visit(context, a, false)) return false;
  }
  return true;
}

static cudaError_t make_handle(texture *t, int device) {
  if (t->handles[device]) return cudaSuccess;
  struct cudaResourceDesc resource = t->description.resource;
  byte_range bytes;
  allocation *source = texture_source(t, &bytes);
  if (!source) return cudaErrorInvalidTexture;
  if (t->array) {
    resource.res.array.array = (cudaArray_t)t->array->replicas[device].real;
  } else {
    uint64_t base;
    TRY(allocation_address(source, device, &base));
    bool linear = resource.resType == cudaResourceTypeLinear;
    *(linear ? &resource.res.linear.devPtr : &resource.res.pitch2D.devPtr) =
        (void *)(base + bytes.begin);
    if (linear) resource.res.linear.sizeInBytes = t->size;
  }
  return backend->textures->texture_new(device, &resource, &t->description.sampling,
                                        t->description.view, &t->handles[device]);
}

// A texture can be made only over addresses that have memory behind them.
static cudaError_t back_on_first_device(const texture *t) {
  byte_range bytes;
  bytemap users = {0};
  stream_op op;
  const allocation *source = texture_source(t, &bytes);
  if (!source || t->size > source->size - bytes.begin) return cudaErrorInvalidValue;
  TRY(stream_op_begin(&op, stream_legacy(), false));
  TRY(allocated(bytemap_set(&users, bytes, set_of(0))));
  residency_claim();
  residency_keep(source, &users);
  cudaError_t status = stream_op_end(&op, residency_back(&op, source, &users));
  bytemap_free(&users);
  return status;
}

static cudaError_t find_source(texture *t) {
  const struct cudaResourceDesc *resource = &t->description.resource;
  if (resource->resType == cudaResourceTypeArray) {
    t->array = array_find(resource->res.array.array);
    return t->array ? cudaSuccess : cudaErrorInvalidResourceHandle;
  }
  if (resource->resType == cudaResourceTypeLinear) {
    t->address = (uintptr_t)resource->res.linear.devPtr;
    // CUDA accepts a size that runs past the allocation, and programs give one.
    const allocation *source = allocation_at(t->address);
    uint64_t size = resource->res.linear.sizeInBytes;
    t->size = source ? lesser(size, source->base + source->size - t->address) : size;
  } else {
    __typeof__(resource->res.pitch2D) rows = resource->res.pitch2D;
    t->address = (uintptr_t)rows.devPtr;
    t->size = (rows.height - 1) * rows.pitchInBytes + rows.width * format_bytes(&rows.desc);
  }
  return back_on_first_device(t);
}

cudaError_t texture_new(const texture_description *description, uint64_t *handle) {
  texture *t = calloc(1, sizeof *t + (size_t)devices.count * sizeof *t->handles);
  TRY(allocated(t));
  t->description = *description;
  if (description->view) {
    t->view = *description->view;
    t->description.view = &t->view;
  }
  cudaError_t status = find_source(t);
  if (status == cudaSuccess) status = make_handle(t, 0);
  if (status == cudaSuccess) status = allocated(table_put(&textures, t->handles[0], t));
  if (status == cudaSuccess)
    *handle = t->handles[0];
  else
    release_texture(t);
  return status;
}

// Launches may still be sampling it, so its handles stay until they have ended.
void texture_free(texture *t) {
  table_take(&textures, t->handles[0]);
  if (!tickets_add_everything(&t->users) || !LIST_ADD(retired, t)) {
    queues_finish(BLOCK_LOCKED);
    release_texture(t);
  }
  release_retired(false);
}

cudaError_t texture_prepare(texture *t, queue *q, uint64_t *handle) {
  if (t->array) TRY(refresh(t->array, q));
  TRY(make_handle(t, q->device));
  *handle = t->handles[q->device];
  return cudaSuccess;
}

cudaError_t textures_prepare_all(queue *q) {
  for (size_t i = 0; i < arrays.capacity; i++)
    if (arrays.slots[i].value) TRY(refresh(arrays.slots[i].value, q));
  return cudaSuccess;
}

void textures_close(void) {
  release_retired(true);
  table_clear(&textures, release_texture);
  table_clear(&arrays, release_array);
  LIST_FREE(stored_in);
}
