#include "runtime/api/lifetime.h"

#include "runtime/api/call.h"
#include "runtime/api/mode.h"
#include "runtime/api/streams.h"
#include "runtime/execute/devices.h"

#include <unistd.h>

static pid_t starter;
static bool exit_handlers_ran, is_being_unloaded;

static void note_exit_handlers(void) {
  exit_handlers_ran = true;
}

void lifetime_begin(void) {
  starter = getpid();
  exit_handlers_ran = atexit(note_exit_handlers) != 0;
}

bool lifetime_goes_on(void) {
  return starter == getpid() && (is_being_unloaded || !exit_handlers_ran) && !call_is_nested();
}

// At exit, an object's exit handlers run before its plain destructors. In dlclose they run after.
__attribute__((destructor)) static void note_destructors(void) {
  is_being_unloaded = !exit_handlers_ran;
}

// Destructors with a priority run after both, and so after those of the program's static objects.
__attribute__((destructor(101))) static void end(void) {
  if (starter != getpid()) return;
  call_lock();
  if (!call_is_nested()) devices_report(mode_devices());
  if (lifetime_goes_on()) {
    mode_close();
    user_streams_forget_threads();
  }
  call_unlock();
}
