// Runs a generated program's kernels in a random sequence, with copies and fills between them, and
// compares the device's buffers with the host's.
//
//   program SEED [steps]     With `steps`, it names each step on stderr and compares after it.
#include "model.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#define CHECK(call) check(call, #call)

namespace {

enum { LAUNCHES_PER_KERNEL = 3, ATTEMPTS = 40, DATA_BUFFERS = 7, DATA_BYTES = 200000 };

std::mt19937_64 generator;
bool stepwise;
cudaStream_t streams[3], current_stream;
cudaEvent_t handover;

void check(cudaError_t status, const char *call) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s: %s\n", call, cudaGetErrorName(status));
  exit(1);
}

size_t below(size_t limit) {
  return generator() % limit;
}

int between(int least, int greatest) {
  return least + int(below(greatest - least + 1));
}

size_t element_size(BufferKind kind) {
  static const size_t SIZES[] = {1, 2, 4, 4, 8, 4, 8, 8};
  return SIZES[kind];
}

// Never a module variable.
size_t random_buffer(BufferKind kind) {
  for (;;) {
    size_t number = below(buffers.size());
    if (buffers[number].kind == kind && buffers[number].device) return number;
  }
}

// Successive steps may use different streams. The legacy stream orders itself.
cudaStream_t next_stream() {
  cudaStream_t next = below(4) ? current_stream : streams[below(3)];
  if (next != current_stream && next && current_stream) {
    CHECK(cudaEventRecord(handover, current_stream));
    CHECK(cudaStreamWaitEvent(next, handover, 0));
  }
  return current_stream = next;
}

struct Stretch {
  size_t offset, size;
};

Stretch whole(size_t number) {
  return {0, buffers[number].bytes.size()};
}

// Kernels mostly use the front of a buffer.
Stretch random_stretch(size_t number) {
  size_t unit = element_size(buffers[number].kind), count = whole(number).size / unit;
  size_t first = below(count) >> below(6);
  return {first * unit, (1 + (below(count - first) >> below(8))) * unit};
}

std::vector<char> as_on_device(size_t number, Stretch stretch) {
  const char *first = &buffers[number].bytes[stretch.offset];
  std::vector<char> bytes(first, first + stretch.size);
  if (buffers[number].kind == TABLE)
    for (size_t i = 0; i < stretch.size / sizeof(void *); i++)
      ((void **)bytes.data())[i] = on_device(((void **)bytes.data())[i]);
  return bytes;
}

void compare(size_t number, Stretch stretch) {
  std::vector<char> got(stretch.size), wanted = as_on_device(number, stretch);
  if (buffers[number].device)
    CHECK(cudaMemcpy(got.data(), buffers[number].device + stretch.offset, stretch.size,
                     cudaMemcpyDeviceToHost));
  else
    CHECK(cudaMemcpyFromSymbol(got.data(), module_symbols[number], stretch.size, stretch.offset));
  if (got == wanted) return;
  size_t at = 0;
  while (got[at] == wanted[at]) at++;
  fprintf(stderr, "byte %zu of buffer %zu is %d, not %d\n", stretch.offset + at, number, got[at],
          wanted[at]);
  exit(1);
}

void compare_all() {
  CHECK(cudaDeviceSynchronize());
  for (size_t number = 0; number < buffers.size(); number++) compare(number, whole(number));
}

// Indices are either anywhere or near a diagonal, and pointers go into one buffer or several.
void randomize(size_t number, Stretch stretch) {
  BufferKind kind = buffers[number].kind;
  size_t unit = element_size(kind), spread = below(3) ? 1 + below(9) : size_t(INDEX_LIMIT);
  size_t slope = 1 + below(12), pointee = random_buffer(DATA);
  long least = kind == INDEX_U32 || below(2) ? 0 : LEAST_INDEX;
  for (size_t at = stretch.offset; at < stretch.offset + stretch.size; at += unit) {
    long index = least + (at / unit * slope / 4 + below(spread)) % INDEX_LIMIT;
    char *element = &buffers[number].bytes[at];
    if (kind == TABLE && spread > 6) pointee = random_buffer(DATA);
    switch (kind) {
    case DATA: *element = char(generator()); break;
    case REAL_32: *(float *)element = float(index); break;
    case REAL_64: *(double *)element = double(index); break;
    case TABLE: *(char **)element = host::address_of(pointee) + 64 * (index - least); break;
    default: memcpy(element, &index, unit);
    }
  }
}

void upload(size_t number, Stretch stretch) {
  if (stepwise) fprintf(stderr, "upload %zu+%zu: %zu\n", number, stretch.offset, stretch.size);
  randomize(number, stretch);
  std::vector<char> bytes = as_on_device(number, stretch);
  if (buffers[number].device)
    CHECK(cudaMemcpyAsync(buffers[number].device + stretch.offset, bytes.data(), stretch.size,
                          cudaMemcpyHostToDevice, next_stream()));
  else
    CHECK(cudaMemcpyToSymbolAsync(module_symbols[number], bytes.data(), stretch.size,
                                  stretch.offset, cudaMemcpyHostToDevice, next_stream()));
}

void fill(size_t number) {
  Buffer &buffer = buffers[number];
  if (!buffer.device || buffer.kind == TABLE) return;
  Stretch stretch = below(5) ? random_stretch(number) : whole(number);
  int value = buffer.kind == DATA ? between(0, 255) : 0;
  if (stepwise) fprintf(stderr, "fill %zu+%zu: %zu\n", number, stretch.offset, stretch.size);
  memset(&buffer.bytes[stretch.offset], value, stretch.size);
  CHECK(cudaMemsetAsync(buffer.device + stretch.offset, value, stretch.size, next_stream()));
}

void copy(size_t to) {
  size_t from = random_buffer(buffers[to].kind);
  if (!buffers[to].device || from == to) return;
  Stretch source = random_stretch(from), target = random_stretch(to);
  size_t size = std::min(source.size, whole(to).size - target.offset);
  if (stepwise)
    fprintf(stderr, "copy %zu+%zu to %zu+%zu: %zu\n", from, source.offset, to, target.offset, size);
  memcpy(&buffers[to].bytes[target.offset], &buffers[from].bytes[source.offset], size);
  CHECK(cudaMemcpyAsync(buffers[to].device + target.offset, buffers[from].device + source.offset,
                        size, cudaMemcpyDeviceToDevice, next_stream()));
}

// A 2-D copy between data buffers, or a 2-D fill if both are the same.
void copy_rows() {
  Buffer &from = buffers[random_buffer(DATA)], &to = buffers[random_buffer(DATA)];
  size_t width = 1 + below(300), rows = 1 + below(100), source = below(9000), target = below(9000);
  size_t source_pitch = width + below(400), target_pitch = width + below(400);
  if (stepwise) fprintf(stderr, "%zu rows of %zu to %zu\n", rows, width, size_t(&to - &buffers[0]));
  for (size_t row = 0; row < rows; row++) {
    char *first = &to.bytes[target + row * target_pitch];
    if (&from == &to)
      memset(first, int(rows), width);
    else
      memcpy(first, &from.bytes[source + row * source_pitch], width);
  }
  if (&from == &to)
    CHECK(cudaMemset2DAsync(to.device + target, target_pitch, rows, width, rows, next_stream()));
  else
    CHECK(cudaMemcpy2DAsync(to.device + target, target_pitch, from.device + source, source_pitch,
                            width, rows, cudaMemcpyDeviceToDevice, next_stream()));
}

void move_some_bytes() {
  size_t number = below(buffers.size());
  switch (below(5)) {
  case 0: upload(number, random_stretch(number)); break;
  case 1: fill(number); break;
  case 2: copy(number); break;
  case 3: copy_rows(); break;
  default: compare(number, random_stretch(number));
  }
  if (stepwise) compare_all();
}

// The largest size, often a power of two, comes up most.
dim3 random_size(dim3 largest, unsigned least) {
  auto along = [least](unsigned most) {
    return most == 1 || !below(least + 1) ? most : unsigned(between(least, most));
  };
  return {along(largest.x), along(largest.y), along(largest.z)};
}

Launch random_launch(const Kernel &kernel) {
  static const dim3 BLOCKS[] = {{128}, {16, 8}, {8, 4, 4}}, GRIDS[] = {{20}, {6, 6}, {4, 4, 4}};
  Launch launch = {};
  launch.block = random_size(BLOCKS[kernel.dimensions - 1], 1);
  launch.grid = random_size(GRIDS[kernel.dimensions - 1], 2);
  int threads = launch.grid.x * launch.grid.y * launch.grid.z * launch.block.x * launch.block.y *
                launch.block.z;
  launch.n = below(2) ? between((threads + 1) / 2, threads) : between(1, 9000) / between(1, 9) + 1;
  launch.n = std::min(launch.n, 9000);
  launch.width = below(3) ? between(1, 200) : 1 << below(8);
  launch.few = between(1, 8);
  launch.shift = between(-40, 40);
  launch.salt = unsigned(generator());
  for (Kernel::Pointer wanted : kernel.pointers) {
    size_t number = random_buffer(wanted.kind), count = whole(number).size / wanted.element_size;
    size_t first = below(3) ? below(count / 2) >> below(8) : 0;
    launch.pointers.push_back(host::address_of(number) + first * wanted.element_size);
  }
  return launch;
}

void describe(const Kernel &kernel, const Launch &with) {
  fprintf(stderr, "%s<<<{%u, %u, %u}, {%u, %u, %u}>>>(", kernel.name, with.grid.x, with.grid.y,
          with.grid.z, with.block.x, with.block.y, with.block.z);
  for (void *pointer : with.pointers)
    fprintf(stderr, "buffer %zu + %zu bytes, ", host::buffer_of(pointer), host::offset_of(pointer));
  fprintf(stderr, "%d, %d, %d, %d, %u)\n", with.n, with.width, with.few, with.shift, with.salt);
}

bool try_launch(const Kernel &kernel, Launch launch) {
  if (!run_on_host(kernel, launch)) return false;
  if (stepwise) describe(kernel, launch);
  for (void *&pointer : launch.pointers) pointer = on_device(pointer);
  launch.stream = next_stream();
  kernel.launch(launch);
  CHECK(cudaGetLastError());
  if (stepwise) compare_all();
  return true;
}

// Often the same launch comes again, or nearly the same, as it does in a time loop.
size_t launch_somehow(const Kernel &kernel) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    Launch launch = random_launch(kernel);
    if (!try_launch(kernel, launch)) continue;
    size_t launches = 1;
    for (; below(5) < 2; launches += try_launch(kernel, launch)) {
      while (below(2)) move_some_bytes();
      Launch other = random_launch(kernel);
      size_t changed = below(launch.pointers.size() + 6);
      if (changed < launch.pointers.size()) launch.pointers[changed] = other.pointers[changed];
      if (!below(6)) launch.few = other.few;
      if (!below(6)) launch.n = other.n;
      launch.salt = other.salt;
    }
    return launches;
  }
  return 0;
}

void add_buffer(BufferKind kind, size_t count) {
  buffers.push_back({kind, std::vector<char>(count * element_size(kind)), nullptr});
  if (buffers.size() > CONSTANT_INDEX + 1)
    CHECK(cudaMalloc((void **)&buffers.back().device, buffers.back().bytes.size()));
}

void set_up() {
  CHECK(cudaStreamCreate(&streams[1]));
  CHECK(cudaStreamCreate(&streams[2]));
  CHECK(cudaEventCreate(&handover));
  add_buffer(DATA, MODULE_DATA_COUNT * sizeof(unsigned));
  add_buffer(INDEX_S32, CONSTANT_INDEX_COUNT);
  for (int i = 0; i < DATA_BUFFERS; i++) add_buffer(DATA, DATA_BYTES + below(5000));
  for (BufferKind kind : {INDEX_S16, INDEX_S32, INDEX_S32, INDEX_U32, INDEX_S64, REAL_32, REAL_64})
    add_buffer(kind, 12000 + below(100));
  for (int i = 0; i < 2; i++) add_buffer(TABLE, 600);
  for (size_t number = 0; number < buffers.size(); number++) upload(number, whole(number));
}

} // namespace

int main(int count, char **arguments) {
  generator.seed(count > 1 ? strtoull(arguments[1], nullptr, 10) : 0);
  stepwise = count > 2;
  set_up();
  size_t launches = 0;
  for (int round = 0; round < LAUNCHES_PER_KERNEL; round++) {
    for (const Kernel &kernel : kernels) {
      launches += launch_somehow(kernel);
      while (!below(3)) move_some_bytes();
      if (!below(12)) compare_all();
    }
  }
  compare_all();
  printf("%zu launches agree with the host\n", launches);
}
