#include "runtime/device/stand_ins.h"

machine devices;
const device_backend *backend;
const cuda_stand_ins *stand_ins;

void devices_forget(void) {
  devices = (machine){0};
  backend = NULL;
}
