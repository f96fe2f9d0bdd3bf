#include "runtime/device/mpi/stamp.h"

#include "runtime/base/table.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"

// Times are measured from one stamp to the next, since a float has too few digits for a long run.
typedef struct {
  LIST(device_event *) spare[2]; // by whether they are timed
  device_event *last_stamp;
  double seconds;
} device_clock;

static device_clock clocks[MAX_DEVICES];
static table expected;

cudaError_t stamp_take_event(int device, bool timed, device_event **out) {
  device_clock *clock = &clocks[device];
  if (!clock->spare[timed].count) return local->event_new(device, timed, out);
  *out = clock->spare[timed].items[--clock->spare[timed].count];
  return cudaSuccess;
}

void stamp_spare_event(int device, bool timed, device_event *event) {
  if (event) job_need(LIST_ADD(clocks[device].spare[timed], event));
}

cudaError_t stamp_read(int device, device_event *event, double *seconds) {
  device_clock *clock = &clocks[device];
  float milliseconds = 0;
  cudaError_t status =
      clock->last_stamp ? local->elapsed(clock->last_stamp, event, &milliseconds) : cudaSuccess;
  stamp_spare_event(device, true, clock->last_stamp);
  clock->last_stamp = event;
  clock->seconds += 1e-3 * milliseconds;
  *seconds = clock->seconds;
  return status;
}

void stamp_expect(uint64_t stamp, double *seconds) {
  job_need(table_put(&expected, stamp, seconds));
}

void stamp_forget(uint64_t stamp) {
  table_take(&expected, stamp);
}

void stamp_hear(uint64_t stamp, double seconds) {
  double *wanted = table_take(&expected, stamp);
  if (wanted) *wanted = seconds;
}

static void close_clock(device_clock *clock) {
  if (clock->last_stamp) local->event_free(clock->last_stamp);
  for (int timed = 0; timed < 2; timed++) {
    LIST_EACH (event, clock->spare[timed]) {
      local->event_free(*event);
    }
    LIST_FREE(clock->spare[timed]);
  }
  *clock = (device_clock){0};
}

void stamps_close(void) {
  for (int device = 0; device < MAX_DEVICES; device++) close_clock(&clocks[device]);
  table_clear(&expected, NULL);
}
