#include "runtime/base/thread.h"

#include <signal.h>

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument) {
  sigset_t all, programs;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &programs);
  bool started = pthread_create(thread, NULL, work, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &programs, NULL);
  return started;
}
