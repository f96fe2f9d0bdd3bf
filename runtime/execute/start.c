#include "runtime/execute/start.h"

#include "runtime/base/list.h"
#include "runtime/device/device.h"

static LIST(const char *) code;
static size_t code_begun;
static int begun = 1;

bool start_wants_code(const char *text) {
  for (size_t i = 0; i < code.count; i++)
    if (code.items[i] == text) return i < code_begun && backend->is_prepared();
  if (backend->prepare) (void)LIST_ADD(code, text); // or else it is compiled when it is loaded
  return !backend->prepare && backend->interprets;
}

void start_forget(void) {
  LIST_FREE(code);
  code_begun = 0;
}

bool start_devices(int width) {
  if (!backend->prepare) return true;
  for (; begun < width; begun++) backend->prepare(begun, NULL);
  for (; code_begun < code.count; code_begun++) backend->prepare(0, code.items[code_begun]);
  return backend->is_prepared();
}

void start_close(void) {
  begun = 1;
  start_forget();
}
