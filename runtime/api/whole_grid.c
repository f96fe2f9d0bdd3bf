#include "runtime/api/whole_grid.h"

#include "runtime/api/wrap.h"
#include "runtime/base/notice.h"
#include "runtime/mgpu.h"

enum { FEW_PARAMETERS = 64, MAX_PARAMETERS = 1024 };

// A C++ name tells, even where there is no PTX.
static bool is_named_with_part(const kernel *k) {
  const char *found = strstr(k->name, "9mgpu_part");
  return found && strcmp(found, "9mgpu_part") == 0;
}

bool signature_ends_with_part(const kernel *k, const ptx_signature *signature) {
  return signature->has_part || is_named_with_part(k);
}

static size_t count_parameters_in_cuda(const void *symbol) {
  size_t count = 0, offset, size;
  call_save_real_error();
  while (CUDA(cudaFuncGetParamInfo, symbol_for_cuda(symbol), count, &offset, &size) == cudaSuccess)
    count++;
  return count;
}

// 0 for a kernel with no part. Most of those need no reading of their PTX.
static size_t count_parameters_with_part(kernel *k, const void *symbol) {
  static table counted; // by kernel, for those with no PTX
  ptx_signature signature;
  const char *name = k->name;
  if (strncmp(name, "_Z", 2) == 0 && !strstr(name, "mgpu_part")) return 0;
  if (kernel_signature(k, &signature))
    return signature_ends_with_part(k, &signature) ? signature.count : 0;
  if (!is_named_with_part(k)) return 0;
  size_t count = (uintptr_t)table_get(&counted, (uintptr_t)k);
  if (!count && (count = count_parameters_in_cuda(symbol)))
    table_put(&counted, (uintptr_t)k, (void *)count); // or else it is counted again
  return count;
}

void **whole_grid_arguments(kernel *k, const void *symbol, void **arguments) {
  static struct mgpu_part whole_grid;
  static _Thread_local void *few[FEW_PARAMETERS], **many; // every thread's stack pays for these
  size_t count = count_parameters_with_part(k, symbol);
  // Only nvcc's own code passes that many, and CUDA refuses a missing array.
  if (!count || count > MAX_PARAMETERS || (count > 1 && !arguments)) return arguments;
  if (count > FEW_PARAMETERS && !many) many = calloc(MAX_PARAMETERS, sizeof *many);
  void **completed = count > FEW_PARAMETERS ? many : few;
  if (!completed) return NULL; // which CUDA refuses
  for (size_t i = 0; i + 1 < count; i++) completed[i] = arguments[i];
  completed[count - 1] = &whole_grid;
  return completed;
}

cudaError_t whole_grid_allow_handle(kernel *k, const void *symbol, const char *call) {
  if (!count_parameters_with_part(k, symbol)) return cudaSuccess;
  notice("%s cannot give a handle for %s, which has an extra parameter: build the file that "
         "defines it with `cu2mgpu --keep-signatures`",
         call, k->name);
  return cudaErrorNotSupported;
}
