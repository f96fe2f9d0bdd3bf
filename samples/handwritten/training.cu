// The training loop on several devices, by hand. Each has a copy of the network and a share of the
// batch. After the backward pass, each adds up the slopes of one share of the weights, updates that
// share, and hands it to the others. Neither exchange overlaps the passes.
#include "../libraries/training.cuh"
#include "team.h"
#include <deque>

__global__ void descend_by_all(float *weights, const float *own, const float *others,
                               int other_count, float rate, size_t count) {
  if (INDEX >= count) return;
  float slope = own[INDEX];
  for (int other = 0; other < other_count; other++) slope += others[other * count + INDEX];
  weights[INDEX] -= rate * slope;
}

// Its tensors lie one after another, in as many equal shares as there are members.
struct Replica {
  Network net;
  size_t share = 0;
  float *weights, *slopes, *inbox;
  std::deque<Parcel>
      offers; // of each share of its slopes, and then of its own share of the weights

  Replica(Sizes n, int member)
      : net(n, the_team().share(member, n.batch), the_team().members[member].stream) {
    const int members = the_team().size;
    for (int t = 0; t < TENSORS; t++) share += n.of(t);
    share = blocks_for(share, members * THREADS) * THREADS;
    weights = upload(std::vector<float>(3 * members * share));
    slopes = weights + members * share;
    inbox = slopes + members * share;
    wait_for_device();
    for (size_t t = 0, at = 0; t < TENSORS; at += n.of(t++)) {
      net.weights[t] = weights + at;
      net.slopes[t] = slopes + at;
    }
    for (int i = 0; i < members; i++)
      offers.emplace_back(slopes + i * share, share * sizeof(float));
    offers.emplace_back(weights + member * share, share * sizeof(float));
    net.draw();
  }
  ~Replica() {
    CHECK(cudaFree(weights));
  }
};

// Each member begins with its next neighbour, so that no link serves two at once.
static void step(const std::deque<Replica> &replicas, size_t first_sample) {
  const Team &team = the_team();
  for (int i = 0; i < team.size; i++) {
    team.select(i);
    const Network &net = replicas[i].net;
    net.forward(first_sample + team.start(i, net.n.batch));
    net.backward();
    for (int other = 0; other < team.size; other++)
      if (other != i) replicas[i].offers[other].offer(net.stream);
  }
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    const Replica &r = replicas[i];
    for (int on = 1; on < team.size; on++)
      replicas[(i + on) % team.size].offers[i].fetch(r.inbox + (on - 1) * r.share, stream);
    descend_by_all<<<r.share / THREADS, THREADS, 0, stream>>>(r.weights + i * r.share,
                                                              r.slopes + i * r.share, r.inbox,
                                                              team.size - 1, r.net.rate(), r.share);
    r.offers.back().offer(stream);
  }
  for (int i = 0; i < team.size; i++) {
    const cudaStream_t stream = team.select(i).stream;
    for (int on = 1; on < team.size; on++) {
      const int other = (i + on) % team.size;
      replicas[other].offers.back().fetch(replicas[i].weights + other * replicas[i].share, stream);
    }
  }
}

static int solve(int width, int steps) {
  const Team &team = the_team();
  const Sizes n = {width / COLUMNS * COLUMNS};
  team.require(n.batch, COLUMNS);
  std::deque<Replica> replicas;
  for (int i = 0; i < team.size; i++) {
    team.select(i);
    replicas.emplace_back(n, i);
  }
  team.select(0);
  const double first_loss = replicas[0].net.loss();
  size_t done = 0;
  run_timed(
      steps, [&] { step(replicas, done++ * n.batch); }, [&] { team.wait(); });
  team.select(0);
  return judge(first_loss, replicas[0].net.loss());
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, WIDTH, 6, solve);
}
