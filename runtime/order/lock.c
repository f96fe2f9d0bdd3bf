#include "runtime/order/lock.h"

#include "runtime/device/device.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local volatile unsigned depth;

void runtime_lock(void) {
  if (depth++ == 0) pthread_mutex_lock(&mutex);
}

bool runtime_try_lock(void) {
  if (pthread_mutex_trylock(&mutex) != 0) return false;
  depth++;
  return true;
}

void runtime_unlock(void) {
  if (depth == 1) {
    if (backend) backend->leave();
    pthread_mutex_unlock(&mutex);
  }
  depth--;
}

bool runtime_is_reentered(void) {
  return depth > 1;
}
