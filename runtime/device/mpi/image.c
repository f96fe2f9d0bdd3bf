#include "runtime/device/mpi/image.h"

#include "runtime/device/mpi/job.h"
#include "runtime/ptx/fatbin.h"

#include <fatbinary_section.h>

// payload: heading, the linked container, and each container that it was linked from

typedef struct {
  uint64_t version, prelinked_count;
} heading;

static void add_container(packet *payload, const void *container) {
  packet_add(payload, container, fatbin_container_bytes(container));
}

static const void *take_container(const uint8_t **at) {
  return packet_take(at, fatbin_container_bytes(*at));
}

bool image_pack(const void *wrapper, packet *payload) {
  const __fatBinC_Wrapper_t *whole = wrapper;
  ptx_error error;
  size_t count = fatbin_module_count(wrapper, &error);
  if (!count) return false;
  heading h = {(uint64_t)whole->version, whole->version == FATBINC_LINK_VERSION ? count : 0};
  packet_add(payload, &h, sizeof h);
  add_container(payload, whole->data);
  for (size_t i = 0; i < h.prelinked_count; i++) add_container(payload, fatbin_module(wrapper, i));
  return true;
}

const void *image_linked(const void *payload) {
  return (const heading *)payload + 1;
}

ptx_program *image_read_ptx(const void *payload) {
  const uint8_t *at = payload;
  const heading *h = packet_take(&at, sizeof *h);
  const void **prelinked = job_allocate((h->prelinked_count + 1) * sizeof *prelinked);
  __fatBinC_Wrapper_t wrapper = {FATBINC_MAGIC, (int)h->version, take_container(&at), prelinked};
  for (size_t i = 0; i < h->prelinked_count; i++) prelinked[i] = take_container(&at);
  ptx_error error;
  ptx_program *program = ptx_from_fatbin(&wrapper, PTX_ANY_ARCHITECTURE, &error);
  free(prelinked);
  return program;
}
