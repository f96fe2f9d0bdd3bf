// The events behind this rank's marks, and the times of those that are stamped. Each device has a
// clock of its own, so only its own stamps can be compared.
#pragma once
#include "runtime/device/device.h"

// Events are kept for later marks. Sparing NULL is nothing.
cudaError_t stamp_take_event(int device, bool timed, device_event **out);
void stamp_spare_event(int device, bool timed, device_event *event);

// When a timed event happened, which must have. The event is no longer the caller's.
cudaError_t stamp_read(int device, device_event *event, double *seconds);

// On rank 0: once a stamp is heard of, its time is left at `seconds`, unless it has been forgotten.
void stamp_expect(uint64_t stamp, double *seconds);
void stamp_forget(uint64_t stamp);
void stamp_hear(uint64_t stamp, double seconds);

void stamps_close(void);
