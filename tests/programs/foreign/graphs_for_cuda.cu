// Graphs that only CUDA itself can make. Each scene turns splitting off with work already captured.
#include "../api_kernels.h"

#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <string>

static cudaStream_t stream, side;

static cudaGraphExec_t end_capture(unsigned flags = 0) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, earlier));
  OK(cudaStreamWaitEvent(later, event));
}

static std::vector<float> floats_at(const float *device, int count) {
  std::vector<float> host(count);
  OK(cudaMemcpy(host.data(), device, count * sizeof(float), cudaMemcpyDefault));
  return host;
}

// One graph is finished before the random numbers, and the other is open on two streams.
static void random_numbers(int *a) {
  cublasHandle_t blas;
  cufftHandle plan;
  curandGenerator_t generator;
  const float two = 2, impulse[16] = {1};
  float *x, *noise;
  OK(cudaMalloc(&x, sizeof impulse));
  OK(cudaMalloc(&noise, BYTES));
  OK(cudaMemcpy(x, impulse, sizeof impulse, cudaMemcpyDefault));
  EXPECT(!cublasCreate(&blas) && !cublasSetStream(blas, stream));
  EXPECT(!cufftPlan1d(&plan, 8, CUFFT_C2C, 1) && !cufftSetStream(plan, stream));
  EXPECT(!curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  EXPECT(!curandSetStream(generator, side) && !curandGenerateSeeds(generator));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT(!cufftExecC2C(plan, (cufftComplex *)x, (cufftComplex *)x, CUFFT_FORWARD));
  EXPECT(!cublasSscal(blas, 16, &two, x, 1));
  cudaGraphExec_t earlier = end_capture();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  follow(side, stream);
  add<<<BLOCKS, THREADS, 0, side>>>(a, 10);
  EXPECT(!cublasSscal(blas, 16, &two, x, 1));
  EXPECT(!curandGenerateUniform(generator, noise, COUNT));
  follow(stream, side);
  cudaGraphExec_t later = end_capture();
  EXPECT(!cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE) && !cufftSetStream(plan, side));
  for (cudaGraphExec_t each : {earlier, later, later}) OK(cudaGraphLaunch(each, stream));
  EXPECT(download(a, COUNT) == counting(COUNT, 21));
  EXPECT(floats_at(x, 16)[14] == 8 && floats_at(noise, COUNT)[COUNT - 1] > 0);
}

static void for_kernels_to_launch(int *a) {
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<BLOCKS, THREADS, 0, stream>>>(a, 10);
  OK(cudaGraphLaunch(end_capture(cudaGraphInstantiateFlagDeviceLaunch), stream));
  EXPECT(download(a, COUNT) == counting(COUNT, 11));
}

static void for_kernels_to_update(int *a) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeDeviceUpdatableKernelNode};
  attribute.val.deviceUpdatableKernelNode.deviceUpdatable = 1;
  cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, stream, &attribute, 1};
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add<<<BLOCKS, THREADS, 0, stream>>>(a, 10);
  OK(cudaLaunchKernelEx(&config, add, a, 100));
  OK(cudaGraphLaunch(end_capture(), stream));
  EXPECT(attribute.val.deviceUpdatableKernelNode.devNode);
  EXPECT(download(a, COUNT) == counting(COUNT, 111));
}

int main(int, char **words) {
  std::string scene = words[1];
  int *a = upload(counting(COUNT));
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamCreate(&side));
  add<<<BLOCKS, THREADS>>>(a, 1);
  (scene == "cuRAND"   ? random_numbers
   : scene == "launch" ? for_kernels_to_launch
                       : for_kernels_to_update)(a);
  return verdict();
}
