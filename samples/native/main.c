// Times one problem, and prints its answer. Usage: PROGRAM PROBLEM [SIZE]
#include "problem.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 5, STRIDING_BLOCKS = 1024 };
#define ROUND_SECONDS 0.1

static problem problem_for(const char *name, size_t given) {
  size_t n = given ? given : 4096;
  if (!strcmp(name, "stencil"))
    return (problem){name, (int)n, n * n, n * n, {n / 32, n / 8}, {32, 8}};
  n = given ? given : 1024;
  if (!strcmp(name, "product"))
    return (problem){name, (int)n, 2 * n * n, n * n, {n / TILE, n / TILE}, {TILE, TILE}};
  if (!strcmp(name, "mandelbrot"))
    return (problem){name, (int)n, 1, n * n, {n / 16, n / 16}, {16, 16}};
  n = given ? given : 16384;
  if (!strcmp(name, "nbody"))
    return (problem){name, (int)n, 4 * n, n, {n / THREADS, 1}, {THREADS, 1}};
  n = given ? given : 1 << 25;
  if (!strcmp(name, "reduction"))
    return (problem){name, (int)n, n, STRIDING_BLOCKS, {STRIDING_BLOCKS, 1}, {THREADS, 1}};
  if (!strcmp(name, "histogram"))
    return (problem){name,     (int)n, n, (size_t)STRIDING_BLOCKS * BINS, {STRIDING_BLOCKS, 1},
                     {BINS, 1}};
  return (problem){0};
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double seconds_each(const problem *p, int times) {
  double start = now();
  solve(p, times);
  return (now() - start) / times;
}

static int compare(const void *one, const void *other) {
  double a = *(const double *)one, b = *(const double *)other;
  return (a > b) - (a < b);
}

static void measure(const problem *p) {
  double rounds[ROUNDS], first = seconds_each(p, 1);
  seconds_each(p, 8);
  int times = 1 + (int)(ROUND_SECONDS / seconds_each(p, 2));
  for (int i = 0; i < ROUNDS; i++) rounds[i] = 1e3 * seconds_each(p, times);
  qsort(rounds, ROUNDS, sizeof *rounds, compare);
  fprintf(stderr, "ms per step: median %f, least %f, most %f\n", rounds[ROUNDS / 2], rounds[0],
          rounds[ROUNDS - 1]);
  fprintf(stderr, "first step: %f s\n", first);
}

int main(int count, char **words) {
  problem p = problem_for(count > 1 ? words[1] : "",
                          count > 2 ? strtoul(words[2], NULL, 10) / 256 * 256 : 0);
  float *in = aligned_alloc(64, 4 * p.inputs / 64 * 64 + 64),
        *out = aligned_alloc(64, 4 * p.outputs + 64);
  int status = !p.name || !in || !out;
  if (status) {
#define NAME(name) " " #name
    fputs("name one of" EACH_PROBLEM(NAME) ", and a size that fits in memory\n", stderr);
  } else {
    uint64_t state = 1;
    double answer = 0;
    for (size_t i = 0; i < p.inputs; i++)
      in[i] = (float)((state = state * 6364136223846793005U + 1) >> 40) * 0x1p-24F;
    memset(out, 0, 4 * p.outputs);
    begin(&p, in, out);
    measure(&p);
    end(&p, out);
    for (size_t i = 0; i < p.outputs; i++) answer += out[i];
    printf("%.9g\n", answer);
  }
  free(in);
  free(out);
  return status;
}
