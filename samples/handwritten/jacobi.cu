// Jacobi on several devices, by hand. Each has a slab of rows with a halo row on either side. An
// urgent stream fetches the halos and relaxes the two outer rows while another relaxes the rest.
#include "../jacobi.cuh"
#include "team.h"
#include <deque>

struct Slab {
  int width, height; // halos included
  float *plates[2];  // at even and odd steps
  Parcel top[2], bottom[2];
  cudaEvent_t edges_done, inside_done;

  float *row(int plate, int y) const {
    return plates[plate] + (size_t)y * width;
  }

  Slab(int width, int height, int first_row, cudaStream_t stream)
      : width(width), height(height), plates{allocate<float>((size_t)width * height),
                                             allocate<float>((size_t)width * height)},
        top{{row(0, 1), width * sizeof(float)}, {row(1, 1), width * sizeof(float)}},
        bottom{{row(0, height - 2), width * sizeof(float)},
               {row(1, height - 2), width * sizeof(float)}} {
    CHECK(cudaEventCreateWithFlags(&edges_done, cudaEventDisableTiming));
    CHECK(cudaEventCreateWithFlags(&inside_done, cudaEventDisableTiming));
    for (float *plate : plates)
      initialise<<<grid_for(width, height), BLOCK, 0, stream>>>(plate, width, height,
                                                                (size_t)first_row * width);
    top[0].offer(stream);
    bottom[0].offer(stream);
  }
  ~Slab() {
    for (float *plate : plates) CHECK(cudaFree(plate));
    for (cudaEvent_t event : {edges_done, inside_done}) CHECK(cudaEventDestroy(event));
  }

  void relax_rows(int now, int first, int count, cudaStream_t stream) const {
    relax<<<grid_for(width, count + 1), BLOCK, 0, stream>>>(row(now, first - 1),
                                                            row(!now, first - 1), width, count + 2);
  }
};

static void step(const std::deque<Slab> &slabs, int now) {
  const Team &team = the_team();
  for (int i = 0; i < team.size; i++) {
    const Member &member = team.select(i);
    const Slab &slab = slabs[i];
    CHECK(cudaStreamWaitEvent(member.stream, slab.edges_done));
    CHECK(cudaStreamWaitEvent(member.urgent, slab.inside_done));

    slab.relax_rows(now, 2, slab.height - 4, member.stream);
    CHECK(cudaEventRecord(slab.inside_done, member.stream));

    if (i > 0) slabs[i - 1].bottom[now].fetch(slab.row(now, 0), member.urgent);
    if (i < team.size - 1)
      slabs[i + 1].top[now].fetch(slab.row(now, slab.height - 1), member.urgent);
    slab.relax_rows(now, 1, 1, member.urgent);
    slab.relax_rows(now, slab.height - 2, 1, member.urgent);
    CHECK(cudaEventRecord(slab.edges_done, member.urgent));
    slab.top[!now].offer(member.urgent);
    slab.bottom[!now].offer(member.urgent);
  }
}

static int solve(int n, int steps) {
  const Team &team = the_team();
  team.require(n - 2, 3);
  std::deque<Slab> slabs;
  for (int i = 0; i < team.size; i++)
    slabs.emplace_back(n, team.share(i, n - 2) + 2, team.start(i, n - 2), team.select(i).stream);

  int done = 0;
  run_timed(
      steps, [&] { step(slabs, done++ % 2); }, [&] { team.wait(); });

  // The outermost halos are the plate's own fixed edges.
  std::vector<uint64_t> digests;
  bool correct = true;
  for (int i = 0; i < team.size; i++) {
    team.select(i);
    const Slab &slab = slabs[i];
    const int first = i > 0, end = slab.height - (i < team.size - 1), now = done % 2;
    append(digests, digest(slab.row(now, first), n, end - first));
    correct &= step_is_correct(slab.plates[!now], slab.plates[now], n, slab.height);
  }
  return conclude(digests, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, ROWS, 12, solve);
}
