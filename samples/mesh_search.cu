// Breadth-first search of a cubic mesh that lacks a tenth of its edges.
// Usage: mesh_search [VERTICES_PER_SIDE [SEARCHES]]
#include "search.cuh"

static Graph mesh_of(int side) {
  Graph graph;
  for (int vertex = 0; vertex < side * side * side; vertex++) {
    graph.starts.push_back(graph.targets.size());
    for (int stride : {1, side, side * side})
      for (int step : {-1, 1}) {
        const int place = vertex / stride % side + step, target = vertex + step * stride;
        if (place >= 0 && place < side &&
            random_bits((uint64_t)vertex + target + ((uint64_t)stride << 32)) % 10)
          graph.targets.push_back(target);
      }
  }
  graph.starts.push_back(graph.targets.size());
  return graph;
}

static int solve(int side, int searches) {
  return search(mesh_of(side), searches);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"vertices per side", 24, 2, 640}, 3, solve);
}
