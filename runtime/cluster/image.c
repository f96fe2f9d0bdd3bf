#include "runtime/cluster/image.h"

#include "runtime/cluster/job.h"
#include "runtime/ptx/fatbin.h"

#include <fatbinary_section.h>

// payload: heading, the linked container, and each container that it was linked from

typedef struct {
  uint64_t version, prelinked_count;
} heading;

// A container's header is two words, of which the second counts the bytes after it.
static size_t container_bytes(const void *container) {
  const uint64_t *header = container;
  return 2 * sizeof *header + header[1];
}

static const void *take_container(const uint8_t **at) {
  return packet_take(at, container_bytes(*at));
}

bool image_pack(const void *wrapper, packet *payload) {
  const __fatBinC_Wrapper_t *whole = wrapper;
  ptx_error error;
  size_t count = fatbin_module_count(wrapper, &error);
  if (!count) return false;
  heading h = {(uint64_t)whole->version, whole->version == FATBINC_LINK_VERSION ? count : 0};
  packet_add(payload, &h, sizeof h);
  packet_add(payload, whole->data, container_bytes(whole->data));
  for (size_t i = 0; i < h.prelinked_count; i++)
    packet_add(payload, fatbin_module(wrapper, i), container_bytes(fatbin_module(wrapper, i)));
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
