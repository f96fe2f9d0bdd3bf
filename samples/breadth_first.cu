// Breadth-first search of a random directed graph.
// Usage: breadth_first [VERTICES [SEARCHES]]
#include "search.cuh"

constexpr int MOST_EDGES = 12;

static Graph random_graph(int n) {
  Graph graph;
  for (int vertex = 0; vertex < n; vertex++) {
    graph.starts.push_back(graph.targets.size());
    const int edges = 1 + random_bits(~(uint64_t)vertex) % MOST_EDGES;
    for (int edge = 0; edge < edges; edge++)
      graph.targets.push_back(random_bits(graph.targets.size()) % n);
  }
  graph.starts.push_back(graph.targets.size());
  return graph;
}

static int solve(int n, int searches) {
  return search(random_graph(n), searches);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"vertices", 1 << 16, 1, 1 << 27}, 3, solve);
}
