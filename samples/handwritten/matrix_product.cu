// The matrix product on several devices, by hand: each has all of B, and a panel of rows of A and
// C.
#include "../matrix_product.cuh"
#include "team.h"

struct Panel {
  int rows;
  float *a, *b, *c;
};

static int solve(int n, int steps) {
  const Team &team = the_team();
  team.require(n, 1);
  const std::vector<float> a = random_matrix(n, 1), b = random_matrix(n, 2);
  std::vector<Panel> panels;
  for (int i = 0; i < team.size; i++) {
    team.select(i);
    const int rows = team.share(i, n);
    const float *first = &a[team.start(i, n) * n];
    panels.push_back({rows, upload(std::vector<float>(first, first + rows * n)), upload(b),
                      allocate<float>(rows * n)});
  }
  team.wait_for_uploads();

  const auto step = [&] {
    for (int i = 0; i < team.size; i++) {
      const Panel &panel = panels[i];
      const dim3 block(SIDE, SIDE), grid(blocks_for(n, TILE), blocks_for(panel.rows, TILE));
      multiply<<<grid, block, 0, team.select(i).stream>>>(panel.a, panel.b, panel.c, panel.rows, n);
    }
  };
  run_timed(steps, step, [&] { team.wait(); });

  std::vector<float> c;
  for (const Panel &panel : panels) {
    append(c, download(panel.c, panel.rows * n));
    for (float *array : {panel.a, panel.b, panel.c}) CHECK(cudaFree(array));
  }
  return conclude(c, is_product(a, b, c, n));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, ROWS, 6, solve);
}
