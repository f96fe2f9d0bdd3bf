// How a wrapper is written. The linker sends the program's calls of cudaX to __wrap_cudaX, and
// ours of __real_cudaX to CUDA.
//
//   HANDLE(cudaMalloc, (void **, pointer), (size_t, size)) { body }
//
// The body runs under the runtime's lock, with the devices open and free of faults, and its result
// becomes the thread's last error. Calls that go straight to CUDA skip it. The parameters are
// checked against the toolkit's header. One that names a kernel or a variable is called `symbol`.
#pragma once
#define CUDA_ENABLE_DEPRECATED
#include <cuda_runtime_api.h>

#include "runtime/api/call.h"
#include "runtime/api/mode.h"
#include "runtime/api/symbols.h"
#include "runtime/device/stand_ins.h"

// The last two also define the twin for per-thread default streams.
#define HANDLE(name, ...) HANDLE_IF(false, name, __VA_ARGS__)
#define HANDLE_PTSZ(name, ...) WITH_TWIN(_ptsz, false, name, __VA_ARGS__)
#define HANDLE_PTDS(name, ...) WITH_TWIN(_ptds, false, name, __VA_ARGS__)

// `claimed` is evaluated, without the lock, only for a call that is about to go straight to CUDA.
// It may change the arguments, and if it is true the body runs after all.
#define HANDLE_IF(claimed, name, ...) WITHOUT_TWIN(0, claimed, name, __VA_ARGS__)
#define HANDLE_PTSZ_IF(claimed, name, ...) WITH_TWIN(_ptsz, claimed, name, __VA_ARGS__)
#define HANDLE_PTDS_IF(claimed, name, ...) WITH_TWIN(_ptds, claimed, name, __VA_ARGS__)

// For calls that name a GPU, start none, and work after a fault.
#define HANDLE_QUERY(name, ...)                                                                    \
  WITHOUT_TWIN(DESPITE_FAULT | ONLY_ASKS, mode_hides_gpus(), name, __VA_ARGS__)

// From a body: CUDA's own function, in the context that the program's thread came with.
#define CUDA(name, ...) (call_prepare_real(), call_real_result(REAL(name)(__VA_ARGS__)))
#define CUDA_IF_GPU(name, ...) (has_cuda() ? CUDA(name, __VA_ARGS__) : cudaSuccess)
#define CUDA_OR_STAND_IN(name, ...)                                                                \
  (has_cuda() ? CUDA(name, __VA_ARGS__) : stand_ins->name(__VA_ARGS__))
#define REAL(name) __real_##name

// CUDA 13 dropped the suffix from these, and their older forms.
#if CUDART_VERSION >= 13000
#define LATEST(name, suffix) name
#else
#define LATEST(name, suffix) name##suffix
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
#define WITHOUT_TWIN(traits, claimed, name, ...)                                                   \
  BODY(name, __VA_ARGS__);                                                                         \
  WRAPPER(name, name, traits, claimed, __VA_ARGS__)                                                \
  BODY(name, __VA_ARGS__)

#define WITH_TWIN(suffix, claimed, name, ...) WITH_NAMED_TWIN(suffix, claimed, name, __VA_ARGS__)
#define WITH_NAMED_TWIN(suffix, claimed, name, ...)                                                \
  BODY(name, __VA_ARGS__);                                                                         \
  __typeof__(name) __real_##name##suffix;                                                          \
  WRAPPER(name, name, 0, claimed, __VA_ARGS__)                                                     \
  WRAPPER(name##suffix, name, PER_THREAD, claimed, __VA_ARGS__)                                    \
  BODY(name, __VA_ARGS__)

#define BODY(name, ...) static cudaError_t handle_##name(EACH(PARAMETER, __VA_ARGS__))

#define WRAPPER(entry, name, traits, claimed, ...)                                                 \
  EXPORTED __typeof__(name) __wrap_##entry;                                                        \
  cudaError_t __wrap_##entry(EACH(PARAMETER, __VA_ARGS__)) {                                       \
    while (call_begin(traits) || ((claimed) && call_claim(traits))) {                              \
      cudaError_t status_ = call_refusal();                                                        \
      status_ = call_end(status_ ? status_ : handle_##name(EACH(ARGUMENT, __VA_ARGS__)));          \
      if (status_ != TURNED_OFF) return status_;                                                   \
    }                                                                                              \
    return __real_##entry(EACH(FOR_CUDA, __VA_ARGS__));                                            \
  }

#define PARAMETER(type, name) type name
#define ARGUMENT(type, name) name
#define FOR_CUDA(type, name) SECOND(CONVERTED_##name, name, )
#define CONVERTED_symbol ~, symbol_for_cuda(symbol) // which is then the second
#define SECOND(...) SECOND_OF(__VA_ARGS__)
#define SECOND_OF(first, second, ...) second
#define EACH(f, ...) TENTH(__VA_ARGS__, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(f, __VA_ARGS__)
#define TENTH(a, b, c, d, e, f, g, h, i, count, ...) EACH_##count
#define EACH_1(f, pair) f pair
#define EACH_2(f, pair, ...) f pair, EACH_1(f, __VA_ARGS__)
#define EACH_3(f, pair, ...) f pair, EACH_2(f, __VA_ARGS__)
#define EACH_4(f, pair, ...) f pair, EACH_3(f, __VA_ARGS__)
#define EACH_5(f, pair, ...) f pair, EACH_4(f, __VA_ARGS__)
#define EACH_6(f, pair, ...) f pair, EACH_5(f, __VA_ARGS__)
#define EACH_7(f, pair, ...) f pair, EACH_6(f, __VA_ARGS__)
#define EACH_8(f, pair, ...) f pair, EACH_7(f, __VA_ARGS__)
#define EACH_9(f, pair, ...) f pair, EACH_8(f, __VA_ARGS__)

// Their header is a package of its own, which may be missing.
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

#define FUNCTION(name, class, twin) DECLARE_##class(__typeof__(name) __real_##name;)
#define DECLARE_HANDLED(declaration) declaration
#define DECLARE_GATHERS(declaration)
#define DECLARE_TURNS_OFF(declaration)
#define DECLARE_HARMLESS(declaration)
#define DECLARE_INTERNAL(declaration)
#include "runtime/api/functions.def"
#undef FUNCTION
// NOLINTEND(bugprone-macro-parentheses)
