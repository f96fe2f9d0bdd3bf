// What C++ asks of a device: calls of every kind, the stack, the heap and initialised variables.
#include "expect.h"
#include <alloca.h>

struct shape {
  virtual __device__ int area() const = 0;
  virtual __device__ ~shape() {}
};

struct square : shape {
  int side;
  explicit __device__ square(int side) : side(side) {}
  __device__ int area() const override {
    return side * side;
  }
};

struct line : shape {
  __device__ int area() const override {
    return -1;
  }
};

__global__ void virtual_calls(int *out) {
  int t = threadIdx.x;
  shape *s = t % 3 ? static_cast<shape *>(new square(t)) : new line;
  out[t] = s->area();
  delete s;
}

__device__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

struct record {
  char letter;
  double weights[3];
};

__noinline__ __device__ record scaled(record r, int by) {
  r.weights[by % 3] *= by;
  return r;
}

__noinline__ __device__ int sum_on_stack(int count) {
  int *values = static_cast<int *>(alloca(count * sizeof(int))), sum = 0;
  for (int i = 0; i < count; i++) values[i] = i;
  for (int i = 0; i < count; i++) sum += values[i * 7 % count];
  return sum;
}

__global__ void direct_calls(int *out) {
  int t = threadIdx.x;
  record r = scaled({'a', {1, 1, 1}}, t);
  out[t] = fibonacci(t % 8) + 100 * int(r.weights[t % 3]) + r.letter + sum_on_stack(2 + t % 2);
}

__device__ int twice(int x) {
  return 2 * x;
}

__device__ int table[4] = {1, -2, 3};
__constant__ short steps[2] = {-10, 20};
__device__ int (*operations[2])(int) = {twice, fibonacci};
__device__ struct __attribute__((packed)) {
  char tag;
  int *second;
} unaligned = {7, table + 1};

// One generic pointer leads to any of four spaces.
__global__ void pointers(int *out, const __grid_constant__ record given) {
  __shared__ int in_block;
  int t = threadIdx.x, own[2] = {t, 50};
  in_block = 40;
  __syncthreads();
  const int *choices[] = {&in_block, &own[given.letter], unaligned.second};
  const double *weight = &given.weights[t % 3];
  out[t] = *choices[t % 3] + steps[t % 2] + operations[t % 2](6) + unaligned.tag + int(*weight) +
           1000 * __isShared(choices[t % 3]);
}

int main() {
  static const int fibonaccis[] = {0, 1, 1, 2, 3, 5, 8, 13}, chosen[] = {1040, 50, -2};
  on_device<int> out(40);
  virtual_calls<<<1, 40>>>(out.pointer);
  EXPECT_EACH(out, i % 3 ? i * i : -1);
  direct_calls<<<1, 40>>>(out.pointer);
  EXPECT_EACH(out, fibonaccis[i % 8] + 100 * i + 'a' + (i % 2 ? 3 : 1));
  pointers<<<1, 40>>>(out.pointer, {1, {100, 200, 300}});
  EXPECT_EACH(out, chosen[i % 3] + (i % 2 ? 28 : 2) + 7 + 100 * (i % 3 + 1));
  return finish();
}
