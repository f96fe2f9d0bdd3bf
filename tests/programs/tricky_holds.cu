// Work that cannot end until the host, or work that is issued later, acts. Nothing may hang.
#include "tricky.h"

#include <semaphore.h>
#include <unistd.h>

static cudaStream_t new_stream() {
  cudaStream_t stream;
  alarm(30);
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

struct Gate {
  sem_t opened;

  explicit Gate(cudaStream_t stream) {
    sem_init(&opened, 0, 0);
    CHECK(cudaLaunchHostFunc(
        stream, [](void *gate) { sem_wait((sem_t *)gate); }, &opened));
  }
  void open() {
    sem_post(&opened);
    CHECK(cudaDeviceSynchronize());
  }
};

template <class... Kernels> void load(Kernels... kernels) {
  cudaFuncAttributes attributes;
  (cudaFuncGetAttributes(&attributes, kernels), ...);
  CHECK(cudaDeviceSynchronize());
}

__global__ void gather(const int *from, const int *in, int *out) {
  out[INDEX] = in[from[INDEX]];
}

SCENE(another_stream_replaces_what_held_work_will_read) {
  Array<int> from(N, [](int) { return 0; }), in(N, noise), out, other;
  cudaStream_t held = new_stream(), free = new_stream();
  scatter_over_devices(in);
  load(gather);
  Gate gate(held);
  gather<<<BLOCKS, THREADS, 0, held>>>(from, in, out);
  for (int i = 0; i < N; i++) from[i] = shuffled(i);
  CHECK(cudaMemcpyAsync(from, &from[0], from.bytes(), cudaMemcpyHostToDevice, free));
  add_one<<<BLOCKS, THREADS, 0, free>>>(in);
  gather<<<BLOCKS, THREADS, 0, free>>>(from, in, other);
  CHECK(cudaStreamSynchronize(free));
  gate.open();
  for (int i = 0; i < N; i++) out[i] = other[i] = in[from[i]] + 1;
  out.verify();
  other.verify();
}

SCENE(memory_and_textures_come_and_go_in_a_held_stream) {
  Array<int> source(N);
  cudaStream_t held = new_stream();
  cudaResourceDesc over = {};
  cudaTextureDesc plainly = {};
  cudaTextureObject_t texture;
  over.resType = cudaResourceTypeLinear;
  over.res.linear = {source.device, cudaCreateChannelDesc<int>(), source.bytes()};
  CHECK(cudaCreateTextureObject(&texture, &over, &plainly, nullptr));
  load(add_one);
  Gate gate(held);
  for (int i = 0; i < 50; i++) {
    int *scratch;
    CHECK(cudaMallocAsync(&scratch, (N + 200 * i) * sizeof(int), held));
    CHECK(cudaMemcpyAsync(scratch, source, source.bytes(), cudaMemcpyDeviceToDevice, held));
    add_one<<<BLOCKS, THREADS, 0, held>>>(scratch);
    CHECK(cudaMemcpyAsync(source, scratch, source.bytes(), cudaMemcpyDeviceToDevice, held));
    CHECK(cudaFreeAsync(scratch, held));
  }
  CHECK(cudaDestroyTextureObject(texture));
  gate.open();
  std::fill(source.wanted.begin(), source.wanted.end(), 50);
  source.verify();
}

// needs: cpu
SCENE(many_streams_pass_a_held_one) {
  Array<int> data(N);
  std::vector<cudaStream_t> streams(70);
  for (cudaStream_t &stream : streams)
    add_one<<<1, THREADS, 0, stream = new_stream()>>>(Array<int>());
  load(add_one);
  Gate gate(streams[0]);
  for (size_t i = 1; i < streams.size(); i++) {
    add_one<<<BLOCKS, THREADS, 0, streams[i]>>>(data);
    CHECK(cudaStreamSynchronize(streams[i]));
  }
  gate.open();
  std::fill(data.wanted.begin(), data.wanted.end(), 69);
  data.verify();
}

// Reports that it has begun, and waits to be told what to store.
__global__ void await_order(volatile int *mailbox, int *out) {
  mailbox[1] = 1;
  while (!mailbox[0]) {
  }
  out[INDEX] = mailbox[0];
}

__global__ void give_order(int *mailbox, int *busywork) {
  busywork[INDEX]++;
  if (INDEX == N - 1) mailbox[0] = 7;
}

template <class Order>
void steer_a_running_kernel(cudaStream_t running, Order order, int expected) {
  Array<int> mailbox(2), out(THREADS);
  load(await_order, give_order, add_one);
  await_order<<<1, THREADS, 0, running>>>(mailbox, out);
  add_one<<<1, THREADS, 0, running>>>(out);
  cudaStream_t control = new_stream();
  for (int begun = 0; !begun; CHECK(cudaStreamSynchronize(control)))
    CHECK(cudaMemcpyAsync(&begun, mailbox + 1, sizeof begun, cudaMemcpyDeviceToHost, control));
  order(mailbox, control);
  CHECK(cudaDeviceSynchronize());
  std::fill(out.wanted.begin(), out.wanted.end(), expected + 1);
  out.verify();
}

SCENE(a_fill_stops_a_running_kernel) {
  steer_a_running_kernel(
      new_stream(),
      [](int *mailbox, cudaStream_t control) { CHECK(cudaMemsetAsync(mailbox, 5, 1, control)); },
      5);
}

SCENE(a_kernel_stops_a_running_kernel) {
  Array<int> busywork(N);
  scatter_over_devices(busywork);
  steer_a_running_kernel(
      new_stream(),
      [&](int *mailbox, cudaStream_t control) {
        give_order<<<BLOCKS, THREADS, 0, control>>>(mailbox, busywork);
      },
      7);
}

__global__ void await_host(volatile int *flag) {
  while (!*flag) {
  }
}

SCENE(launches_return_while_a_kernel_waits_for_the_host) {
  Array<int> from(N, shuffled), in(N, noise), indices, out;
  int *flag;
  alarm(30);
  CHECK(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  load(await_host, gather);
  await_host<<<1, 1>>>(flag);
  gather<<<BLOCKS, THREADS>>>(from, from, indices);
  gather<<<BLOCKS, THREADS>>>(indices, in, out);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  for (int i = 0; i < N; i++) out[i] = in[from[from[i]]];
  out.verify();
}
