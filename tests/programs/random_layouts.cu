// Random launches, copies and fills over arrays that span many chunks, most of them never touched.
// Each block writes one word of a long stretch, so its footprint is large and its work small.
// Usage: random_layouts SEED
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#define CHECK(call)                                                                                \
  if (cudaError_t status = (call)) exit(printf("line %d: %s\n", __LINE__, cudaGetErrorName(status)))

__host__ __device__ inline unsigned place(unsigned block, unsigned salt, unsigned below) {
  return (block + salt) * 2654435761u % below;
}

// The blocks that follow one another in memory do so along axis `along`.
template <int along>
__global__ void mark(int *out, const int *in, unsigned pitch, unsigned width, int salt) {
  unsigned block = along == 0 ? blockIdx.x : along == 1 ? blockIdx.y : blockIdx.z;
  size_t at = size_t(block) * pitch + place(block, salt, width);
  out[at] += in[at] + salt;
}

struct Array {
  std::vector<int> wanted;
  int *device;

  explicit Array(size_t words) : wanted(words) {
    CHECK(cudaMalloc(&device, words * sizeof(int)));
    CHECK(cudaMemset(device, 0, words * sizeof(int)));
  }
};

static std::mt19937 draws;

static size_t below(size_t limit) {
  return draws() % limit;
}

static void launch(Array &out, const Array &in) {
  size_t words = std::min(out.wanted.size(), in.wanted.size());
  unsigned blocks = 64 * (1 + below(3)) + (below(2) ? below(64) : 0);
  unsigned pitch = words / blocks / (1 + below(2)), width = below(3) ? pitch : 1 + below(pitch);
  size_t first = below(words - size_t(blocks) * pitch + 1);
  int salt = 1 + below(1000), axis = below(3);
  auto kernel = axis == 0 ? mark<0> : axis == 1 ? mark<1> : mark<2>;
  dim3 grid(axis == 0 ? blocks : 1, axis == 1 ? blocks : 1, axis == 2 ? blocks : 1);
  kernel<<<grid, 1>>>(out.device + first, in.device + first, pitch, width, salt);
  CHECK(cudaGetLastError());
  for (unsigned block = 0; block < blocks; block++) {
    size_t at = first + size_t(block) * pitch + place(block, salt, width);
    out.wanted[at] += in.wanted[at] + salt;
  }
}

static void fill_or_copy_rows(Array &to, const Array &from) {
  size_t words = std::min(to.wanted.size(), from.wanted.size());
  size_t rows = 2 + below(8), pitch = words / rows, width = 1 + below(pitch >> below(12));
  bool fills = below(2);
  if (fills) {
    CHECK(cudaMemset2D(to.device, 4 * pitch, 1, 4 * width, rows));
  } else {
    CHECK(cudaMemcpy2D(to.device, 4 * pitch, from.device, 4 * pitch, 4 * width, rows,
                       cudaMemcpyDefault));
  }
  for (size_t row = 0; row < rows; row++)
    for (size_t i = row * pitch; i < row * pitch + width; i++)
      to.wanted[i] = fills ? 0x01010101 : from.wanted[i];
}

static bool is_right(const Array &array) {
  std::vector<int> got(array.wanted.size());
  CHECK(cudaMemcpy(got.data(), array.device, got.size() * sizeof(int), cudaMemcpyDefault));
  CHECK(cudaFree(array.device));
  return got == array.wanted;
}

int main(int, char **argv) {
  draws.seed(atoi(argv[1]));
  for (int round = 0; round < 4; round++) {
    Array a((12 << 20) + below(12 << 20)), b((12 << 20) + below(12 << 20));
    for (int step = 0; step < 4; step++) {
      if (below(2)) std::swap(a, b);
      below(4) ? launch(a, b) : fill_or_copy_rows(a, b);
    }
    if (!is_right(a) || !is_right(b)) return printf("round %d is wrong\n", round);
  }
  puts("right");
}
