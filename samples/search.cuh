// Breadth-first search, a level at a time.
#pragma once
#include "sample.h"

constexpr int UNSEEN = -1;

struct Graph {
  std::vector<int> starts, targets;
};

// Threads that reach the same vertex race, but all of them store the same level.
__global__ void expand(const int *starts, const int *targets, int *levels, int n, int level,
                       int *grew) {
  int vertex = blockIdx.x * blockDim.x + threadIdx.x;
  if (vertex >= n || levels[vertex] != level) return;
  for (int edge = starts[vertex]; edge < starts[vertex + 1]; edge++) {
    int target = targets[edge];
    if (levels[target] == UNSEEN) {
      levels[target] = level + 1;
      *grew = 1;
    }
  }
}

static std::vector<int> expected(const Graph &graph, int n) {
  std::vector<int> levels(n, UNSEEN), queue = {0};
  levels[0] = 0;
  for (size_t head = 0; head < queue.size(); head++) {
    const int vertex = queue[head];
    for (int edge = graph.starts[vertex]; edge < graph.starts[vertex + 1]; edge++) {
      const int target = graph.targets[edge];
      if (levels[target] != UNSEEN) continue;
      levels[target] = levels[vertex] + 1;
      queue.push_back(target);
    }
  }
  return levels;
}

static int search(const Graph &graph, int searches) {
  const int n = graph.starts.size() - 1;
  int *starts = upload(graph.starts), *targets = upload(graph.targets);
  int *device_levels = allocate<int>(n), *grew = allocate<int>(1);

  run_timed(searches, [&] {
    CHECK(cudaMemset(device_levels, UNSEEN, n * sizeof(int)));
    CHECK(cudaMemset(device_levels, 0, sizeof(int)));
    int level = 0;
    do {
      CHECK(cudaMemset(grew, 0, sizeof(int)));
      expand<<<blocks_for(n, 256), 256>>>(starts, targets, device_levels, n, level++, grew);
    } while (download(grew, 1)[0]);
  });
  const std::vector<int> levels = download(device_levels, n);

  for (int *array : {starts, targets, device_levels, grew}) CHECK(cudaFree(array));
  return conclude(levels, levels == expected(graph, n));
}
