// One program, main.c, with three ways to solve its problems: cuda.cu, opencl.c and openmp.c.
#pragma once

#define TILE 16
#define THREADS 256
#define BINS 256
#define SOFTENING 0.01f
#define MOST_ITERATIONS 256

#ifndef __OPENCL_VERSION__
#include <stddef.h>

#define EACH_PROBLEM(F) F(stencil) F(product) F(nbody) F(reduction) F(histogram) F(mandelbrot)

typedef struct {
  const char *name;
  int n;
  size_t inputs, outputs; // floats. The sum of the outputs is the answer.
  size_t grid[2], block[2];
} problem;

#ifdef __cplusplus
extern "C" {
#endif
void begin(const problem *p, const float *in, float *out);
void solve(const problem *p, int times); // and waits
void end(const problem *p, float *out);
#ifdef __cplusplus
}
#endif
#endif
