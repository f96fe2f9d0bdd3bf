// Runs PTX on the calling thread, a warp at a time. Global addresses are host addresses, and each
// one is put to the caller before it is touched. A kernel that goes wrong yields a fault with a
// message; it never crashes the process.
#pragma once
#include "runtime/ptx/program.h"

// What %nsmid reads. A device must report no fewer, as programs size arrays by its count.
enum { INTERPRETER_MULTIPROCESSORS = 4 };

// One device's copy of a program: its module variables, initialised, and its decoded functions.
typedef struct interpreter_module interpreter_module;

// NULL for want of memory. `placed` is NULL, or gives for each variable NULL or storage that
// already holds its value and is to be used instead of a private copy.
interpreter_module *interpreter_load(ptx_program *program, void *const *placed);
void interpreter_unload(interpreter_module *module);

// A variable's address, which is also what the kernel sees, in the constant space too.
void *interpreter_variable(const interpreter_module *module, size_t index);

// A texture over global memory, which is read only as the world permits. Modes and kinds have the
// values of CUDA's runtime enums.
typedef struct {
  const void *texels;
  uint64_t width, height, depth; // 0 for a dimension that it lacks; depth counts layers if layered
  uint64_t pitch;                // bytes from row to row; slices are `height` rows apart
  int channels, channel_bytes, channel_kind;
  int address_mode[3], filter_mode, read_mode;
  bool normalized_coordinates, layered;
  float border[4];
  const void *copy; // NULL, or an array's own copy of the texels: it is a fault to read a stale one
} interpreter_texture;

typedef struct {
  void *context;
  // Whether the kernel may touch the byte at `address`. If so, [*begin, *end) is a range around it
  // of which the same holds throughout the launch.
  bool (*permits)(void *context, uint64_t address, bool write, uint64_t *begin, uint64_t *end);
  bool (*texture)(void *context, uint64_t handle, interpreter_texture *out); // false if it has none
  // Optional. Called while its blocks may be waiting for something outside the launch. Other
  // launches on the module may run until it returns.
  void (*yield)(void);
} interpreter_world;

typedef struct {
  const ptx_function *kernel;
  const uint8_t *arguments; // packed as its signature says
  uint32_t grid[3], block[3];
  uint32_t shared_bytes; // dynamic shared memory
  bool cooperative;      // all blocks are live at once, and the grid may synchronise
  interpreter_world world;
} interpreter_launch;

typedef enum {
  INTERPRETER_OK,
  INTERPRETER_ILLEGAL_ADDRESS,
  INTERPRETER_MISALIGNED_ADDRESS,
  INTERPRETER_ASSERT,
  INTERPRETER_TRAP,
  INTERPRETER_UNSUPPORTED, // an instruction that the interpreter lacks
  INTERPRETER_NO_MEMORY,
} interpreter_status;

typedef struct {
  interpreter_status status;
  char message[300];     // for a fault: the block, the thread, the instruction and the address
  uint64_t instructions; // thread-instructions run
} interpreter_result;

// Needs nothing of the program but the kernel's parsed functions, so other threads may go on
// parsing. Launches on one module must not run at the same time.
interpreter_result interpreter_run(interpreter_module *module, const interpreter_launch *launch);

// What cudaFuncGetAttributes reports, and what a launch is validated against.
typedef struct {
  uint32_t static_shared_bytes, local_bytes;
  uint32_t max_threads; // from __launch_bounds__, else 1024
} interpreter_needs;

interpreter_needs interpreter_kernel_needs(const ptx_function *kernel);
