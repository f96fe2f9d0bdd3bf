// CUDA's math library and half types, against the host's long double.
#include "expect.h"
#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <limits>

enum { COUNT = 512 };

template <class Real, class Function> __global__ void apply(Real *values, Function function) {
  values[threadIdx.x] = function(values[threadIdx.x]);
}

template <class Real, class Device, class Host>
static void compare(const char *name, double low, double high, Device device, Host host) {
  std::vector<Real> in(COUNT);
  for (int i = 0; i < COUNT; i++) in[i] = Real(low + (high - low) * (i + 0.37) / COUNT);
  on_device<Real> values(in);
  apply<<<1, COUNT>>>(values.pointer, device);
  std::vector<Real> got = values.read();
  for (int i = 0; i < COUNT; i++) {
    long double wanted = host(in[i]);
    if (fabsl(got[i] - wanted) <= 12 * std::numeric_limits<Real>::epsilon() * fabsl(wanted))
      continue;
    printf("%s(%a) is %a, not %La\n", name, in[i], got[i], wanted);
    failures++;
    return;
  }
}

#define COMPARE_AS(Real, expression, low, high)                                                    \
  compare<Real>(                                                                                   \
      #expression, low, high, [] __device__(Real x) -> Real { return expression; },                \
      [](long double x) -> long double { return expression; })
#define COMPARE(expression, low, high)                                                             \
  COMPARE_AS(float, std::expression, low, high);                                                   \
  COMPARE_AS(double, std::expression, low, high)

__global__ void halves(float *out, __half2 *sum, __nv_bfloat16 *total) {
  __half2 pair = __floats2half2_rn(threadIdx.x, 0.5f);
  pair = __hfma2(pair, __float2half2_rn(2), __shfl_xor_sync(~0u, pair, 1));
  __nv_bfloat16 brain = __float2bfloat16(3) * __float2bfloat16(threadIdx.x);
  out[threadIdx.x] = __low2float(pair) + __high2float(pair) + __bfloat162float(brain) +
                     __half2float(hsqrt(__int2half_rn(81)) / hexp2(__float2half(1)));
  atomicAdd(sum, __floats2half2_rn(1, 2));
  atomicAdd(total, __float2bfloat16(1));
}

static void check_halves() {
  on_device<float> out(32);
  on_device<__half2> sum(1);
  on_device<__nv_bfloat16> total(1);
  halves<<<1, 32>>>(out.pointer, sum.pointer, total.pointer);
  EXPECT_EACH(out, 2 * i + (i ^ 1) + 1.5f + 3 * i + 4.5f);
  EXPECT(__low2float(sum.read()[0]) == 32 && __high2float(sum.read()[0]) == 64);
  EXPECT(__bfloat162float(total.read()[0]) == 32);
}

int main() {
  COMPARE(sin(x), -7, 7);
  COMPARE(cos(x), 1e9, 1e18);
  COMPARE(tan(x), -1.5, 1.5);
  COMPARE(asin(x), -1, 1);
  COMPARE(atan2(x, x - 1), -9, 9);
  COMPARE(sinh(x), -20, 20);
  COMPARE(tanh(x), -5, 5);
  COMPARE(acosh(x), 1, 99);
  COMPARE(exp(x), -80, 80);
  COMPARE(expm1(x), -1, 1);
  COMPARE(log(x), 1e-9, 1e4);
  COMPARE(log1p(x), -0.9, 3);
  COMPARE(pow(x, x), 0.1, 20);
  COMPARE(cbrt(x), -99, 99);
  COMPARE(hypot(x, x), -1e20, 1e20);
  COMPARE(erf(x), -3, 3);
  COMPARE(erfc(x), -3, 8);
  COMPARE(tgamma(x), 0.1, 20);
  COMPARE(lgamma(x), 3, 99);
  COMPARE(fmod(x, decltype(x)(0.75)), -1e6, 1e6);
  COMPARE(remainder(x, decltype(x)(0.75)), -1e6, 1e6);
  COMPARE(round(x), -99, 99);
  COMPARE(ldexp(x, 7), -99, 99);
  COMPARE(logb(x), 2, 1e30);
  check_halves();
  return finish();
}
