// The same problems in plain C for a CPU: loops in the order that suits it, which vectorise.
#include "problem.h"

#include <math.h>
#include <string.h>

enum { C_TILE = 64 };

static const float *given;
static float *made;

static void stencil(const float *restrict in, float *restrict out, long n) {
#pragma omp parallel for
  for (long y = 1; y < n - 1; y++)
    for (long i = y * n + 1; i < y * n + n - 1; i++)
      out[i] = 0.25F * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

static void product(const float *restrict in, float *restrict out, long n) {
  const float *a = in, *b = in + n * n;
#pragma omp parallel for collapse(2)
  for (long top = 0; top < n; top += C_TILE)
    for (long left = 0; left < n; left += C_TILE) {
      float sums[C_TILE][C_TILE] = {0};
      for (long start = 0; start < n; start += C_TILE)
        for (long y = 0; y < C_TILE; y++)
          for (long k = start; k < start + C_TILE; k++)
            for (long x = 0; x < C_TILE; x++)
              sums[y][x] += a[(top + y) * n + k] * b[k * n + left + x];
      for (long y = 0; y < C_TILE; y++) memcpy(&out[(top + y) * n + left], sums[y], sizeof sums[y]);
    }
}

static void nbody(const float *restrict in, float *restrict out, long n) {
#pragma omp parallel for
  for (long i = 0; i < n; i++) {
    float ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
    for (long j = 0; j < n; j++) {
      float dx = in[4 * j] - in[4 * i], dy = in[4 * j + 1] - in[4 * i + 1],
            dz = in[4 * j + 2] - in[4 * i + 2];
      float inverse = 1 / sqrtf(SOFTENING + dx * dx + dy * dy + dz * dz);
      float strength = in[4 * j + 3] * inverse * inverse * inverse;
      ax += dx * strength, ay += dy * strength, az += dz * strength;
    }
    out[i] = ax * ax + ay * ay + az * az;
  }
}

static void reduction(const float *restrict in, float *restrict out, long n) {
  double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
  for (long i = 0; i < n; i++) sum += in[i];
  *out = (float)sum;
}

static void histogram(const float *restrict in, float *restrict out, long n) {
  unsigned bins[BINS] = {0};
#pragma omp parallel for reduction(+ : bins)
  for (long i = 0; i < n; i++) bins[(int)(in[i] * BINS)]++;
  for (int i = 0; i < BINS; i++) out[i] = (float)bins[i] * (float)i;
}

static void mandelbrot(const float *restrict in, float *restrict out, long n) {
  (void)in;
#pragma omp parallel for schedule(dynamic)
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) {
      float cr = 3.0F * (float)x / (float)n - 2, ci = 3.0F * (float)y / (float)n - 1.5F, zr = 0,
            zi = 0;
      int count = 0;
      for (; count < MOST_ITERATIONS && zr * zr + zi * zi < 4; count++) {
        float next = zr * zr - zi * zi + cr;
        zi = 2 * zr * zi + ci;
        zr = next;
      }
      out[y * n + x] = (float)count;
    }
}

void begin(const problem *p, const float *in, float *out) {
  (void)p;
  given = in;
  made = out;
}

void solve(const problem *p, int times) {
#define CALL(function)                                                                             \
  if (!strcmp(p->name, #function)) function(given, made, p->n);
  while (times--) {
    EACH_PROBLEM(CALL)
  }
}

void end(const problem *p,
         float *out) { // NOLINT(readability-non-const-parameter): the others write it
  (void)p, (void)out;
}
