// Loops of short launches, which the runtime holds back and replays as graphs. Each scene checks
// its result against the host's. Usage: replayed [SCENE]
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

constexpr int THREADS = 32, BLOCKS = 8, CELLS = THREADS * BLOCKS, STEPS = 240;

__host__ __device__ unsigned mixed(const unsigned *from, int i, unsigned salt) {
  return 3 * from[i] + (i > 0 ? from[i - 1] : 1) + 5 * (i + 1 < CELLS ? from[i + 1] : 2) + salt;
}

__global__ void mix(const unsigned *from, unsigned *to, unsigned salt) {
  const int i = int(blockIdx.x * THREADS + threadIdx.x);
  to[i] = mixed(from, i, salt);
}

__global__ void add_up(const unsigned *cells, unsigned *total) {
  atomicAdd(total, cells[blockIdx.x * THREADS + threadIdx.x]);
}

__global__ void stir(unsigned *cells, const unsigned *total) {
  cells[threadIdx.x * BLOCKS] += *total;
}

__global__ void add_texel(cudaTextureObject_t texture, unsigned *cells) {
  const int i = int(blockIdx.x * THREADS + threadIdx.x);
  cells[i] += tex1Dfetch<unsigned>(texture, i);
}

// The same steps on the device and on the host.
struct Cells {
  std::vector<unsigned> mine[3];
  unsigned *theirs[3] = {}, *total = nullptr, my_total = 0;
  int turn = 0, count;

  explicit Cells(int count) : count(count) {
    cudaMalloc(&total, sizeof *total);
    cudaMemset(total, 0, sizeof *total);
    for (int i = 0; i < count; i++) {
      mine[i].assign(CELLS, 0);
      cudaMalloc(&theirs[i], CELLS * sizeof(unsigned));
      cudaMemset(theirs[i], 0, CELLS * sizeof(unsigned));
    }
  }

  void step(unsigned salt = 1, cudaStream_t stream = nullptr) {
    const int from = turn;
    turn = (turn + 1) % count;
    mix<<<BLOCKS, THREADS, 0, stream>>>(theirs[from], theirs[turn], salt);
    for (int i = 0; i < CELLS; i++) mine[turn][i] = mixed(mine[from].data(), i, salt);
  }

  void feed_back() {
    add_up<<<BLOCKS, THREADS>>>(theirs[turn], total);
    stir<<<1, THREADS>>>(theirs[turn], total);
    for (const unsigned cell : mine[turn]) my_total += cell;
    for (int i = 0; i < CELLS; i += BLOCKS) mine[turn][i] += my_total;
  }

  // The texture is destroyed while its launch is held.
  void add_previous() {
    const int previous = (turn + count - 1) % count;
    cudaResourceDesc source = {};
    source.resType = cudaResourceTypeLinear;
    source.res.linear = {theirs[previous], cudaCreateChannelDesc<unsigned>(),
                         CELLS * sizeof(unsigned)};
    const cudaTextureDesc sampling = {};
    cudaTextureObject_t texture = 0;
    cudaCreateTextureObject(&texture, &source, &sampling, nullptr);
    add_texel<<<BLOCKS, THREADS>>>(texture, theirs[turn]);
    cudaDestroyTextureObject(texture);
    for (int i = 0; i < CELLS; i++) mine[turn][i] += mine[previous][i];
  }

  bool agree() const {
    std::vector<unsigned> found(CELLS);
    cudaMemcpy(found.data(), theirs[turn], CELLS * sizeof(unsigned), cudaMemcpyDeviceToHost);
    return found == mine[turn];
  }
};

static bool repeat(int arrays, const std::function<bool(Cells &, int)> &step) {
  Cells cells(arrays);
  bool right = true;
  for (int i = 0; i < STEPS; i++) right &= step(cells, i);
  return right && cells.agree();
}

static bool two_streams() {
  cudaStream_t streams[2];
  cudaEvent_t done;
  for (cudaStream_t &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  Cells cells(2);
  cudaDeviceSynchronize();
  for (int i = 0; i < STEPS; i++) {
    if (i % 4 == 0) cudaStreamWaitEvent(streams[i / 4 % 2], done);
    cells.step(1, streams[i / 4 % 2]);
    if (i % 4 == 3) cudaEventRecord(done, streams[i / 4 % 2]);
  }
  cudaDeviceSynchronize();
  return cells.agree();
}

extern "C" unsigned long mgpu_test_launches();

// Only with tests/sabotage/graphs.c. Only a launch that has come before is held.
static bool unattended() {
  Cells cells(2);
  for (int i = 0; i < 4; i++) cells.step();
  cudaDeviceSynchronize();
  const unsigned long before = mgpu_test_launches();
  cells.step();
  while (mgpu_test_launches() == before) std::this_thread::yield();
  return cells.agree();
}

int main(int count, char **words) {
  const std::map<std::string, std::function<bool(Cells &, int)>> loops = {
      {"swapped", [](Cells &c, int) { return c.step(), true; }},
      {"new_argument", [](Cells &c, int i) { return c.step(i % 12 ? 1 : i % 24), true; }},
      {"merges", [](Cells &c, int) { return c.step(), c.feed_back(), true; }},
      {"textures", [](Cells &c, int) { return c.step(), c.add_previous(), true; }},
      {"downloads", [](Cells &c, int i) { return c.step(), i % 3 || c.agree(); }},
      {"fills",
       [](Cells &c, int i) {
         if (i % 4 == 0) cudaMemsetAsync(c.total, 0, sizeof(unsigned)), c.my_total = 0;
         return c.step(), c.feed_back(), true;
       }},
      {"pauses", [](Cells &c, int i) {
         if (i % 8 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
         return c.step(), true;
       }}};
  std::map<std::string, std::function<bool()>> scenes = {
      {"two_streams", two_streams}, {"rotated", [&] { return repeat(3, loops.at("downloads")); }}};
  for (const auto &loop : loops) scenes[loop.first] = [&] { return repeat(2, loop.second); };
  if (count > 1) scenes["unattended"] = unattended;
  bool right = true;
  for (const auto &[name, scene] : scenes) {
    if (count > 1 && name != words[1]) continue;
    const bool own = scene() && cudaGetLastError() == cudaSuccess;
    printf("%s %s\n", name.c_str(), own ? "right" : "WRONG");
    right &= own;
  }
  return !right;
}
