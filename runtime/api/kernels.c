#include "runtime/api/kernels.h"

#include "runtime/api/events.h"
#include "runtime/api/whole_grid.h"
#include "runtime/api/wrap.h"
#include "runtime/base/settings.h"
#include "runtime/mgpu.h"

enum { MAX_ARGUMENT_BYTES = 32 << 10 };

typedef struct {
  const char *file;
  int line;
} launch_site;

static _Thread_local launch_site next_site;
static table symbols; // by the handles that CUDA's own cudaGetKernel gave

EXPORTED void mgpu_launch_site(const char *file, int line) {
  next_site = (launch_site){file, line};
}

static launch_site take_site(void) {
  launch_site site = next_site;
  next_site = (launch_site){0};
  return site;
}

cudaError_t kernel_of(const void *symbol, kernel **out) {
  *out = kernel_find(symbol);
  if (!*out) *out = kernel_find(table_get(&symbols, (uintptr_t)symbol));
  if (*out) return cudaSuccess;
  return CUDART_VERSION >= 13000 ? cudaErrorInvalidResourceHandle : cudaErrorInvalidDeviceFunction;
}

void **arguments_for_cuda(const void *symbol, void **arguments) {
  kernel *k;
  call_lock();
  if (kernel_of(symbol, &k) == cudaSuccess) arguments = whole_grid_arguments(k, symbol, arguments);
  call_unlock();
  return arguments;
}

// Completes and counts a launch that goes straight to CUDA. False, so that it does go there.
static bool prepare_direct(const void *symbol, void ***arguments) {
  kernel *k;
  launch_site site = take_site();
  call_lock();
  if (kernel_of(symbol, &k) == cudaSuccess) {
    *arguments = whole_grid_arguments(k, symbol, *arguments);
    if (settings.report_table || settings.report_path)
      launch_count_direct(k, site.file, site.line, mode_reason());
  }
  call_unlock();
  return false;
}

static cudaError_t find_signature(kernel *k, ptx_signature *signature) {
  if (kernel_signature(k, signature)) return cudaSuccess;
  device_limits limits;
  TRY(kernel_limits(k, &limits)); // it knows the reason
  return cudaErrorNoKernelImageForDevice;
}

static cudaError_t pack(kernel *k, void **arguments, const uint8_t **out) {
  static _Alignas(64) uint8_t bytes[MAX_ARGUMENT_BYTES];
  *out = bytes;
  ptx_signature signature;
  TRY(find_signature(k, &signature));
  TRY(valid(signature.bytes <= sizeof bytes));
  memset(bytes, 0, signature.bytes);
  bool has_part = signature_ends_with_part(k, &signature);
  for (size_t i = 0; i + has_part < signature.count; i++) {
    TRY(valid(arguments && arguments[i]));
    ptx_parameter p = signature.parameters[i];
    memcpy(bytes + p.offset, arguments[i], p.size);
  }
  return cudaSuccess;
}

// The keys are the driver's: CU_LAUNCH_PARAM_BUFFER_POINTER is 1, and 0 ends the list.
void **arguments_of_node(const struct cudaKernelNodeParams *launch) {
  static _Thread_local LIST(void *) pointers;
  kernel *k;
  ptx_signature signature;
  char *buffer = NULL;
  for (void **pair = launch->extra; pair && pair[0]; pair += 2)
    if ((uintptr_t)pair[0] == 1) buffer = pair[1];
  if (!buffer || kernel_of(launch->func, &k) || !kernel_signature(k, &signature))
    return launch->kernelParams;
  pointers.count = 0;
  for (size_t i = 0; i < signature.count; i++)
    if (!LIST_ADD(pointers, buffer + signature.parameters[i].offset)) return NULL;
  return pointers.items;
}

cudaError_t kernel_work_describe(work *out, const struct cudaKernelNodeParams *launch) {
  kernel *k;
  const uint8_t *bytes;
  TRY(kernel_of(launch->func, &k));
  TRY(pack(k, launch->extra ? arguments_of_node(launch) : launch->kernelParams, &bytes));
  dim3 grid = launch->gridDim, block = launch->blockDim;
  *out = (work){.type = cudaGraphNodeTypeKernel,
                .kernel = {.symbol = launch->func,
                           .request = {.kernel = k,
                                       .arguments = bytes,
                                       .grid = {grid.x, grid.y, grid.z},
                                       .block = {block.x, block.y, block.z},
                                       .shared_bytes = launch->sharedMemBytes}}};
  return cudaSuccess;
}

static void *duplicate(const void *bytes, size_t size) {
  void *copy = malloc(size + 1);
  return copy && size ? memcpy(copy, bytes, size) : copy;
}

cudaError_t kernel_work_copy(kernel_work *out, const kernel_work *w) {
  const launch_request *r = &w->request;
  ptx_signature signature;
  TRY(find_signature(r->kernel, &signature));
  uint8_t *arguments = duplicate(r->arguments, signature.bytes);
  *out = *w;
  out->request.arguments = arguments;
  out->request.attributes = duplicate(r->attributes, r->attribute_count * sizeof *r->attributes);
  out->pointers = calloc(signature.count + 1, sizeof *out->pointers);
  if (!arguments || !out->request.attributes || !out->pointers) {
    kernel_work_free(out);
    return cudaErrorMemoryAllocation;
  }
  for (size_t i = 0; i < signature.count; i++)
    out->pointers[i] = arguments + signature.parameters[i].offset;
  return cudaSuccess;
}

void kernel_work_free(kernel_work *w) {
  free((void *)w->request.arguments);
  free((void *)w->request.attributes);
  free(w->pointers);
}

cudaError_t kernel_work_run_directly(cudaStream_t handle, const kernel_work *w) {
  const launch_request *r = &w->request;
  cudaLaunchAttribute attributes[MAX_ATTRIBUTES + 1] = {
      {.id = cudaLaunchAttributeCooperative, .val.cooperative = r->cooperative}};
  memcpy(attributes + 1, r->attributes, r->attribute_count * sizeof *attributes);
  cudaLaunchConfig_t config = {.gridDim = {r->grid[0], r->grid[1], r->grid[2]},
                               .blockDim = {r->block[0], r->block[1], r->block[2]},
                               .dynamicSmemBytes = r->shared_bytes,
                               .stream = handle,
                               .attrs = attributes,
                               .numAttrs = r->attribute_count + 1};
  launch_count_direct(r->kernel, r->file, r->line, mode_reason());
  return CUDA(cudaLaunchKernelExC, &config, symbol_for_cuda(w->symbol), w->pointers);
}

// These may be recorded before the kernel ends, but need not be.
static cudaEvent_t event_of(const cudaLaunchAttribute *attribute) {
  if (attribute->id == cudaLaunchAttributeProgrammaticEvent)
    return attribute->val.programmaticEvent.event;
  if (attribute->id == cudaLaunchAttributeLaunchCompletionEvent)
    return attribute->val.launchCompletionEvent.event;
  return NULL;
}

static cudaError_t launch(const cudaLaunchConfig_t *config, const void *symbol, void **arguments) {
  launch_site site = take_site();
  cudaLaunchAttribute passed_on[MAX_ATTRIBUTES];
  work w;
  TRY(valid(config && config->numAttrs <= MAX_ATTRIBUTES && (config->attrs || !config->numAttrs)));
  struct cudaKernelNodeParams parameters = {
      (void *)symbol, config->gridDim, config->blockDim, 0, arguments, NULL};
  TRY(kernel_work_describe(&w, &parameters));
  launch_request *request = &w.kernel.request;
  request->shared_bytes = config->dynamicSmemBytes;
  request->file = site.file;
  request->line = site.line;
  request->attributes = passed_on;
  for (unsigned i = 0; i < config->numAttrs; i++) {
    const cudaLaunchAttribute *attribute = &config->attrs[i];
    if (attribute->id == cudaLaunchAttributeCooperative)
      request->cooperative = attribute->val.cooperative;
    else if (attribute->id == cudaLaunchAttributeDeviceUpdatableKernelNode)
      return mode_turn_off("a graph's node that kernels update");
    else if (!attribute_is_hint(attribute->id) && !event_of(attribute))
      passed_on[request->attribute_count++] = *attribute;
  }
  TRY(work_submit(config->stream, &w));
  for (unsigned i = 0; i < config->numAttrs; i++)
    if (event_of(&config->attrs[i]))
      TRY(user_event_record_in(event_of(&config->attrs[i]), config->stream));
  return cudaSuccess;
}

HANDLE_PTSZ_IF(prepare_direct(symbol, &arguments), cudaLaunchKernel, (const void *, symbol),
               (dim3, grid), (dim3, block), (void **, arguments), (size_t, shared_bytes),
               (cudaStream_t, handle)) {
  cudaLaunchConfig_t config = {grid, block, shared_bytes, handle, NULL, 0};
  return launch(&config, symbol, arguments);
}

HANDLE_PTSZ_IF(prepare_direct(symbol, &arguments), cudaLaunchCooperativeKernel,
               (const void *, symbol), (dim3, grid), (dim3, block), (void **, arguments),
               (size_t, shared_bytes), (cudaStream_t, handle)) {
  cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
  cudaLaunchConfig_t config = {grid, block, shared_bytes, handle, &cooperative, 1};
  return launch(&config, symbol, arguments);
}

HANDLE_PTSZ_IF(prepare_direct(symbol, &arguments), cudaLaunchKernelExC,
               (const cudaLaunchConfig_t *, config), (const void *, symbol), (void **, arguments)) {
  return launch(config, symbol, arguments);
}

// The handle that nvcc's code keeps for a kernel is its symbol, which is good in every mode.
EXPORTED cudaError_t __wrap___cudaGetKernel(const void **handle, const void *symbol) {
  *handle = symbol;
  return cudaSuccess;
}

EXPORTED __typeof__(cudaLaunchKernel) __wrap___cudaLaunchKernel
    __attribute__((alias("__wrap_cudaLaunchKernel")));
EXPORTED __typeof__(cudaLaunchKernel) __wrap___cudaLaunchKernel_ptsz
    __attribute__((alias("__wrap_cudaLaunchKernel_ptsz")));

static cudaError_t allow_handle(const void *symbol, const char *call) {
  kernel *k;
  if (kernel_of(symbol, &k) == cudaSuccess) return whole_grid_allow_handle(k, symbol, call);
  return !has_cuda() ? cudaErrorInvalidDeviceFunction : cudaSuccess; // CUDA will judge it
}

// These two clear the handle first, so that a program which ignores a refusal launches nothing.
HANDLE_IF(true, cudaGetKernel, (cudaKernel_t *, handle), (const void *, symbol)) {
  TRY(valid(handle));
  *handle = NULL;
  TRY(allow_handle(symbol, "cudaGetKernel"));
  *handle = (cudaKernel_t)symbol;
  TRY(CUDA_IF_GPU(cudaGetKernel, handle, symbol_for_cuda(symbol)));
  return allocated(table_put(&symbols, (uintptr_t)*handle, (void *)symbol));
}

HANDLE_IF(true, cudaGetFuncBySymbol, (cudaFunction_t *, handle), (const void *, symbol)) {
  TRY(valid(handle));
  *handle = NULL;
  TRY(allow_handle(symbol, "cudaGetFuncBySymbol"));
  if (!mode_is_direct()) return mode_turn_off("cudaGetFuncBySymbol"); // only the driver takes it
  return CUDA(cudaGetFuncBySymbol, handle, symbol_for_cuda(symbol));
}
