// What malloc and free give kernels: blocks whose sizes are powers of two, in one mapping. The
// bookkeeping lies outside it, where a kernel cannot damage it.
#include "runtime/device/cpu/interpreter/machine/machine.h"
#include <pthread.h>
#include <sys/mman.h>

enum { SMALLEST_ORDER = 4, HEAP_ORDER = 30 };
#define HEAP_BYTES (UINT64_C(1) << HEAP_ORDER)

static struct {
  pthread_mutex_t lock;
  uint64_t begin, used;
  table orders; // of the blocks in use, by address
  LIST(uint64_t) released[HEAP_ORDER + 1];
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

permitted_range device_heap_range(void) {
  uint64_t begin = __atomic_load_n(&heap.begin, __ATOMIC_ACQUIRE);
  return (permitted_range){begin, begin ? HEAP_BYTES : 0};
}

static uint64_t fresh_block(uint64_t bytes) {
  if (!heap.begin) {
    void *mapping = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return 0;
    __atomic_store_n(&heap.begin, (uintptr_t)mapping, __ATOMIC_RELEASE);
  }
  if (bytes > HEAP_BYTES - heap.used) return 0;
  heap.used += bytes;
  return heap.begin + heap.used - bytes;
}

uint64_t device_heap_allocate(uint64_t bytes) {
  if (bytes > HEAP_BYTES) return 0;
  uintptr_t order = SMALLEST_ORDER;
  while (UINT64_C(1) << order < bytes) order++;
  pthread_mutex_lock(&heap.lock);
  uint64_t address = heap.released[order].count
                         ? heap.released[order].items[--heap.released[order].count]
                         : fresh_block(UINT64_C(1) << order);
  if (address && !table_put(&heap.orders, address, (void *)order)) address = 0;
  pthread_mutex_unlock(&heap.lock);
  return address;
}

bool device_heap_release(uint64_t address) {
  pthread_mutex_lock(&heap.lock);
  uintptr_t order = (uintptr_t)table_take(&heap.orders, address);
  if (order) (void)LIST_ADD(heap.released[order], address); // without memory, it is not used again
  pthread_mutex_unlock(&heap.lock);
  return order != 0;
}
