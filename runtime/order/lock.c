#include "runtime/order/lock.h"

#include "runtime/device/device.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void runtime_lock(void) {
  pthread_mutex_lock(&mutex);
}

void runtime_unlock(void) {
  if (devices.backend) devices.backend->leave();
  pthread_mutex_unlock(&mutex);
}
