#include "runtime/api/foreign.h"

#include "runtime/api/exports.h"
#include "runtime/api/library_imports.h"
#include "runtime/api/linked_libraries.h"
#include "runtime/base/list.h"
#include "runtime/base/table.h"
#include "runtime/device/mpi/cluster.h"

#include <ctype.h>
#include <cuda_runtime_api.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

typedef struct dl_phdr_info object;

static LIST(uintptr_t) attached; // an address in each object that is linked with the wrappers
static table examined;
static char finding[300];                                 // that has yet to be handed out
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // for these three

void mgpu_attach(const void *address) {
  pthread_mutex_lock(&mutex);
  // If this fails the object counts as foreign, which is safe.
  (void)LIST_ADD(attached, (uintptr_t)address);
  pthread_mutex_unlock(&mutex);
}

void mgpu_detach(const void *address) {
  pthread_mutex_lock(&mutex);
  for (size_t i = attached.count; i-- > 0;)
    if (attached.items[i] == (uintptr_t)address) LIST_REMOVE(attached, i);
  pthread_mutex_unlock(&mutex);
}

__attribute__((constructor(101))) static void attach(void) {
  mgpu_attach(&attached);
  announce_linked_libraries();
}

__attribute__((destructor(101))) static void detach(void) {
  mgpu_detach(&attached);
}

void mgpu_library_linked(const char *entry) {
  pthread_mutex_lock(&mutex);
  snprintf(finding, sizeof finding, "%s", entry);
  pthread_mutex_unlock(&mutex);
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
  for (; *prefixes; prefixes++)
    if (starts_with(text, *prefixes)) return true;
  return false;
}

// CUDA itself, its compilers and its profilers touch the program's data only when called.
static bool is_passive(const char *path) {
  static const char *const names[] = {"libcuda.so",    "libcudart.so",      "libcudadebugger",
                                      "libnvidia-",    "libnvrtc",          "libnvJitLink",
                                      "libnvvm",       "libcupti",          "libnvperf",
                                      "libnvToolsExt", "libToolsInjection", NULL};
  return starts_with_any(basename(path), names) || strstr(path, "/nsight") ||
         strstr(path, "/compute-sanitizer/");
}

static bool is_library(const char *path) {
  static const char *const names[] = {"libcublas",   "libcufft", "libcurand", "libcusparse",
                                      "libcusolver", "libcudnn", "libcufile", "libcutensor",
                                      "libnccl",     "libnpp",   "libnvjpeg", "libnvshmem",
                                      "libnvblas",   NULL};
  return starts_with_any(basename(path), names);
}

static bool is_runtime_function(const char *symbol) {
  static const char *const names[] = {
#define FUNCTION(name, class, twin) #name,
#include "runtime/api/functions.def"
      NULL};
  return (starts_with(symbol, "cuda") || starts_with(symbol, "__cuda")) &&
         starts_with_any(symbol, names);
}

typedef struct {
  const char *runtime_function;
  // Each is one that is foreign in an object without wrappers, and one that is with them.
  const char *driver_function[2], *library_function[2];
  bool wrappers, loader, attaches;
} imports;

#define QUOTED(name) #name,
static const char *const library_entries[] = {LIBRARY_ENTRIES(QUOTED) NULL};

static void note_import(imports *found, const char *symbol, bool is_weak) {
  if (is_weak && starts_with_any(symbol, library_entries)) return; // linked_libraries.h's
  bool is_driver = starts_with(symbol, "cu") && isupper((unsigned char)symbol[2]);
  bool has_wrapper = !strcmp(symbol, "cuStreamGetCtx") || !strcmp(symbol, "cuCtxPushCurrent_v2") ||
                     !strcmp(symbol, "cuCtxGetDevice");
  for (int wrapped = 0; wrapped < 2; wrapped++) {
    if (library_import_is_foreign(symbol, wrapped)) found->library_function[wrapped] = symbol;
    if (is_driver && !(wrapped && has_wrapper)) found->driver_function[wrapped] = symbol;
  }
  if (is_runtime_function(symbol)) found->runtime_function = symbol;
  found->wrappers |= starts_with(symbol, "__wrap_cuda") || starts_with(symbol, "__wrap___cuda");
  found->loader |= strcmp(symbol, "dlopen") == 0;
}

static const ElfW(Dyn) * dynamic_entries(const object *o) {
  for (int i = 0; i < o->dlpi_phnum; i++)
    if (o->dlpi_phdr[i].p_type == PT_DYNAMIC)
      return (const void *)(o->dlpi_addr + o->dlpi_phdr[i].p_vaddr);
  return NULL;
}

static uintptr_t dynamic_value(const object *o, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *entry = dynamic_entries(o); entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

// The loader relocates these entries only where they are writable.
static const void *dynamic_address(const object *o, ElfW(Sxword) tag) {
  uintptr_t value = dynamic_value(o, tag);
  return (const void *)(value && value < o->dlpi_addr ? value + o->dlpi_addr : value);
}

static void read_imports(const object *o, int table_tag, int size_tag, imports *found) {
  const ElfW(Rela) *relocations = dynamic_address(o, table_tag);
  const ElfW(Sym) *symbols = dynamic_address(o, DT_SYMTAB);
  const char *names = dynamic_address(o, DT_STRTAB);
  if (!relocations || !symbols || !names) return;
  size_t count = dynamic_value(o, size_tag) / sizeof *relocations;
  for (size_t i = 0; i < count; i++) {
    size_t index = ELF64_R_SYM(relocations[i].r_info);
    found->attaches |= index && strcmp(names + symbols[index].st_name, "mgpu_attach") == 0;
    if (index && symbols[index].st_shndx == SHN_UNDEF)
      note_import(found, names + symbols[index].st_name,
                  ELF64_ST_BIND(symbols[index].st_info) == STB_WEAK);
  }
}

static bool holds(const object *o, uintptr_t address) {
  for (int i = 0; i < o->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &o->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && address - o->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return true;
  }
  return false;
}

static bool is_attached(const object *o) {
  LIST_EACH (address, attached) {
    if (holds(o, *address)) return true;
  }
  return holds(o, (uintptr_t)&attached);
}

__attribute__((weak, visibility("default"))) int __asan_address_is_poisoned(const volatile void *);

// In a program built with ASan, the gaps between constants must not be read, even by memmem.
static size_t bytes_before_a_gap(const char *text, size_t size) {
  size_t count = __asan_address_is_poisoned ? 0 : size;
  while (count < size && !__asan_address_is_poisoned(text + count)) count++;
  return count;
}

static bool text_names_the_driver(const char *text, size_t size) {
  static const char name[] = "libcuda.so";
  for (size_t at = 0, count; at < size; at += count + 1) {
    count = bytes_before_a_gap(text + at, size - at);
    if (memmem(text + at, count, name, sizeof name - 1) || library_is_named_in(text + at, count))
      return true;
  }
  return false;
}

// A CUDA runtime that is linked statically leaves no symbol, but must name the driver to load it.
static bool names_the_driver(const object *o) {
  for (int i = 0; i < o->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &o->dlpi_phdr[i];
    const char *text = (const char *)(o->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
        text_names_the_driver(text, segment->p_filesz))
      return true;
  }
  return false;
}

static int needs(object *o, size_t size, void *file_name) {
  (void)size;
  const char *names = dynamic_address(o, DT_STRTAB);
  for (const ElfW(Dyn) *entry = dynamic_entries(o); entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == DT_NEEDED && starts_with(basename(names + entry->d_un.d_val), file_name))
      return 1;
  return 0;
}

// One that was linked, and not loaded by hand, is used only through what other objects import.
// cuDNN loads its own parts, and cuBLASLt, by hand.
static bool is_judged_by_imports(const char *path) {
  return library_is_known_by_symbols(basename(path)) &&
         (dl_iterate_phdr(needs, basename(path)) || dl_iterate_phdr(needs, "libcudnn.so"));
}

// False if it is too `early` to tell: the object's constructors may yet attach it.
static bool examine(const object *o, bool early) {
  const char *path = *o->dlpi_name ? o->dlpi_name : program_invocation_name;
  if (*o->dlpi_name && (is_passive(path) || cluster_loaded(o->dlpi_addr))) return true;
  if (is_judged_by_imports(o->dlpi_name)) return true;
  imports found = {0};
  read_imports(o, DT_JMPREL, DT_PLTRELSZ, &found);
  read_imports(o, DT_RELA, DT_RELASZ, &found);
  bool wrapped = found.wrappers || is_attached(o);
  if (early && !wrapped && found.attaches) return false;
  if (*o->dlpi_name && is_library(path))
    snprintf(finding, sizeof finding, "%s", basename(path));
  else if (found.library_function[wrapped])
    snprintf(finding, sizeof finding, "%s (in %s)", found.library_function[wrapped], path);
  else if (found.driver_function[wrapped])
    snprintf(finding, sizeof finding, "the driver API (%s in %s)", found.driver_function[wrapped],
             path);
  else if (!wrapped && found.runtime_function)
    snprintf(finding, sizeof finding, "%s, which calls %s itself", path, found.runtime_function);
  else if (!wrapped && found.loader && names_the_driver(o))
    snprintf(finding, sizeof finding, "%s, which loads CUDA itself", path);
  return true;
}

static uint64_t identity_of(const object *o) {
  uint64_t hash = o->dlpi_addr;
  for (const char *letter = o->dlpi_name; *letter; letter++) hash = hash * 131 + (uint8_t)*letter;
  return hash;
}

typedef struct {
  bool early, begun;
} search;

static int visit(object *o, size_t size, void *data) {
  (void)size;
  static unsigned long long loads_examined, unloads_seen;
  search *s = data;
  if (*finding || (!s->begun && o->dlpi_adds == loads_examined)) return 1;
  s->begun = true;
  if (!s->early) loads_examined = o->dlpi_adds;
  // An object that is loaded again may have been rebuilt.
  if (o->dlpi_subs != unloads_seen) table_clear(&examined, NULL);
  unloads_seen = o->dlpi_subs;
  if (!table_get(&examined, identity_of(o)) && examine(o, s->early))
    table_put(&examined, identity_of(o), &examined); // or else it is examined again
  return 0;
}

bool foreign_is_arriving(void) {
  pthread_mutex_lock(&mutex);
  dl_iterate_phdr(visit, &(search){.early = true});
  bool found = *finding;
  pthread_mutex_unlock(&mutex);
  return found;
}

const char *foreign_find(bool early) {
  static char found[sizeof finding];
  pthread_mutex_lock(&mutex);
  dl_iterate_phdr(visit, &(search){.early = early});
  *found = '\0';
  if (*finding) memcpy(found, finding, sizeof found);
  *finding = '\0';
  pthread_mutex_unlock(&mutex);
  return *found ? found : NULL;
}
