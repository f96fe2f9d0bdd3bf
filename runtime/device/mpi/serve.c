#include "runtime/device/mpi/serve.h"

#include "runtime/device/mpi/backlog.h"
#include "runtime/device/mpi/image.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/stamp.h"
#include "runtime/device/mpi/timeline.h"

#include <sys/mman.h>

typedef struct {
  device_module *loaded;
  void *image; // on an agent, since the driver loads functions only when they are needed
  ptx_program *program;
} served_module;

static void unload(served_module *m) {
  if (m->loaded) local->unload(m->loaded);
  if (m->program) ptx_free(m->program);
  free(m->image);
  free(m);
}

// The driver takes a fat binary wherever it takes PTX.
static device_code code_of_image(served_module *m, const void *payload, size_t size) {
  if (!has_cuda()) return (device_code){.program = m->program = image_read_ptx(payload)};
  m->image = memcpy(job_allocate(size), payload, size);
  return (device_code){.image = image_linked(m->image)};
}

static cudaError_t load(const command *c, const void *payload, void **out) {
  served_module *m = job_allocate(sizeof *m);
  device_code code = c->kind == ASK_LOAD_TEXT ? (device_code){.text = payload}
                     : job.world.rank == 0    ? *(const device_code *)payload
                                              : code_of_image(m, payload, c->payload_bytes);
  cudaError_t status = local->load(c->device, &code, &m->loaded);
  if (status == cudaSuccess)
    *out = m;
  else
    unload(m);
  return status;
}

static cudaError_t fence(uint64_t address, uint64_t size) {
  void *wanted = (void *)address;
  void *got = mmap(wanted, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (got != wanted && got != MAP_FAILED) munmap(got, size);
  return allocated(got == wanted);
}

static cudaError_t close_all(void) {
  backlogs_close();
  timelines_close();
  local_close();
  return cudaSuccess;
}

static cudaError_t new_texture(int device, const texture_request *t, uint64_t *out) {
  return local->textures->texture_new(device, &t->resource, &t->sampling,
                                      t->has_view ? &t->view : NULL, out);
}

static cudaError_t respond(const command *c, const void *payload, offer *offered, answer *a) {
  void *object = c->about.object;
  const served_module *m = object;
  const void *symbol = (const void *)c->about.number;
  switch (c->kind) {
  case ASK_OPEN: return local_open_agent(payload, offered);
  case ASK_CLOSE: return close_all();
  case ASK_RESERVE: return local->reserve(c->device, c->range.size, &a->number);
  case ASK_FENCE: return fence(c->range.address, c->range.size);
  case ASK_LOAD_TEXT:
  case ASK_LOAD_PROGRAM: return load(c, payload, &a->object);
  case ASK_FUNCTION:
    return local->function(m->loaded, payload, symbol, (device_function **)&a->object);
  case ASK_VARIABLE: return local->variable(m->loaded, payload, symbol, &a->number);
  case ASK_LIMITS: return local->limits(object, &a->limits);
  case ASK_PARAMETER: return local->parameter(object, c->about.number, &a->parameter);
  case ASK_SET_ATTRIBUTE:
    return local->set_attribute(object, (enum cudaFuncAttribute)c->about.number,
                                (int)c->about.value);
  case ASK_SET_LIMIT:
    return local->set_limit((enum cudaLimit)c->about.number, (size_t)c->about.value);
  case ASK_ARRAY:
    return local->textures->array_new(c->device, payload, (device_array **)&a->object);
  default: return new_texture(c->device, payload, &a->number);
  }
}

answer serve_question(const command *c, const void *payload, offer *offered) {
  answer a = {0};
  a.status = respond(c, payload, offered, &a);
  if (a.status == cudaErrorMemoryAllocation && job.world.rank != 0 && c->kind != ASK_RESERVE &&
      c->kind != ASK_FENCE)
    job_fail("is out of memory");
  return a;
}

cudaError_t serve_command(int from, const command *c, const void *payload) {
  switch (c->kind) {
  case NEW_QUEUE: return timeline_new(c->queue, c->new_queue.device, c->new_queue.priority);
  case WATCH: timeline_watch(c->milestone, from); break;
  case REACHED: timeline_hear(c->milestone); break;
  case STAMPED: stamp_hear(c->stamped.stamp, c->stamped.seconds); break;
  case FAULTED: timelines_report(c->answer.status); break;
  case MAP: local_map(c->device, c->range.address, c->range.size); break;
  case UNMAP: local_unmap(c->device, c->range.address, c->range.size); break;
  case UNRESERVE: local->unreserve(c->device, c->range.address, c->range.size); break;
  case UNFENCE: munmap((void *)c->range.address, c->range.size); break;
  case UNLOAD: unload(c->about.object); break;
  case FREE_ARRAY: local->textures->array_free(c->about.object); break;
  case FREE_TEXTURE: local->textures->texture_free(c->device, c->about.number); break;
  case STOP: timelines_abandon(); break;
  default: return backlog_add(c, payload);
  }
  return cudaSuccess;
}
