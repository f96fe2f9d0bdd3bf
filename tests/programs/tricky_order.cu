// Work in several streams, graphs and host memory. The transfers that splitting adds must keep the
// order that the program asked for.
#include "tricky.h"

#include <thread>

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

static void hand_over(cudaStream_t from, cudaStream_t to) {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  CHECK(cudaEventRecord(event, from));
  CHECK(cudaStreamWaitEvent(to, event));
  CHECK(cudaEventDestroy(event));
}

static int *pinned_ints(size_t count = N) {
  int *pinned;
  CHECK(cudaMallocHost(&pinned, count * sizeof(int)));
  return pinned;
}

// Every part reads what another device wrote.
__global__ void mirror(const int *in, int *out) {
  out[INDEX] = in[N - 1 - INDEX] + 1;
}

static void expect_mirror(Array<int> &in, Array<int> &out) {
  for (int i = 0; i < N; i++) out[i] = in[N - 1 - i] + 1;
}

// split: mirror
SCENE(two_readers_of_one_replica) {
  Array<int> in(N, noise), first, second;
  cudaStream_t one = new_stream(), two = new_stream();
  for (int round = 0; round < 4; round++) {
    scatter_over_devices(in);
    CHECK(cudaDeviceSynchronize());
    mirror<<<BLOCKS, THREADS, 0, one>>>(in, first);
    mirror<<<BLOCKS, THREADS, 0, two>>>(in, second);
    CHECK(cudaStreamSynchronize(two));
    expect_mirror(in, second);
    second.verify();
    CHECK(cudaStreamSynchronize(one));
  }
  expect_mirror(in, first);
  first.verify();
}

// split: mirror
SCENE(a_pipeline_that_reuses_its_buffers) {
  const int chunks = 9;
  Array<int> in[2], out[2];
  int *source = pinned_ints(chunks * N), *results = pinned_ints(chunks * N);
  for (int i = 0; i < chunks * N; i++) source[i] = noise(i);
  cudaStream_t streams[] = {new_stream(), new_stream()};
  CHECK(cudaDeviceSynchronize());
  for (int chunk = 0; chunk < chunks; chunk++) {
    int k = chunk % 2;
    CHECK(cudaMemcpyAsync(in[k], source + chunk * N, in[k].bytes(), cudaMemcpyDefault, streams[k]));
    mirror<<<BLOCKS, THREADS, 0, streams[k]>>>(in[k], out[k]);
    CHECK(cudaMemcpyAsync(results + chunk * N, out[k], out[k].bytes(), cudaMemcpyDefault,
                          streams[k]));
  }
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < chunks * N; i++) EXPECT(results[i] == source[i / N * N + N - 1 - i % N] + 1);
}

// split: mirror
SCENE(data_that_goes_by_way_of_the_host) {
  Array<int> a(N, noise), b;
  int *pinned = pinned_ints();
  cudaStream_t one = new_stream(0), two = new_stream(0);
  for (int round = 0; round < 4; round++) {
    mirror<<<BLOCKS, THREADS, 0, one>>>(a, b);
    CHECK(cudaMemcpyAsync(pinned, b, b.bytes(), cudaMemcpyDefault, one));
    hand_over(one, two);
    CHECK(cudaMemcpyAsync(a, pinned + 700, (N - 700) * 4, cudaMemcpyDefault, two));
    CHECK(cudaMemcpyAsync(a + N - 700, pinned, 700 * 4, cudaMemcpyDefault, two));
    hand_over(two, one);
    expect_mirror(a, b);
    for (int i = 0; i < N; i++) a[i] = b[(i + 700) % N];
  }
  a.verify();
}

// split: mirror
SCENE(kernels_that_share_host_memory) {
  Array<int> data(N, noise);
  int *mapped = pinned_ints(), *managed;
  CHECK(cudaMallocManaged(&managed, N * sizeof(int)));
  cudaStream_t stream = new_stream(0);
  for (int round = 0; round < 3; round++) {
    mirror<<<BLOCKS, THREADS, 0, stream>>>(data, mapped);
    mirror<<<BLOCKS, THREADS, 0, stream>>>(mapped, managed);
    CHECK(cudaMemcpyAsync(mapped, managed, N * sizeof(int), cudaMemcpyDefault, stream));
    mirror<<<BLOCKS, THREADS, 0, stream>>>(mapped, managed);
    mirror<<<BLOCKS, THREADS, 0, stream>>>(managed, data);
  }
  for (int i = 0; i < N; i++) data[i] += 12;
  data.verify();
}

__global__ void gather(const int *from, const int *in, int *out) {
  out[INDEX] = in[from[INDEX]];
}

static void reverse_on_host(void *indices) {
  std::reverse((int *)indices, (int *)indices + N);
}

// split: gather
SCENE(indices_that_a_host_function_rewrites) {
  Array<int> from, in(N, noise), out;
  int *pinned = pinned_ints();
  for (int i = 0; i < N; i++) pinned[i] = i;
  cudaStream_t stream = new_stream(0);
  for (int round = 0; round < 4; round++) {
    scatter_over_devices(in);
    CHECK(cudaLaunchHostFunc(stream, reverse_on_host, pinned));
    CHECK(cudaMemcpyAsync(from, pinned, from.bytes(), cudaMemcpyDefault, stream));
    gather<<<BLOCKS, THREADS, 0, stream>>>(from, in, out);
    for (int i = 0; i < N; i++) out[i] = in[round % 2 ? i : N - 1 - i];
    out.verify();
  }
}

// split: gather
SCENE(indices_that_change_between_replays_of_a_graph) {
  Array<int> from, a(N, noise), b;
  int *pinned = pinned_ints();
  cudaStream_t stream = new_stream(0);
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(from, pinned, from.bytes(), cudaMemcpyDefault, stream));
  gather<<<BLOCKS, THREADS, 0, stream>>>(from, a, b);
  mirror<<<BLOCKS, THREADS, 0, stream>>>(b, a);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&replay, graph, 0));
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < N; i++) pinned[i] = (i + 600 * round) % N;
    CHECK(cudaGraphLaunch(replay, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (int i = 0; i < N; i++) b[i] = a[pinned[i]];
    expect_mirror(b, a);
  }
  a.verify();
}

// split: mirror
SCENE(pooled_memory_that_passes_between_streams) {
  Array<int> data[] = {Array<int>(N, noise), Array<int>(N, shuffled)};
  cudaStream_t streams[] = {new_stream(0), new_stream(0)};
  for (int round = 0; round < 8; round++) {
    int *scratch, k = round % 2;
    CHECK(cudaMallocAsync(&scratch, N * sizeof(int), streams[k]));
    mirror<<<BLOCKS, THREADS, 0, streams[k]>>>(data[k], scratch);
    mirror<<<BLOCKS, THREADS, 0, streams[k]>>>(scratch, data[k]);
    CHECK(cudaFreeAsync(scratch, streams[k]));
  }
  for (Array<int> &each : data) {
    for (int i = 0; i < N; i++) each[i] += 8;
    each.verify();
  }
}

// split: mirror
SCENE(an_event_stands_for_every_part) {
  Array<int> in(N, noise);
  int *mapped = pinned_ints();
  cudaEvent_t done;
  CHECK(cudaEventCreate(&done));
  for (int round = 0; round < 4; round++) {
    scatter_over_devices(in);
    mirror<<<BLOCKS, THREADS>>>(in, mapped);
    CHECK(cudaEventRecord(done));
    if (round % 2) CHECK(cudaEventSynchronize(done));
    while (cudaEventQuery(done) == cudaErrorNotReady) std::this_thread::yield();
    for (int i = 0; i < N; i++) EXPECT(mapped[i] == in[N - 1 - i] + 1);
  }
}

__global__ void add_in_class(const int *to, int *data, int own) {
  if (to[INDEX] % 4 == own) data[to[INDEX]] += own + 1;
}

// split: add_in_class
SCENE(host_threads_share_an_array) {
  Array<int> to(N, shuffled), data(N, noise);
  CHECK(cudaDeviceSynchronize());
  std::vector<std::thread> threads;
  for (int own = 0; own < 4; own++)
    threads.emplace_back([&, own] {
      for (int round = 0; round < 5; round++)
        add_in_class<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(to, data, own);
      CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    });
  for (std::thread &thread : threads) thread.join();
  for (int i = 0; i < N; i++) data[i] += 5 * (i % 4 + 1);
  data.verify();
}

__global__ void sample(cudaTextureObject_t texture, int *out) {
  out[INDEX] = tex1Dfetch<int>(texture, N - 1 - INDEX) + 1;
}

// split: sample
SCENE(a_texture_over_memory_that_kernels_write) {
  Array<int> in(N, noise), out;
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {in.device, cudaCreateChannelDesc<int>(), in.bytes()};
  cudaTextureDesc settings = {};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &settings, nullptr));
  for (int round = 0; round < 3; round++) {
    scatter_over_devices(in);
    sample<<<BLOCKS, THREADS>>>(texture, out);
    expect_mirror(in, out);
    out.verify();
  }
}

__constant__ int coefficient;

__global__ void scale(int *data) {
  data[INDEX] = data[INDEX] % 1000 * coefficient;
}

// split: scale
SCENE(a_constant_that_changes_at_every_step) {
  Array<int> data(N, noise), source(N, shuffled);
  scatter_over_devices(source);
  cudaStream_t stream = new_stream(0);
  for (int step = 0; step < 8; step++) {
    int place = shuffled(step);
    CHECK(cudaMemcpyToSymbolAsync(coefficient, step % 2 ? source + place : &source[place], 4, 0,
                                  step % 2 ? cudaMemcpyDeviceToDevice : cudaMemcpyHostToDevice,
                                  stream));
    scale<<<BLOCKS, THREADS, 0, stream>>>(data);
    for (int i = 0; i < N; i++) data[i] = data[i] % 1000 * source[place];
  }
  data.verify();
}

__global__ void add_column_number(int *cells, int width) {
  for (int row = 0; row < 64; row++) cells[row * width + INDEX] += INDEX;
}

// split: add_column_number
SCENE(copies_across_the_grain) {
  Array<int> a(64 * 256, noise), b(64 * 256);
  for (int width : {256, 192, 128}) {
    add_column_number<<<width / 32, 32>>>(a, width);
    for (int i = 0; i < 64 * width; i++) a[i] += i % width;
    CHECK(cudaMemcpy2D(b + 3, 170 * 4, a + 50, 150 * 4, 130 * 4, 90, cudaMemcpyDeviceToDevice));
    for (int row = 0; row < 90; row++) std::copy_n(&a[50 + 150 * row], 130, &b[3 + 170 * row]);
    CHECK(cudaMemcpy(a + 9000, a + 77, 7000 * 4, cudaMemcpyDeviceToDevice));
    std::copy_n(&a[77], 7000, &a[9000]);
    scatter_over_devices(b);
  }
  a.verify();
  b.verify();
}
