// The account that CPU devices keep of which replicas are current: see device_audit.
#include "runtime/device/cpu/cpu.h"

// When it grows too intricate to keep, it starts again by trusting every replica.
static void trust_all_unless(bool is_known, bytemap *current) {
  if (!is_known)
    bytemap_from_rect(current, rect_of((byte_range){0, UINT64_C(1) << 48}), UINT64_MAX);
}

static void arrived(bytemap *current, int device, byte_rect bytes) {
  bytemap added = {0};
  trust_all_unless(bytemap_from_rect(&added, bytes, set_of(device)) &&
                       bytemap_unite(current, current, &added),
                   current);
  bytemap_free(&added);
}

static uint64_t only_owners(uint64_t current, uint64_t owners, uint64_t unused) {
  (void)unused;
  return owners ? current & owners : current;
}

static void written(bytemap *current, const bytemap *owners) {
  trust_all_unless(bytemap_combine(current, current, owners, only_owners, 0), current);
}

static void filled(bytemap *current, const bytemap *bytes) {
  trust_all_unless(bytemap_subtract(current, current, bytes), current);
}

static uint64_t if_current(uint64_t bytes, uint64_t current, uint64_t device) {
  return current & device ? bytes : 0;
}

static void keep_current(const bytemap *current, int device, bytemap *bytes) {
  bytemap_combine(bytes, bytes, current, if_current, set_of(device));
}

const device_audit cpu_audit = {arrived, written, filled, keep_current};
