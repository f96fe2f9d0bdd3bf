#include "runtime/base/thread.h"

#include <signal.h>
#include <stdlib.h>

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
