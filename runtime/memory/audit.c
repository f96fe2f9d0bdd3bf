#include "runtime/memory/audit.h"

#include "runtime/memory/directory.h"

static bool is_audited(const allocation *a) {
  return devices.strict && is_mirrored(a);
}

// When the account grows too intricate to keep, it starts again by trusting every replica.
static void trust_all(allocation *a) {
  bytemap_from_rect(&a->fresh, rect_of((byte_range){0, a->size}), UINT64_MAX);
}

void audit_arrival(allocation *a, int device, byte_rect bytes) {
  bytemap arrived = {0};
  if (is_audited(a) && !(bytemap_from_rect(&arrived, bytes, set_of(device)) &&
                         bytemap_unite(&a->fresh, &a->fresh, &arrived)))
    trust_all(a);
  bytemap_free(&arrived);
}

static uint64_t only_owners(uint64_t fresh, uint64_t owners, uint64_t unused) {
  (void)unused;
  return owners ? fresh & owners : fresh;
}

void audit_write(allocation *a, const bytemap *owners) {
  if (is_audited(a) && !bytemap_combine(&a->fresh, &a->fresh, owners, only_owners, 0)) trust_all(a);
}

void audit_fill(allocation *a, const bytemap *bytes) {
  if (is_audited(a) && !bytemap_subtract(&a->fresh, &a->fresh, bytes)) trust_all(a);
}

static uint64_t if_fresh(uint64_t bytes, uint64_t fresh, uint64_t device) {
  return fresh & device ? bytes : 0;
}

void audit_restrict(const allocation *a, int device, bytemap *bytes) {
  if (is_audited(a)) bytemap_combine(bytes, bytes, &a->fresh, if_fresh, set_of(device));
}
