// A quantum register in which each step turns every qubit about the x axis. The kernel finds the
// amplitudes through a struct of pointers in device memory. Usage: state_vector [QUBITS [STEPS]]
#include "sample.h"
#include <complex>

struct Register {
  float *real, *imaginary;
  size_t amplitudes;
};

// Each thread mixes one pair of amplitudes whose indices differ only in the qubit's bit.
__global__ void rotate_x(const Register *state, int qubit, float cosine, float sine) {
  size_t pair = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (pair >= state->amplitudes / 2) return;
  size_t stride = (size_t)1 << qubit;
  size_t zero = 2 * stride * (pair >> qubit) + (pair & (stride - 1)), one = zero + stride;
  float *real = state->real, *imaginary = state->imaginary;
  float2 a = {real[zero], imaginary[zero]}, b = {real[one], imaginary[one]};
  real[zero] = cosine * a.x + sine * b.y;
  imaginary[zero] = cosine * a.y - sine * b.x;
  real[one] = cosine * b.x + sine * a.y;
  imaginary[one] = cosine * b.y - sine * a.x;
}

static double half_angle(int qubit) {
  return 0.1 + 0.013 * qubit;
}

// The qubits never interact, so the state is the tensor product of theirs.
static std::vector<std::complex<float>> expected(int qubits, int steps) {
  std::vector<std::complex<float>> state((size_t)1 << qubits);
  state[0] = 1;
  for (int qubit = 0; qubit < qubits; qubit++) {
    const size_t stride = (size_t)1 << qubit;
    const float zero = cos(steps * half_angle(qubit));
    const std::complex<float> one(0, -sin(steps * half_angle(qubit)));
    for (size_t i = 0; i < stride; i++) {
      state[i + stride] = state[i] * one;
      state[i] *= zero;
    }
  }
  return state;
}

static int solve(int qubits, int steps) {
  const size_t n = (size_t)1 << qubits;

  const Register state = {allocate<float>(n), allocate<float>(n), n};
  const float certain = 1;
  CHECK(cudaMemset(state.real, 0, n * sizeof(float)));
  CHECK(cudaMemset(state.imaginary, 0, n * sizeof(float)));
  CHECK(cudaMemcpy(state.real, &certain, sizeof certain, cudaMemcpyHostToDevice));
  Register *device_state = upload<Register>({state});

  run_timed(steps, [&] {
    for (int qubit = 0; qubit < qubits; qubit++) {
      const double angle = half_angle(qubit);
      rotate_x<<<blocks_for(n / 2, 256), 256>>>(device_state, qubit, cos(angle), sin(angle));
    }
  });

  const std::vector<float> real = download(state.real, n), imaginary = download(state.imaginary, n);
  std::vector<std::complex<float>> result(n), exact = expected(qubits, steps);
  double squared_error = 0;
  for (size_t i = 0; i < n; i++) {
    result[i] = {real[i], imaginary[i]};
    squared_error += std::norm(result[i] - exact[i]);
  }

  CHECK(cudaFree(state.real));
  CHECK(cudaFree(state.imaginary));
  CHECK(cudaFree(device_state));
  return conclude(result, sqrt(squared_error) < 2e-7 * qubits * (steps + 1));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"qubits", 16, 1, 34}, 3, solve);
}
