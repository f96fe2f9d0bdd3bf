#include "runtime/base/stack.h"

#include "runtime/base/numbers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

#define ENOUGH MIB
#define SPARE_BYTES (8 * MIB)

typedef struct {
  uintptr_t begin, end;
} stack_bounds;

// At the top of a spare stack.
typedef struct {
  ucontext_t caller, callee;
  cudaError_t (*work)(void *);
  void *argument;
  cudaError_t status;
} spare;

static _Thread_local stack_bounds bounds; // of the stack that the thread is on
static _Thread_local spare *entered;
static _Atomic(char *) kept;

static bool has_enough(void) {
  pthread_attr_t own;
  if (!bounds.end && pthread_getattr_np(pthread_self(), &own) == 0) {
    void *begin;
    size_t size;
    pthread_attr_getstack(&own, &begin, &size);
    pthread_attr_destroy(&own);
    bounds = (stack_bounds){(uintptr_t)begin, (uintptr_t)begin + size};
  }
  uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  return here > bounds.begin + ENOUGH && here < bounds.end;
}

static void enter(void) {
  spare *s = entered;
  s->status = s->work(s->argument);
}

static cudaError_t run_on(char *memory, cudaError_t (*work)(void *), void *argument) {
  spare *s = entered = (spare *)(memory + SPARE_BYTES) - 1;
  const stack_bounds own = bounds;
  s->work = work;
  s->argument = argument;
  getcontext(&s->callee);
  s->callee.uc_stack = (stack_t){.ss_sp = memory, .ss_size = (size_t)((char *)s - memory)};
  s->callee.uc_link = &s->caller;
  makecontext(&s->callee, enter, 0);
  bounds = (stack_bounds){(uintptr_t)memory, (uintptr_t)s};
  swapcontext(&s->caller, &s->callee);
  bounds = own;
  return s->status;
}

cudaError_t stack_run(cudaError_t (*work)(void *), void *argument) {
  if (has_enough()) return work(argument);
  char *memory = atomic_exchange(&kept, NULL);
  if (!memory)
    memory = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  TRY(allocated(memory != MAP_FAILED));
  cudaError_t status = run_on(memory, work, argument);
  if ((memory = atomic_exchange(&kept, memory))) munmap(memory, SPARE_BYTES);
  return status;
}
