#include "runtime/base/process.h"

#include <unistd.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *owner);
extern void *__dso_handle __attribute__((visibility("hidden")));

static pid_t starter;

void process_begin(void) {
  starter = getpid();
}

bool process_has_begun(void) {
  return starter == getpid();
}

bool process_is_forked(void) {
  return starter && !process_has_begun();
}

static void handle_exit(void *handler) {
  if (!process_is_forked()) ((void (*)(void))handler)();
}

bool process_at_exit(void (*handler)(void)) {
  return __cxa_atexit(handle_exit, (void *)handler, &__dso_handle) == 0;
}
