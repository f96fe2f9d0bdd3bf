#include "runtime/order/trace.h"

#include "runtime/base/json.h"
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#define dlopen(path, flags) dlmopen(LM_ID_BASE, path, flags) // the runtime wraps dlopen
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(text) ((void)(text))
#define nvtxRangePop() ((void)0)
#endif

static const char ending[] = "\n]\n";

static FILE *file;
static bool tried;
static double first_start;
static uint64_t named_devices;

static bool open_file(double start) {
  if (tried) return file;
  tried = true;
  first_start = start;
  if ((file = fopen(settings.trace_path, "w")))
    fputs("[{\"ph\": \"M\", \"name\": \"cu2mgpu\", \"pid\": 0}", file);
  else
    notice("cannot write MGPU_TRACE's file %s: %s", settings.trace_path, strerror(errno));
  return file;
}

void trace_add(const queue *q, const char *name, uint64_t bytes, double start, double seconds) {
  if (!open_file(start - 1)) return; // spans are not added in the order that they start
  if (!(named_devices & set_of(q->device)))
    fprintf(file,
            ",\n{\"ph\": \"M\", \"name\": \"process_name\", \"pid\": %d, \"args\": {\"name\": "
            "\"device %d\"}}",
            q->device + 1, q->device);
  named_devices |= set_of(q->device);
  fputs(",\n{\"ph\": \"X\", \"name\": ", file);
  json_string(file, name);
  fprintf(file, ", \"pid\": %d, \"tid\": %d, \"ts\": ", q->device + 1, MAX_DEVICES + 1 + q->number);
  json_number(file, 1e6 * (start - first_start));
  fputs(", \"dur\": ", file);
  json_number(file, 1e6 * seconds);
  if (bytes) fprintf(file, ", \"args\": {\"bytes\": %" PRIu64 "}", bytes);
  fputc('}', file);
}

void trace_flush(void) {
  if (!settings.trace_path || !open_file(0)) return;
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
