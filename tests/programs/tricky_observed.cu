// Footprints that only a run can show, and atomics that split although their results are used.
#include "tricky.h"

// Enough for marks and scouts to be worth their while.
constexpr int MANY = 16 * N, MANY_BLOCKS = MANY / THREADS;

static int far_off(int i) {
  return i * 1237 % MANY;
}

__global__ void scatter_some(const int *to, int *out, int round) {
  if (INDEX % 3 == round) out[to[INDEX]] = round ? INDEX : 0;
}

// split: scatter_some
SCENE(marks_leave_what_is_not_written) {
  Array<int> to(MANY, far_off), out(MANY, noise);
  for (int round = 0; round < 3; round++) {
    scatter_some<<<MANY_BLOCKS, THREADS>>>(to, out, round);
    for (int i = round; i < MANY; i += 3) out[to[i]] = round ? i : 0;
    out.verify();
  }
}

__global__ void gather(const int *from, const int *in, int *out) {
  out[INDEX] = in[from[INDEX]];
}

__global__ void redirect(int *from, int at, int to) {
  from[at] = to;
}

__global__ void step_on(int *values) {
  values[INDEX] += INDEX;
}

// Each block has one far index, so that bounds say nothing.
// split: gather
SCENE(a_scout_is_outdated_by_one_new_index) {
  Array<int> from(MANY, [](int i) { return i % THREADS ? i : i / THREADS % 2 * (MANY - 1); });
  Array<int> in(MANY, noise), out(MANY);
  for (int round = 0; round < 6; round++) {
    if (round == 2) redirect<<<1, 1>>>(from, 5, from[5] = MANY / 2 + 999);
    if (round == 4) {
      from[MANY - 7] = MANY / 4 + 333;
      from.upload();
    }
    step_on<<<MANY_BLOCKS, THREADS>>>(in);
    gather<<<MANY_BLOCKS, THREADS>>>(from, in, out);
    for (int i = 0; i < MANY; i++) in[i] += i;
    for (int i = 0; i < MANY; i++) out[i] = in[from[i]];
    out.verify();
  }
}

__global__ void keep_odd(const int *in, int *count, int *kept) {
  if (in[INDEX] % 2) kept[atomicAdd(count, 1)] = in[INDEX];
}

// split: keep_odd
SCENE(appends_follow_what_the_list_holds) {
  Array<int> in(MANY, noise), count(1, [](int) { return 5; }), kept(2 * MANY + 5);
  for (int round = 0; round < 2; round++) {
    keep_odd<<<MANY_BLOCKS, THREADS>>>(in, count, kept);
    for (int value : in.wanted)
      if (value % 2) kept[count[0]++] = value;
  }
  count.verify();
  std::vector<int> found(kept.wanted.size());
  CHECK(cudaMemcpy(found.data(), kept, kept.bytes(), cudaMemcpyDeviceToHost));
  std::sort(found.begin() + 5, found.begin() + count[0]);
  std::sort(kept.wanted.begin() + 5, kept.wanted.begin() + count[0]);
  EXPECT(found == kept.wanted);
}

__global__ void sum_by_swapping(double *sum) {
  unsigned long long *word = (unsigned long long *)sum, seen = *word, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(word, assumed, __double_as_longlong(__longlong_as_double(assumed) + INDEX));
  } while (seen != assumed);
}

// split: sum_by_swapping
SCENE(a_swap_loop_is_a_sum) {
  Array<double> sum(1, [](int) { return 0.5; });
  sum_by_swapping<<<BLOCKS, THREADS>>>(sum);
  sum[0] += N * (N - 1) / 2;
  sum.verify();
}

__global__ void take_turns(int *counters, int *turns, int blocks_to_a_counter) {
  atomicAdd(&turns[INDEX % THREADS + blockIdx.x / blocks_to_a_counter * THREADS],
            atomicExch(&counters[blockIdx.x / blocks_to_a_counter * THREADS + threadIdx.x], 1));
}

SCENE(exchanges_of_one_block_and_of_all) {
  for (int sharing : {1, BLOCKS}) {
    Array<int> counters, turns;
    take_turns<<<BLOCKS, THREADS>>>(counters, turns, sharing);
    for (int i = 0; i < N / sharing; i++) counters[i] = 1, turns[i] = sharing - 1;
    counters.verify();
    turns.verify();
  }
}

// The store may alias the bound, which is therefore loaded on each trip.
__global__ void mark_targets(const int *starts, const int *targets, int *marks) {
  for (int edge = starts[INDEX]; edge < starts[INDEX + 1]; edge++)
    if (!marks[targets[edge]]) marks[targets[edge]] = edge + 1;
}

// split: mark_targets
// moved: 20000
SCENE(a_bound_that_is_loaded_again) {
  Array<int> starts(N + 1, [](int i) { return 16 * i; });
  Array<int> targets(MANY, [](int i) { return i ^ 5; }), marks(MANY);
  mark_targets<<<BLOCKS, THREADS>>>(starts, targets, marks);
  for (int i = 0; i < MANY; i++) marks[targets[i]] = i + 1;
  marks.verify();
}
