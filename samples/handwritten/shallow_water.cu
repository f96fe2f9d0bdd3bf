// Shallow water on several devices, by hand. Each has a slab of rows, whose rim holds its
// neighbours' rows. One copy each way a step brings all four fields, and each device works out the
// fluxes through both its edges.
#include "../shallow_water.cuh"
#include "team.h"
#include <deque>

// Its fields lie one after another.
static Basin make_basin(int columns, int rows) {
  Basin b = {columns, rows};
  b.signal = allocate<float>((1 + 2 * FIELDS) * b.cells());
  for (int f = 0; f < FIELDS; f++) {
    b.state[f] = b.signal + (1 + f) * b.cells();
    b.flux[f] = b.state[f] + FIELDS * b.cells();
  }
  return b;
}

struct Slab {
  Basin b;
  int blocks;
  float *fastest; // pinned
  float *edges;   // copies of its first and last rows, which it goes on to change
  Parcel top, bottom;

  size_t row_bytes() const {
    return b.pitch() * sizeof(float);
  }

  Slab(int columns, int rows, int multiprocessors)
      : b(make_basin(columns, rows)), blocks(blocks_to_fill(columns, multiprocessors)),
        edges(allocate<float>(2 * FIELDS * b.pitch())), top(edges, row_bytes(), FIELDS),
        bottom(edges + FIELDS * b.pitch(), row_bytes(), FIELDS) {
    CHECK(cudaHostAlloc(&fastest, blocks * sizeof(float), cudaHostAllocPortable));
  }
  ~Slab() {
    CHECK(cudaFree(b.signal));
    CHECK(cudaFree(edges));
    CHECK(cudaFreeHost(fastest));
  }
};

__global__ void keep_edges(Basin b, float *edges) {
  const int x = blockIdx.x * THREADS + threadIdx.x, row = blockIdx.y < FIELDS ? 1 : b.rows;
  if (x < b.pitch())
    edges[blockIdx.y * b.pitch() + x] =
        b.state[0][blockIdx.y % FIELDS * size_t(b.pitch()) * (b.rows + 2) + row * b.pitch() + x];
}

static float time_step(const std::deque<Slab> &slabs) {
  const Team &team = the_team();
  float fastest = 0;
  for (int i = 0; i < team.size; i++) {
    const Slab &s = slabs[i];
    find_fastest<<<s.blocks, THREADS, 0, team.select(i).stream>>>(
        s.b, s.b.pitch(), (s.b.rows + 1) * s.b.pitch(), s.fastest);
  }
  for (int i = 0; i < team.size; i++) {
    CHECK(cudaStreamSynchronize(team.members[i].stream));
    fastest =
        std::max(fastest, *std::max_element(slabs[i].fastest, slabs[i].fastest + slabs[i].blocks));
  }
  return COURANT / fastest;
}

static void step(const std::deque<Slab> &slabs) {
  const Team &team = the_team();
  const float dt = time_step(slabs);
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    const Slab &s = slabs[i];
    fill_wall<X, false>(s.b, stream);
    fill_wall<X, true>(s.b, stream);
    sweep<X>(s.b, dt, stream);
    keep_edges<<<dim3(blocks_for(s.b.pitch(), THREADS), 2 * FIELDS), THREADS, 0, stream>>>(s.b,
                                                                                           s.edges);
    s.top.offer(stream);
    s.bottom.offer(stream);
  }
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    const Basin &b = slabs[i].b;
    const size_t apart = b.cells() * sizeof(float);
    if (i > 0)
      slabs[i - 1].bottom.fetch(b.state[0], stream, apart);
    else
      fill_wall<Y, false>(b, stream);
    if (i < team.size - 1)
      slabs[i + 1].top.fetch(b.state[0] + (b.rows + 1) * b.pitch(), stream, apart);
    else
      fill_wall<Y, true>(b, stream);
    sweep<Y>(b, dt, stream);
  }
}

static std::vector<float> all_depths(const std::deque<Slab> &slabs) {
  std::vector<float> depths;
  the_team().wait();
  for (int i = 0; i < the_team().size; i++) {
    the_team().select(i);
    append(depths, depths_of(slabs[i].b));
  }
  return depths;
}

static int solve(int n, int steps) {
  const Team &team = the_team();
  team.require(n, 1);
  std::deque<Slab> slabs;
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    slabs.emplace_back(n, team.share(i, n), team.multiprocessors());
    start(slabs[i].b, team.start(i, n), stream);
  }
  const std::vector<float> before = all_depths(slabs);
  run_timed(
      steps, [&] { step(slabs); }, [&] { team.wait(); });
  return judge(before, all_depths(slabs), n);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, SIDE, 6, solve);
}
