// Compiles kernels as they are launched.
#include "runtime/device/native/native.h"
#include "runtime/device/native/workplace.h"

#include <dlfcn.h>

struct cpu_compiled {
  struct cpu_compiled *other; // of the same kernel, for another shape of block
  uint32_t columns;
  native_code code;
  void *library;
  const native_entry *entry; // NULL if it is interpreted
};

static table reasons; // by name

const char *native_why_interpreted(const char *name) {
  return table_find(&reasons, table_key_of(0, name, strlen(name)));
}

static void note_reason(const char *name, const char *why) {
  char *kept = native_why_interpreted(name) ? NULL : strdup(name);
  if (kept && !table_set(&reasons, table_key_of(0, kept, strlen(kept)), (void *)why)) free(kept);
} // NOLINT(clang-analyzer-unix.Malloc): the table keeps its key

static const cpu_compiled *prepare(cpu_compiled **list, const interpreter_module *module,
                                   const interpreter_launch *launch) {
  uint32_t columns = native_columns(launch->block);
  cpu_compiled *c = *list;
  while (c && c->columns != columns) c = c->other;
  if (c) return c->entry ? c : NULL;
  if (!(c = calloc(1, sizeof *c))) return NULL;
  *c = (cpu_compiled){*list, .columns = columns};
  *list = c;
  const char *why_not = native_translate(module, launch->kernel, columns, &c->code);
  if (!why_not) c->library = cache_load(c->code.text, c->code.length, &why_not);
  if (c->library) c->entry = dlsym(c->library, "mgpu_native_entry");
  free(c->code.text);
  c->code.text = NULL;
  if (!c->entry) note_reason(launch->kernel->name, why_not);
  return c->entry ? c : NULL;
}

static void release(cpu_compiled *list) {
  for (cpu_compiled *other; list; list = other) {
    other = list->other;
    if (list->library) dlclose(list->library);
    native_code_free(&list->code);
    free(list);
  }
}

static interpreter_result run(int device, const cpu_compiled *compiled, interpreter_module *module,
                              const interpreter_launch *launch) {
  uint64_t workspace[GRID_WORKSPACE_WORDS] = {0};
  native_grid grid = {.code = &compiled->code,
                      .entry = compiled->entry,
                      .module = module,
                      .launch = launch,
                      .workspace = workspace};
  return blocks_run(device, &grid);
}

const cpu_engine native_engine = {prepare, run, release};
