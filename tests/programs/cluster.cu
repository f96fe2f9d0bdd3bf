// What the cluster's tests run. Usage: cluster SCENE [NUMBER...]
// A scene checks its own results against the host's, and prints its name if they are right.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define CHECK(call) REQUIRE((call) == cudaSuccess)

constexpr int THREADS = 64, COUNT = 1 << 15, BLOCKS = COUNT / THREADS;
constexpr size_t BYTES = COUNT * sizeof(int);

__constant__ int factor;
__device__ int offsets[4] = {5, 6, 7, 8};
__device__ unsigned total;

static __device__ int thread_number() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

__global__ void number(int *values, int first) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = first + i;
}

__global__ void reverse(const int *from, int *to, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[count - 1 - i] + 1;
}

__global__ void relax(const unsigned *from, unsigned *to, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y > 0 && y < height - 1)
    to[y * width + x] = from[(y - 1) * width + x] + 3 * from[(y + 1) * width + x];
}

__global__ void use_variables(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = factor * i + offsets[i % 4];
  atomicAdd(&total, 1u);
}

__global__ void follow_pointer(int *const *where) {
  int i = thread_number();
  (*where)[i] = 2 * i + offsets[i % 4];
}

__global__ void sample(cudaTextureObject_t texture, int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = tex2D<int>(texture, threadIdx.x, blockIdx.x) + 1;
}

__global__ void fail_in_last_block(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (blockIdx.x == gridDim.x - 1) __trap();
  values[i] = i;
}

template <typename T> static T *allocate(size_t count) {
  T *array;
  CHECK(cudaMalloc(&array, count * sizeof(T)));
  return array;
}

template <typename Expected> static void require_values(const int *values, Expected expected) {
  std::vector<int> got(COUNT);
  CHECK(cudaMemcpy(got.data(), values, BYTES, cudaMemcpyDefault));
  for (int i = 0; i < COUNT; i++) REQUIRE(got[i] == expected(i));
}

static void count_and_check(int first) {
  int *values = allocate<int>(COUNT);
  number<<<BLOCKS, THREADS>>>(values, first);
  require_values(values, [=](int i) { return first + i; });
  CHECK(cudaFree(values));
}

static struct Bookends {
  bool wanted = getenv("BOOKENDS");
  Bookends() {
    if (wanted) count_and_check(1), puts("before main");
  }
  ~Bookends() {
    if (wanted) count_and_check(2), puts("after main");
  }
} bookends;

static void stencil(int height, int steps) {
  const int width = 256;
  const size_t count = (size_t)width * height;
  std::vector<unsigned> host[2], got(count);
  unsigned *plates[2];
  for (int side = 0; side < 2; side++) {
    for (size_t i = 0; i < count; i++) host[side].push_back(i * 2654435761u + side);
    plates[side] = allocate<unsigned>(count);
    CHECK(cudaMemcpy(plates[side], host[side].data(), 4 * count, cudaMemcpyDefault));
  }
  for (int step = 0; step < steps; step++) {
    const int from = step % 2, to = 1 - from;
    relax<<<dim3(width / 128, height / 2), dim3(128, 2)>>>(plates[from], plates[to], width, height);
    for (size_t i = width; i < count - width; i++)
      host[to][i] = host[from][i - width] + 3 * host[from][i + width];
  }
  CHECK(cudaMemcpy(got.data(), plates[steps % 2], 4 * count, cudaMemcpyDefault));
  REQUIRE(got == host[steps % 2]);
}

static void variables() {
  int *values = allocate<int>(COUNT), **where = allocate<int *>(1), three = 3;
  unsigned counted;
  CHECK(cudaMemcpyToSymbol(factor, &three, sizeof three));
  use_variables<<<BLOCKS, THREADS>>>(values);
  require_values(values, [](int i) { return 3 * i + 5 + i % 4; });
  CHECK(cudaMemcpyFromSymbol(&counted, total, sizeof counted));
  REQUIRE(counted == COUNT);
  CHECK(cudaMemcpy(where, &values, sizeof values, cudaMemcpyDefault));
  follow_pointer<<<BLOCKS, THREADS>>>(where);
  require_values(values, [](int i) { return 2 * i + 5 + i % 4; });
}

static void textures() {
  int *values = allocate<int>(COUNT);
  const size_t pitch = THREADS * sizeof(int);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture;
  CHECK(cudaMallocArray(&resource.res.array.array, &format, THREADS, BLOCKS));
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  number<<<BLOCKS, THREADS>>>(values, 9);
  CHECK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, values, pitch, pitch, BLOCKS,
                            cudaMemcpyDefault));
  sample<<<BLOCKS, THREADS>>>(texture, values);
  require_values(values, [](int i) { return 10 + i; });
  CHECK(cudaDestroyTextureObject(texture));
  CHECK(cudaFreeArray(resource.res.array.array));
}

static void double_each(void *data) {
  for (int i = 0; i < COUNT; i++) static_cast<int *>(data)[i] *= 2;
}

// Pinned memory goes round through two streams and a callback, and the host waits only at the end.
static void streams() {
  const int rounds = 4;
  int *a = allocate<int>(COUNT), *b = allocate<int>(COUNT), *pinned;
  cudaStream_t first, second;
  cudaEvent_t start, there, back;
  CHECK(cudaMallocHost(&pinned, BYTES));
  for (cudaStream_t *s : {&first, &second})
    CHECK(cudaStreamCreateWithFlags(s, cudaStreamNonBlocking));
  for (cudaEvent_t *e : {&start, &there, &back}) CHECK(cudaEventCreate(e));
  for (int i = 0; i < COUNT; i++) pinned[i] = i;
  CHECK(cudaEventRecord(start, first));
  for (int round = 0; round < rounds; round++) {
    CHECK(cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyDefault, first));
    reverse<<<BLOCKS, THREADS, 0, first>>>(a, b, COUNT);
    CHECK(cudaEventRecord(there, first));
    CHECK(cudaStreamWaitEvent(second, there));
    CHECK(cudaMemcpyAsync(pinned, b, BYTES, cudaMemcpyDefault, second));
    CHECK(cudaLaunchHostFunc(second, double_each, pinned));
    CHECK(cudaEventRecord(back, second));
    CHECK(cudaStreamWaitEvent(first, back));
  }
  while (cudaEventQuery(back) == cudaErrorNotReady) usleep(1000);
  for (int i = 0; i < COUNT; i++) REQUIRE(pinned[i] == 16 * i + 30);
  float milliseconds;
  CHECK(cudaEventElapsedTime(&milliseconds, start, back));
  REQUIRE(milliseconds > 0);
}

// Pieces that are large enough for MPI to be given their addresses, and then strided ones.
static void copies() {
  const int count = 1 << 19, columns = 1024, rows = count / columns;
  int *a = allocate<int>(count), *b = allocate<int>(count);
  std::vector<int> host(count), column(2 * rows);
  for (int i = 0; i < count; i++) host[i] = i;
  CHECK(cudaMemcpy(a, host.data(), count * sizeof(int), cudaMemcpyDefault));
  reverse<<<count / 256, 256>>>(a, b, count);
  CHECK(cudaMemcpy(host.data(), b, count * sizeof(int), cudaMemcpyDefault));
  for (int i = 0; i < count; i++) REQUIRE(host[i] == count - i);
  CHECK(cudaMemcpy2D(column.data(), 8, b + 3, columns * 4, 4, rows, cudaMemcpyDefault));
  for (int row = 0; row < rows; row++)
    REQUIRE(column[2 * row] == count - 3 - row * columns && column[2 * row + 1] == 0);
}

// Random work on random streams, ordered only where two operations share an array. The last array
// is pinned.
static void shuffle(int seed) {
  constexpr int ARRAYS = 5, STREAMS = 3, OPERATIONS = 150;
  std::mt19937 random(seed);
  std::vector<std::vector<int>> model(ARRAYS, std::vector<int>(COUNT));
  int *arrays[ARRAYS];
  cudaEvent_t last_use[ARRAYS];
  cudaStream_t streams[STREAMS];
  for (cudaStream_t &s : streams) CHECK(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  for (int i = 0; i < ARRAYS; i++) {
    CHECK(i < ARRAYS - 1 ? cudaMalloc(&arrays[i], BYTES) : cudaMallocHost(&arrays[i], BYTES));
    CHECK(cudaMemcpy(arrays[i], model[i].data(), BYTES, cudaMemcpyDefault));
    CHECK(cudaEventCreateWithFlags(&last_use[i], i % 2 ? cudaEventDisableTiming : 0));
  }
  CHECK(cudaDeviceSynchronize());
  for (int operation = 0; operation < OPERATIONS; operation++) {
    const int to = random() % ARRAYS, from = (to + 1 + random() % (ARRAYS - 1)) % ARRAYS;
    const int count = THREADS * (1 + random() % BLOCKS), kind = random() % 8;
    const int target = random() % (COUNT - count + 1), source = random() % (COUNT - count + 1);
    const cudaStream_t s = streams[random() % STREAMS];
    int *wanted = &model[to][target], *values = arrays[to] + target;
    const int *given = &model[from][source];
    for (int used : {to, from}) CHECK(cudaStreamWaitEvent(s, last_use[used]));
    if (kind < 4 && to < ARRAYS - 1 && from < ARRAYS - 1) {
      reverse<<<count / THREADS, THREADS, 0, s>>>(arrays[from] + source, values, count);
      for (int i = 0; i < count; i++) wanted[i] = given[count - 1 - i] + 1;
    } else if (kind == 4 && to < ARRAYS - 1) {
      for (int i = 0; i < count; i++) wanted[i] = random() % 1000000;
      CHECK(cudaMemcpyAsync(values, wanted, count * sizeof(int), cudaMemcpyDefault, s));
    } else {
      memcpy(wanted, given, count * sizeof(int));
      CHECK(cudaMemcpyAsync(values, arrays[from] + source, count * sizeof(int), cudaMemcpyDefault,
                            s));
    }
    for (int used : {to, from}) CHECK(cudaEventRecord(last_use[used], s));
  }
  CHECK(cudaDeviceSynchronize());
  for (int a = 0; a < ARRAYS; a++) require_values(arrays[a], [&](int i) { return model[a][i]; });
}

static void reset() {
  count_and_check(3);
  CHECK(cudaDeviceReset());
  count_and_check(4);
}

static void fault() {
  fail_in_last_block<<<BLOCKS, THREADS>>>(allocate<int>(COUNT));
  REQUIRE(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
  CHECK(cudaDeviceReset());
  count_and_check(5);
}

// An upload is spread, so with two ranks the second half of an allocation is all on the agent.
static void there_and_back(size_t mebibytes) {
  const size_t count = (mebibytes << 20) / sizeof(size_t), step = 511;
  size_t *second_half = allocate<size_t>(2 * count) + count;
  size_t *host = static_cast<size_t *>(calloc(count, sizeof(size_t)));
  REQUIRE(host);
  for (size_t i = 0; i < count; i += step) host[i] = i + 1;
  CHECK(cudaMemcpy(second_half, host, count * sizeof(size_t), cudaMemcpyDefault));
  for (size_t i = 0; i < count; i += step) host[i] = 0;
  CHECK(cudaMemcpy(host, second_half, count * sizeof(size_t), cudaMemcpyDefault));
  for (size_t i = 0; i < count; i += step) REQUIRE(host[i] == i + 1);
  free(host);
}

static void leave_work_behind(int count) {
  int *a = allocate<int>(count), *b = allocate<int>(count);
  for (int round = 0; round < 50; round++) {
    reverse<<<count / THREADS, THREADS>>>(a, b, count);
    reverse<<<count / THREADS, THREADS>>>(b, a, count);
  }
}

static void fork_while_busy() {
  int status;
  variables();
  leave_work_behind(COUNT);
  if (fork() == 0) exit(3);
  REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 3);
  count_and_check(6);
}

static void go_on_for_a_minute() {
  for (int round = 0; round < 1200; round++) {
    count_and_check(round);
    if (round == 0) puts("running"), fflush(stdout);
    usleep(50000);
  }
}

int main(int argc, char **argv) {
  REQUIRE(argc > 1);
  const auto is = [&](const char *scene) { return strcmp(argv[1], scene) == 0; };
  const auto argument = [&](int position) { return position < argc ? atoi(argv[position]) : 0; };
  if (is("stencil")) stencil(argument(2), argument(3));
  if (is("features")) variables(), textures(), streams(), copies(), reset();
  if (is("shuffle")) shuffle(argument(2));
  if (is("fault")) fault();
  if (is("large")) there_and_back(argument(2));
  if (is("unfinished")) leave_work_behind(argument(2));
  if (is("fork")) fork_while_busy();
  if (is("endless")) go_on_for_a_minute();
  puts(argv[1]);
  return is("status") ? argument(2) : 0;
}
