// Calls from several threads at once, before main, and after it.
#include "api_kernels.h"

#include <thread>
#include <unistd.h>

static struct Early {
  int *data = upload(counting(COUNT));
  ~Early() {
    // CUDA itself may have shut down by now, but then it must say so.
    int last = 0;
    cudaError_t status = cudaMemcpy(&last, data + COUNT - 1, 4, cudaMemcpyDeviceToHost);
    if (status == cudaSuccess ? last != COUNT - 1 : status != cudaErrorCudartUnloading) _exit(3);
    cudaFree(data);
  }
} early;

static void work(int number) {
  EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
  int *mine = nullptr;
  for (int round = 0; round < 5; round++) {
    cudaEvent_t done;
    ints found(COUNT);
    OK(cudaMalloc(&mine, BYTES));
    OK(cudaEventCreate(&done));
    reverse<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(early.data, mine);
    add<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(mine, number);
    OK(cudaMemcpyAsync(found.data(), mine, BYTES, cudaMemcpyDefault, cudaStreamPerThread));
    OK(cudaEventRecord(done, cudaStreamPerThread));
    OK(cudaEventSynchronize(done));
    EXPECT(found == counting(COUNT, COUNT - 1 + number, -1));
    OK(cudaEventDestroy(done));
    OK(cudaFree(mine));
  }
}

int main() {
  for (int wave = 0; wave < 2; wave++) {
    std::vector<std::thread> threads;
    for (int number = 0; number < 4; number++) threads.emplace_back(work, number);
    for (std::thread &thread : threads) thread.join();
  }
  OK(cudaGetLastError());
  return verdict();
}
