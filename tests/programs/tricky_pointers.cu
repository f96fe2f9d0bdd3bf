// Pointers in every disguise. On another device each must be moved exactly where it is an address,
// and nowhere else.
#include "tricky.h"

static void verify_increments(Array<int> &data) {
  for (int i = 0; i < N; i++) data[i] += i;
  data.verify();
}

__global__ void from_base(int *base, long long first) {
  base[first + INDEX] += INDEX;
}

SCENE(a_pointer_far_outside_its_array) {
  Array<int> before(N, noise), data(N, noise), after(N, noise);
  for (long long first : {1ll, 1000ll, -5000ll, 1ll << 18, 1ll << 19, -(1ll << 20), 1ll << 33}) {
    scatter_over_devices(data);
    from_base<<<BLOCKS, THREADS>>>(data - first, first);
    verify_increments(data);
  }
  before.verify();
  after.verify();
}

SCENE(one_array_reached_from_another) {
  Array<int> first(N, noise), second(N, noise);
  scatter_over_devices(second);
  from_base<<<BLOCKS, THREADS>>>(first, second.device - first.device);
  verify_increments(second);
  first.verify();
}

__global__ void from_loaded_base(int *base, const long long *first) {
  base[first[blockIdx.x] + threadIdx.x] += INDEX;
}

SCENE(one_array_reached_from_another_by_loaded_offsets) {
  Array<int> first(N, noise), second(N, noise);
  Array<long long> offsets(BLOCKS, [&](int i) { return second + i * THREADS - first.device; });
  scatter_over_devices(second);
  from_loaded_base<<<BLOCKS, THREADS>>>(first, offsets);
  verify_increments(second);
  first.verify();
}

__global__ void from_the_end(int *end) {
  end[INDEX - N] += INDEX;
}

// split: from_the_end
SCENE(the_end_of_an_array_that_fills_its_pages) {
  const int count = 1 << 19;
  Array<int> data(count), next(count);
  from_the_end<<<BLOCKS, THREADS>>>(data + count);
  for (int i = 0; i < N; i++) data[count - N + i] = i;
  data.verify();
  next.verify();
}

__global__ void as_integer(unsigned long long address) {
  ((int *)address)[INDEX] += INDEX;
}

// split: as_integer
SCENE(an_address_passed_as_an_integer) {
  Array<int> data(N, noise);
  as_integer<<<BLOCKS, THREADS>>>((uintptr_t)data.device);
  verify_increments(data);
}

__global__ void in_halves(unsigned high, char, unsigned low) {
  ((int *)((unsigned long long)high << 32 | low))[INDEX] += INDEX;
}

__global__ void masked(unsigned long long hidden, unsigned long long key) {
  ((int *)(hidden ^ key))[INDEX] += INDEX;
}

__global__ void tagged(unsigned long long word) {
  ((int *)(word << 16 >> 16 & ~3ull))[INDEX] += INDEX * (word & 3) * (word >> 60);
}

__global__ void as_real(double bits) {
  ((int *)__double_as_longlong(bits))[INDEX] += INDEX;
}

struct __attribute__((packed)) Packed {
  char tag;
  int *data;
};

__global__ void unaligned(Packed packed) {
  packed.data[INDEX] += INDEX;
}

SCENE(addresses_in_disguise) {
  Array<int> data(N, noise);
  uintptr_t address = (uintptr_t)data.device;
  double bits;
  memcpy(&bits, &address, sizeof bits);
  for (int disguise = 0; disguise < 5; disguise++) {
    scatter_over_devices(data);
    if (disguise == 0) in_halves<<<BLOCKS, THREADS>>>(address >> 32, 0, address);
    if (disguise == 1) masked<<<BLOCKS, THREADS>>>(address ^ 0x1000, 0x1000);
    if (disguise == 2) tagged<<<BLOCKS, THREADS>>>(address | 1 | 1ull << 60);
    if (disguise == 3) as_real<<<BLOCKS, THREADS>>>(bits);
    if (disguise == 4) unaligned<<<BLOCKS, THREADS>>>({1, data});
    verify_increments(data);
  }
}

__global__ void store_value(unsigned long long *out, unsigned long long value) {
  out[INDEX] = value + INDEX;
}

// split: store_value
SCENE(a_number_that_looks_like_an_address) {
  Array<unsigned long long> out;
  store_value<<<BLOCKS, THREADS>>>(out, (uintptr_t)out.device);
  for (int i = 0; i < N; i++) out[i] = (uintptr_t)out.device + i;
  out.verify();
}

__global__ void hash_address(unsigned *out) {
  out[INDEX] = (uintptr_t)(out + INDEX) % 1000003;
}

__global__ void high_half_of_address(unsigned *out) {
  out[INDEX] = (uintptr_t)out >> 32;
}

__global__ void address_as_real(double *out) {
  out[INDEX] = (uintptr_t)(out + INDEX);
}

__global__ void branch_on_address(unsigned *out, unsigned long long limit) {
  if ((uintptr_t)(out + INDEX) / 8 < limit) out[INDEX] = 1;
}

SCENE(the_bits_of_an_address_as_data) {
  Array<unsigned> hashes, halves, below;
  Array<double> reals;
  hash_address<<<BLOCKS, THREADS>>>(hashes);
  high_half_of_address<<<BLOCKS, THREADS>>>(halves);
  address_as_real<<<BLOCKS, THREADS>>>(reals);
  branch_on_address<<<BLOCKS, THREADS>>>(below, (uintptr_t)(below + 1500) / 8);
  for (int i = 0; i < N; i++) {
    hashes[i] = (uintptr_t)(hashes + i) % 1000003;
    halves[i] = (uintptr_t)halves.device >> 32;
    reals[i] = (uintptr_t)(reals + i);
    below[i] = i < 1500;
  }
  hashes.verify();
  halves.verify();
  reals.verify();
  below.verify();
}

__global__ void round_up(char *space) {
  ((int *)(((uintptr_t)space + 255) & ~uintptr_t(255)))[INDEX] = INDEX;
}

__global__ void by_alignment(int *data) {
  data[INDEX] = (uintptr_t)(data + INDEX) % 16 ? 1 : 2;
}

// split: round_up by_alignment
SCENE(alignment_is_the_same_everywhere) {
  Array<int> space(N + 64), data(N + 1);
  round_up<<<BLOCKS, THREADS>>>((char *)space.device + 3);
  by_alignment<<<BLOCKS, THREADS>>>(data + 1);
  for (int i = 0; i < N; i++) space[64 + i] = i, data[i + 1] = (i + 1) % 4 ? 1 : 2;
  space.verify();
  data.verify();
}

__global__ void compare(int *out, const int *a, const int *b, const int *marker) {
  out[INDEX] = (a == b) + 2 * (a < b) + 4 * (out + INDEX == marker) + 8 * int(b - a);
}

// split: compare
SCENE(pointers_that_are_only_compared) {
  Array<int> out, other;
  for (int *b : {other.device, other + 9, out + 1}) {
    compare<<<BLOCKS, THREADS>>>(out, other, b, out + 1700);
    for (int i = 0; i < N; i++)
      out[i] = (other == b) + 2 * (other < b) + 4 * (i == 1700) + 8u * int(b - other);
    out.verify();
  }
}

__global__ void distance_to(long long *out, const char *elsewhere) {
  out[INDEX] = (char *)(out + INDEX) - elsewhere + (elsewhere ? *elsewhere : 0);
}

__device__ int module_array[N];

SCENE(distances_between_kinds_of_memory) {
  Array<long long> out;
  char *pinned, *variable;
  CHECK(cudaMallocHost(&pinned, 1));
  CHECK(cudaGetSymbolAddress((void **)&variable, module_array));
  *pinned = 0;
  for (char *elsewhere : {pinned, variable, (char *)nullptr}) {
    distance_to<<<BLOCKS, THREADS>>>(out, elsewhere);
    for (int i = 0; i < N; i++) out[i] = (uintptr_t)(out + i) - (uintptr_t)elsewhere;
    out.verify();
  }
}

struct Planes {
  int *plane[4];
};

__global__ void pick_plane(Planes planes) {
  planes.plane[blockIdx.y][INDEX] += INDEX;
}

__device__ __noinline__ void add_in_plane(const Planes &planes, int plane, int i) {
  planes.plane[plane][i] += i;
}

__global__ void pick_plane_in_call(const __grid_constant__ Planes planes) {
  add_in_plane(planes, blockIdx.y, INDEX);
}

__global__ void pick_from_local(int *a, int *b, int *c, int *d, const int *order) {
  int *planes[] = {a, b, c, d};
  planes[order[blockIdx.y]][INDEX] += INDEX;
}

// split: pick_plane pick_plane_in_call pick_from_local
SCENE(arguments_picked_by_an_index) {
  Array<int> arrays[4], order(4, [](int i) { return 3 - i; });
  Planes planes = {{arrays[0], arrays[1], arrays[2], arrays[3]}};
  dim3 grid(BLOCKS, 4);
  for (int way = 0; way < 3; way++) {
    if (way == 0) pick_plane<<<grid, THREADS>>>(planes);
    if (way == 1) pick_plane_in_call<<<grid, THREADS>>>(planes);
    if (way == 2)
      pick_from_local<<<grid, THREADS>>>(arrays[0], arrays[1], arrays[2], arrays[3], order);
    for (Array<int> &array : arrays) verify_increments(array);
  }
}

__global__ void through_shared(int *data) {
  __shared__ int *row;
  if (threadIdx.x == 0) row = data + blockIdx.x * blockDim.x;
  __syncthreads();
  row[threadIdx.x] += INDEX;
}

__global__ void through_shuffle(int *data) {
  ((int *)__shfl_sync(~0u, (uintptr_t)(data + INDEX), 0))[threadIdx.x % 32] += INDEX;
}

SCENE(pointers_handed_between_threads) {
  Array<int> data(N, noise);
  through_shared<<<BLOCKS, THREADS>>>(data);
  verify_increments(data);
  through_shuffle<<<BLOCKS, THREADS>>>(data);
  verify_increments(data);
}

__global__ void swap_in_loop(int *a, int *b, int steps) {
  for (int step = 0; step < steps; step++) {
    b[INDEX] = a[INDEX] + 1;
    int *kept = a;
    a = b;
    b = kept;
  }
}

// split: swap_in_loop
SCENE(pointers_swapped_in_a_loop) {
  Array<int> a(N, noise), b;
  swap_in_loop<<<BLOCKS, THREADS>>>(a, b, 7);
  for (int i = 0; i < N; i++) b[i] = a[i] + 7, a[i] += 6;
  a.verify();
  b.verify();
}

__global__ void through_table(int *const *rows) {
  if (rows[blockIdx.x]) rows[blockIdx.x][threadIdx.x] += INDEX;
}

// split: through_table
SCENE(a_table_that_is_rewritten) {
  Array<int> first(N, noise), second(N, noise);
  Array<int *> rows(BLOCKS), other(BLOCKS, [&](int i) { return second + (31 - i) * THREADS; });
  through_table<<<BLOCKS, THREADS>>>(rows);
  for (int i = 0; i < BLOCKS; i++) rows[i] = i % 5 ? first + i * THREADS : nullptr;
  rows.upload();
  through_table<<<BLOCKS, THREADS>>>(rows);
  CHECK(cudaMemcpy(rows, other, rows.bytes(), cudaMemcpyDeviceToDevice));
  through_table<<<BLOCKS, THREADS>>>(rows);
  for (int i = 0; i < N; i++) {
    if (i / THREADS % 5) first[i] += i;
    second[(31 - i / THREADS) * THREADS + i % THREADS] += i;
  }
  first.verify();
  second.verify();
}

// split: through_table
// moved: 60000
SCENE(a_table_of_separate_rows_moves_them_once) {
  std::vector<Array<int>> rows;
  for (int i = 0; i < BLOCKS; i++) rows.emplace_back(256, noise);
  Array<int *> table(BLOCKS, [&](int i) { return rows[i].device; });
  for (int step = 0; step < 20; step++) through_table<<<BLOCKS, 256>>>(table);
  for (int i = 0; i < BLOCKS * 256; i++) rows[i / 256][i % 256] += 20 * i;
  for (Array<int> &row : rows) row.verify();
}

SCENE(a_table_into_every_kind_of_memory) {
  Array<int> data(N);
  int *pinned, *managed, *variable, got[N];
  CHECK(cudaMallocHost(&pinned, sizeof got));
  CHECK(cudaMallocManaged(&managed, sizeof got));
  CHECK(cudaGetSymbolAddress((void **)&variable, module_array));
  memset(pinned, 0, sizeof got);
  memset(managed, 0, sizeof got);
  from_base<<<BLOCKS, THREADS>>>(variable, 0);
  int *kinds[] = {data, pinned, managed, variable};
  through_table<<<BLOCKS, THREADS>>>(
      Array<int *>(BLOCKS, [&](int i) { return kinds[i % 4] + i * THREADS; }));
  CHECK(cudaMemcpyFromSymbol(got, module_array, sizeof got));
  for (int i = 0; i < N; i++) {
    int kind = i / THREADS % 4;
    data[i] = kind == 0 ? i : 0;
    EXPECT(pinned[i] == i * (kind == 1) && managed[i] == i * (kind == 2));
    EXPECT(got[i] == i + i * (kind == 3));
  }
  data.verify();
}

__device__ int *module_pointer = module_array;

__global__ void through_module_pointer() {
  module_pointer[INDEX] += INDEX;
}

__global__ void point_at_module(int **rows) {
  rows[blockIdx.x] = module_array + blockIdx.x * THREADS;
}

__global__ void read_module(int *out, const int *same) {
  out[INDEX] = module_array[N - 1 - INDEX] + (same == module_array);
}

SCENE(addresses_of_module_variables) {
  Array<int> out;
  Array<int *> rows(BLOCKS);
  int *variable;
  CHECK(cudaGetSymbolAddress((void **)&variable, module_array));
  through_module_pointer<<<BLOCKS, THREADS>>>();
  point_at_module<<<BLOCKS, 1>>>(rows);
  through_table<<<BLOCKS, THREADS>>>(rows);
  read_module<<<BLOCKS, THREADS>>>(out, variable);
  for (int i = 0; i < N; i++) out[i] = 2 * (N - 1 - i) + 1;
  for (int i = 0; i < BLOCKS; i++) rows[i] = variable + i * THREADS;
  out.verify();
  rows.verify();
}

struct Node {
  Node *next;
  long long value;
};

__global__ void link_nodes(Node *nodes) {
  nodes[INDEX] = {INDEX % 8 == 7 ? nullptr : &nodes[(INDEX + 257) % N], INDEX};
}

__global__ void walk_list(const Node *nodes, const Node *stop, long long *sums) {
  long long sum = 0;
  for (const Node *at = &nodes[INDEX]; at && at != stop; at = at->next) sum += at->value;
  sums[INDEX] = sum;
}

// split: link_nodes
SCENE(linked_lists) {
  Array<Node> nodes;
  Array<long long> sums;
  link_nodes<<<BLOCKS, THREADS>>>(nodes);
  walk_list<<<BLOCKS, THREADS>>>(nodes, nodes + 1500, sums);
  for (int i = 0; i < N; i++) {
    nodes[i] = {i % 8 == 7 ? nullptr : nodes + (i + 257) % N, i};
    for (int at = i; at != 1500; at = (at + 257) % N) {
      sums[i] += at;
      if (at % 8 == 7) break;
    }
  }
  nodes.verify();
  sums.verify();
}

__global__ void index_of(int *const *pointers, int *base) {
  *pointers[INDEX] = pointers[INDEX] - base;
}

__global__ void advance(int **cursors) {
  *cursors[INDEX]++ = INDEX;
}

// split: index_of
SCENE(loaded_pointers_in_arithmetic) {
  Array<int> data(3 * N);
  Array<int *> pointers(N, [&](int i) { return data + 3 * shuffled(i); });
  advance<<<BLOCKS, THREADS>>>(pointers);
  advance<<<BLOCKS, THREADS>>>(pointers);
  index_of<<<BLOCKS, THREADS>>>(pointers, data);
  for (int i = 0; i < N; i++) {
    int at = 3 * shuffled(i);
    data[at] = data[at + 1] = i;
    data[at + 2] = at + 2;
    pointers[i] += 2;
  }
  data.verify();
  pointers.verify();
}

__global__ void repoint_then_use(int **rows, int *target) {
  if (threadIdx.x == 0) rows[blockIdx.x] = target + blockIdx.x * blockDim.x;
  __syncthreads();
  rows[blockIdx.x][threadIdx.x] += INDEX;
}

SCENE(a_table_rewritten_by_the_kernel_that_uses_it) {
  Array<int> first(N, noise), second(N, noise);
  Array<int *> rows(BLOCKS, [&](int i) { return first + i * THREADS; });
  scatter_over_devices(second);
  repoint_then_use<<<BLOCKS, THREADS>>>(rows, second);
  verify_increments(second);
  first.verify();
}

struct View {
  int *data;
  long long count;
};

__global__ void use_and_keep(View view, View *kept) {
  view.data[INDEX] += INDEX;
  kept[INDEX] = view;
}

// split: use_and_keep
SCENE(an_argument_that_is_both_used_and_stored) {
  Array<int> data(N, noise);
  Array<View> kept;
  use_and_keep<<<BLOCKS, THREADS>>>({data, N}, kept);
  for (int i = 0; i < N; i++) kept[i] = {data, N};
  verify_increments(data);
  kept.verify();
}

__global__ void record_by_atomic(int *data, unsigned long long *highest) {
  data[INDEX] += INDEX;
  atomicMax(highest, (uintptr_t)(data + INDEX));
}

SCENE(an_address_as_the_operand_of_an_atomic) {
  Array<int> data(N, noise);
  Array<unsigned long long> highest(1);
  record_by_atomic<<<BLOCKS, THREADS>>>(data, highest);
  highest[0] = (uintptr_t)(data + N - 1);
  highest.verify();
  verify_increments(data);
}

struct Shape {
  __device__ virtual void paint(int *data, int i) const = 0;
};

struct Ramp : Shape {
  __device__ void paint(int *data, int i) const override {
    data[N - 1 - i] += N - 1 - i;
  }
};

__global__ void make_shapes(Shape **shapes) {
  shapes[blockIdx.x] = new Ramp;
}

__global__ void paint_shapes(Shape *const *shapes, int *data) {
  shapes[blockIdx.x]->paint(data, INDEX);
}

SCENE(objects_on_the_device_heap) {
  Array<int> data(N, noise);
  Array<Shape *> shapes(BLOCKS);
  make_shapes<<<BLOCKS, 1>>>(shapes);
  scatter_over_devices(data);
  paint_shapes<<<BLOCKS, THREADS>>>(shapes, data);
  scatter_over_devices(data);
  verify_increments(data);
}

__global__ void sum_chain(Node *const *heads, long long *sums) {
  for (const Node *at = heads[INDEX]; at; at = at->next) sums[INDEX] += at->value;
}

SCENE(lists_that_grow_into_new_allocations) {
  Array<Node> last;
  Array<Node *> heads(N, [&](int i) { return last + i; });
  Array<long long> sums;
  for (int length = 1; length < 5; length++) {
    sum_chain<<<BLOCKS, THREADS>>>(heads, sums);
    for (int i = 0; i < N; i++) sums[i] += length - 1;
    Array<Node> added(N, [](int) { return Node{nullptr, 1}; });
    for (int i = 0; i < N; i++) last[i].next = added + shuffled(i);
    last.upload();
    last = added;
  }
  sums.verify();
}

__global__ void from_loaded_index(int *base, const int *place) {
  base[place[INDEX]] += INDEX;
}

// As a solver does that numbers its own rows from where they start in a larger matrix.
SCENE(a_shifted_pointer_with_loaded_indices) {
  Array<int> before(N, noise), data(N, noise), after(N, noise);
  for (int first : {100, 1500, 3000, 5000, -4000, 100000}) {
    scatter_over_devices(data);
    from_loaded_index<<<BLOCKS, THREADS>>>(data - first,
                                           Array<int>(N, [&](int i) { return first + i; }));
    verify_increments(data);
  }
  before.verify();
  after.verify();
}

__global__ void through_shifted_rows(int *const *rows, int first) {
  rows[blockIdx.x][first + int(threadIdx.x)] += INDEX;
}

SCENE(a_table_of_shifted_pointers) {
  Array<int> before(N, noise), data(N, noise), after(N, noise);
  for (int first : {1, 1500, 3000, 4096, -4096, 100000}) {
    scatter_over_devices(data);
    through_shifted_rows<<<BLOCKS, THREADS>>>(
        Array<int *>(BLOCKS, [&](int i) { return data + i * THREADS - first; }), first);
    verify_increments(data);
  }
  before.verify();
  after.verify();
}

SCENE(small_arrays_reached_from_one_another) {
  Array<int> first(4 * THREADS), second(4 * THREADS);
  Array<long long> offsets(
      4, [&](int i) { return (i % 2 ? second.device - first.device : 0) + i * THREADS; });
  scatter_over_devices(second);
  from_loaded_base<<<4, THREADS>>>(first, offsets);
  for (int i = 0; i < 4 * THREADS; i++) (i / THREADS % 2 ? second : first)[i] += i;
  first.verify();
  second.verify();
}

__device__ int neighbour_array[N];

SCENE(pointers_just_outside_other_kinds_of_memory) {
  int *kinds[4], got[N];
  CHECK(cudaGetSymbolAddress((void **)&kinds[0], module_array));
  CHECK(cudaGetSymbolAddress((void **)&kinds[1], neighbour_array));
  CHECK(cudaMallocManaged(&kinds[2], sizeof got));
  CHECK(cudaMallocHost(&kinds[3], sizeof got));
  for (int *data : kinds) {
    CHECK(cudaMemset(data, 0, sizeof got));
    from_base<<<BLOCKS, THREADS>>>(data, 0);
    from_base<<<BLOCKS, THREADS>>>(data - 1, 1);
    from_the_end<<<BLOCKS, THREADS>>>(data + N);
    from_loaded_index<<<BLOCKS, THREADS>>>(data - 1, Array<int>(N, [](int i) { return i + 1; }));
  }
  for (int *data : kinds) {
    CHECK(cudaMemcpy(got, data, sizeof got, cudaMemcpyDefault));
    for (int i = 0; i < N; i++) EXPECT(got[i] == 4 * i);
  }
}

__global__ void note_addresses(int *data, int **table) {
  data[INDEX]++;
  if (INDEX == 0) table[0] = data, table[1] = module_array;
}

__global__ void push_addresses(int *data, int **table, int *count) {
  if (data[INDEX]++ == 1000) table[atomicAdd(count, 1)] = data + INDEX;
}

// Such launches stay whole, and their data is on the last device.
SCENE(whole_launches_away_from_the_first_device) {
  Array<int> data(N, [](int i) { return i == N - 9 ? 997 : 0; }), count(1, [](int) { return 2; });
  Array<int *> table(3);
  int *tail = data + N - 256;
  scatter_over_devices(data);
  note_addresses<<<1, 256>>>(tail, table);
  scatter_over_devices(data);
  push_addresses<<<4, 64>>>(tail, table, count);
  for (int i = N - 256; i < N; i++) data[i] += 2;
  table.wanted = {tail, nullptr, data + N - 9};
  CHECK(cudaGetSymbolAddress((void **)&table[1], module_array));
  table.verify();
  data.verify();
}

__global__ void allocate_row(int **row) {
  *row = (int *)malloc(N * sizeof(int));
  memset(*row, 0, N * sizeof(int));
}

__global__ void copy_backwards(const int *in, int *out) {
  out[INDEX] = in[N - 1 - INDEX];
}

SCENE(heap_memory_passed_back_as_an_argument) {
  Array<int *> row(1);
  Array<int> out;
  allocate_row<<<1, 1>>>(row);
  int *on_heap = row.download()[0];
  from_base<<<BLOCKS, THREADS>>>(on_heap, 0);
  scatter_over_devices(out);
  copy_backwards<<<BLOCKS, THREADS>>>(on_heap, out);
  for (int i = 0; i < N; i++) out[i] = N - 1 - i;
  out.verify();
}

struct Cursor {
  int *at;
  __device__ __noinline__ Cursor moved(int by) const {
    return {at + by};
  }
  __device__ __noinline__ void advance(int by) {
    at += by;
  }
};

__global__ void through_calls(Cursor start) {
  Cursor own = start.moved(blockIdx.x * blockDim.x);
  own.advance(threadIdx.x);
  *own.at += INDEX;
}

__global__ void through_closure(int *data) {
  auto add = [&](int i) __attribute__((noinline)) {
    data[i] += i;
  };
  add(INDEX);
}

__global__ void through_vector(ulonglong2 addresses) {
  ((int *)(blockIdx.x % 2 ? addresses.x : addresses.y))[INDEX] += INDEX;
}

__global__ void through_bytes(Packed packed) {
  int *data;
  memcpy(&data, (char *)&packed + packed.tag, sizeof data);
  data[INDEX] += INDEX;
}

SCENE(pointers_inside_objects) {
  Array<int> data(N, noise);
  for (int way = 0; way < 4; way++) {
    scatter_over_devices(data);
    if (way == 0) through_calls<<<BLOCKS, THREADS>>>({data});
    if (way == 1) through_closure<<<BLOCKS, THREADS>>>(data);
    if (way == 2)
      through_vector<<<BLOCKS, THREADS>>>({(uintptr_t)data.device, (uintptr_t)data.device});
    if (way == 3) through_bytes<<<BLOCKS, THREADS>>>({1, data});
    verify_increments(data);
  }
}

__global__ void through_halves_in_memory(const uint2 *halves) {
  uint2 own = halves[blockIdx.x];
  ((int *)((unsigned long long)own.y << 32 | own.x))[threadIdx.x] += INDEX;
}

__global__ void through_tagged_table(const uintptr_t *rows) {
  ((int *)(rows[blockIdx.x] & ~uintptr_t(3)))[threadIdx.x] += INDEX * (rows[blockIdx.x] & 3);
}

struct Relative {
  long long distance; // from this field to its target
};

__global__ void through_relative(Relative *rows) {
  ((int *)((char *)&rows[blockIdx.x] + rows[blockIdx.x].distance))[threadIdx.x] += INDEX;
}

SCENE(stored_addresses_in_disguise) {
  Array<int> data(N, noise);
  Array<uintptr_t> words(BLOCKS);
  for (int way = 0; way < 3; way++) {
    scatter_over_devices(data);
    for (int i = 0; i < BLOCKS; i++)
      words[i] = (uintptr_t)(data + i * THREADS) + (way == 2 ? -(uintptr_t)(words + i) : way);
    words.upload();
    if (way == 0) through_halves_in_memory<<<BLOCKS, THREADS>>>((uint2 *)words.device);
    if (way == 1) through_tagged_table<<<BLOCKS, THREADS>>>(words);
    if (way == 2) through_relative<<<BLOCKS, THREADS>>>((Relative *)words.device);
    verify_increments(data);
  }
}
