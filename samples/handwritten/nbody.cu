// N-body on several devices, by hand: each moves its own bodies, and then fetches the others'.
#include "../nbody.cuh"
#include "team.h"
#include <deque>

struct Share {
  int first, count;
  float4 *bodies[2], *velocities; // all bodies, at even and odd steps; only its own velocities
  Parcel moved[2];

  Share(int first, int count, const std::vector<float4> &start)
      : first(first), count(count), bodies{upload(start), upload(start)},
        velocities(upload(std::vector<float4>(count))), moved{{bodies[0] + first,
                                                               count * sizeof(float4)},
                                                              {bodies[1] + first,
                                                               count * sizeof(float4)}} {}
  ~Share() {
    for (float4 *array : {bodies[0], bodies[1], velocities}) CHECK(cudaFree(array));
  }
};

static void step(const std::deque<Share> &shares, int n, int now) {
  const Team &team = the_team();
  for (int i = 0; i < team.size; i++) {
    const Share &share = shares[i];
    const cudaStream_t stream = team.select(i).stream;
    advance<<<blocks_for(share.count, THREADS), THREADS, 0, stream>>>(
        share.bodies[now], n, share.bodies[now] + share.first, share.bodies[!now] + share.first,
        share.velocities, share.count);
    share.moved[!now].offer(stream);
  }
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    for (int distance = 1; distance < team.size; distance++) {
      const Share &other = shares[(i + distance) % team.size];
      other.moved[!now].fetch(shares[i].bodies[!now] + other.first, stream);
    }
  }
}

static std::vector<float4> velocities_of(const std::deque<Share> &shares) {
  the_team().wait();
  std::vector<float4> velocities;
  for (const Share &share : shares) append(velocities, download(share.velocities, share.count));
  return velocities;
}

static int solve(int n, int steps) {
  const Team &team = the_team();
  team.require(n, 1);
  const std::vector<float4> start = random_bodies(n);
  std::deque<Share> shares;
  for (int i = 0; i < team.size; i++) {
    team.select(i);
    shares.emplace_back(team.start(i, n), team.share(i, n), start);
  }
  team.wait_for_uploads();

  int done = 0;
  run_timed(
      steps, [&] { step(shares, n, done++ % 2); }, [&] { team.wait(); });

  const std::vector<float4> end = download(shares[0].bodies[done % 2], n);
  const std::vector<float4> before = velocities_of(shares);
  step(shares, n, done % 2);
  return conclude(end, step_is_correct(end, before, velocities_of(shares)));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, BODIES, 6, solve);
}
