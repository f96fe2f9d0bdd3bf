// Kernels for test_footprint.c, written as the translator would leave them.
#include "runtime/mgpu.h"
#include <cassert>
#include <cstdio>
#include <cuda/atomic>

#define KERNEL(name, ...)                                                                          \
  extern "C" __global__ void name(__VA_ARGS__, mgpu_part part) {                                   \
    MGPU_OFFSET_BLOCKS(part);                                                                      \
    [[maybe_unused]] const int x = blockIdx.x * blockDim.x + threadIdx.x,                          \
                               y = blockIdx.y * blockDim.y + threadIdx.y,                          \
                               z = blockIdx.z * blockDim.z + threadIdx.z,                          \
                               stride = gridDim.x * blockDim.x;
#define END }

// clang-format off
// Regular kernels. Each takes an input, an output, and up to three sizes.
#define REGULAR(name) KERNEL(name, const int *in, int *out, int w, int h, int d)

REGULAR(elementwise) if (x < w) out[x] = in[x] + 1; END
REGULAR(reversed) if (x < w) out[w - 1 - x] = in[x]; END
REGULAR(unsigned_guard) if ((unsigned)x - 1 < (unsigned)w - 2) out[x] = in[x - 1] + in[x + 1]; END
REGULAR(vectors) if (x < w / 4) ((int4 *)out)[x] = ((const int4 *)in)[x]; END
REGULAR(grid_stride) for (int i = x; i < w; i += stride) out[i] = in[i]; END
REGULAR(grid_stride_wide)
  for (size_t i = x; i < (size_t)w; i += stride) out[i] = in[i];
END
REGULAR(grid_stride_unrolled)
#pragma unroll 4
  for (int i = x; i < w; i += 1024) out[i] = in[i];
END
REGULAR(ends_only) if (x == 0 || x == w - 1) out[x] = in[x]; END
REGULAR(ends_by_branches)
  if (x < 3) asm volatile("nanosleep.u32 1;");
  else if (x < w - 3 || x >= w) return;
  out[x] = in[x];
END
REGULAR(single_writers)
  if (x < w) out[x + 3] = in[x];
  if (x == 0) out[0] = 1;
  if (x == w - 1) out[1] = 1;
END
REGULAR(writer_by_remainder) if (blockIdx.x % h == 5) out[threadIdx.x] = 1; END
REGULAR(staircase)
#pragma unroll 1
  for (int k = 0; k < (int)(blockIdx.x / h); k++) out[k * 2048 + x] = k;
END
REGULAR(squares) if (x < w) out[x] = in[x * x / 64]; END
REGULAR(rows_and_columns) if (x < w && y < w) out[y * w + x] = in[y * w + x] + in[x * w + y] + in[x]; END
REGULAR(chunks)
  int end = min((x + 1) * h, w);
  for (int i = x * h; i < end; i++) out[i] = in[i];
END
REGULAR(downwards) if (x < h) for (int j = w - 1; j >= 0; j--) out[x * w + j] = in[x * w + j]; END
REGULAR(row_per_block)
  for (int j = threadIdx.x; j < w; j += 64) out[blockIdx.x * w + j] = in[blockIdx.x * w + j];
END
REGULAR(row_per_warp)
  int row = x / 32;
  if (row < h) for (int j = threadIdx.x % 32; j < w; j += 32) out[row * w + j] = in[row * w + j];
END
REGULAR(column_sums)
  int sum = 0;
  if (x >= w) return;
  for (int j = 0; j < h; j++) sum += in[j * w + x];
  out[x] = sum;
END
REGULAR(stencil_2d)
  if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
  int i = y * w + x;
  out[i] = in[i - 1] + in[i + 1] + in[i - w] + in[i + w];
END
REGULAR(stencil_3d)
  if (x < 1 || y < 1 || z < 1 || x >= w - 1 || y >= h - 1 || z >= d - 1) return;
  size_t i = ((size_t)z * h + y) * w + x, plane = (size_t)w * h;
  out[i] = in[i - 1] + in[i + 1] + in[i - w] + in[i + w] + in[i - plane] + in[i + plane];
END
REGULAR(stencil_flat)
  int column = x % w, row = x / w;
  if (column < 1 || row < 1 || column >= w - 1 || row >= h - 1) return;
  out[row * w + column] = in[x - w] + in[x + w];
END
REGULAR(periodic_rows)
  if (x >= w || y < 1 || y >= h - 1) return;
  int sum = out[y * w + x] = in[(y - 1) * w + x] + in[(y + 1) * w + x];
  if (y == 1) out[(h - 1) * w + x] = sum;
  if (y == h - 2) out[x] = sum;
END
REGULAR(periodic_select)
  if (x >= w || y >= h) return;
  int up = y ? y - 1 : h - 1, down = y == h - 1 ? 0 : y + 1, left = x ? x - 1 : w - 1;
  out[y * w + x] = in[up * w + left] + in[down * w + x];
END
REGULAR(periodic_remainder)
  if (x >= w || y >= h) return;
  out[(y + 1) % h * w + (x + 1) % w] = in[(y + h - 1) % h * w + x];
END
REGULAR(clamped)
  int sum = 0;
  if (x >= w || y >= h) return;
  for (int j = -2; j <= 2; j++)
    for (int i = -2; i <= 2; i++) sum += in[min(max(y + j, 0), h - 1) * w + min(max(x + i, 0), w - 1)];
  out[y * w + x] = sum;
END
REGULAR(window)
  int sum = 0;
  if (x >= w || y >= h) return;
  for (int j = y - d; j <= y + d; j++)
    for (int i = x - d; i <= x + d; i++)
      if (i >= 0 && j >= 0 && i < w && j < h) sum += in[j * w + i];
  out[y * w + x] = sum;
END
REGULAR(naive_product)
  int sum = 0;
  if (x >= w || y >= w) return;
  for (int k = 0; k < w; k++) sum += in[y * w + k] * in[w * w + k * w + x];
  out[y * w + x] = sum;
END
REGULAR(tiled_product)
  __shared__ int left[8][8], right[8][8];
  int sum = 0;
  for (int k = 0; k < w; k += 8) {
    left[threadIdx.y][threadIdx.x] = y < w && k + threadIdx.x < w ? in[y * w + k + threadIdx.x] : 0;
    right[threadIdx.y][threadIdx.x] =
        x < w && k + threadIdx.y < w ? in[w * w + (k + threadIdx.y) * w + x] : 0;
    __syncthreads();
    for (int i = 0; i < 8; i++) sum += left[threadIdx.y][i] * right[i][threadIdx.x];
    __syncthreads();
  }
  if (x < w && y < w) out[y * w + x] = sum;
END
REGULAR(transpose) if (x < w && y < h) out[x * h + y] = in[y * w + x]; END
REGULAR(transpose_flat) if (x < w * h) out[x % w * h + x / w] = in[x]; END
REGULAR(pitched_by_constant) if (x < 100 * h) out[x / 100 * 128 + x % 100] = in[x]; END
REGULAR(pitched_by_seven) if (x < 7 * h) out[x / 7 * 8 + x % 7] = in[x]; END
REGULAR(permute_3d)
  if (x < w * h * d) out[(x % w * h + x / w % h) * d + x / (w * h)] = in[x];
END
REGULAR(triangle)
  if (x >= w) return;
  for (int j = x; j < w; j++) out[x * w + j] = in[x * w + j];
END
REGULAR(insert_bit)
  size_t low = x & ((1 << h) - 1), i = (size_t)(x >> h) << (h + 1) | low;
  out[i] = in[i | 1 << h];
  out[i | 1 << h] = in[i];
END
REGULAR(bodies)
  __shared__ int tile[64];
  int sum = 0;
  for (int start = 0; start < w; start += 64) {
    if (start + threadIdx.x < w) tile[threadIdx.x] = in[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < min(64, w - start); j++) sum += tile[j];
    __syncthreads();
  }
  if (x < w) out[x] = sum;
END
REGULAR(tree_in_place)
  int *mine = out + blockIdx.x * blockDim.x;
  for (int half = blockDim.x / 2; half > 0; half >>= 1) {
    if (threadIdx.x < half) mine[threadIdx.x] += mine[threadIdx.x + half];
    __syncthreads();
  }
END
__device__ __noinline__ int2 corner(int row, int column, int w) { return {row * w, column}; }
__device__ __noinline__ void put(int *to, int2 at, int value) { to[at.x + at.y] = value; }
REGULAR(unsigned_seven) unsigned i = x; if (i < 7u * h) out[i / 7 * 8 + i % 7] = in[i]; END
REGULAR(wide_division)
  size_t i = x, row = i / (size_t)w, thousands = i / 1000;
  if (row < h) out[row * 128 + i % (size_t)w] = in[thousands * 1024 + i % 1000];
END
REGULAR(grid_stride_2d)
  for (int j = y; j < h; j += gridDim.y * blockDim.y)
    for (int i = x; i < w; i += stride) out[j * w + i] = in[j * w + i];
END
REGULAR(grid_stride_stencil)
  for (int i = x; i < w * h; i += stride) {
    int row = i / w, column = i % w;
    if (row > 0 && row < h - 1 && column > 0 && column < w - 1) out[i] = in[i - 1] + in[i + 1];
  }
END
REGULAR(block_stride_rows)
  for (int row = blockIdx.x; row < h; row += gridDim.x)
    for (int i = threadIdx.x; i < w; i += blockDim.x) out[row * w + i] = in[row * w + i];
END
REGULAR(block_chunks)
  int each = (w + gridDim.x - 1) / gridDim.x, first = blockIdx.x * each, end = min(first + each, w);
  for (int i = first + threadIdx.x; i < end; i += blockDim.x) out[i] = in[i];
END
REGULAR(even_shares)
  int first = (long long)x * w / stride, end = (long long)(x + 1) * w / stride;
  for (int i = first; i < end; i++) out[i] = in[i];
END
REGULAR(linear_blocks)
  int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < w) out[i] = in[i];
END
REGULAR(tiles_from_block)
  int across = (w + 15) / 16, i = blockIdx.x % across * 16 + threadIdx.x, j = blockIdx.x / across * 8 + threadIdx.y;
  if (i < w && j < h) out[j * w + i] = in[j * w + i];
END
REGULAR(tiles_from_thread)
  int i = blockIdx.x * 16 + threadIdx.x % 16, j = blockIdx.y * 8 + threadIdx.x / 16;
  if (i < w && j < h) out[j * w + i] = in[j * w + i];
END
REGULAR(tiles_in_a_loop)
  for (int t = threadIdx.x; t < 32 * 16; t += blockDim.x) {
    int i = blockIdx.x * 32 + t % 32, j = blockIdx.y * 16 + t / 32;
    if (i < w && j < h) out[j * w + i] = in[j * w + i];
  }
END
REGULAR(red_black)
  int i = 2 * x + ((y + d) & 1);
  if (i < 1 || i >= w - 1 || y < 1 || y >= h - 1) return;
  out[y * w + i] = in[y * w + i - 1] + in[y * w + i + w];
END
REGULAR(marching)
  if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
  int i = y * w + x, below = in[i], here = in[i += w * h];
  for (int k = 1; k < d - 1; k++, i += w * h) {
    int above = in[i + w * h];
    out[i] = below + above + in[i - w] + in[i + w];
    below = here, here = above;
  }
END
REGULAR(tile_with_halo)
  __shared__ int tile[10][18];
  for (int i = threadIdx.y * 16 + threadIdx.x; i < 180; i += 128) {
    int row = blockIdx.y * 8 + i / 18 - 1, column = blockIdx.x * 16 + i % 18 - 1;
    tile[i / 18][i % 18] = row >= 0 && row < h && column >= 0 && column < w ? in[row * w + column] : 0;
  }
  __syncthreads();
  if (x < w && y < h) out[y * w + x] = tile[threadIdx.y][threadIdx.x];
END
__constant__ int east[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, north[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
REGULAR(streaming_by_table)
  if (x >= w || y >= h) return;
  for (int q = 0; q < 9; q++)
    out[(q * h + (y + north[q] + h) % h) * w + (x + east[q] + w) % w] = in[(q * h + y) * w + x];
END
REGULAR(streaming_in_a_loop)
  if (x >= w || y >= h) return;
#pragma unroll 1
  for (int q = 0; q < 9; q++)
    out[(q * h + y) * w + x] = in[(q * h + (y + north[q] + h) % h) * w + (x + east[q] + w) % w];
END
REGULAR(periodic_by_mask) out[y * w + x] = in[((y - 1) & (h - 1)) * w + ((x + 1) & (w - 1))]; END
REGULAR(periodic_if)
  int up = y - 1, left = x - 1;
  if (x >= w || y >= h) return;
  if (up < 0) up += h;
  if (left < 0) left += w;
  out[up * w + left] = in[y * w + x];
END
REGULAR(mirrored)
  int j = abs(y - 1), i = x + 1 < w ? x + 1 : 2 * w - x - 3;
  if (x < w && y < h) out[y * w + x] = in[j * w + i];
END
REGULAR(shuffled_warp)
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  out[(blockIdx.x * 4 + warp) * 32 + threadIdx.x % 32] = in[x];
END
REGULAR(butterfly)
  int partner = x ^ h;
  if (partner > x) out[x] = in[partner], out[partner] = in[x];
END
REGULAR(pointer_walk)
  const int *from = in + x * h, *end = from + h;
  for (int *to = out + x * h; from != end;) *to++ = *from++;
END
REGULAR(bulk_copy)
  __shared__ alignas(16) int tile[64];
  unsigned shared = __cvta_generic_to_shared(tile), bytes = 4 * min(64, w - 64 * (int)blockIdx.x);
  tile[threadIdx.x] = x;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (threadIdx.x) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
               "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
               :: "l"(__cvta_generic_to_global(out + x)), "r"(shared), "r"(bytes) : "memory");
END
REGULAR(through_calls) if (x < w && y < h) put(out, corner(y, x, w), in[y * w + x]); END

// Kernels on which a careless analysis misses bytes.
REGULAR(wrapping_product) out[x * 2654435761u >> 22] = in[(unsigned)x * 0x40000001u % 1000]; END
REGULAR(first_trip) int i = x; do out[i] = in[i]; while ((i += 7) < w); END
REGULAR(wrapping_counter)
  for (unsigned char i = 250 + x % 5; i != 9; i++) out[i + blockIdx.x * 256] = in[i];
END
REGULAR(stepping_past) for (unsigned short i = x; i != w; i += 3) out[i % 2000] = 1; END
REGULAR(negative_division) out[(x - w) / 7 + 200] = in[(x - w) % 13 + 20]; END
REGULAR(moving_bound) for (int i = 0, end = 3; i < end; i++) if (out[x * 40 + i] = 1, i < 30) end++; END
REGULAR(binary_search)
  int low = 0, high = w;
  while (low < high) {
    int middle = (low + high) / 2;
    if (in[middle] < x % 2) low = middle + 1; else high = middle;
  }
  out[x] = low;
END
REGULAR(swapping_pointers)
  int *a = (int *)in + x, *b = out + x;
  for (int i = 0; i < h; i++) { *a = *b + 1; int *was = a; a = b; b = was; }
END
REGULAR(switched)
  switch (x % 7) {
  case 0: out[x] = 1; break;
  case 1: out[x + 1000] = in[5]; break;
  case 2: out[2 * x] = 3; break;
  case 4: out[3 * x] = in[x]; break;
  case 5: out[x / 2] = 5; break;
  }
END
REGULAR(stack_table)
  int table[8];
  for (int i = 0; i < 8; i++) table[i] = x * 8 + i;
  table[w % 8] = 4000;
  out[table[(x + h) % 8]] = 1;
END

// Pointers.
struct planes { char tag; int *plane[3]; int count; };
KERNEL(in_struct, planes p) if (x < p.count) p.plane[2][x] = p.plane[0][x] * p.tag; END
KERNEL(indexed_struct, planes p) for (int k = 0; k < p.tag; k++) p.plane[k][x] = k; END
KERNEL(between, int *begin, int *end) if (begin + x < end) begin[x] = int(end - (begin + x)); END
KERNEL(optional, int *out, const int *bias) out[x] = bias ? bias[x] : 5; END
KERNEL(guarded_by_data, int *out, const int *flags, int *rare) if (flags[x]) rare[x] = 1; out[x] = 1; END
KERNEL(from_offset, int *out, long long first) out[first + x] = 1; END
KERNEL(aligned, int *out) ((int *)(((uintptr_t)out + 15) & ~15ull))[x] = (uintptr_t)out % 16; END
KERNEL(unused_pointer, int **table, int *pointer) table[x] = pointer; END
KERNEL(stores_pointer, int **table, int *base) table[x] = base + x; base[x] = 1; END
KERNEL(hashes_pointer, int *out) out[x] = (uintptr_t)out >> 20; END
KERNEL(compares_loaded, int **table, int *out) out[x] = table[x] == out; END
KERNEL(compares_pointers, int *a, int *b) a[x] = a + x < b; END
KERNEL(rebases, int **table, int *old, int *out) out[table[x] - old] = old[0]; END

KERNEL(carries_offset, char **pair, char *in_first) (pair[1] + (in_first - pair[0]))[x] = 1; END

__device__ int counts[512];
__constant__ int taps[8];
__constant__ int *favourite;
KERNEL(uses_variables, int *out) out[x] = taps[x % 8]; counts[x] = 1; END
#define FOUR(apply, n) apply(n##0) apply(n##1) apply(n##2) apply(n##3)
#define TWENTY(apply) FOUR(apply, a) FOUR(apply, b) FOUR(apply, c) FOUR(apply, d) FOUR(apply, e)
#define DECLARE(name) __device__ int name[512];
#define SET(name) name[x] = 1;
TWENTY(DECLARE)
KERNEL(uses_many_variables, int unused) TWENTY(SET) END
KERNEL(compares_variables, int *out) TWENTY(SET) out[x] = e2 + x < e3; END
KERNEL(takes_sine, float *out) out[x] = sinf(out[x]); END
KERNEL(leaks_variable, int **table) table[x] = &counts[x]; END
KERNEL(through_constant, int unused) favourite[x] = 2; END

struct image { int width, height, *pixels; };
KERNEL(through_struct, const image *p) if (x < p->width && y < p->height) p->pixels[y * p->width + x] = 1; END
KERNEL(through_table, int **rows) if (rows[blockIdx.x]) rows[blockIdx.x][threadIdx.x] = 1; END

// Indices from memory.
KERNEL(sparse_product, const int *starts, const int *columns, const int *in, int *out, int rows)
  int sum = 0;
  if (x >= rows) return;
  for (int k = starts[x]; k < starts[x + 1]; k++) sum += in[columns[k]];
  out[x] = sum;
END
KERNEL(sparse_doubles, const int *starts, const int *columns, const double *in, double *out, int rows)
  double sum = 0;
  if (x >= rows) return;
  for (int k = starts[x]; k < starts[x + 1]; k++) sum += in[columns[k]] * in[x];
  out[x] = sum;
END
KERNEL(scatter, const int *to, int *out) out[to[x]] = 1; END
KERNEL(scatter_far, const long long *to, int *out) out[to[x]] = 1; END
KERNEL(rewrites_index, int *to, int *out) to[x] += 5000; __syncthreads(); out[to[x ^ 1]] = 1; END
KERNEL(histogram, const unsigned char *in, unsigned *bins) atomicAdd(&bins[in[x]], 1); END

// Traits.
KERNEL(reductions, int *ints, unsigned long long *longs, float *floats)
  atomicSub(ints, x); atomicMin(ints + 1, x); atomicMax((unsigned *)ints + 2, x);
  atomicXor(longs, x); atomicAdd(floats + x % 2, 1.0f);
END
KERNEL(private_talk, int *out)
  __shared__ volatile int flag;
  __shared__ int next;
  flag = next = 0;
  __threadfence_block();
  assert(x >= 0);
  out[x] = atomicAdd(&next, 1) + flag;
END
KERNEL(takes_ticket, int *out) out[1 + atomicAdd(out, 1)] = x; END
KERNEL(ticket_through_shared, int *out)
  __shared__ int ticket;
  if (!threadIdx.x) ticket = atomicAdd(out, 1);
  __syncthreads();
  out[1 + x] = ticket;
END
KERNEL(exchanges, int *out) atomicExch(out, x); END
KERNEL(fences, int *out) out[x] = 1; __threadfence(); END
KERNEL(polls, volatile int *flag) while (!*flag) {} END
KERNEL(polls_uncached, int *flag) for (int seen = 0; !seen;) asm volatile("ld.global.cg.s32 %0, [%1];" : "=r"(seen) : "l"(flag)); END
KERNEL(streams, int *out) for (int i = x; i < 9999; i += stride) out[i] = __ldcg(out + i) + 1; END
KERNEL(acquires, int *out) out[x] = cuda::atomic_ref<int, cuda::thread_scope_device>(*out).load(); END
KERNEL(by_multiprocessor, int *out) int id; asm("mov.u32 %0, %%smid;" : "=r"(id)); out[id] = 1; END
KERNEL(uses_heap, int **out) out[x] = (int *)malloc(4); END
KERNEL(calls_pointer, int *out, int (*f)(int)) out[x] = f(x); END
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) ^ 3 * fibonacci(n - 2); }
__device__ __noinline__ void fill(int *at, int n) { if (n) fill(at, n / 2), fill(at + n, n / 2), *at = n; }
KERNEL(computes_recursively, int *out) out[x] = fibonacci(x % 8); END
KERNEL(fills_recursively, int *out) fill(out, x); END
KERNEL(prints_number, int *out) printf("%d%%s\n", out[x]); END
KERNEL(prints_string, const char *text) printf("%-5s\n", text); END
KERNEL(samples, cudaTextureObject_t texture, int *out) out[x] = tex1Dfetch<int>(texture, x); END
KERNEL(samples_loaded, cudaTextureObject_t *textures, int *out) out[x] = tex1Dfetch<int>(*textures, x); END
KERNEL(scales, int *out, int factor, int count) if (x < count) out[x] *= factor; END
extern "C" __global__ void untranslated(int *out) { out[blockIdx.x] = 1; }
// clang-format on
