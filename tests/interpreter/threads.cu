// Threads that work together: in a warp, in a block, and across a grid.
#include "expect.h"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/barrier>
#include <mma.h>

namespace cg = cooperative_groups;

__global__ void shuffles(int *out) {
  int t = threadIdx.x;
  out[t] = __shfl_up_sync(~0u, t, 3, 8) + 100 * __shfl_down_sync(~0u, t, 2, 16) +
           10000 * __shfl_sync(~0u, t, 5, 4) + 1000000 * __shfl_xor_sync(~0u, t, 9);
}

// The two halves meet from different instructions.
__global__ void shuffle_across_branches(int *out) {
  int t = threadIdx.x;
  if (t & 1)
    out[t] = __shfl_xor_sync(~0u, t * 3, 1) + 1;
  else
    atomicAdd(&out[t], __shfl_xor_sync(~0u, t * 5, 1));
}

__global__ void votes(unsigned *out) {
  int t = threadIdx.x;
  if (t >= 24) return;
  unsigned mine = 0xffu << t / 8 * 8;
  out[t] = __ballot_sync(mine, t % 3 == 0) ^ __match_any_sync(0xffffff, t % 2) ^
           __reduce_add_sync(mine, t) << 24 ^ __all_sync(mine, t < 12) << 23;
}

__global__ void reconverges(unsigned *out, int rounds) {
  for (int i = 0; i < rounds + threadIdx.x % 5; i++)
    if (i % 2) atomicAdd(out + 32, 0);
  __syncwarp();
  out[threadIdx.x] = __activemask();
}

__global__ void barriers(int *out) {
  __shared__ int handed;
  int t = threadIdx.x, count = __syncthreads_count(t % 3 == 0) + __syncthreads_or(t == 70) * 100;
  if (t >= 64) return;
  if (t < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    count += handed;
  } else {
    handed = 5000;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  }
  __syncthreads();
  out[t] = count;
}

__global__ void spin_lock(int *lock, volatile int *total) {
  while (atomicCAS(lock, 0, 1)) {
  }
  __threadfence();
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
}

// Each thread waits for the one after it, and so each block for one that starts later.
__global__ void last_first(volatile int *turn, int *out) {
  int self = blockIdx.x * blockDim.x + threadIdx.x, place = gridDim.x * blockDim.x - 1 - self;
  while (*turn != place) {
  }
  out[self] = place;
  *turn = place + 1;
}

__global__ void rotate_grid(int *values, int rounds) {
  cg::grid_group grid = cg::this_grid();
  int self = grid.thread_rank(), value = self;
  for (int i = 0; i < rounds; i++) {
    values[self] = value;
    grid.sync();
    value = values[(self + 70) % grid.size()];
    grid.sync();
  }
  values[self] = value;
}

__global__ void tiles(int *out) {
  cg::thread_block block = cg::this_thread_block();
  int t = threadIdx.x;
  out[t] = cg::reduce(cg::tiled_partition<64>(block), 1, cg::plus<int>()) +
           100 * cg::inclusive_scan(cg::tiled_partition<8>(block), 1) +
           1000 * cg::labeled_partition(cg::tiled_partition<32>(block), t % 4).thread_rank();
}

__global__ void copies(const int *in, int *out) {
  __shared__ __align__(16) int first[64], second[64], third[64];
  __shared__ __align__(8) char room[sizeof(cuda::barrier<cuda::thread_scope_block>)];
  auto *barrier = reinterpret_cast<cuda::barrier<cuda::thread_scope_block> *>(room);
  cg::thread_block block = cg::this_thread_block();
  if (threadIdx.x == 0) init(barrier, block.size());
  cg::memcpy_async(block, first, in, cuda::aligned_size_t<4>(sizeof first));
  cg::wait(block);
  cuda::memcpy_async(block, second, in + 64, sizeof second, *barrier);
  cuda::memcpy_async(block, third, in + 4, cuda::aligned_size_t<16>(sizeof third), *barrier);
  barrier->arrive_and_wait();
  out[threadIdx.x] = first[63 - threadIdx.x] + second[threadIdx.x] * 1000 + third[threadIdx.x];
}

// a is 32 by 16, b is 16 by 8.
__global__ void tensor_product(float *out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half a_values[32 * 16], b_values[8 * 16];
  for (int i = threadIdx.x; i < 32 * 16; i += 32) a_values[i] = i / 16 + i % 16 % 2;
  for (int i = threadIdx.x; i < 8 * 16; i += 32) b_values[i] = i % 16 == 1 ? i / 16 : 0;
  __syncwarp();
  fragment<matrix_a, 32, 8, 16, half, row_major> a;
  fragment<matrix_b, 32, 8, 16, half, col_major> b;
  fragment<accumulator, 32, 8, 16, float> c;
  load_matrix_sync(a, a_values, 16);
  load_matrix_sync(b, b_values, 16);
  fill_fragment(c, 0.5f);
  mma_sync(c, a, b, c);
  store_matrix_sync(out, c, 8, mem_row_major);
}

static unsigned wanted_votes(int t) {
  unsigned mine = 0xffu << t / 8 * 8;
  return (0x249249 & mine) ^ 0x555555u << t % 2 ^ (t / 8 * 64 + 28u) << 24 ^ (t < 8) << 23;
}

static void check_warps() {
  on_device<int> out(32), crossed(32);
  on_device<unsigned> voted(24), masks(33);
  shuffles<<<1, 32>>>(out.pointer);
  EXPECT_EACH(out, (i % 8 < 3 ? i : i - 3) + 100 * (i % 16 > 13 ? i : i + 2) +
                       10000 * (i / 4 * 4 + 1) + 1000000 * (i ^ 9));
  shuffle_across_branches<<<1, 32>>>(crossed.pointer);
  EXPECT_EACH(crossed, i & 1 ? (i - 1) * 5 + 1 : (i + 1) * 3);
  votes<<<1, 32>>>(voted.pointer);
  EXPECT_EACH(voted, wanted_votes(i));
  reconverges<<<1, 32>>>(masks.pointer, 3);
  EXPECT_EACH(masks, i < 32 ? ~0u : 0);
  on_device<float> product(32 * 8);
  tensor_product<<<1, 32>>>(product.pointer);
  EXPECT_EACH(product, (i / 8 + 1) * (i % 8) + 0.5f);
}

static void check_blocks() {
  std::vector<int> counting(128);
  for (int i = 0; i < 128; i++) counting[i] = i;
  on_device<int> out(64), tiled(128), in(counting);
  barriers<<<1, 90>>>(out.pointer);
  EXPECT_EACH(out, i < 32 ? 5130 : 130);
  tiles<<<1, 128>>>(tiled.pointer);
  EXPECT_EACH(tiled, 64 + 100 * (i % 8 + 1) + 1000 * (i % 32 / 4));
  copies<<<1, 64>>>(in.pointer, out.pointer);
  EXPECT_EACH(out, 67 + (64 + i) * 1000);
}

static void check_grids() {
  on_device<int> lock(1), total(1), turn(1), places(4 * 40), values(5 * 64);
  spin_lock<<<3, 70>>>(lock.pointer, total.pointer);
  EXPECT_EACH(total, 210);
  last_first<<<4, 40>>>(turn.pointer, places.pointer);
  EXPECT_EACH(places, 159 - i);
  int rounds = 3;
  void *arguments[] = {&values.pointer, &rounds};
  cudaLaunchCooperativeKernel((void *)rotate_grid, 5, 64, arguments);
  EXPECT_EACH(values, (i + 210) % 320);
}

int main() {
  check_warps();
  check_blocks();
  check_grids();
  return finish();
}
