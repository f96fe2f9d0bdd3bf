// What a translated program includes. It includes no header itself.
//
// Translated source may be kept, so the names that the translator writes stay as they are:
// mgpu_part, MGPU_OFFSET_BLOCKS, MGPU_FOR_EACH_DEVICE and MGPU_ALLOCATES. So do those that objects
// hold: the layout of mgpu_part, the two functions that note sites, and the marks in the PTX that
// end in _v1.
#pragma once

// A device's share of a grid. All zero means the whole grid. The runtime supplies it at each
// launch, and never reads the caller's.
struct mgpu_part {
  unsigned first[3];     // added to %ctaid
  unsigned elsewhere[3]; // added to %nctaid: the blocks along each axis that other launches run
};

#ifdef __cplusplus
extern "C" {
#endif

// Notes, for this thread's next launch, where in the source it stands.
void mgpu_launch_site(const char *file, int line);

// The same for its next allocation.
void mgpu_allocation_site(const char *file, int line);
#ifdef __CUDA_ARCH__
#define MGPU_ALLOCATES (void)0
#else
#define MGPU_ALLOCATES mgpu_allocation_site(__FILE__, __LINE__)
#endif

#ifdef __cplusplus
}
#endif

#ifdef __CUDACC__

// A launch stays an expression, and nvcc still resolves its overloads and converts its arguments.
// The per-device loop is in the runtime, which the linker puts between the launch and CUDA.
#define MGPU_FOR_EACH_DEVICE(...) (::mgpu_note_launch(__FILE__, __LINE__), __VA_ARGS__)

__host__ __device__ inline void mgpu_note_launch(const char *mgpu_file, int mgpu_line) {
#ifdef __CUDA_ARCH__
  (void)mgpu_file, (void)mgpu_line;
#else
  mgpu_launch_site(mgpu_file, mgpu_line);
#endif
}

// Opens a kernel's body, and shadows blockIdx and gridDim with their values in the whole grid.
// The compile stops wherever that could change the program's meaning:
// - The assertion fails if those names meant something of the program's own.
// - No lambda can capture a member of an anonymous union. One that captured these would keep this
//   block's index, where the built-in gives that of the block that calls it.
#define MGPU_OFFSET_BLOCKS(part)                                                                   \
  static_assert(::mgpu_is_built_in<decltype(blockIdx), decltype(gridDim)>::mgpu_value,             \
                "blockIdx or gridDim is not CUDA's: translate with --keep-signatures");            \
  asm volatile("{ .reg .b32 mgpu_part_v1; }");                                                     \
  MGPU_SHADOW(::uint3, blockIdx, ::mgpu_block_index(part));                                        \
  MGPU_SHADOW(::dim3, gridDim, ::mgpu_grid_size(part))

// The members have one layout, so either may be read after the other is written.
#define MGPU_SHADOW(type, name, value)                                                             \
  union {                                                                                          \
    ::uint3 mgpu_##name;                                                                           \
    const type name = {};                                                                          \
  };                                                                                               \
  mgpu_##name = value

template <class, class> struct mgpu_is_built_in { static const bool mgpu_value = false; };
template <> struct mgpu_is_built_in<const uint3, const dim3> {
  static const bool mgpu_value = true;
};

// The register's name tells the runtime that this read is offset: it takes any other for raw.
// The asm is not volatile, so a read that the kernel does not use vanishes. Nothing is assumed of
// the value's range, because nvcc assumes nothing of the built-in's: the rest of the PTX stays.
#define MGPU_READ(result, special)                                                                 \
  asm("{ .reg .b32 mgpu_grid_v1; mov.u32 mgpu_grid_v1, %%" special "; mov.u32 %0, mgpu_grid_v1; }" \
      : "=r"(result))

__device__ __forceinline__ uint3 mgpu_block_index(const mgpu_part &mgpu_) {
  unsigned mgpu_x, mgpu_y, mgpu_z;
  MGPU_READ(mgpu_x, "ctaid.x");
  MGPU_READ(mgpu_y, "ctaid.y");
  MGPU_READ(mgpu_z, "ctaid.z");
  return make_uint3(mgpu_x + mgpu_.first[0], mgpu_y + mgpu_.first[1], mgpu_z + mgpu_.first[2]);
}

__device__ __forceinline__ uint3 mgpu_grid_size(const mgpu_part &mgpu_) {
  unsigned mgpu_x, mgpu_y, mgpu_z;
  MGPU_READ(mgpu_x, "nctaid.x");
  MGPU_READ(mgpu_y, "nctaid.y");
  MGPU_READ(mgpu_z, "nctaid.z");
  return make_uint3(mgpu_x + mgpu_.elsewhere[0], mgpu_y + mgpu_.elsewhere[1],
                    mgpu_z + mgpu_.elsewhere[2]);
}

#undef MGPU_READ
#endif
