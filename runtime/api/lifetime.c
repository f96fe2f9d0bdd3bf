#include "runtime/api/lifetime.h"

#include "runtime/api/call.h"
#include "runtime/api/exports.h"
#include "runtime/api/mode.h"
#include "runtime/api/streams.h"
#include "runtime/base/process.h"
#include "runtime/base/thread.h"
#include "runtime/execute/devices.h"

static bool exit_handlers_ran, is_being_unloaded;

static void note_exit_handlers(void) {
  exit_handlers_ran = true;
}

void lifetime_begin(void) {
  process_begin();
  exit_handlers_ran = atexit(note_exit_handlers) != 0;
}

void mgpu_exit_begins(void) {
  thread_hear_of_exit();
}

bool lifetime_goes_on(void) {
  return process_has_begun() && (is_being_unloaded || !exit_handlers_ran) && !call_is_nested();
}

// At exit, an object's exit handlers run before its plain destructors. In dlclose they run after.
__attribute__((destructor)) static void note_destructors(void) {
  is_being_unloaded = !exit_handlers_ran;
}

// Destructors with a priority run after both, and so after those of the program's static objects.
__attribute__((destructor(101))) static void end(void) {
  if (!process_has_begun()) return;
  call_lock();
  if (!call_is_nested()) devices_report(mode_devices());
  if (lifetime_goes_on()) {
    mode_close();
    user_streams_forget_threads();
  }
  call_unlock();
}
