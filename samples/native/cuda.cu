#include "problem.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define KERNEL __global__ void
#define GLOBAL
#include "kernels.h"

static float *device_in, *device_out;

static void check(cudaError_t status) {
  if (!status) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  exit(1);
}

void begin(const problem *p, const float *in, float *out) {
  check(cudaMalloc(&device_in, 4 * p->inputs));
  check(cudaMalloc(&device_out, 4 * p->outputs));
  check(cudaMemcpy(device_in, in, 4 * p->inputs, cudaMemcpyHostToDevice));
  check(cudaMemcpy(device_out, out, 4 * p->outputs, cudaMemcpyHostToDevice));
}

void solve(const problem *p, int times) {
  dim3 grid(p->grid[0], p->grid[1]), block(p->block[0], p->block[1]);
#define LAUNCH(kernel)                                                                             \
  if (!strcmp(p->name, #kernel)) kernel<<<grid, block>>>(device_in, device_out, p->n);
  while (times--) {
    EACH_PROBLEM(LAUNCH)
  }
  check(cudaDeviceSynchronize());
}

void end(const problem *p, float *out) {
  check(cudaMemcpy(out, device_out, 4 * p->outputs, cudaMemcpyDeviceToHost));
}
