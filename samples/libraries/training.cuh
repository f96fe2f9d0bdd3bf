// A small network that learns a vector for each token: an embedding table, a hidden layer and a
// linear one, trained by gradient descent on the squared error. Matrices have a row for each
// sample.
#pragma once
#include "../sample.h"
#include <cublas_v2.h>

#define CHECK_BLAS(call) CHECK((call) == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown)

constexpr Parameter WIDTH = {"numbers in an embedding", 32, 32, 2048};
constexpr int THREADS = 256, COLUMNS = 32, ROWS = 16;
constexpr float RATE = 4;

enum Tensor { TABLE, WEIGHTS_1, BIAS_1, WEIGHTS_2, BIAS_2, TENSORS };

// The other sizes follow from the width.
struct Sizes {
  int width, hidden = 4 * width, tokens = 2 * width, batch = width * width / 4;

  size_t of(int tensor) const {
    const int rows[] = {tokens, hidden, 1, width, 1},
              columns[] = {width, width, hidden, hidden, width};
    return size_t(rows[tensor]) * columns[tensor];
  }
};

#define INDEX (size_t(blockIdx.x) * THREADS + threadIdx.x)

__global__ void draw_weights(float *weights, size_t count, float scale, int seed) {
  if (INDEX < count) weights[INDEX] = scale * random_real(INDEX * TENSORS + seed);
}

__global__ void draw_tokens(int *tokens, int count, int kinds, size_t first) {
  if (INDEX < count) tokens[INDEX] = random_bits(first + INDEX) % kinds;
}

__global__ void look_up(const float *table, const int *tokens, float *embedded, int width,
                        int count) {
  const int i = INDEX;
  if (i < count) embedded[i] = table[tokens[i / width] * width + i % width];
}

__global__ void activate(float *hidden, const float *bias, int width, int count) {
  const int i = INDEX;
  if (i < count) hidden[i] = fmaxf(0, hidden[i] + bias[i % width]);
}

// Leaves the error in place of the output.
__global__ void compare(float *output, const float *bias, const int *tokens, int width, int count) {
  const int i = INDEX, column = i % width;
  if (i < count)
    output[i] += bias[column] - random_real(column) -
                 random_real(tokens[i / width] % 4 * width + column) / 2;
}

__global__ void mask(float *slope, const float *hidden, int count) {
  const int i = INDEX;
  if (i < count) slope[i] = hidden[i] > 0 ? slope[i] : 0;
}

// Each block adds up a few columns over the whole batch.
__global__ void add_columns(const float *matrix, float *sums, int rows, int width) {
  __shared__ float partial[ROWS][COLUMNS];
  const int column = blockIdx.x * COLUMNS + threadIdx.x;
  float sum = 0;
  for (int row = threadIdx.y; row < rows; row += ROWS) sum += matrix[row * width + column];
  partial[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y > 0) return;
  for (int y = 1; y < ROWS; y++) sum += partial[y][threadIdx.x];
  sums[column] = sum;
}

__global__ void scatter(const float *slope, const int *tokens, float *table, int width, int count) {
  const int i = INDEX;
  if (i < count) atomicAdd(&table[tokens[i / width] * width + i % width], slope[i]);
}

__global__ void descend(float *weights, const float *slope, float rate, size_t count) {
  if (INDEX < count) weights[INDEX] -= rate * slope[INDEX];
}

// One device's copy of the network, and some rows of the batch.
struct Network {
  Sizes n;
  int rows;
  float *weights[TENSORS], *slopes[TENSORS]; // the caller's
  cudaStream_t stream;
  cublasHandle_t blas;
  int *tokens = allocate<int>(rows);
  float *embedded = allocate<float>(size_t(rows) * n.width),
        *error = allocate<float>(size_t(rows) * n.width);
  float *hidden = allocate<float>(size_t(rows) * n.hidden),
        *hidden_slope = allocate<float>(size_t(rows) * n.hidden);

  Network(Sizes n, int rows, cudaStream_t stream) : n(n), rows(rows), stream(stream) {
    CHECK_BLAS(cublasCreate(&blas));
    CHECK_BLAS(cublasSetStream(blas, stream));
  }
  Network(const Network &) = delete;
  ~Network() {
    CHECK_BLAS(cublasDestroy(blas));
    CHECK(cudaFree(tokens));
    for (float *array : {embedded, error, hidden, hidden_slope}) CHECK(cudaFree(array));
  }

  void draw() const {
    const float scales[] = {1, 1 / std::sqrt(float(n.width)), 0, 1 / std::sqrt(float(n.hidden)), 0};
    for (int t = 0; t < TENSORS; t++)
      draw_weights<<<blocks_for(n.of(t), THREADS), THREADS, 0, stream>>>(weights[t], n.of(t),
                                                                         scales[t], t);
  }

  // In cuBLAS's terms, where a sample is a column.
  void multiply(bool turn_a, bool turn_b, int m, int columns, int k, const float *a, const float *b,
                float *c) const {
    const float one = 1, zero = 0;
    CHECK_BLAS(cublasSgemm(blas, turn_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                           turn_b ? CUBLAS_OP_T : CUBLAS_OP_N, m, columns, k, &one, a,
                           turn_a ? k : m, b, turn_b ? columns : k, &zero, c, m));
  }

  void forward(size_t first_sample) const {
    const int narrow = rows * n.width, wide = rows * n.hidden;
    draw_tokens<<<blocks_for(rows, THREADS), THREADS, 0, stream>>>(tokens, rows, n.tokens,
                                                                   first_sample);
    look_up<<<blocks_for(narrow, THREADS), THREADS, 0, stream>>>(weights[TABLE], tokens, embedded,
                                                                 n.width, narrow);
    multiply(true, false, n.hidden, rows, n.width, weights[WEIGHTS_1], embedded, hidden);
    activate<<<blocks_for(wide, THREADS), THREADS, 0, stream>>>(hidden, weights[BIAS_1], n.hidden,
                                                                wide);
    multiply(true, false, n.width, rows, n.hidden, weights[WEIGHTS_2], hidden, error);
    compare<<<blocks_for(narrow, THREADS), THREADS, 0, stream>>>(error, weights[BIAS_2], tokens,
                                                                 n.width, narrow);
  }

  // The slope of the embeddings takes their place.
  void backward() const {
    const int narrow = rows * n.width, wide = rows * n.hidden;
    const dim3 block(COLUMNS, ROWS);
    add_columns<<<n.width / COLUMNS, block, 0, stream>>>(error, slopes[BIAS_2], rows, n.width);
    multiply(false, true, n.hidden, n.width, rows, hidden, error, slopes[WEIGHTS_2]);
    multiply(false, false, n.hidden, rows, n.width, weights[WEIGHTS_2], error, hidden_slope);
    mask<<<blocks_for(wide, THREADS), THREADS, 0, stream>>>(hidden_slope, hidden, wide);
    add_columns<<<n.hidden / COLUMNS, block, 0, stream>>>(hidden_slope, slopes[BIAS_1], rows,
                                                          n.hidden);
    multiply(false, true, n.width, n.hidden, rows, embedded, hidden_slope, slopes[WEIGHTS_1]);
    multiply(false, false, n.width, rows, n.hidden, weights[WEIGHTS_1], hidden_slope, embedded);
    CHECK(cudaMemsetAsync(slopes[TABLE], 0, n.of(TABLE) * sizeof(float), stream));
    scatter<<<blocks_for(narrow, THREADS), THREADS, 0, stream>>>(embedded, tokens, slopes[TABLE],
                                                                 n.width, narrow);
  }

  float rate() const {
    return RATE / n.batch / n.width;
  }

  // The mean squared error on the first samples of all.
  double loss() const {
    forward(0);
    CHECK(cudaStreamSynchronize(stream));
    const std::vector<float> errors = download(error, size_t(COLUMNS) * n.width);
    double sum = 0;
    for (float each : errors) sum += each * each;
    return sum / errors.size();
  }
};

// Sums over the batch are grouped differently on several devices, so only three digits count.
inline int judge(double first_loss, double last_loss) {
  char text[16] = {};
  snprintf(text, sizeof text, "%.3g", last_loss);
  printf("loss %.3g, and then %s\n", first_loss, text);
  return conclude(std::vector<char>(text, text + sizeof text), last_loss < 0.9 * first_loss);
}
