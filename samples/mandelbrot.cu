// Draws the Mandelbrot set into mandelbrot.pgm. Usage: mandelbrot [PIXELS_PER_SIDE [STEPS]]
#include "sample.h"

constexpr int MOST_ITERATIONS = 512;
constexpr char IMAGE[] = "mandelbrot.pgm";

// Every rounding is spelled out, so that host and device agree on every pixel.
__host__ __device__ inline unsigned char shade(int column, int row, int n) {
  const float scale = 2.6f / n;
  const float real = fmaf(column, scale, -2.05f), imaginary = fmaf(row, scale, -1.3f);
  float x = 0, y = 0;
  int count = 0;
  for (; count < MOST_ITERATIONS && fmaf(x, x, y * y) <= 4; count++) {
    const float next_x = fmaf(x, x, fmaf(-y, y, real));
    y = fmaf(2 * x, y, imaginary);
    x = next_x;
  }
  return count == MOST_ITERATIONS ? 0 : 255 * count / (count + 16);
}

__global__ void draw(unsigned char *image, int n) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column < n && row < n) image[row * n + column] = shade(column, row, n);
}

static bool save(const std::vector<unsigned char> &image, int n) {
  FILE *file = fopen(IMAGE, "wb");
  if (!file) return false;
  fprintf(file, "P5\n%d %d\n255\n", n, n);
  const bool whole = fwrite(image.data(), 1, image.size(), file) == image.size();
  return fclose(file) == 0 && whole;
}

static int solve(int n, int steps) {
  const size_t pixels = (size_t)n * n;

  unsigned char *device_image = allocate<unsigned char>(pixels);
  const dim3 block(32, 8), grid(blocks_for(n, block.x), blocks_for(n, block.y));
  run_timed(steps, [&] { draw<<<grid, block>>>(device_image, n); });
  const std::vector<unsigned char> image = download(device_image, pixels);
  CHECK(cudaFree(device_image));

  bool correct = true;
  for (int probe = 0; probe < 10000; probe++) {
    const size_t pixel = random_bits(probe) % pixels;
    correct &= image[pixel] == shade(pixel % n, pixel / n, n);
  }
  if (!save(image, n)) {
    perror(IMAGE);
    return EXIT_FAILURE;
  }
  return conclude(image, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"pixels per side", 192, 1, 32768}, 2, solve);
}
