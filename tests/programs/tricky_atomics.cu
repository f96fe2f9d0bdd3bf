// Atomics that can be reduced across devices, and ones that only look as if they could.
#include "tricky.h"

#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_fp16.h>

struct Totals {
  int least, greatest;
  unsigned unsigned_least, unsigned_greatest, all, any, parity;
  int debt;
  long long wide_least, wide_greatest;
  unsigned long long wide_sum, wide_all, wide_unsigned_greatest;
};

__global__ void every_operator(Totals *totals) {
  int value = noise(INDEX) - 500000;
  atomicMin(&totals->least, value);
  atomicMax(&totals->greatest, -1 - noise(INDEX));
  atomicMin(&totals->unsigned_least, 0x80000000u + noise(INDEX));
  atomicMax(&totals->unsigned_greatest, unsigned(value));
  atomicAnd(&totals->all, ~(1u << blockIdx.x / 2));
  atomicOr(&totals->any, 1u << blockIdx.x / 2);
  atomicXor(&totals->parity, value);
  atomicSub(&totals->debt, 3);
  atomicMin(&totals->wide_least, (1ll << 40) + value);
  atomicMax(&totals->wide_greatest, value - (1ll << 40));
  atomicAdd(&totals->wide_sum, 0xffffffffull);
  atomicAnd(&totals->wide_all, ~(1ull << (blockIdx.x + 16)));
  atomicMax(&totals->wide_unsigned_greatest, (unsigned long long)value);
}

// split: every_operator
SCENE(every_operator_in_one_struct) {
  Array<Totals> totals(1, [](int) {
    return Totals{9, INT32_MIN, ~0u, 5, ~0u, 1u << 30, 77, 100, INT64_MAX, INT64_MIN, 9, ~0ull, 1};
  });
  Totals &t = totals[0];
  for (int round = 0; round < 3; round++) {
    every_operator<<<BLOCKS, THREADS>>>(totals);
    for (int i = 0; i < N; i++) {
      int value = noise(i) - 500000, block = i / THREADS;
      t = {std::min(t.least, value),
           std::max(t.greatest, -1 - noise(i)),
           std::min(t.unsigned_least, 0x80000000u + noise(i)),
           std::max(t.unsigned_greatest, unsigned(value)),
           t.all & ~(1u << block / 2),
           t.any | 1u << block / 2,
           t.parity ^ value,
           t.debt - 3,
           std::min(t.wide_least, (1ll << 40) + value),
           std::max(t.wide_greatest, value - (1ll << 40)),
           t.wide_sum + 0xffffffffull,
           t.wide_all & ~(1ull << (block + 16)),
           std::max(t.wide_unsigned_greatest, (unsigned long long)value)};
    }
  }
  totals.verify();
}

template <class T> __global__ void add_to_even_bins(const int *bin, T *bins) {
  atomicAdd(&bins[bin[INDEX] % 32 * 2], T(1));
}

template <class T, class Bits> void leave_odd_bins_alone(std::vector<Bits> unusual) {
  Array<Bits> bins(64, [&](int i) { return i % 2 ? unusual[i / 2 % unusual.size()] : 0; });
  add_to_even_bins<<<BLOCKS, THREADS>>>(Array<int>(N, shuffled), (T *)bins.device);
  T total = N / 32;
  for (int i = 0; i < 64; i += 2) memcpy(&bins[i], &total, sizeof total);
  bins.verify();
}

// Negative zero, subnormals and NaNs all change if zero is added to them.
// split: add_to_even_bins
SCENE(untouched_reals_keep_their_bits) {
  leave_odd_bins_alone<float, uint32_t>({0x80000000, 1, 0x807fffff, 0x7f800001, 0xffc00123});
  leave_odd_bins_alone<double, uint64_t>({1ull << 63, 1, 0x7ff0000000000001, ~0ull});
}

__global__ void count_and_label(const int *in, int *both) {
  both[16 + INDEX] = in[INDEX] % 16;
  atomicAdd(&both[in[INDEX] & 15], 1);
}

// split: count_and_label
SCENE(stores_beside_the_counters) {
  Array<int> in(N, noise), both(N + 16, noise);
  count_and_label<<<BLOCKS, THREADS>>>(in, both);
  for (int i = 0; i < N; i++) both[both[16 + i] = in[i] % 16]++;
  both.verify();
}

__global__ void count_or_store(const int *to, int *out) {
  int place = to[INDEX];
  if (place % 2)
    out[place] = place;
  else
    atomicAdd(&out[place % 64], 1);
}

SCENE(stores_among_the_counters) {
  Array<int> to(N, shuffled), out(N, noise);
  count_or_store<<<BLOCKS, THREADS>>>(to, out);
  for (int place = 0; place < N; place++) place % 2 ? out[place] = place : out[place % 64]++;
  out.verify();
}

__global__ void add_weights(const int *to, const int *weights, int *sums) {
  atomicAdd(&sums[to[INDEX] % 32 * 2], weights[to[INDEX] % 31 * 2]);
}

SCENE(reads_among_the_counters_through_an_alias) {
  Array<int> to(N, shuffled), both(64, [](int i) { return i + 1; });
  add_weights<<<BLOCKS, THREADS>>>(to, both + 1, both);
  for (int i = 0; i < N; i++) both[i % 32 * 2] += both[i % 31 * 2 + 1];
  both.verify();
}

__global__ void total_then_share(int *totals, int *out) {
  atomicAdd(&totals[blockIdx.x], threadIdx.x);
  __syncthreads();
  out[INDEX] = totals[blockIdx.x];
}

SCENE(a_block_reads_its_own_total) {
  Array<int> totals(BLOCKS, noise), out;
  total_then_share<<<BLOCKS, THREADS>>>(totals, out);
  for (int block = 0; block < BLOCKS; block++) totals[block] += THREADS * (THREADS - 1) / 2;
  for (int i = 0; i < N; i++) out[i] = totals[i / THREADS];
  totals.verify();
  out.verify();
}

__global__ void operator_by_place(const int *to, int *out) {
  int place = to[INDEX] % 60;
  if (place % 3 == 0) atomicAdd(&out[place], 1);
  if (place % 3 == 1) atomicMin(&out[place], -INDEX);
  if (place % 3 == 2) atomicMin((unsigned *)&out[place], INDEX + 5);
}

SCENE(different_operators_among_each_other) {
  Array<int> to(N, shuffled), out(60, [](int) { return -3; });
  operator_by_place<<<BLOCKS, THREADS>>>(to, out);
  for (int i = 0; i < N; i++) {
    int &own = out[to[i] % 60], kind = to[i] % 3;
    own = kind == 0 ? own + 1 : kind == 1 ? std::min(own, -i) : std::min<unsigned>(own, i + 5);
  }
  out.verify();
}

__global__ void operator_by_block(unsigned *word) {
  if (blockIdx.x < 16)
    atomicOr(word, 1u << blockIdx.x);
  else
    atomicAnd(word, ~(1u << blockIdx.x));
}

SCENE(different_operators_in_different_parts) {
  Array<unsigned> word(1, [](int) { return 0xffff0000; });
  operator_by_block<<<BLOCKS, THREADS>>>(word);
  word[0] = 0xffff;
  word.verify();
}

__global__ void add_by_block(const int *to, float *sums, int *counts) {
  if (blockIdx.x < 16)
    atomicAdd(&sums[to[INDEX] % 8 * 2], 1.0f);
  else
    atomicAdd(&counts[to[INDEX] % 8 * 2], 1);
}

SCENE(reals_and_integers_among_each_other) {
  Array<int> to(N, shuffled), both(16);
  add_by_block<<<BLOCKS, THREADS>>>(to, (float *)both.device, both + 1);
  for (int i = 0; i < 16; i++) both[i] = i % 2 ? 128 : 0x43000000;
  both.verify();
}

__global__ void one_part_reads(int *cells, int *seen) {
  if (blockIdx.x >= 8)
    atomicAdd(&cells[threadIdx.x % 16 * 2], 1);
  else
    seen[INDEX] = cells[threadIdx.x % 16 * 2 + 1];
}

SCENE(one_part_reads_between_the_counters_of_others) {
  Array<int> cells(32, noise), seen(8 * THREADS);
  one_part_reads<<<BLOCKS, THREADS>>>(cells, seen);
  for (int i = 0; i < 8 * THREADS; i++) seen[i] = cells[i % 16 * 2 + 1];
  for (int i = 0; i < 32; i += 2) cells[i] += 24 * 4;
  cells.verify();
  seen.verify();
}

__global__ void deposit(int *cells) {
  for (int k = 0; k < 3; k++) atomicAdd(&cells[INDEX + k], k + 1);
}

// split: deposit
// moved: 8000
SCENE(sums_that_overlap_only_at_the_rims) {
  Array<int> cells(N + 2, noise);
  for (int round = 0; round < 10; round++) {
    deposit<<<BLOCKS, THREADS>>>(cells);
    for (int i = 0; i < N; i++)
      for (int k = 0; k < 3; k++) cells[i + k] += k + 1;
  }
  cells.verify();
}

__global__ void add_upper_half(int *cells) {
  if (blockIdx.x >= BLOCKS / 2) atomicAdd(&cells[INDEX * 7 % N], 5);
}

// split: add_upper_half
SCENE(counters_that_other_devices_own) {
  Array<int> cells(N, noise);
  for (int round = 0; round < 2; round++) {
    scatter_over_devices(cells);
    add_upper_half<<<BLOCKS, THREADS>>>(cells);
    for (int i = N / 2; i < N; i++) cells[i * 7 % N] += 5;
  }
  scatter_over_devices(cells);
  cells.verify();
}

__global__ void count(unsigned *counter) {
  atomicAdd(counter, 1);
}

// split: count
SCENE(counters_that_were_filled) {
  Array<unsigned> counter(1);
  for (int fill : {0, 1, 1, 0xff}) {
    CHECK(cudaMemset(counter, fill, 4));
    count<<<BLOCKS, THREADS>>>(counter);
    counter[0] = 0x01010101u * fill + N;
    counter.verify();
  }
}

// split: count
SCENE(unordered_streams_share_a_counter) {
  Array<unsigned> counter(1);
  CHECK(cudaDeviceSynchronize());
  for (int k = 0; k < 6; k++) {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    count<<<BLOCKS, THREADS, 0, stream>>>(counter);
  }
  CHECK(cudaDeviceSynchronize());
  counter[0] = 6 * N;
  counter.verify();
}

__device__ unsigned module_counter = 1000;
__managed__ unsigned managed_counter = 2000;

__global__ void count_in_module() {
  atomicAdd(&module_counter, 1);
}

__global__ void count_in_managed() {
  atomicAdd(&managed_counter, 1);
}

// split: count_in_module count
SCENE(a_module_variable_by_name_and_by_address) {
  unsigned *address, got;
  CHECK(cudaGetSymbolAddress((void **)&address, module_counter));
  count_in_module<<<BLOCKS, THREADS>>>();
  count<<<BLOCKS, THREADS>>>(address);
  count_in_module<<<BLOCKS, THREADS>>>();
  CHECK(cudaMemcpyFromSymbol(&got, module_counter, sizeof got));
  EXPECT(got == 1000 + 3 * N);
}

SCENE(counters_that_the_host_can_see) {
  unsigned *managed, *mapped;
  CHECK(cudaMallocManaged(&managed, 4));
  CHECK(cudaHostAlloc(&mapped, 4, cudaHostAllocMapped));
  *managed = *mapped = 5;
  count<<<BLOCKS, THREADS>>>(managed);
  count<<<BLOCKS, THREADS>>>(mapped);
  count_in_managed<<<BLOCKS, THREADS>>>();
  CHECK(cudaDeviceSynchronize());
  EXPECT(*managed == 5 + N && *mapped == 5 + N && managed_counter == 2000 + N);
}

__global__ void wrap_around(unsigned *counters) {
  atomicInc(&counters[0], 99);
  atomicDec(&counters[1], 99);
}

__global__ void exchange(unsigned *winner) {
  atomicExch(winner, 1u << blockIdx.x);
}

__global__ void claim(unsigned *owner) {
  atomicCAS(owner, 0, 1u << blockIdx.x);
}

SCENE(unused_results_of_operators_that_do_not_reduce) {
  Array<unsigned> counters(2, [](int) { return 90; }), winner(1), owner(1);
  wrap_around<<<BLOCKS, THREADS>>>(counters);
  exchange<<<BLOCKS, THREADS>>>(winner);
  claim<<<BLOCKS, THREADS>>>(owner);
  counters.wanted = {(90 + N) % 100, (90 + 99 * N) % 100};
  counters.verify();
  EXPECT(__builtin_popcount(winner.download()[0]) == 1);
  EXPECT(__builtin_popcount(owner.download()[0]) == 1);
}

__global__ void add_halves(__half *single, __half2 *pair) {
  if (threadIdx.x) return;
  atomicAdd(single, __float2half(1));
  atomicAdd(pair, __floats2half2_rn(1, 2));
}

SCENE(sums_of_half_precision) {
  Array<uint16_t> bits(4);
  add_halves<<<BLOCKS, 32>>>((__half *)bits.device + 1, (__half2 *)bits.device + 1);
  bits.wanted = {0, 0x5000, 0x5000, 0x5400};
  bits.verify();
}

__global__ void multiply_by_swapping(unsigned *product) {
  if (threadIdx.x) return;
  for (unsigned seen = *product, before = ~seen; seen != before;) {
    before = seen;
    seen = atomicCAS(product, before, before * 3);
  }
}

SCENE(a_loop_of_compare_and_swap) {
  Array<unsigned> product(1, [](int) { return 1; });
  multiply_by_swapping<<<BLOCKS, 32>>>(product);
  for (int i = 0; i < BLOCKS; i++) product[0] *= 3;
  product.verify();
}

__device__ __noinline__ int take_ticket(int *counter) {
  return atomicAdd(counter, 1);
}

__global__ void count_first_arrivals(int *counter, int *firsts) {
  if (take_ticket(counter) == 0) atomicAdd(firsts, 1);
}

__global__ void pull_work(int *next, int *data) {
  __shared__ int item;
  for (;;) {
    __syncthreads();
    if (threadIdx.x == 0) item = atomicAdd(next, 1);
    __syncthreads();
    if (item >= BLOCKS) return;
    data[item * THREADS + threadIdx.x] += item;
  }
}

__global__ void count_new_bits(unsigned *seen, int *distinct) {
  cuda::atomic_ref<unsigned, cuda::thread_scope_device> word(*seen);
  unsigned bit = 1u << threadIdx.x % 20;
  if (!(word.fetch_or(bit, cuda::memory_order_relaxed) & bit)) atomicAdd(distinct, 1);
}

SCENE(results_used_out_of_sight) {
  Array<int> counters(5), data(N, noise);
  count_first_arrivals<<<BLOCKS, THREADS>>>(counters, counters + 1);
  pull_work<<<8, THREADS>>>(counters + 2, data);
  count_new_bits<<<BLOCKS, THREADS>>>((unsigned *)counters.device + 3, counters + 4);
  counters.wanted = {N, 1, BLOCKS + 8, 0xfffff, 20};
  for (int i = 0; i < N; i++) data[i] += i / THREADS;
  counters.verify();
  data.verify();
}

__global__ void under_a_lock(int *lock, int *value) {
  if (threadIdx.x) return;
  while (atomicCAS(lock, 0, 1)) {
  }
  __threadfence();
  *(volatile int *)value += blockIdx.x;
  __threadfence();
  atomicExch(lock, 0);
}

SCENE(a_lock) {
  Array<int> lock(1), value(1);
  under_a_lock<<<BLOCKS, 32>>>(lock, value);
  value[0] = BLOCKS * (BLOCKS - 1) / 2;
  value.verify();
}

__global__ void chain_by_volatile(volatile int *sums) {
  if (blockIdx.x)
    while (!sums[blockIdx.x - 1]) {
    }
  sums[blockIdx.x] = (blockIdx.x ? sums[blockIdx.x - 1] : 0) + 2;
}

__global__ void chain_by_uncached_loads(int *sums) {
  int before = 0;
  while (blockIdx.x && !before)
    asm volatile("ld.global.cg.s32 %0, [%1];" : "=r"(before) : "l"(sums + blockIdx.x - 1));
  __stcg(&sums[blockIdx.x], before + 2);
}

SCENE(each_block_waits_for_the_one_before) {
  Array<int> first(12), second(12);
  chain_by_volatile<<<12, 1>>>(first);
  chain_by_uncached_loads<<<12, 1>>>(second);
  for (int i = 0; i < 12; i++) first[i] = second[i] = 2 * i + 2;
  first.verify();
  second.verify();
}

__global__ void reverse_in_place(int *data) {
  int mirrored = data[gridDim.x * blockDim.x - 1 - INDEX];
  cooperative_groups::this_grid().sync();
  data[INDEX] = mirrored;
}

SCENE(a_grid_wide_barrier) {
  Array<int> data(8 * THREADS, noise);
  scatter_over_devices(data);
  void *arguments[] = {&data.device};
  CHECK(cudaLaunchCooperativeKernel((void *)reverse_in_place, 8, THREADS, arguments));
  std::reverse(data.wanted.begin(), data.wanted.end());
  data.verify();
}

__global__ void count_near_or_far(int *far, int *out, bool use_far) {
  __shared__ int near[4];
  if (threadIdx.x < 4) near[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd((use_far && blockIdx.x % 2 ? far : near) + threadIdx.x % 4, 1);
  __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = near[0];
}

SCENE(a_counter_in_shared_or_global_memory) {
  Array<int> far(4, noise), out(BLOCKS);
  count_near_or_far<<<BLOCKS, THREADS>>>(far, out, true);
  for (int i = 0; i < 4; i++) far[i] += N / 8;
  for (int i = 0; i < BLOCKS; i++) out[i] = i % 2 ? 0 : THREADS / 4;
  far.verify();
  out.verify();
}
