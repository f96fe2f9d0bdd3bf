// Compiles PTX once for all the devices, and has a thread that starts devices and compiles ahead of
// time. Whoever needs a result that is not there yet waits for it, or makes it.
#include "runtime/base/list.h"
#include "runtime/base/table.h"
#include "runtime/base/thread.h"
#include "runtime/device/cuda/cuda.h"

#include <stdatomic.h>
#include <unistd.h>

typedef struct {
  int device, architecture;
  char *text; // to compile; NULL to start the device
} job;

static pthread_mutex_t compiling = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
static table images; // by their PTX, which follows each in its block
static LIST(job) jobs;
static pthread_t thread;
static _Atomic pid_t threads_process; // 0 if there is none to join
static atomic_bool is_working, is_dismissed;

static cudaError_t link_image(CUlinkState linker, table_key text, void **out) {
  void *image;
  size_t size;
  TRY_DRIVER(cuLinkAddData(linker, CU_JIT_INPUT_PTX, (void *)text.bytes, text.size, "mgpu", 0, NULL,
                           NULL));
  TRY_DRIVER(cuLinkComplete(linker, &image, &size));
  char *kept = *out = malloc(size + text.size);
  TRY(allocated(kept));
  memcpy(kept, image, size);
  text.bytes = memcpy(kept + size, text.bytes, text.size);
  if (table_set(&images, text, kept)) return cudaSuccess;
  free(kept);
  return cudaErrorMemoryAllocation;
}

cudaError_t cuda_compile(const char *text, int architecture, void **image) {
  table_key key = table_key_of((uint64_t)architecture, text, strlen(text) + 1);
  CUlinkState linker;
  cudaError_t status = cudaSuccess;
  pthread_mutex_lock(&compiling);
  if (!(*image = table_find(&images, key)) &&
      !(status = cuda_status(driver.cuLinkCreate(0, NULL, NULL, &linker)))) {
    status = link_image(linker, key, image);
    driver.cuLinkDestroy(linker);
  }
  pthread_mutex_unlock(&compiling);
  return status;
}

static void dismiss(void);

static bool take_job(job *out) {
  pthread_mutex_lock(&listing);
  bool has_job = jobs.count > 0 && !is_dismissed;
  is_working = has_job;
  if (has_job) {
    *out = jobs.items[0];
    LIST_REMOVE(jobs, 0);
  }
  pthread_mutex_unlock(&listing);
  return has_job;
}

// A failure comes again when the result is needed, and is reported then.
static void *work(void *unused) {
  void *image;
  for (job next; take_job(&next); free(next.text))
    if (!next.text)
      cuda_start(next.device);
    else if (cuda_enter_first_gpu() == cudaSuccess &&
             cuda_compile(next.text, next.architecture, &image) == cudaSuccess)
      (void)atexit(dismiss); // again, to come before the compiler's handlers in any thread's exit
  return unused;
}

// It takes no lock, since a signal's handler may call exit.
static void dismiss(void) {
  is_dismissed = true;
  if (atomic_exchange(&threads_process, 0) == getpid()) pthread_join(thread, NULL);
}

// The driver loads its compiler at the first compile, and that has exit handlers of its own. So
// only a process whose exit can be held up before them compiles ahead.
static void prepare(int device, const char *text) {
  static bool exit_is_handled;
  if (!exit_is_handled) exit_is_handled = atexit(dismiss) == 0; // before CUDA's own exit handlers
  if (is_dismissed || (text && !thread_before_exit(dismiss))) return;
  job added = {device, devices.architectures[0], text ? strdup(text) : NULL};
  pthread_mutex_lock(&listing);
  if ((text && !added.text) || !LIST_ADD(jobs, added)) free(added.text);
  if (!is_working) {
    if (atomic_exchange(&threads_process, 0)) pthread_join(thread, NULL);
    is_working = thread_start(&thread, work, NULL);
    threads_process = is_working ? getpid() : 0;
  }
  pthread_mutex_unlock(&listing);
}

static bool is_prepared(void) {
  return !is_working;
}

void cuda_forget_preparations(void) {
  dismiss();
  is_dismissed = false;
  LIST_EACH (each, jobs) free(each->text);
  LIST_FREE(jobs);
  table_clear(&images, free);
}

void cuda_add_preparations(device_backend *entries) {
  entries->prepare = prepare;
  entries->is_prepared = is_prepared;
}
