// A kernel on GPUs of different architectures.
#include "runtime/execute/kernel.h"

#include "runtime/order/hold.h"
#include "runtime/ptx/fatbin.h"

enum { SAME = 1, DIFFERENT };

static uint64_t strangers_among(uint64_t which) {
  EACH_DEVICE (device, which) {
    if (devices.architectures[device] == devices.architectures[0]) which &= ~set_of(device);
  }
  return which;
}

static bool have_same_text(const ptx_function *one, const ptx_function *other) {
  for (size_t i = 0; i < one->reachable_count && one->reachable_count == other->reachable_count;
       i++) {
    ptx_span ours = one->reachable[i]->body, theirs = other->reachable[i]->body;
    if (ptx_span_length(ours) != ptx_span_length(theirs) ||
        memcmp(ours.begin, theirs.begin, ptx_span_length(ours)) != 0)
      return false;
  }
  return one->reachable_count == other->reachable_count;
}

static bool is_same_on(kernel *k, int device) {
  ptx_error error;
  const void *wrapper = k->module->wrapper;
  int own = fatbin_runs_on(wrapper, devices.architectures[device]);
  if (own == fatbin_runs_on(wrapper, devices.architectures[0])) return true;
  ptx_program *theirs = own && k->ptx ? ptx_from_fatbin(wrapper, own, &error) : NULL;
  const ptx_function *twin = theirs ? ptx_kernel(theirs, k->name, &error) : NULL;
  bool is_same = twin && have_same_text(k->ptx, twin);
  ptx_free(theirs);
  return is_same;
}

bool kernel_differs_on(kernel *k, uint64_t which_devices) {
  if (kernel_is_derived(k)) return false;
  EACH_DEVICE (device, strangers_among(which_devices)) {
    int architecture = devices.architectures[device];
    uintptr_t known = (uintptr_t)table_get(&k->strangers, (uint64_t)architecture);
    if (!known) {
      known = is_same_on(k, device) ? SAME : DIFFERENT;
      table_put(&k->strangers, (uint64_t)architecture,
                (void *)known); // or else it is compared again
    }
    if (known == DIFFERENT) return true;
  }
  return false;
}

static bool loads_on(kernel *k, kernel_form form, uint32_t threads, int device) {
  device_function *function;
  device_limits limits;
  if (k->code[form] && k->code[form]->refused & set_of(device)) return false;
  if (!(k->code[form] && k->code[form]->functions[device]) && !holds_end_soon()) return false;
  if (kernel_function(k, form, device, &function) || backend->limits(function, &limits)) {
    if (k->code[form]) k->code[form]->refused |= set_of(device);
    return false;
  }
  return threads <= limits.max_threads;
}

bool kernel_runs_on(kernel *k, kernel_form form, uint32_t threads, uint64_t which_devices) {
  EACH_DEVICE (device, strangers_among(which_devices)) {
    if (!loads_on(k, AS_COMPILED, form == AS_COMPILED ? threads : 0, device) ||
        !(form == AS_COMPILED ? !kernel_differs_on(k, set_of(device))
                              : loads_on(k, form, threads, device)))
      return false;
  }
  return true;
}
