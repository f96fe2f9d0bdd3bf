// Kernels whose threads wait for one another, for other kernels and for the host. Prints those
// whose results are wrong.
#include <algorithm>
#include <cooperative_groups.h>
#include <cstdio>
#include <numeric>
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <vector>

constexpr int BLOCKS = 24, THREADS = 96, COUNT = BLOCKS * THREADS;

__device__ int own() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}
__device__ void lock(int *which) {
  while (atomicCAS(which, 0, 1)) continue;
  __threadfence();
}
__device__ void unlock(int *which) {
  __threadfence();
  atomicExch(which, 0);
}

// Each of these leaves 1 in cells[0 .. COUNT), and may use the rest, which starts as zeros.

// A warp's own threads hold the lock, and all meet afterwards.
__global__ void takes_a_lock(volatile int *cells) {
  lock((int *)cells + COUNT);
  int ticket = cells[COUNT + 1];
  cells[COUNT + 1] = ticket + 1;
  unlock((int *)cells + COUNT);
  cells[__shfl_xor_sync(~0U, ticket, 5)] = 1;
}

__global__ void takes_two_locks(volatile int *cells) {
  int *locks = (int *)cells + COUNT;
  for (int round = 0; round < 2; round++) {
    lock(locks + (own() + round) % 3);
    lock(locks + 3);
    int ticket = cells[COUNT + 4];
    cells[COUNT + 4] = ticket + 1;
    unlock(locks + 3);
    unlock(locks + (own() + round) % 3);
    cells[ticket / 2] = 1;
  }
}

// Each thread waits for the next, in two loops, so the last block ends first.
__global__ void relays_backwards(volatile int *cells) {
  if (own() % 2)
    while (own() + 1 < COUNT && !cells[own() + 1]) continue;
  else
    while (!atomicAdd((int *)cells + own() + 1, 0)) continue;
  cells[own()] = 1;
}

__global__ void scans_flags(volatile int *cells) {
  if (!threadIdx.x) cells[COUNT + blockIdx.x] = 1;
  int sum;
  do {
    sum = 0;
    for (int block = 0; block < gridDim.x; block++) sum += cells[COUNT + block];
  } while (sum < gridDim.x);
  cells[own()] = 1;
}

__global__ void reloads_after_a_fence(volatile int *cells) {
  int *arrivals = (int *)cells + COUNT;
  atomicAdd(arrivals, 1);
  while (*arrivals < COUNT) __threadfence();
  cells[own()] = 1;
}

__global__ void polls_between_barriers(volatile int *cells) {
  if (!threadIdx.x) atomicAdd((int *)cells + COUNT, 1);
  int ayes;
  do ayes = __syncthreads_count(threadIdx.x > 40 || __ldcg((int *)cells + COUNT) == gridDim.x);
  while (ayes < blockDim.x);
  cells[own()] = ayes == THREADS;
}

__global__ void syncs_the_grid(volatile int *cells) {
  int value = own();
  for (int round = 0; round < 9; round++) {
    cells[COUNT + own()] = value;
    cooperative_groups::this_grid().sync();
    value = cells[COUNT + (own() + 500) % COUNT];
    cooperative_groups::this_grid().sync();
  }
  cells[own()] = value == (own() + 9 * 500) % COUNT;
}

// One tile must pass its shuffle while another waits for it.
__global__ void locks_by_tiles(volatile int *cells) {
  unsigned tile = 0xffU << (threadIdx.x & 24);
  int first = 0;
  if (threadIdx.x % 8 == 0) {
    lock((int *)cells + COUNT);
    cells[COUNT + 1] = (first = cells[COUNT + 1]) + 8;
  }
  cells[__shfl_sync(tile, first, 0, 8) + threadIdx.x % 8] = 1;
  if (threadIdx.x % 8 == 0) unlock((int *)cells + COUNT);
}

// Those that have not got the lock vote on, while the one that has it leaves.
__global__ void locks_by_votes(volatile int *cells) {
  unsigned waiting = ~0U;
  for (bool has_it = false; !has_it;) {
    has_it = !atomicCAS((int *)cells + COUNT, 0, 1);
    waiting = __ballot_sync(waiting, !has_it);
  }
  int ticket = cells[COUNT + 1];
  cells[COUNT + 1] = ticket + 1;
  unlock((int *)cells + COUNT);
  cells[ticket] = 1;
}

// A tile's first thread is still waiting when its others come round to their next shuffle.
__global__ void meets_before_each_wait(volatile int *cells) {
  unsigned tile = 0xfU << (threadIdx.x & 28);
  int sum = 0, token = 0;
#pragma unroll 1
  for (int round = 0; round < 3; round++) {
    sum += __shfl_sync(tile, token, 0, 4);
    if (threadIdx.x % 4) continue;
    lock((int *)cells + COUNT);
    token += 5;
    unlock((int *)cells + COUNT);
  }
  cells[own()] = sum == 15;
}

template <bool IS_NAMED> __device__ void wait_for_the_other_side(volatile int *cells) {
  bool waits = threadIdx.x % 2;
  unsigned side = IS_NAMED ? __ballot_sync(~0U, waits) : ~0U;
  if (__builtin_expect(waits, 1)) {
    while (!cells[own() - 1]) continue;
    cells[own()] = __all_sync(side, cells[own() - 1]);
  } else {
    for (int i = 0; i < blockIdx.x % 3; i++) cells[COUNT + own()] = i;
    cells[own()] = 1;
  }
}

__global__ void one_side_meets(volatile int *cells) {
  wait_for_the_other_side<true>(cells);
}

// Threads that exit count as having come. This is interpreted.
__global__ void all_that_remain_meet(volatile int *cells) {
  wait_for_the_other_side<false>(cells);
}

__global__ void hands_on(volatile int *from, volatile int *to) {
  while (!*from) continue;
  *to = 1;
}

static void expect(bool holds, const char *what) {
  if (cudaDeviceSynchronize() || !holds) printf("wrong: %s\n", what);
}

static void check(void (*kernel)(volatile int *), const char *name) {
  thrust::device_vector<int> cells(2 * COUNT);
  int *start = cells.data().get();
  void *arguments[] = {&start};
  cudaLaunchCooperativeKernel((void *)kernel, BLOCKS, THREADS, arguments);
  std::vector<int> found(COUNT);
  thrust::copy_n(cells.begin(), COUNT, found.begin());
  expect(found == std::vector<int>(COUNT, 1), name);
}
#define CHECK(kernel) check(kernel, #kernel)

static void check_streams_and_the_host() {
  volatile int *flags;
  cudaStream_t one, other;
  cudaHostAlloc((void **)&flags, 3 * sizeof *flags, cudaHostAllocMapped);
  flags[0] = flags[1] = flags[2] = 0;
  cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  hands_on<<<3, 32, 0, one>>>(flags + 1, flags + 2);
  hands_on<<<3, 32, 0, other>>>(flags, flags + 1);
  flags[0] = 1;
  expect(!cudaDeviceSynchronize() && flags[2], "hands_on");
}

// Their blocks look back at earlier ones' sums. A scan's flag and sum share sixteen bytes.
static void check_thrust() {
  std::vector<long long> host(1 << 20), found(host.size());
  for (size_t i = 0; i < host.size(); i++) host[i] = i * 2654435761U % 1000003;
  thrust::device_vector<long long> values(host.begin(), host.end());
  thrust::sort(values.begin(), values.end());
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  thrust::copy(values.begin(), values.end(), found.begin());
  std::sort(host.begin(), host.end());
  std::partial_sum(host.begin(), host.end(), host.begin());
  expect(found == host, "Thrust");
}

int main() {
  CHECK(takes_a_lock);
  CHECK(takes_two_locks);
  CHECK(relays_backwards);
  CHECK(scans_flags);
  CHECK(reloads_after_a_fence);
  CHECK(polls_between_barriers);
  CHECK(syncs_the_grid);
  CHECK(locks_by_tiles);
  CHECK(locks_by_votes);
  CHECK(meets_before_each_wait);
  CHECK(one_side_meets);
  CHECK(all_that_remain_meet);
  check_streams_and_the_host();
  check_thrust();
  puts("ended");
}
