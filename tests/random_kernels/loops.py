"""Random kernels whose every block strides over all the data, in a program that prints their results.

All their arithmetic is exact, so a cut by trips must print what one device does. Those named
`refused_N` carry something from trip to trip that no group could know.
"""

import random

THREAD = "int(blockIdx.x * blockDim.x + threadIdx.x)"
STRIDE = "int(gridDim.x * blockDim.x)"
# Each makes `i` run over the elements, in a grid of 3 blocks of 32.
LOOPS = [
    f"for (int i = {THREAD}; i < n; i += {STRIDE})",
    f"for (size_t i = {THREAD}; i < size_t(n); i += {STRIDE})",
    f"for (unsigned i = {THREAD}; i < unsigned(n); i += 96)",
    f"for (int i = n - 1 - {THREAD}; i >= 0; i -= {STRIDE})",
    f"for (int left = n / 96, i = {THREAD}; left != 0; left--, i += 96)",
    f"for (int row = 0, i = {THREAD}; row < n / width; row++, i += width)",
    "for (int tile = blockIdx.x * 128; tile + 128 <= n; tile += gridDim.x * 128) for (int i = tile + threadIdx.x; i < tile + 128; i += 32)",
    "for (int row = blockIdx.x; row < n / width; row += gridDim.x) for (int i = row * width + threadIdx.x; i < row * width + width; i += 32)",
]
GUARDS = ["", "", "", "if (i % 7 == 3) continue;", "if (a[i] & 1) continue;", "if (i == n / 3 * 2 + 5) break;"]
VALUES = ["a[i]", "a[i] - b[i]", "a[i] * (b[i] & 3) + int(i % 5)", "i % 3 ? b[i] : 7", "b[a[i] % 64]", "a[i] > 100 ? a[i] : b[i]",
          "a[i] + (i > 0 ? a[i - 1] : 0)", "[&] { int s = 0; for (int k = 0; k < few; k++) s += a[i] >> k; return s; }()"]
EXACT = ["@ += x", "@ -= x", "@ += x * 3", "if (x & 2) @ += x", "@ = min(@, #(x))", "@ = max(@, #(x))", "if (#(x) < @) @ = x"]
ACCUMULATORS = {
    **dict.fromkeys(["int", "unsigned", "long"], [*EXACT, "@ |= 1 << x % 23", "@ &= ~(x == 9)", "@ ^= x"]),
    **dict.fromkeys(["float", "double"], [*EXACT, "@ = r[i] > @ ? r[i] : @", "@ = fmin(@, #(r[i]))"]),
}
STORES = ["", "", "out[i] = x;", "b[i] = b[i] * 3 % 251;", "if (x % 4 == 0) out[i] += x;"]
# What each does in a trip, with the int `state`.
REFUSED = [
    "state = state * 3 + x;",
    "out[i] = state += x;",
    "if (x == 17 && i > n / 2) break; state += x;",
    "state = max(state, x) + 1;",
    "state += x * (state & 1) + 1;",
    "if (x > state % 256) state = x + int(i) * 256;",
    "out[i] = x - state; state = x;",
    "state = (state + x) ^ x * 5;",
    "state += state + x;",
    "state = x - state;",
    "if (i >= 96) out[i] = out[i - 96] + x;",
    "float kept = __int_as_float(state); state = __float_as_int(kept < r[i] ? kept : r[i]);",
]

FRAME = """
#include <cmath>
#include <cstdio>
#include <vector>
#define INPUTS int *a, int *b, float *r, int *out, double *results, int n, int width, int few
__global__ void shuffle(INPUTS) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  a[i] = (a[i] * 5 + i * 7 + (i >> 9)) % 251, b[i] = (b[i] + a[i] * 3 + (i >> 5)) % 241, out[i] %= 1000;
  r[i] = a[i] % 50 == 0 ? NAN : a[i] * b[i] - 900;
}
KERNELS
template <class T> T *zeros(int count) {
  T *array;
  cudaMalloc(&array, count * sizeof(T));
  cudaMemset(array, 0, count * sizeof(T));
  return array;
}
template <class T> void show(const T *array, int count) {
  std::vector<T> host(count);
  unsigned long digest = cudaMemcpy(host.data(), array, count * sizeof(T), cudaMemcpyDefault);
  for (T each : host) digest = digest * 1000003 + (each == each ? long(each) : 77);
  printf(" %lx", digest);
}
int main() {
  const int most = 50000;
  int *a = zeros<int>(most), *b = zeros<int>(most), *out = zeros<int>(most), number = 0;
  float *r = zeros<float>(most);
  double *results = zeros<double>(96 * 4);
  for (auto kernel : {NAMES}) {
    int n = most - number++ * 7919 % 9000;
    for (int again = 0; again < 2; again++) {
      shuffle<<<most / 64 + 1, 64>>>(a, b, r, out, results, most, 0, 0);
      kernel<<<3, 32>>>(a, b, r, out, results, n, 96, 3);
    }
    printf("%d %s", number - 1, cudaGetErrorName(cudaGetLastError()));
    show(b, most), show(out, most), show(results, 96 * 4);
    puts("");
  }
}
"""


def accumulator(draw, number):
    """Its declaration, its update, and its value."""
    kind = draw.choice(list(ACCUMULATORS))
    seed = draw.choice(["0", "100", "threadIdx.x", f"a[{THREAD}]"])
    name = draw.choice([f"sum{number}"] * 2 + [f"slots{number}[threadIdx.x]"])
    declaration = f"__shared__ {kind} slots{number}[32]; {name}" if "[" in name else f"{kind} {name}"
    return f"{declaration} = {seed};", draw.choice(ACCUMULATORS[kind]).replace("@", name).replace("#", kind) + ";", name


def kernel(draw, name):
    parts = [accumulator(draw, number) for number in range(draw.choice([0, 1, 1, 2, 3]))]
    if name.startswith("refused"):
        parts.append(("int state = 1;", draw.choice(REFUSED), "state"))
    store = "" if name.startswith("refused") else draw.choice(STORES[2:] if not parts else STORES)
    value = draw.choice([each for each in VALUES if "% 64" not in each or not store.startswith("b")])
    leaves_early = draw.random() < 0.25
    endings = [f"results[{THREAD} * 4 + {number}] = {held};" for number, (_, _, held) in enumerate(parts)]
    if parts and not leaves_early and draw.random() < 0.5:
        endings.append(f"__shared__ double all[32]; all[threadIdx.x] = {parts[0][2]}; __syncthreads();"
                       f"results[{THREAD} * 4] = all[31 - threadIdx.x];")
    loop = draw.choice(LOOPS[:5] if "96]" in "".join(update for _, update, _ in parts) else LOOPS)
    return "\n  ".join([
        f"__global__ void {name}(INPUTS) {{", f"if ({THREAD} % 5 == 1) return;" * leaves_early,
        *(declaration for declaration, _, _ in parts), draw.choice(["", "", "#pragma unroll 1", "#pragma unroll 4"]),
        loop + " {", draw.choice(GUARDS), f"int x = {value};", *(update for _, update, _ in parts), store, "}", *endings]) + "\n}"


def generate(seed, count):
    draw = random.Random(seed)
    names = [f"{'refused' if number % 4 == 3 else 'strided'}_{number}" for number in range(count)]
    return FRAME.replace("KERNELS", "\n".join(kernel(draw, name) for name in names)).replace("NAMES", ", ".join(names))
