#include "runtime/report/trace.h"

#include "runtime/base/json.h"
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#define dlopen(path, flags) dlmopen(LM_ID_BASE, path, flags) // the runtime wraps dlopen
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>
#else
#define nvtxRangePushA(text) ((void)(text))
#define nvtxRangePop() ((void)0)
#endif

static const char ending[] = "\n]\n";

static FILE *file;
static bool tried;
static double origin;
static bool is_empty = true;
static uint64_t named_devices;

// A forked child would write the buffer again when it exits, and move the file's position.
static void forget_file(void) {
  if (!file) return;
  __fpurge(file);
  close(fileno(file));
  file = NULL;
}

static bool open_file(void) {
  if (tried) return file;
  tried = true;
  pthread_atfork(NULL, NULL, forget_file);
  if ((file = fopen(settings.trace_path, "we")))
    fputc('[', file);
  else
    notice("cannot write MGPU_TRACE's file %s: %s", settings.trace_path, strerror(errno));
  return file;
}

// Perfetto shows a device as a process, and a queue as a thread. Their numbers must not meet.
static void begin_event(int device, int queue, char phase) {
  fprintf(file, "%s\n{\"ph\": \"%c\", \"pid\": %d, \"tid\": %d, \"name\": ", is_empty ? "" : ",",
          phase, device + 1, MAX_DEVICES + 1 + queue);
  is_empty = false;
}

void trace_start(double seconds) {
  if (origin == 0) origin = seconds;
}

void trace_name_queue(int device, int queue, bool is_urgent) {
  if (!open_file()) return;
  begin_event(device, queue, 'M');
  fprintf(file, "\"thread_name\", \"args\": {\"name\": \"%squeue\"}}", is_urgent ? "urgent " : "");
  if (named_devices & set_of(device)) return;
  named_devices |= set_of(device);
  begin_event(device, queue, 'M');
  fprintf(file, "\"process_name\", \"args\": {\"name\": \"device %d\"}}", device);
}

void trace_add(int device, int queue, const char *name, uint64_t bytes, double start,
               double seconds) {
  if (!open_file()) return;
  begin_event(device, queue, 'X');
  json_string(file, name);
  fputs(", \"ts\": ", file);
  json_number(file, 1e6 * (start - origin));
  fputs(", \"dur\": ", file);
  json_number(file, 1e6 * seconds);
  if (bytes) fprintf(file, ", \"args\": {\"bytes\": %" PRIu64 "}", bytes);
  fputc('}', file);
}

void trace_flush(void) {
  if (!settings.trace_path || !open_file()) return;
  if (fputs(ending, file) < 0 || fflush(file) != 0)
    notice("cannot write MGPU_TRACE's file %s: %s", settings.trace_path, strerror(errno));
  fseek(file, -(long)strlen(ending), SEEK_CUR);
}

void trace_push_range(const char *name, int device) {
  char text[256];
  snprintf(text, sizeof text, "device %d: %s", device, name);
  nvtxRangePushA(text);
}

void trace_pop_range(void) {
  nvtxRangePop();
}
