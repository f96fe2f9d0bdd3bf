#include "runtime/device/mpi/packet.h"

#include "runtime/device/mpi/job.h"

void packet_add(packet *p, const void *data, size_t size) {
  size_t padded = packet_padded(size);
  if (!size) return;
  while (p->capacity - p->count < padded) job_need(list_grow(&p->items, &p->capacity, 1));
  memcpy(p->items + p->count, data, size);
  memset(p->items + p->count + size, 0, padded - size);
  p->count += padded;
}
