#include "runtime/launch/permits.h"

#include "runtime/memory/audit.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/window.h"

static cudaError_t permit(permit_list *permits, const allocation *a, int device,
                          const bytemap *reads, const bytemap *writes) {
  TRY(allocated(LIST_ADD(*permits, (device_permit){.size = a->size})));
  device_permit *added = &permits->items[permits->count - 1];
  TRY(allocated(bytemap_copy(&added->readable, reads) && bytemap_copy(&added->writable, writes)));
  audit_restrict(a, device, &added->readable);
  audit_restrict(a, device, &added->writable);
  return allocation_address(a, device, &added->address);
}

static cudaError_t permit_whole(permit_list *permits, const allocation *a) {
  bytemap all = {0};
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), 1)));
  cudaError_t status = permit(permits, a, 0, &all, &all);
  bytemap_free(&all);
  return status;
}

static cudaError_t permit_reading(permit_list *permits, byte_range addresses, int device) {
  addresses.end = window_mapped_until(device, addresses);
  device_permit added = {.address = addresses.begin + window_shift(device),
                         .size = addresses.end - addresses.begin};
  if (!added.size) return cudaSuccess;
  TRY(allocated(LIST_ADD(*permits, added)));
  return allocated(
      bytemap_set(&permits->items[permits->count - 1].readable, (byte_range){0, added.size}, 1));
}

// Only its margins, which are no other allocation's, and only if it is known how far.
static cudaError_t permit_around(permit_list *permits, const allocation *a, int device,
                                 overshoot by) {
  uint64_t end = a->base + a->size;
  if (by.before && by.before <= a->base - a->extent.begin)
    TRY(permit_reading(permits, (byte_range){a->base - by.before, a->base}, device));
  if (by.after && by.after <= a->extent.end - end)
    TRY(permit_reading(permits, (byte_range){end, end + by.after}, device));
  return cudaSuccess;
}

static cudaError_t permit_everything(permit_list *permits, kernel *k) {
  allocation *a;
  for (size_t i = 0; k->program && i < ptx_variable_count(k->program); i++)
    module_allocation(k->module, k->program, i, &a); // so that it is among the allocations
  for (a = allocation_from(0); a; a = allocation_after(a)) TRY(permit_whole(permits, a));
  return cudaSuccess;
}

cudaError_t permits_make(permit_list *out, kernel *k, const plan *p, int device) {
  if (!p) return permit_everything(out, k);
  LIST_EACH (use, p->uses) {
    const device_use *d = &use->by_device[device];
    TRY(permit(out, use->allocation, device, &d->reads, &d->writes));
    TRY(permit_around(out, use->allocation, device, d->outside));
  }
  return cudaSuccess;
}

void permits_free(permit_list *permits) {
  LIST_EACH (p, *permits) {
    bytemap_free(&p->readable);
    bytemap_free(&p->writable);
  }
  LIST_FREE(*permits);
}
