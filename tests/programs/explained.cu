// For test_explain.py. A comment that starts with ! or ? gives what `cu2mgpu explain` must say of
// its line: what keeps the kernel on one device, or what splitting it involves.
#include <cooperative_groups.h>
#include <cstdio>

#define I (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void plain(int *p) { // ? plain(int*) can be split
  p[I] = 1;
}

__device__ int helper() {
  return blockIdx.x; // ? offsets are added to its PTX
}
__global__ void through_helper(int *p) {
  p[helper()] = 1;
}

__global__ void sums(int *p, int *sum) {
  atomicAdd(sum, p[I]); // ? atomics are merged
}

__global__ void gathers(int *p, const int *from, const int *index) {
  p[I] = from[index[I]]; // ? an address comes from data
}

__global__ void follows(int **rows) {
  rows[blockIdx.x][threadIdx.x] = 1; // ? follows pointers
}

__global__ void takes(int *p, int *count) {
  int slot = atomicAdd(count, 1); // ? it takes slots from a counter
  p[slot] = I;
}

__global__ void swaps(int *p) {
  atomicExch(p, I); // ? this atomic cannot be merged
}

__global__ void queues(int *p, int *next) {
  for (int job; (job = atomicAdd(next, 1)) < 100;) // ! it uses the result of an atomic
    p[job] = 1;
}

__global__ void releases(int *p) {
  asm volatile("red.release.gpu.add.u32 [%0], 1;" ::"l"(p)); // ! an atomic that orders
}

__global__ void fences(int *p) {
  p[I] = 1;
  __threadfence(); // ! it has a memory fence
}

__global__ void peeks(volatile int *p) {
  p[I] = 1; // ! it makes a volatile access
}

__global__ void orders(int *p) {
  asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(p)); // ! it makes an ordered access
}

__global__ void polls(int *p) {
  for (int seen = 0; !seen;)
    asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(seen) : "l"(p)); // ! it polls
}

__global__ void placed(int *p) {
  asm("mov.u32 %0, %%smid;" : "=r"(p[I])); // ! which multiprocessor
}

__global__ void numbered(long *p) {
  asm("mov.u64 %0, %%gridid;" : "=l"(p[I])); // ! the number of its launch
}

__global__ void waits() {
  cooperative_groups::this_grid().sync(); // ! it synchronises the whole grid
}

__global__ void clustered() {
  asm volatile("barrier.cluster.arrive;"); // ! it uses clusters
}

__global__ void prints() {
  printf("%d\n", I); // ! it calls printf
}

__global__ void quotes(const char *words) {
  printf("%s\n", words); // ! it prints a string from memory
}

__global__ void allocates(void **p) {
  p[I] = malloc(4); // ! it uses the device heap
}

__global__ void grows(int *p, int n) {
  volatile int *own = (int *)alloca(n); // ! it allocates on the stack
  p[I] = own[p[0]];
}

__global__ void dispatches(void (*step)(int *), int *p) {
  step(p); // ! it makes an indirect call
}

__device__ __noinline__ void descend(int *p, int n) {
  if (n > 0) descend(p, p[n]); // ! a recursive function
  p[n] = n;
}
__global__ void recurses(int *p) {
  descend(p, I);
}

__global__ void samples(float *p, cudaTextureObject_t *all) {
  p[I] = tex1Dfetch<float>(all[blockIdx.x], I); // ! a texture that is not an argument
}

__global__ void paints(cudaSurfaceObject_t surface) {
  surf1Dwrite(1, surface, 4 * I); // ! is not understood
}

__device__ int target, *aimed = &target;
__global__ void aims() {
  *aimed = 1; // ! a variable that is initialised with an address
}

// Those whose reason the launch decides, and not the analysis, are also run.
int main() {
  prints<<<2, 1>>>();
  aims<<<2, 1>>>();
  return cudaDeviceSynchronize();
}
