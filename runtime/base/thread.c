#include "runtime/base/thread.h"

#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>

typedef struct {
  void *(*work)(void *);
  void *argument;
} task;

static _Thread_local bool is_ours;

bool thread_is_ours(void) {
  return is_ours;
}

static void *begin(void *data) {
  task own = *(task *)data;
  free(data);
  is_ours = true;
  return own.work(own.argument);
}

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument) {
  sigset_t all, programs;
  task *given = malloc(sizeof *given);
  if (!given) return false;
  *given = (task){work, argument};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &programs);
  bool started = pthread_create(thread, NULL, begin, given) == 0;
  pthread_sigmask(SIG_SETMASK, &programs, NULL);
  if (!started) free(given);
  return started;
}

// What C++ uses for its thread_local objects, which exit destroys first.
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *owner);
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static void (*_Atomic before_exit)(void);
static bool is_heard;

void thread_hear_of_exit(void) {
  void (*function)(void) = before_exit;
  if (function) function();
}

static void end_main_thread(void *unused) {
  (void)unused;
  thread_hear_of_exit();
}

__attribute__((constructor)) static void listen_for_exit(void) {
  bool is_in_the_program = (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
  is_heard = is_in_the_program && __cxa_thread_atexit_impl(end_main_thread, NULL, &is_heard) == 0;
}

bool thread_before_exit(void (*function)(void)) {
  before_exit = function;
  return is_heard;
}
