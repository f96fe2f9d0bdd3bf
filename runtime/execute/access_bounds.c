#include "runtime/execute/access_bounds.h"

#include "runtime/memory/directory.h"
#include "runtime/memory/window.h"

static cudaError_t allow(access_list *list, const allocation *a, int device, const bytemap *reads,
                         const bytemap *writes, bool writes_unheld) {
  TRY(allocated(LIST_ADD(*list, (access_bounds){.size = a->size})));
  access_bounds *added = &list->items[list->count - 1];
  TRY(allocated(bytemap_copy(&added->readable, reads) && bytemap_copy(&added->writable, writes)));
  AUDIT(a, keep_current, device, &added->readable);
  if (!writes_unheld) AUDIT(a, keep_current, device, &added->writable);
  return allocation_address(a, device, &added->address);
}

cudaError_t access_bounds_add_all(access_list *list, const allocation *a, int device) {
  if (!backend->audit) return cudaSuccess;
  bytemap all = {0};
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), 1)));
  cudaError_t status = allow(list, a, device, &all, &all, false);
  bytemap_free(&all);
  return status;
}

static cudaError_t allow_reading(access_list *list, byte_range addresses, int device) {
  addresses.end = window_mapped_until(device, addresses);
  access_bounds added = {.address = addresses.begin + window_shift(device),
                         .size = addresses.end - addresses.begin};
  if (!added.size) return cudaSuccess;
  TRY(allocated(LIST_ADD(*list, added)));
  return allocated(
      bytemap_set(&list->items[list->count - 1].readable, (byte_range){0, added.size}, 1));
}

// Only its margins, which are no other allocation's, and only if it is known how far.
static cudaError_t allow_around(access_list *list, const allocation *a, int device, overshoot by) {
  uint64_t end = a->base + a->size;
  if (by.before && by.before <= a->base - a->extent.begin)
    TRY(allow_reading(list, (byte_range){a->base - by.before, a->base}, device));
  if (by.after && by.after <= a->extent.end - end)
    TRY(allow_reading(list, (byte_range){end, end + by.after}, device));
  return cudaSuccess;
}

static cudaError_t allow_everything(access_list *list, kernel *k) {
  allocation *a;
  for (size_t i = 0; k->program && i < ptx_variable_count(k->program); i++)
    module_allocation(k->module, k->program, i, &a); // so that it is among the allocations
  for (a = allocation_from(0); a; a = allocation_after(a)) TRY(access_bounds_add_all(list, a, 0));
  return cudaSuccess;
}

// Each device has its own tables of virtual functions, which are never mirrored.
static cudaError_t allow_virtual_tables(access_list *list, kernel *k, int device) {
  for (size_t i = 0; k->program && i < ptx_variable_count(k->program); i++) {
    allocation *a;
    if (!ptx_is_virtual_table(ptx_module_variable(k->program, i))) continue;
    TRY(module_allocation(k->module, k->program, i, &a));
    TRY(allocated(LIST_ADD(*list, (access_bounds){.size = a->size})));
    access_bounds *added = &list->items[list->count - 1];
    TRY(allocated(bytemap_set(&added->readable, (byte_range){0, a->size}, 1)));
    TRY(allocation_address(a, device, &added->address));
  }
  return cudaSuccess;
}

cudaError_t access_bounds_make(access_list *out, kernel *k, const plan *p, int device) {
  if (!backend->audit) return cudaSuccess;
  if (!p) return allow_everything(out, k);
  TRY(allow_virtual_tables(out, k, device));
  LIST_EACH (use, p->uses) {
    const device_use *d = &use->by_device[device];
    TRY(allow(out, use->allocation, device, &d->reads, &d->writes, use->writes_unheld));
    // A repeated launch's atomics also read what the device will not keep.
    if (p->parts.items->is_repeated)
      TRY(allocated(bytemap_unite(&out->items[out->count - 1].readable,
                                  &out->items[out->count - 1].readable, &d->writes)));
    TRY(allow_around(out, use->allocation, device, d->outside));
  }
  return cudaSuccess;
}

void access_bounds_free(access_list *list) {
  LIST_EACH (p, *list) {
    bytemap_free(&p->readable);
    bytemap_free(&p->writable);
  }
  LIST_FREE(*list);
}

// What a library's part overwrites is current on its device, though nothing was brought.
void access_bounds_note_results(const plan *p) {
  if (!backend->audit) return;
  bytemap overwritten = {0};
  LIST_EACH (use, p->uses) {
    AUDIT(use->allocation, written, &use->owners);
    if (!use->by_device || !bytemap_subtract(&overwritten, &use->owners, &use->wanted)) continue;
    for (bytemap_cursor at = {.map = &overwritten}; bytemap_next(&at);)
      AUDIT(use->allocation, arrived, lowest_of(at.value), at.rect);
  }
  bytemap_free(&overwritten);
}
