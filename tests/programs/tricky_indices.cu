// Indices that are not what they seem, or not what they were at the last launch.
#include "tricky.h"

#include <cuda_pipeline.h>

__global__ void gather(const int *from, const int *in, int *out) {
  out[INDEX] = in[from[INDEX]];
}

// Reads through `indices` before and after `change`, which must make them `changed(i)`.
template <class Change, class Changed> void regather(int *indices, Change change, Changed changed) {
  Array<int> in(N, noise), out;
  scatter_over_devices(in);
  gather<<<BLOCKS, THREADS>>>(indices, in, out);
  out.wanted = in.wanted;
  out.verify();
  scatter_over_devices(in);
  change();
  gather<<<BLOCKS, THREADS>>>(indices, in, out);
  for (int i = 0; i < N; i++) out[i] = in[changed(i)];
  out.verify();
}

static int same(int i) {
  return i;
}

static int reversed(int i) {
  return N - 1 - i;
}

// split: gather
SCENE(indices_changed_by_copies_and_fills) {
  Array<int> indices(N, same), other(N, reversed);
  auto after = [&](auto change, auto changed) {
    indices.upload();
    regather(
        indices, [&] { CHECK(change()); }, changed);
  };
  after([&] { return cudaMemcpy(indices + 9, &other[9], 4, cudaMemcpyHostToDevice); },
        [](int i) { return i == 9 ? reversed(i) : i; });
  after([&] { return cudaMemcpy(indices, other, other.bytes(), cudaMemcpyDeviceToDevice); },
        reversed);
  after([&] { return cudaMemset((char *)(indices + N - 1) + 1, 0, 1); },
        [](int i) { return i == N - 1 ? i % 256 : i; });
  after([&] { return cudaMemcpy2D(indices, 400, other, 400, 4, 20, cudaMemcpyDeviceToDevice); },
        [](int i) { return i % 100 || i >= 2000 ? i : reversed(i); });
  after([&] { return cudaMemset2D(indices, 400, 0, 4, 20); },
        [](int i) { return i % 100 || i >= 2000 ? i : 0; });
}

__global__ void reverse_by_stores(int *indices) {
  indices[INDEX] = N - 1 - INDEX;
}

__global__ void reverse_by_atomics(int *indices) {
  atomicAdd(&indices[INDEX], N - 1 - 2 * INDEX);
}

__global__ void reverse_by_exchange(int *indices, int *earlier) {
  earlier[INDEX] = atomicExch(&indices[INDEX], N - 1 - INDEX);
}

__global__ void reverse_through_table(int **indices) {
  (*indices)[shuffled(INDEX)] = N - 1 - shuffled(INDEX);
}

__device__ int reverse_one(int i) {
  return N - 1 - i;
}

__device__ int (*reverser)(int) = reverse_one;

__global__ void reverse_by_indirect_call(int *indices) {
  indices[INDEX] = reverser(INDEX);
}

// split: gather
SCENE(indices_changed_by_kernels) {
  Array<int> indices(N, same), spare;
  Array<int *> table(1, [&](int) { return indices.device; });
  auto after = [&](auto change) {
    indices.upload();
    regather(indices, change, reversed);
  };
  after([&] { reverse_by_stores<<<BLOCKS, THREADS>>>(indices); });
  after([&] { reverse_by_atomics<<<BLOCKS, THREADS>>>(indices); });
  after([&] { reverse_by_exchange<<<BLOCKS, THREADS>>>(indices, spare); });
  after([&] { reverse_through_table<<<BLOCKS, THREADS>>>(table); });
  after([&] { reverse_by_indirect_call<<<BLOCKS, THREADS>>>(indices); });
}

SCENE(indices_that_the_host_changes_directly) {
  int *managed, *mapped;
  CHECK(cudaMallocManaged(&managed, N * sizeof(int)));
  CHECK(cudaHostAlloc(&mapped, N * sizeof(int), cudaHostAllocMapped));
  for (int *indices : {managed, mapped}) {
    for (int i = 0; i < N; i++) indices[i] = i;
    auto change = [&] {
      CHECK(cudaDeviceSynchronize());
      std::reverse(indices, indices + N);
    };
    regather(indices, change, reversed);
  }
}

// split: gather
SCENE(new_indices_where_the_old_ones_were) {
  Array<int> in(N, noise), out;
  for (int round = 0; round < 4; round++) {
    Array<int> indices(N, round % 2 ? reversed : same);
    scatter_over_devices(in);
    gather<<<BLOCKS, THREADS>>>(indices, in, out);
    for (int i = 0; i < N; i++) out[i] = in[indices[i]];
    out.verify();
    CHECK(cudaFree(indices));
  }
}

// split: gather
// moved: 40000
SCENE(a_banded_gather_moves_its_rims) {
  Array<int> from(N, [](int i) { return std::min(N - 1, std::max(0, i + noise(i) % 9 - 4)); });
  Array<int> a(N, noise), b;
  for (int step = 0; step < 40; step++, std::swap(a, b)) {
    gather<<<BLOCKS, THREADS>>>(from, a, b);
    for (int i = 0; i < N; i++) b[i] = a[from[i]];
  }
  a.verify();
}

__global__ void write_then_follow(int *written, const int *read, const int *in, int *out) {
  written[INDEX] = N - 1 - INDEX;
  __syncthreads();
  out[INDEX] = in[read[INDEX ^ 1]];
}

// split: write_then_follow
SCENE(indices_written_by_the_kernel_that_follows_them) {
  Array<int> indices(N, same), in(N, noise), out;
  scatter_over_devices(in);
  write_then_follow<<<BLOCKS, THREADS>>>(indices, indices, in, out);
  for (int i = 0; i < N; i++) out[i] = in[reversed(i ^ 1)];
  out.verify();
}

__global__ void gather_twice(const int *outer, const int *inner, const int *in, int *out) {
  out[INDEX] = in[inner[outer[INDEX]]];
}

// split: gather_twice
SCENE(indices_of_indices) {
  Array<int> outer(N, same), inner(N, same), in(N, noise), out;
  for (Array<int> *changed : {&inner, &outer, &inner}) {
    scatter_over_devices(in);
    gather_twice<<<BLOCKS, THREADS>>>(outer, inner, in, out);
    for (int i = 0; i < N; i++) out[i] = in[inner[outer[i]]];
    out.verify();
    std::rotate(&(*changed)[0], &(*changed)[700], &(*changed)[0] + N);
    changed->upload();
  }
}

template <class T> __global__ void gather_near(const T *offsets, const int *in, int *out) {
  out[INDEX] = in[INDEX + offsets[INDEX]];
}

template <class T> void gather_by_view(Array<int> &bits) {
  Array<int> in(N + 512, noise), out;
  scatter_over_devices(in);
  gather_near<<<BLOCKS, THREADS>>>((T *)bits.device, in + 256, out);
  for (int i = 0; i < N; i++) out[i] = in[256 + i + ((T *)&bits[0])[i]];
  out.verify();
}

// split: gather_near
SCENE(the_same_bytes_as_indices_of_different_types) {
  Array<int> bits(N, [](int i) { return i % 3 ? -100 : 0; });
  gather_by_view<int>(bits);
  gather_by_view<signed char>(bits);
  gather_by_view<unsigned char>(bits);
  gather_by_view<short>(bits);
}

__global__ void gather_pairs(const int2 *from, const int *in, int *out) {
  int2 pair = from[INDEX];
  out[INDEX] = in[pair.x] - (pair.y < 0 ? 0 : in[pair.y]);
}

// split: gather_pairs
SCENE(indices_in_vectors_with_gaps) {
  Array<int2> from(N, [](int i) { return int2{i, i % 4 ? reversed(i) : INT32_MIN}; });
  Array<int> in(N, noise), out;
  scatter_over_devices(in);
  gather_pairs<<<BLOCKS, THREADS>>>(from, in, out);
  for (int i = 0; i < N; i++) out[i] = in[i] - (i % 4 ? in[reversed(i)] : 0);
  out.verify();
}

__constant__ int constant_shift;
__device__ int module_shift;

__global__ void rotate(const int *in, int *out, const int *loaded_shift) {
  out[INDEX] = in[INDEX + constant_shift + module_shift + *loaded_shift];
}

__global__ void raise_module_shift() {
  module_shift += 300;
}

// split: rotate
SCENE(shifts_kept_in_memory) {
  Array<int> in(2 * N, noise), out, loaded(1);
  int in_constant = 0, in_module = 0;
  for (int step = 0; step < 6; step++) {
    scatter_over_devices(in);
    rotate<<<BLOCKS, THREADS>>>(in, out, loaded);
    for (int i = 0; i < N; i++) out[i] = in[i + in_constant + in_module + loaded[0]];
    out.verify();
    if (step % 3 == 0) CHECK(cudaMemcpyToSymbol(constant_shift, &(in_constant += 300), 4));
    if (step % 3 == 1) raise_module_shift<<<1, 1>>>(), in_module += 300;
    if (step % 3 == 2) loaded[0] += 300, loaded.upload();
  }
}

// Each of these reads the element that `reversed` names.
__global__ void by_shared_memory(const int *in, int *out) {
  __shared__ int places[THREADS];
  places[threadIdx.x ^ 63] = N - 1 - (INDEX ^ 63);
  __syncthreads();
  out[INDEX] = in[places[threadIdx.x]];
}

__global__ void by_shuffle(const int *in, int *out) {
  out[INDEX] = in[__shfl_xor_sync(~0u, N - 1 - (INDEX ^ 5), 5)];
}

__global__ void by_wrapping(const int *in, int *out, unsigned minus_one) {
  out[INDEX] = in[(INDEX + 1u) * minus_one + N];
}

__global__ void by_truncating(const int *in, int *out) {
  out[INDEX] = in[(unsigned short)(~INDEX * 32) / 32];
}

__global__ void by_reals(const int *in, int *out, float scale) {
  out[INDEX] = in[int((1 - (INDEX + 0.5f) * scale) * N)];
}

__device__ __noinline__ int count_down(int from, int steps) {
  return steps < 2 ? from - steps : count_down(count_down(from, steps % 2) - steps / 2, steps / 2);
}

__global__ void by_recursion(const int *in, int *out) {
  out[INDEX] = in[count_down(N - 1, INDEX)];
}

__global__ void by_local_array(const int *in, int *out, int pick) {
  int places[8];
  for (int k = 0; k < 8; k++) places[k] = INDEX;
  places[pick] = N - 1 - INDEX;
  out[INDEX] = in[places[(pick * 9) % 8]];
}

__global__ void by_assembly(const int *in, int *out) {
  asm("{ .reg .u32 block, size, i; .reg .u64 at;\n"
      "mov.u32 block, %%ctaid.x; mov.u32 size, %%nctaid.x; sub.u32 block, size, block;\n"
      "mad.lo.u32 i, block, 64, %2; mad.wide.u32 at, i, 4, %1; ld.u32 %0, [at]; }"
      : "=r"(out[INDEX])
      : "l"(in), "r"(~threadIdx.x));
}

__global__ void by_pipeline(const int *in, int *out) {
  __shared__ int4 tile[THREADS / 4];
  if (threadIdx.x < THREADS / 4)
    __pipeline_memcpy_async(&tile[threadIdx.x],
                            (int4 *)(in + N - THREADS * (blockIdx.x + 1)) + threadIdx.x, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[INDEX] = ((int *)tile)[THREADS - 1 - threadIdx.x];
}

__global__ void by_search(const int *in, int *out) {
  int low = 0, high = N - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (middle + INDEX < N - 1)
      low = middle + 1;
    else
      high = middle;
  }
  out[INDEX] = __ldg(&in[low]);
}

__global__ void by_jumping_into_a_loop(const int *in, int *out) {
  int place = N - 1, left = INDEX;
  if (left % 2) goto odd;
  while (left) {
    place--, left--;
  odd:
    place -= (left > 64 ? 65 : 1), left -= (left > 64 ? 65 : 1);
    asm volatile("" : "+r"(left));
  }
  out[INDEX] = in[place];
}

// split: by_shared_memory by_shuffle by_wrapping by_truncating by_reals by_local_array by_search
// split: by_assembly by_pipeline
SCENE(one_index_by_many_roads) {
  Array<int> in(N, noise), out;
  for (int road = 0; road < 11; road++) {
    scatter_over_devices(in);
    switch (road) {
    case 0: by_shared_memory<<<BLOCKS, THREADS>>>(in, out); break;
    case 1: by_shuffle<<<BLOCKS, THREADS>>>(in, out); break;
    case 2: by_wrapping<<<BLOCKS, THREADS>>>(in, out, ~0u); break;
    case 3: by_truncating<<<BLOCKS, THREADS>>>(in, out); break;
    case 4: by_reals<<<BLOCKS, THREADS>>>(in, out, 1.0f / N); break;
    case 5: by_recursion<<<BLOCKS, THREADS>>>(in, out); break;
    case 6: by_local_array<<<BLOCKS, THREADS>>>(in, out, 3); break;
    case 7: by_assembly<<<BLOCKS, THREADS>>>(in, out); break;
    case 8: by_pipeline<<<BLOCKS, THREADS>>>(in, out); break;
    case 9: by_search<<<BLOCKS, THREADS>>>(in, out); break;
    default: by_jumping_into_a_loop<<<BLOCKS, THREADS>>>(in, out);
    }
    for (int i = 0; i < N; i++) out[i] = in[reversed(i)];
    out.verify();
  }
}

__global__ void length_of_run(const int *text, int *lengths) {
  int length = 0;
  while (text[INDEX + length]) length++;
  lengths[INDEX] = length;
}

// split: length_of_run
SCENE(a_loop_that_only_data_ends) {
  Array<int> text(N, [](int i) { return i % 100 == 47 ? -1 : 5; }), lengths;
  scatter_over_devices(text);
  length_of_run<<<BLOCKS, THREADS>>>(text, lengths);
  for (int i = 0; i < N; i++) lengths[i] = (N - 1 - i) % 100;
  lengths.verify();
}

struct Step {
  float scale;
  bool backward;
  short offset;
};

__global__ void by_settings(const int *in, int *out, Step step) {
  int i = int(INDEX * step.scale) + step.offset;
  out[INDEX] = in[step.backward ? N - 1 - i : i];
}

// split: by_settings
SCENE(each_small_argument_changes_the_footprint) {
  Array<int> in(N, noise), out;
  for (Step step :
       {Step{0.25f, false, 0}, {0.25f, true, 0}, {0.25f, true, 900}, {0.5f, true, 900}}) {
    scatter_over_devices(in);
    by_settings<<<BLOCKS, THREADS>>>(in, out, step);
    for (int i = 0; i < N; i++) {
      int place = int(i * step.scale) + step.offset;
      out[i] = in[step.backward ? reversed(place) : place];
    }
    out.verify();
  }
}

__global__ void by_shared_size(const int *in, int *out) {
  unsigned size;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
  out[INDEX] = in[INDEX + size];
}

SCENE(an_index_from_the_launch_itself) {
  Array<int> in(2 * N, noise), out;
  for (int size : {0, 1024}) {
    scatter_over_devices(in);
    by_shared_size<<<BLOCKS, THREADS, size>>>(in, out);
    for (int i = 0; i < N; i++) out[i] = in[i + size];
    out.verify();
  }
}

__device__ __noinline__ int block_rank() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

__global__ void stamp_blocks(int *out) {
  int last = gridDim.x * gridDim.y * gridDim.z - 1;
  out[block_rank()] = out[block_rank()] * 3 + (block_rank() == last) + blockIdx.z;
}

// split: stamp_blocks
SCENE(grids_of_every_shape) {
  Array<int> out(60);
  for (dim3 grid : {dim3(2), dim3(1, 3), dim3(1, 1, 5), dim3(2, 2, 2), dim3(3, 4, 5), dim3(60)}) {
    stamp_blocks<<<grid, 1>>>(out);
    int blocks = grid.x * grid.y * grid.z;
    for (int i = 0; i < blocks; i++) out[i] = out[i] * 3 + (i == blocks - 1) + i / grid.x / grid.y;
  }
  out.verify();
}

__global__ void unless_done(const int *state, const int *in, int *out) {
  if (state[0] || INDEX >= state[1]) return;
  out[INDEX] += in[state[1] - 1 - INDEX];
}

__global__ void count_into(int *counter, int amount) {
  if (INDEX < amount) atomicAdd(counter, 1);
}

// split: unless_done
SCENE(guards_kept_in_memory) {
  Array<int> state(2, [](int i) { return !i; }), in(N, noise), out;
  for (int step = 0; step < 5; step++) {
    scatter_over_devices(in);
    unless_done<<<BLOCKS, THREADS>>>(state, in, out);
    for (int i = 0; i < state[1]; i++) out[i] += in[state[1] - 1 - i];
    CHECK(cudaMemset(state, 0, sizeof(int)));
    count_into<<<BLOCKS, THREADS>>>(state + 1, 400);
    state[1] += 400;
  }
  out.verify();
}

__global__ void expand_frontier(const int *edges, int *levels, int level, bool *changed) {
  if (levels[INDEX] != level) return;
  for (int k = 0; k < 2; k++) {
    int next = edges[2 * INDEX + k];
    if (levels[next] < 0) levels[next] = level + 1, *changed = true;
  }
}

// split: expand_frontier
SCENE(a_search_that_reads_what_other_blocks_write) {
  Array<int> edges(2 * N, [](int i) { return noise(i) % N; });
  Array<int> levels(N, [](int i) { return i ? -1 : 0; });
  Array<char> changed(1, [](int) { return 1; });
  for (int level = 0; changed.download()[0]; level++) {
    CHECK(cudaMemset(changed, 0, 1));
    expand_frontier<<<BLOCKS, THREADS>>>(edges, levels, level, (bool *)changed.device);
    for (int i = 0; i < 2 * N; i++)
      if (levels[i / 2] == level && levels[edges[i]] < 0) levels[edges[i]] = level + 1;
  }
  levels.verify();
}

__global__ void jump_pointers(int *parents, int *changed) {
  int parent = parents[INDEX], grandparent = parents[parent];
  if (parent != grandparent) parents[INDEX] = grandparent, *changed = 1;
}

// Its steps depend on the order of its blocks, though its end does not.
// whole: jump_pointers
SCENE(indices_into_their_own_array) {
  Array<int> parents(N, [](int i) { return i % 700 ? i - 1 : i; }), changed(1, noise);
  while (changed.download()[0]) {
    CHECK(cudaMemset(changed, 0, sizeof(int)));
    jump_pointers<<<BLOCKS, THREADS>>>(parents, changed);
  }
  for (int i = 0; i < N; i++) parents[i] = i / 700 * 700;
  parents.verify();
}
