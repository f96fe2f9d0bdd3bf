// The modules, kernels and variables that the program registers before it runs. Registering needs
// no device and reads no PTX. The functions that return a pointer give NULL for want of memory, or
// for something that was not registered.
#pragma once
#include "runtime/memory/allocation.h"

typedef struct module module;
typedef struct kernel kernel;

module *module_register(const void *fatbin_wrapper);
void module_unregister(module *m); // its code is about to be unloaded
kernel *kernel_register(module *m, const void *symbol, const char *name);
bool variable_register(module *m, const void *symbol, const char *name, uint64_t size);
// `storage` is where the host and all devices find it, and has been adopted as ON_HOST. On CPU
// devices, this must come before the module's first use, and it writes the initial value there.
cudaError_t variable_place_managed(module *m, const char *name, void *storage);

kernel *kernel_find(const void *symbol);
const char *kernel_name(const kernel *k); // mangled

// Also answers, from the PTX, when the devices were never opened; false means that there is no
// PTX, and so no mgpu_part. With open devices it asks the driver then.
bool kernel_signature(kernel *k, ptx_signature *out);

// Applies it on every device, now or when the kernel is first used there.
cudaError_t kernel_set_attribute(kernel *k, enum cudaFuncAttribute attribute, int value);
cudaError_t kernel_limits(kernel *k, device_limits *out);

// cudaErrorInvalidSymbol for one that was not registered.
cudaError_t variable_find(const void *symbol, allocation **out);
