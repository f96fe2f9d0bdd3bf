#include "runtime/device/mpi/library.h"

#include "runtime/base/list.h"
#include "runtime/base/notice.h"
#include "runtime/device/mpi/cluster.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

// A pointer in Open MPI and an int in MPICH. Either is passed in one register.
typedef uintptr_t handle;

typedef struct {
  _Alignas(8) int words[16];
} status;

enum { THREAD_SERIALIZED = 2 };

static struct {
  int (*Init_thread)(int *, char ***, int, int *);
  int (*Finalize)(void);
  int (*Abort)(handle, int);
  int (*Comm_rank)(handle, int *);
  int (*Comm_size)(handle, int *);
  int (*Get_library_version)(char *, int *);
  int (*Isend)(const void *, int, handle, int, int, handle, handle *);
  int (*Irecv)(void *, int, handle, int, int, handle, handle *);
  int (*Test)(handle *, int *, status *);
  int (*Iprobe)(int, int, handle, int *, status *);
  int (*Get_count)(const status *, handle, int *);
} call;

typedef struct {
  handle world, byte;
  int any_source;
  int source_word; // of a status
} binary_interface;

static binary_interface abi;
// The load addresses of the shared objects that were there before MPI, and of those that it
// brought.
static LIST(uintptr_t) programs_objects, mpis_objects;

static const char *const open_mpi_names[] = {"libmpi.so.40", "libmpi.so", NULL};
static const char *const mpich_names[] = {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12",
                                          NULL};

// Not dlopen, which the runtime wraps.
static void *open_library(const char *name, int flags) {
  return dlmopen(LM_ID_BASE, name, RTLD_LAZY | flags);
}

static void *open_any(const char *const *names, int flags) {
  void *library = NULL;
  for (; *names && !library; names++) library = open_library(*names, flags);
  return library;
}

// The weak reference finds an MPI that is linked statically.
__attribute__((weak, visibility("default"))) int MPI_Initialized(int *flag);

bool mpi_is_in_program(void) {
  return MPI_Initialized || open_any(open_mpi_names, RTLD_NOLOAD) ||
         open_any(mpich_names, RTLD_NOLOAD);
}

static void *find_library(launcher_kind kind) {
  const char *chosen = getenv("MGPU_MPI_LIBRARY");
  if (chosen && *chosen) {
    void *library = open_library(chosen, RTLD_GLOBAL);
    if (!library) notice("MGPU_MPI_LIBRARY cannot be loaded: %s", dlerror());
    return library;
  }
  const char *const *likely = kind == PMI_LAUNCHER ? mpich_names : open_mpi_names;
  void *library = open_any(likely, RTLD_GLOBAL);
  if (!library && kind != OPEN_MPI_LAUNCHER)
    library = open_any(kind == PMI_LAUNCHER ? open_mpi_names : mpich_names, RTLD_GLOBAL);
  if (!library)
    notice("MGPU_CLUSTER needs an MPI library, but %s was not found: add its folder to "
           "LD_LIBRARY_PATH, or give its path in MGPU_MPI_LIBRARY",
           likely[0]);
  return library;
}

static bool find_calls(void *library) {
  int missing = 0;
#define FIND(name) (missing += !(call.name = dlsym(library, "MPI_" #name)))
  FIND(Init_thread), FIND(Finalize), FIND(Abort), FIND(Comm_rank), FIND(Comm_size);
  FIND(Get_library_version), FIND(Isend), FIND(Irecv), FIND(Test), FIND(Iprobe), FIND(Get_count);
#undef FIND
  return !missing;
}

// Open MPI before 5 hands GPU memory between processes with calls that refuse mapped memory.
static bool identify(void *library, bool *may_take_mapped_memory) {
  static char version[8192 + 1];
  int length;
  call.Get_library_version(version, &length);
  void *world = dlsym(library, "ompi_mpi_comm_world"), *byte = dlsym(library, "ompi_mpi_byte");
  if (world && byte) {
    const char *number = strstr(version, "Open MPI v");
    abi = (binary_interface){(handle)world, (handle)byte, .any_source = -1, .source_word = 0};
    *may_take_mapped_memory = number && strtol(number + strlen("Open MPI v"), NULL, 10) >= 5;
    return true;
  }
  // The constants of MPICH's mpi.h.
  abi = (binary_interface){
      .world = 0x44000000, .byte = 0x4c00010d, .any_source = -2, .source_word = 2};
  *may_take_mapped_memory = true;
  return strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel(R) MPI");
}

static bool is_programs(uintptr_t base) {
  LIST_EACH (each, programs_objects) {
    if (*each == base) return true;
  }
  return false;
}

static int note_programs(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  return !LIST_ADD(programs_objects, object->dlpi_addr);
}

static int note_mpis(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  return !is_programs(object->dlpi_addr) && !LIST_ADD(mpis_objects, object->dlpi_addr);
}

bool mpi_outlasts(const void *address) {
  Dl_info info;
  struct link_map *holder;
  return dladdr1(address, &info, (void **)&holder, RTLD_DL_LINKMAP) && is_programs(holder->l_addr);
}

bool cluster_loaded(uintptr_t base) {
  LIST_EACH (each, mpis_objects) {
    if (*each == base) return true;
  }
  return false;
}

bool mpi_start(const launcher *l, mpi_world *out) {
  bool programs_known = dl_iterate_phdr(note_programs, NULL) == 0, may_take_mapped_memory;
  void *library = find_library(l->kind);
  if (!library) return false;
  if (!find_calls(library) || !identify(library, &may_take_mapped_memory)) {
    notice("the MPI library has neither Open MPI's binary interface nor MPICH's");
    return false;
  }
  int threads = 0;
  if (call.Init_thread(NULL, NULL, THREAD_SERIALIZED, &threads) || threads < THREAD_SERIALIZED) {
    notice("MPI could not be started with MPI_THREAD_SERIALIZED");
    return false;
  }
  if (programs_known) dl_iterate_phdr(note_mpis, NULL);
  call.Comm_rank(abi.world, &out->rank);
  call.Comm_size(abi.world, &out->size);
  int (*supports_cuda)(void) = dlsym(library, "MPIX_Query_cuda_support");
  out->takes_device_addresses = may_take_mapped_memory && supports_cuda && supports_cuda() == 1;
  return true;
}

void mpi_stop(void) {
  call.Finalize();
}

void mpi_abort(void) {
  call.Abort(abi.world, EXIT_FAILURE);
  _exit(EXIT_FAILURE);
}

mpi_request mpi_send(const void *data, size_t size, int to, int tag) {
  mpi_request request = {0};
  call.Isend(data, (int)size, abi.byte, to, tag, abi.world, &request.handle);
  return request;
}

mpi_request mpi_receive(void *data, size_t size, int from, int tag) {
  mpi_request request = {0};
  call.Irecv(data, (int)size, abi.byte, from, tag, abi.world, &request.handle);
  return request;
}

bool mpi_has_ended(mpi_request *request) {
  int ended = 0;
  status ignored;
  call.Test(&request->handle, &ended, &ignored);
  return ended;
}

bool mpi_probe(int tag, int *from, size_t *size) {
  int found = 0, count;
  status about;
  call.Iprobe(abi.any_source, tag, abi.world, &found, &about);
  if (!found) return false;
  call.Get_count(&about, abi.byte, &count);
  *from = about.words[abi.source_word];
  *size = (size_t)count;
  return true;
}
