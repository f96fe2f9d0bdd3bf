// A second account, kept only for strict devices, of which replicas are current. The directory
// says what ought to be so; this follows the copies and fills that were really queued, so that a
// kernel which would read a stale byte faults instead.
#pragma once
#include "runtime/memory/allocation.h"

void audit_arrival(allocation *a, int device, byte_rect bytes);
void audit_write(allocation *a, const bytemap *owners); // every other replica goes stale
void audit_fill(allocation *a, const bytemap *bytes);   // every replica does

// Removes from `bytes` those that are stale on a device.
void audit_restrict(const allocation *a, int device, bytemap *bytes);
