#include "runtime/execute/kernel.h"

#include "runtime/base/stack.h"
#include "runtime/base/table.h"
#include "runtime/execute/start.h"
#include "runtime/order/replay.h"

static LIST(kernel *) kernels;
static table kernels_by_symbol;

kernel *kernel_new(module *m, const char *name) {
  kernel *k = calloc(1, sizeof *k + strlen(name) + 1);
  if (!k || !LIST_ADD(kernels, k)) {
    free(k);
    return NULL;
  }
  k->module = m;
  memcpy(k->name, name, strlen(name) + 1);
  return k;
}

kernel *kernel_register(module *m, const void *symbol, const void *for_cuda, const char *name) {
  kernel *k = kernel_new(m, name);
  if (!k) return NULL;
  k->symbol = for_cuda;
  // Each file that instantiates a template registers the same symbol, and any copy may be the one
  // that CUDA runs.
  kernel *earlier = kernel_find(symbol);
  if (earlier) {
    k->twin = earlier->twin;
    earlier->twin = k;
    return earlier;
  }
  return table_put(&kernels_by_symbol, (uintptr_t)symbol, k) &&
                 table_put(&kernels_by_symbol, (uintptr_t)for_cuda, k)
             ? k
             : NULL;
}

kernel *kernel_find(const void *symbol) {
  kernel *k = table_get(&kernels_by_symbol, (uintptr_t)symbol);
  return k && !k->module->gone ? k : NULL;
}

void kernels_each(const module *m, void (*visit)(kernel *k)) {
  LIST_EACH (k, kernels) {
    if (!m || (*k)->module == m) visit(*k);
  }
}

static cudaError_t load_function(kernel *k, kernel_form form, int device) {
  kernel_code *code = k->code[form];
  device_module *loaded = code->loaded[device];
  bool is_derived = kernel_is_derived(k);
  const char *text = is_derived ? k->trips->rewritten.text : code->variant.text;
  if (!text)
    TRY(module_on(k->module, device, &loaded));
  else if (!loaded)
    TRY(backend->load(device, &(device_code){.text = text}, &loaded));
  if (text) code->loaded[device] = loaded;

  device_function *function;
  TRY(backend->function(loaded, k->name, text ? NULL : k->symbol, &function));
  LIST_EACH (a, (is_derived ? k->trips->original : k)->attributes) {
    TRY(backend->set_attribute(function, a->attribute, a->value));
  }
  if (device == 0) TRY(backend->limits(function, &code->limits));
  code->functions[device] = function;
  return cudaSuccess;
}

static kernel_code *code_of(kernel *k, kernel_form form) {
  if (!k->code[form]) k->code[form] = calloc(1, sizeof(kernel_code));
  return k->code[form];
}

cudaError_t kernel_function(kernel *k, kernel_form form, int device, device_function **out) {
  TRY(allocated(code_of(k, form)));
  if (device && !k->code[form]->functions[0]) TRY(load_function(k, form, 0)); // for its limits
  if (!k->code[form]->functions[device]) TRY(load_function(k, form, device));
  *out = k->code[form]->functions[device];
  return cudaSuccess;
}

cudaError_t kernel_limits(kernel *k, device_limits *out) {
  device_function *function;
  TRY(kernel_function(k, AS_COMPILED, 0, &function));
  *out = k->code[AS_COMPILED]->limits;
  return cudaSuccess;
}

static bool has_attribute(const kernel *k, kernel_attribute set) {
  LIST_EACH (a, k->attributes) {
    if (a->attribute == set.attribute) return a->value == set.value;
  }
  return false;
}

static bool remember_attribute(kernel *k, kernel_attribute set) {
  LIST_EACH (a, k->attributes) {
    if (a->attribute == set.attribute) {
      *a = set;
      return true;
    }
  }
  return LIST_ADD(k->attributes, set);
}

static cudaError_t set_where_loaded(kernel *k, enum cudaFuncAttribute attribute, int value) {
  device_function *function;
  for (kernel_form form = AS_COMPILED; form < KERNEL_FORMS; form++)
    for (int device = 0; k->code[form] && device < devices.count; device++)
      if ((function = k->code[form]->functions[device])) {
        cudaError_t status = backend->set_attribute(function, attribute, value);
        if (status && devices.architectures[device] != devices.architectures[0])
          k->code[form]->refused |= set_of(device);
        else
          TRY(status);
        if (device == 0) TRY(backend->limits(function, &k->code[form]->limits));
      }
  return cudaSuccess;
}

cudaError_t kernel_set_attribute(kernel *k, enum cudaFuncAttribute attribute, int value) {
  device_function *function;
  TRY(kernel_function(k, AS_COMPILED, 0, &function));
  if (!has_attribute(k, (kernel_attribute){attribute, value})) replay_forget();
  TRY(set_where_loaded(k, attribute, value));
  if (k->trips && k->trips->derived) TRY(set_where_loaded(k->trips->derived, attribute, value));
  return allocated(remember_attribute(k, (kernel_attribute){attribute, value}));
}

static module_ptx *running_ptx(kernel *k) {
  device_limits limits = {.architecture = PTX_ANY_ARCHITECTURE};
  if (backend && kernel_limits(k, &limits) != cudaSuccess) return NULL;
  return module_read(k->module, limits.architecture);
}

static bool signature_in(const module_ptx *ptx, kernel *k) {
  return ptx && ptx->program && ptx_kernel_signature(ptx->program, k->name, &k->signature);
}

static bool signature_from_driver(kernel *k) {
  device_function *function;
  if (!backend || kernel_function(k, AS_COMPILED, 0, &function) != cudaSuccess) return false;
  ptx_parameter p = {0, 0};
  for (k->driver_parameters.count = 0;
       backend->parameter(function, k->driver_parameters.count, &p) == cudaSuccess;)
    if (!LIST_ADD(k->driver_parameters, p)) return false;
  k->signature = (ptx_signature){k->driver_parameters.items, k->driver_parameters.count,
                                 p.offset + p.size, false};
  return true;
}

static cudaError_t find_signature(void *data) {
  kernel *k = data;
  k->signature_known = signature_in(running_ptx(k), k) ||
                       signature_in(module_read(k->module, PTX_ANY_ARCHITECTURE), k) ||
                       signature_from_driver(k);
  return cudaSuccess;
}

bool kernel_signature(kernel *k, ptx_signature *out) {
  if (!k->signature_known) stack_run(find_signature, k);
  *out = k->signature;
  return k->signature_known;
}

static cudaError_t study(void *data) {
  kernel *k = data;
  const module_ptx *ptx = running_ptx(k);
  ptx_error error = ptx ? ptx->error : (ptx_error){"the kernel cannot be loaded"};
  k->program = ptx ? ptx->program : NULL;
  k->ptx = k->program ? ptx_kernel(k->program, k->name, &error) : NULL;
  if (k->ptx) {
    k->analysis = analysis_new(k->program, k->ptx);
    TRY(allocated(k->analysis));
    k->traits = *analysis_traits(k->analysis);
    // Each copy has its own file's variables.
    if (k->twin && k->traits.variable_count) k->traits.why_opaque = WHY(TWIN_VARIABLES);
  } else {
    k->traits.why_opaque = reason_with(&k->refusal, WHY(NO_PTX), error.text);
    k->traits.prints = k->traits.may_wait = true;
  }
  k->studied = true;
  return cudaSuccess;
}

cudaError_t kernel_study(kernel *k) {
  return k->studied ? cudaSuccess : stack_run(study, k);
}

static void make_variant(kernel *k, kernel_form form, kernel_code *code) {
  ptx_error error;
  if (code->tried) return;
  code->tried = true;
  ptx_changes changes = {form & WITH_REBASE, form & WITH_MARKS,
                         form == SCOUTING  ? &k->scout->slice
                         : form & COUNTING ? k->traits.counting
                                           : NULL};
  if (ptx_make_variant(k->program, k->ptx, changes, &code->variant, &error)) return;
  code->variant = (ptx_variant){0};
  reason_with(&code->refusal, WHY(NO_VARIANT), error.text);
}

bool kernel_has_variant(kernel *k, kernel_form form) {
  kernel_code *code = code_of(k, form);
  if (code) make_variant(k, form, code);
  return code && !code->refusal.reason.text;
}

const char *kernel_text_to_load(kernel *k, kernel_form form) {
  kernel_code *code = code_of(k, form);
  if (!code || code->functions[0]) return NULL;
  if (kernel_is_derived(k)) return k->trips->rewritten.text;
  if (form != AS_COMPILED) make_variant(k, form, code);
  return code->variant.text;
}

const reason *kernel_try_form(kernel *k, kernel_form form, uint32_t threads) {
  if (form == AS_COMPILED) return NULL;
  kernel_code *code = code_of(k, form);
  if (!code) return WHY(NO_HOST_MEMORY);
  device_function *function;
  make_variant(k, form, code);
  if (code->variant.text && !code->refusal.reason.text &&
      kernel_function(k, form, 0, &function) != cudaSuccess)
    reason_with(&code->refusal, WHY(NO_VARIANT), "it could not be compiled");
  if (code->refusal.reason.text) return &code->refusal.reason;
  return threads > code->limits.max_threads ? WHY(VARIANT_REGISTERS) : NULL;
}

static void close_form(kernel *k, kernel_form form) {
  kernel_code *code = k->code[form];
  for (int device = 0; code && device < devices.count; device++)
    if (code->loaded[device]) backend->unload(code->loaded[device]);
  if (code && code->variant.text) ptx_variant_free(&code->variant);
  free(code);
  k->code[form] = NULL;
}

// No scout is running, for the host waits for each. Its text may be waiting to be compiled.
bool kernel_renew_scout(kernel *k) {
  const scout *latest = analysis_scout(k->analysis);
  if (latest != k->scout && k->code[SCOUTING]) {
    start_forget();
    close_form(k, SCOUTING);
  }
  return (k->scout = latest);
}

void kernel_close(kernel *k) {
  for (kernel_form form = AS_COMPILED; form < KERNEL_FORMS; form++) close_form(k, form);
  LIST_FREE(k->attributes);
  table_clear(&k->strangers, NULL);
}

void kernel_unload(kernel *k) {
  kernel_close(k);
  analysis_free(k->analysis);
  k->analysis = NULL;
  if (kernel_is_derived(k) && k->program) ptx_free(k->program);
  if (k->trips && !kernel_is_derived(k)) {
    trips_free(&k->trips->rewritten);
    ptx_variant_free(&k->trips->variant);
  }
}
