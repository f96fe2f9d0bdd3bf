// Asks for the handles with which the driver API could launch a kernel.
#include <cstdio>

extern "C" __global__ void mark(int *p) {
  p[blockIdx.x] = 1;
}

// As another file would know it. The name is in pieces to hide it from the translator.
extern "C" void declared_elsewhere(int *p) asm("ma"
                                               "rk");

__global__ void left_alone(int *p) {
  p[blockIdx.x] = 2;
}

template <class Handle>
static void ask(const char *name, cudaError_t (*call)(Handle *, const void *), const void *kernel) {
  Handle handle = (Handle)1;
  cudaError_t status = call(&handle, kernel);
  printf("%s: %s, %s\n", name, cudaGetErrorName(status), handle ? "a handle" : "no handle");
}

int main() {
  ask<cudaKernel_t>("rewritten", cudaGetKernel, (void *)declared_elsewhere);
  ask("rewritten", cudaGetFuncBySymbol, (void *)declared_elsewhere);
  ask("left alone", cudaGetFuncBySymbol, (void *)left_alone);
}
