// cuFFT calls against their definitions, and cuRAND's against its generators for the host.
#include "array.h"

#include <cufft.h>
#include <curand.h>

static cufftResult execute(cufftHandle plan, cufftType type, void *in, void *out, int sign) {
  typedef cufftComplex C;
  typedef cufftDoubleComplex Z;
  switch (type) {
  case CUFFT_C2C: return cufftExecC2C(plan, (C *)in, (C *)out, sign);
  case CUFFT_Z2Z: return cufftExecZ2Z(plan, (Z *)in, (Z *)out, sign);
  case CUFFT_R2C: return cufftExecR2C(plan, (float *)in, (C *)out);
  case CUFFT_D2Z: return cufftExecD2Z(plan, (double *)in, (Z *)out);
  case CUFFT_C2R: return cufftExecC2R(plan, (C *)in, (float *)out);
  default: return cufftExecZ2D(plan, (Z *)in, (double *)out);
  }
}

// By the simplest function that can make it.
static cufftHandle plan_for(fft_problem p, cufftType type) {
  cufftHandle plan;
  std::vector<int> n(p.n.begin(), p.n.end());
  size_t work_bytes;
  if (!p.in.embed.empty()) {
    SUCCEEDS(cufftCreate(&plan));
    SUCCEEDS(cufftMakePlanMany64(plan, n.size(), p.n.data(), p.in.embed.data(), p.in.stride,
                                 p.in.distance, p.out.embed.data(), p.out.stride, p.out.distance,
                                 type, p.batch, &work_bytes));
  } else if (n.size() == 1) {
    SUCCEEDS(cufftPlan1d(&plan, n[0], type, p.batch));
  } else if (p.batch > 1) {
    SUCCEEDS(cufftPlanMany(&plan, n.size(), n.data(), nullptr, 1, 0, nullptr, 1, 0, type, p.batch));
  } else {
    SUCCEEDS(n.size() == 2 ? cufftPlan2d(&plan, n[0], n[1], type)
                           : cufftPlan3d(&plan, n[0], n[1], n[2], type));
  }
  return plan;
}

static int64_t room_for(const fft_problem &p, const fft_end &end, long long row) {
  return p.place(end, row, p.batch - 1, p.points() - 1) + 4;
}

// Names a problem that failed and stops there, since a fault spoils all that follow it.
static void stop_if_failed(const fft_problem &p, cufftType type, bool in_place) {
  if (!failures) return;
  printf("rank %zu, %lld points, batch %lld, stride %lld, type %#x, %s place\n", p.n.size(),
         p.points(), p.batch, p.out.stride, type, in_place ? "in" : "out of");
  exit(1);
}

// Forwards and then back, with no kernel in between.
static void check_complex(const fft_problem &p, bool in_place) {
  for (cufftType type : {CUFFT_C2C, CUFFT_Z2Z}) {
    const cudaDataType data = type == CUFFT_C2C ? CUDA_C_32F : CUDA_C_64F;
    array in(data, room_for(p, p.in, p.n.back())), other(data, room_for(p, p.out, p.n.back()));
    array &out = in_place ? in : other;
    cufftHandle plan = plan_for(p, type);
    double tolerance = 1e-4 * sqrt(p.points());
    for (int sign : {CUFFT_FORWARD, CUFFT_INVERSE}) {
      SUCCEEDS(execute(plan, type, in.at(), out.at(), sign));
      naive_fft(p, in.host(), out.host(), sign);
    }
    SUCCEEDS(cufftDestroy(plan));
    EXPECT(out.is_right(tolerance * (in_place ? sqrt(p.points()) : 1)) &&
           (in_place || in.is_right()));
    stop_if_failed(p, type, in_place);
  }
}

// cuFFT may spoil padding, so only the elements count.
static bool elements_match(const fft_problem &p, const fft_end &end, long long row, long long used,
                           view found, view expected) {
  for (long long which = 0; which < p.batch; which++)
    for (long long point = 0; point < p.points(); point++) {
      long long at = p.place(end, row, which, point);
      if (point % p.n.back() < used && !(abs(found.get(at) - expected.get(at)) < 1e-4 * p.points()))
        return false;
    }
  return true;
}

static void check_real(const fft_problem &p, bool in_place) {
  const fft_problem inverse = {p.n, p.batch, p.out, p.in};
  const long long half = p.n.back() / 2 + 1, row = in_place ? 2 * half : p.n.back();
  for (bool wide : {false, true}) {
    const cudaDataType real = wide ? CUDA_R_64F : CUDA_R_32F,
                       complex = wide ? CUDA_C_64F : CUDA_C_32F;
    const cufftType there = wide ? CUFFT_D2Z : CUFFT_R2C, back = wide ? CUFFT_Z2D : CUFFT_C2R;
    array signal(real, room_for(p, p.in, row)), other(complex, room_for(p, p.out, half));
    array &spectrum = in_place ? signal : other;
    cufftHandle plans[] = {plan_for(p, there), plan_for(inverse, back)};
    SUCCEEDS(execute(plans[0], there, signal.at(), spectrum.at(), 0));
    naive_fft(p, signal.host(), {spectrum.twin.data(), complex}, CUFFT_FORWARD);
    EXPECT(elements_match(p, p.out, half, half, {spectrum.download().data(), complex},
                          {spectrum.twin.data(), complex}));
    SUCCEEDS(execute(plans[1], back, spectrum.at(), signal.at(), 0));
    naive_fft(inverse, {spectrum.twin.data(), complex}, signal.host(), CUFFT_INVERSE);
    EXPECT(
        elements_match(p, p.in, row, p.n.back(), {signal.download().data(), real}, signal.host()));
    for (cufftHandle plan : plans) SUCCEEDS(cufftDestroy(plan));
    stop_if_failed(p, there, in_place);
  }
}

static void batches() {
  for (bool in_place : {false, true}) {
    check_complex({{32}, 19}, in_place);
    check_complex({{6, 10}, 11}, in_place);
    check_complex({{3, 4, 5}, 8}, in_place);
    check_complex({{12}, 50, {{12}, 50, 1}, {{12}, 50, 1}}, in_place);
    check_real({{16}, 21}, in_place);
    check_real({{15}, 21}, in_place);
    check_real({{5, 8}, 10}, in_place);
  }
  check_complex({{12}, 50, {{12}, 50, 1}, {{12}, 1, 15}}, false);
  check_real({{10}, 17, {{10}, 1, 14}, {{6}, 1, 9}}, false);
  check_real({{4, 10}, 17, {{4, 12}, 1, 48}, {{4, 6}, 1, 24}}, true);
}

static void padded_batches() {
  for (bool in_place : {false, true}) {
    check_complex({{4, 6}, 9, {{4, 7}, 1, 35}, {{4, 7}, 1, 35}}, in_place);
    check_complex({{4, 6}, 9, {{4, 7}, 2, 70}, {{4, 7}, 2, 70}}, in_place);
  }
}

static void padded() {
  check_complex({{10, 12}, 1, {{10, 16}, 1, 160}, {{10, 12}, 1, 120}}, false);
  check_complex({{10, 12}, 1, {{10, 16}, 1, 160}, {{10, 12}, 2, 240}}, false);
}

static void slabs() {
  for (bool in_place : {false, true}) {
    check_complex({{64, 64}}, in_place);
    check_complex({{37, 50}}, in_place);
    check_complex({{12, 10, 9}}, in_place);
    check_complex({{16, 24}, 1, {{16, 24}, 1, 384}, {{16, 24}, 1, 384}}, in_place);
  }
}

static void gathered() {
  check_complex({{256}}, true);
  check_real({{16, 20}}, true);
  check_real({{6, 7, 9}}, false);
  check_real({{8}, 6, {{8}, 6, 1}, {{5}, 6, 1}}, false);
}

// Each transform starts with the dimension that the last one ended with.
static void repeated() {
  array data(CUDA_C_32F, 64 * 64);
  cufftHandle plan = plan_for({{64, 64}}, CUFFT_C2C);
  for (int i = 0; i < 8; i++)
    SUCCEEDS(execute(plan, CUFFT_C2C, data.at(), data.at(), CUFFT_FORWARD));
  SUCCEEDS(cufftDestroy(plan));
}

static void work_area_and_graph() {
  const fft_problem p = {{20, 24}};
  array data(CUDA_C_64F, p.points()), area(CUDA_C_64F, 1 << 14);
  long long n[] = {20, 24};
  cufftHandle plan;
  size_t bytes;
  cudaStream_t stream;
  cudaGraph_t captured;
  cudaGraphExec_t executable;
  OK(cudaStreamCreate(&stream));
  SUCCEEDS(cufftCreate(&plan));
  SUCCEEDS(cufftSetAutoAllocation(plan, false));
  SUCCEEDS(cufftMakePlanMany64(plan, 2, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2Z, 1, &bytes));
  SUCCEEDS(cufftSetWorkArea(plan, area.at()));
  SUCCEEDS(cufftSetStream(plan, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SUCCEEDS(execute(plan, CUFFT_Z2Z, data.at(), data.at(), CUFFT_FORWARD));
  OK(cudaStreamEndCapture(stream, &captured));
  OK(cudaGraphInstantiate(&executable, captured, 0));
  for (int i = 0; i < 2; i++) {
    OK(cudaGraphLaunch(executable, stream));
    naive_fft(p, data.host(), data.host(), CUFFT_FORWARD);
  }
  EXPECT(data.is_right(1e-6));
}

// The second call, in another stream, goes on where the first left off.
static void random_numbers() {
  array first(CUDA_R_32F, 5000), second(CUDA_R_32F, 5000);
  curandGenerator_t on_device, on_host;
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  SUCCEEDS(curandCreateGenerator(&on_device, CURAND_RNG_PSEUDO_DEFAULT));
  SUCCEEDS(curandCreateGeneratorHost(&on_host, CURAND_RNG_PSEUDO_DEFAULT));
  for (array *a : {&first, &second}) {
    SUCCEEDS(curandGenerateNormal(on_device, a->at<float>(), 4096, 10.5f, 2.25f));
    SUCCEEDS(curandGenerateNormal(on_host, (float *)a->twin.data(), 4096, 10.5f, 2.25f));
    SUCCEEDS(curandSetStream(on_device, stream));
  }
  EXPECT(fabs(naive_asum(4096, first.host()) / 4096 - 10.5) < 0.2);
  EXPECT(first.is_right(1e-2) && second.is_right(1e-2));
  SUCCEEDS(curandDestroyGenerator(on_device));
  SUCCEEDS(curandDestroyGenerator(on_host));
}

// A generator whose ordering was set is not split, so it shows what the sequence is.
static void philox() {
  const size_t n = (1 << 20) + 4000;
  array ours(CUDA_R_32F, n), theirs(CUDA_R_32F, n);
  curandGenerator_t generators[2];
  const auto both = [&](auto call) {
    SUCCEEDS(call(generators[0], ours.at<float>()));
    SUCCEEDS(call(generators[1], theirs.at<float>()));
  };
  const auto generate = [&](size_t count, bool normal) {
    both([&](curandGenerator_t g, float *to) {
      return normal ? curandGenerateNormal(g, to, count, 1, 2)
                    : curandGenerateUniform(g, to, count);
    });
    std::vector<float> a(count), b(count);
    OK(cudaMemcpy(a.data(), ours.at(), 4 * count, cudaMemcpyDeviceToHost));
    OK(cudaMemcpy(b.data(), theirs.at(), 4 * count, cudaMemcpyDeviceToHost));
    EXPECT(a == b && a[0] != a[1]);
  };
  for (curandGenerator_t &g : generators)
    SUCCEEDS(curandCreateGenerator(&g, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  curandSetGeneratorOrdering(generators[1], CURAND_ORDERING_PSEUDO_DEFAULT);
  generate(n, false);
  generate(1000, false);
  generate(n - 8, false);
  generate(n, true);
  both([](curandGenerator_t g, float *) { return curandSetGeneratorOffset(g, 4096); });
  generate(n, false);
  both([](curandGenerator_t g, float *) { return curandSetPseudoRandomGeneratorSeed(g, 77); });
  generate(1002, true);
  generate(n, false);
  for (curandGenerator_t g : generators) SUCCEEDS(curandDestroyGenerator(g));
}

int main(int argc, char **argv) {
  return run_scenario(argc, argv,
                      {{"batches", batches},
                       {"padded_batches", padded_batches},
                       {"padded", padded},
                       {"slabs", slabs},
                       {"gathered", gathered},
                       {"repeated", repeated},
                       {"work_area_and_graph", work_area_and_graph},
                       {"random_numbers", random_numbers},
                       {"philox", philox}});
}
