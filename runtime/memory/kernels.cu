// The runtime's own kernels. They are built to PTX, which the driver compiles for any GPU and CPU
// devices interpret.
#include "runtime/base/numbers.h"
#include "runtime/footprint/footprint.h"
#include "runtime/memory/kernels.h"

// CUDA 12 still compiles for GPUs on which a parameter that is indexed has to be copied.
#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

// Calls visit(the unit in place, its index when packed) for this thread's share of a region.
template <class Unit, class Visit> __device__ void each_unit(kernel_region r, Visit visit) {
  uint64_t per_row = r.width / sizeof(Unit), step = uint64_t(gridDim.x) * blockDim.x;
  for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < per_row * r.rows; i += step) {
    uint64_t row = r.rows > 1 ? i / per_row : 0;
    visit(reinterpret_cast<Unit *>(r.address + row * r.pitch)[i - row * per_row], i);
  }
}

template <class Unit> __device__ Unit packed(uint64_t address, uint64_t index) {
  return reinterpret_cast<const Unit *>(address)[index];
}

__device__ bool operator!=(ulonglong2 a, ulonglong2 b) {
  return a.x != b.x || a.y != b.y;
}

template <class Unit> __device__ void keep_changes(const merge_arguments &m) {
  each_unit<Unit>(m.region, [&](Unit &mine, uint64_t i) {
    Unit before = packed<Unit>(m.before, i);
    for (uint64_t other = 0; other < m.count; other++) {
      Unit theirs = packed<Unit>(m.others + other * m.stride, i);
      if (theirs != before) mine = theirs;
    }
  });
}

extern "C" __global__ void merge_changes(merge_arguments m) {
  switch (m.region.unit) {
  case 1: return keep_changes<uint8_t>(m);
  case 2: return keep_changes<uint16_t>(m);
  case 4: return keep_changes<uint32_t>(m);
  case 8: return keep_changes<uint64_t>(m);
  default: return keep_changes<ulonglong2>(m);
  }
}

// Returns how many units this thread has fetched.
template <class Unit> __device__ unsigned fetch_marked(const mark_arguments &m) {
  unsigned fetched = 0;
  each_unit<Unit>(m.region, [&](Unit &mine, uint64_t i) {
    uint64_t unit = m.first_unit + i;
    int last = -1;
    for (int writer = 0; writer < int(m.count); writer++)
      if (packed<uint32_t>(m.marks[writer], unit / 32) >> unit % 32 & 1) last = writer;
    if (last < 0 || last == int(m.own_place)) return;
    mine = packed<Unit>(m.replicas[last], i);
    fetched++;
  });
  return fetched;
}

extern "C" __global__ void merge_marked(const IN_PLACE mark_arguments m) {
  __shared__ unsigned long long of_block;
  if (threadIdx.x == 0) of_block = 0;
  __syncthreads();
  unsigned fetched = m.region.unit == 1   ? fetch_marked<uint8_t>(m)
                     : m.region.unit == 2 ? fetch_marked<uint16_t>(m)
                     : m.region.unit == 4 ? fetch_marked<uint32_t>(m)
                     : m.region.unit == 8 ? fetch_marked<uint64_t>(m)
                                          : fetch_marked<ulonglong2>(m);
  if (!m.moved) return;
  atomicAdd(&of_block, fetched * m.region.unit);
  __syncthreads();
  if (threadIdx.x == 0 && of_block) // the host's link carries only one of these in a microsecond
    atomicAdd(reinterpret_cast<unsigned long long *>(m.moved), of_block);
}

// Turns each other writer's count into the value that its counter starts from.
template <class Unit> __device__ void deal_units(const merge_arguments &m) {
  each_unit<Unit>(m.region, [&](Unit &mine, uint64_t i) {
    for (uint64_t other = 0; other < m.count; other++) {
      Unit &theirs = reinterpret_cast<Unit *>(m.others + other * m.stride)[i], count = theirs;
      theirs = mine;
      mine += count;
    }
  });
}

extern "C" __global__ void deal_counters(merge_arguments m) {
  if (m.region.unit == 4)
    deal_units<uint32_t>(m);
  else
    deal_units<uint64_t>(m);
}

template <class Integer> __device__ Integer reduce(uint32_t op, Integer a, Integer b) {
  switch (op) {
  case REDUCE_ADD: return a + b;
  case REDUCE_MIN: return a < b ? a : b;
  case REDUCE_MAX: return a > b ? a : b;
  case REDUCE_AND: return a & b;
  case REDUCE_OR: return a | b;
  default: return a ^ b;
  }
}

template <class Real> __device__ Real reduce_reals(uint32_t op, Real a, Real b) {
  if (op == REDUCE_ADD) return a + b;
  return (op == REDUCE_MIN ? b < a : b > a) ? b : a;
}

__device__ uint32_t reduce_bits(const merge_arguments &m, uint32_t a, uint32_t b) {
  if (m.type == REDUCE_F32)
    return __float_as_uint(reduce_reals(m.op, __uint_as_float(a), __uint_as_float(b)));
  return m.type == REDUCE_S32 ? reduce<int32_t>(m.op, a, b) : reduce(m.op, a, b);
}

__device__ uint64_t reduce_bits(const merge_arguments &m, uint64_t a, uint64_t b) {
  if (m.type == REDUCE_F64)
    return __double_as_longlong(
        reduce_reals(m.op, __longlong_as_double(a), __longlong_as_double(b)));
  return m.type == REDUCE_S64 ? reduce<int64_t>(m.op, a, b) : reduce(m.op, a, b);
}

// A unit that a part never touched may not be a number at all, so an identity is skipped.
template <class Unit> __device__ void reduce_replicas(const merge_arguments &m) {
  each_unit<Unit>(m.region, [&](Unit &mine, uint64_t i) {
    Unit total = m.identity;
    for (uint64_t place = 0; place <= m.count; place++) {
      uint64_t other = place - (place > m.own_place);
      Unit next = place == m.own_place ? mine : packed<Unit>(m.others + other * m.stride, i);
      if (next != Unit(m.identity))
        total = total == Unit(m.identity) ? next : reduce_bits(m, total, next);
    }
    mine = total;
  });
}

extern "C" __global__ void merge_reductions(merge_arguments m) {
  if (m.region.unit == 4)
    reduce_replicas<uint32_t>(m);
  else
    reduce_replicas<uint64_t>(m);
}

extern "C" __global__ void fill_identity(merge_arguments m) {
  if (m.region.unit == 4)
    each_unit<uint32_t>(m.region, [&](uint32_t &unit, uint64_t) { unit = m.identity; });
  else
    each_unit<uint64_t>(m.region, [&](uint64_t &unit, uint64_t) { unit = m.identity; });
}

template <class Unit> __device__ void subtract_units(const merge_arguments &m) {
  each_unit<Unit>(m.region,
                  [&](Unit &unit, uint64_t i) { unit = packed<Unit>(m.before, i) - m.identity; });
}

// The region gets the units at `before`, less the identity.
extern "C" __global__ void subtract(merge_arguments m) {
  if (m.region.unit == 4)
    subtract_units<uint32_t>(m);
  else
    subtract_units<uint64_t>(m);
}

template <class Unit> __device__ void copy_units(const fused_copy &c) {
  uint32_t per_row = c.width / sizeof(Unit), count = per_row * c.rows;
  for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    uint32_t row = i / per_row, column = i - row * per_row;
    reinterpret_cast<Unit *>(c.to + row * c.to_pitch)[column] =
        reinterpret_cast<const Unit *>(c.from + row * c.from_pitch)[column];
  }
}

extern "C" __global__ void copy_fused(const IN_PLACE copy_arguments all) {
  const fused_copy c = all.copies[blockIdx.y];
  uint64_t edges = c.to | c.from | c.to_pitch | c.from_pitch | c.width;
  if (edges % 16 == 0)
    copy_units<uint4>(c);
  else if (edges % 4 == 0)
    copy_units<uint32_t>(c);
  else
    copy_units<uint8_t>(c);
}

template <class Signed, class Unsigned>
__device__ void widen_bounds(const bounds_arguments &b, long long &least, long long &greatest) {
  each_unit<Unsigned>(b.region, [&](Unsigned unit, uint64_t) {
    long long value = b.is_signed ? (long long)Signed(unit) : (long long)unit;
    if (uint64_t(value - b.first_value) < b.value_count)
      reinterpret_cast<uint8_t *>(b.lines)[uint64_t(value - b.first_value) >> b.shift] = 1;
    if (value || !b.skips_zeros) {
      least = min(least, value);
      greatest = max(greatest, value);
    }
  });
}

extern "C" __global__ void find_bounds(bounds_arguments b) {
  __shared__ long long of_block[2];
  long long least = INT64_MAX, greatest = INT64_MIN;
  if (threadIdx.x == 0) {
    of_block[0] = least;
    of_block[1] = greatest;
  }
  __syncthreads();
  if (b.region.unit == 1)
    widen_bounds<int8_t, uint8_t>(b, least, greatest);
  else if (b.region.unit == 2)
    widen_bounds<int16_t, uint16_t>(b, least, greatest);
  else if (b.region.unit == 4)
    widen_bounds<int32_t, uint32_t>(b, least, greatest);
  else
    widen_bounds<int64_t, uint64_t>(b, least, greatest);
  atomicMin(&of_block[0], least);
  atomicMax(&of_block[1], greatest);
  __syncthreads();
  if (threadIdx.x < 2)
    reinterpret_cast<long long *>(b.results)[2 * blockIdx.x + threadIdx.x] = of_block[threadIdx.x];
}

__device__ uint64_t scrambled(uint64_t bits) {
  bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 29) * 0x94D049BB133111EB;
  return bits ^ bits >> 32;
}

// Linear in the bytes of each aligned word, so it does not matter into which units they are cut.
template <class Unit> __device__ uint64_t digest_units(const digest_arguments &d) {
  uint64_t sum = 0;
  each_unit<Unit>(d.region, [&](Unit &unit, uint64_t) {
    uint64_t place = reinterpret_cast<uint64_t>(&unit) - d.origin;
    sum += (uint64_t(unit) << place % 4 * 8) * (scrambled(place / 4 + 1) | 1);
  });
  return sum;
}

extern "C" __global__ void add_digest(digest_arguments d) {
  __shared__ unsigned long long of_block;
  if (threadIdx.x == 0) of_block = 0;
  __syncthreads();
  atomicAdd(&of_block, d.region.unit == 4 ? digest_units<uint32_t>(d) : digest_units<uint8_t>(d));
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long *>(d.total), of_block);
}

__device__ unsigned long long link_clocks[2 * MAX_DEVICES];

__device__ unsigned long long nanoseconds_now() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Returns when the link will be done with it.
__device__ unsigned long long book(unsigned long long *clock, unsigned long long now,
                                   unsigned long long length) {
  atomicMax(clock, now);
  return atomicAdd(clock, length) + length;
}

// A link carries one transfer at a time in each direction.
extern "C" __global__ void await_links(pace_arguments p) {
  auto *clocks = reinterpret_cast<unsigned long long *>(p.clocks);
  if (threadIdx.x >= p.count) return;
  paced_transfer own = p.transfers[threadIdx.x];
  unsigned long long now = nanoseconds_now();
  unsigned long long end = max(book(&clocks[2 * own.from], now, own.nanoseconds),
                               book(&clocks[2 * own.to + 1], now, own.nanoseconds));
  while (nanoseconds_now() < end) continue;
}
