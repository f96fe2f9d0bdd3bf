// Six kernels, as CUDA's textbooks write them. With opencl.c's macros they are OpenCL too.
// Each reads `in`, writes `out`, and is given the size of its problem.

KERNEL stencil(GLOBAL const float *in, GLOBAL float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= n - 1 || y < 1 || y >= n - 1) return;
  int i = y * n + x;
  out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

KERNEL product(GLOBAL const float *in, GLOBAL float *out, int n) {
  __shared__ float a[TILE][TILE], b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    a[y][x] = in[row * n + start + x];
    b[y][x] = in[(n + start + y) * n + column];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; k++) sum += a[y][k] * b[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

KERNEL nbody(GLOBAL const float *in, GLOBAL float *out, int n) {
  __shared__ float4 tile[THREADS];
  int i = blockIdx.x * THREADS + threadIdx.x;
  float4 body = ((GLOBAL const float4 *)in)[i];
  float ax = 0, ay = 0, az = 0;
  for (int start = 0; start < n; start += THREADS) {
    tile[threadIdx.x] = ((GLOBAL const float4 *)in)[start + threadIdx.x];
    __syncthreads();
    for (int k = 0; k < THREADS; k++) {
      float dx = tile[k].x - body.x, dy = tile[k].y - body.y, dz = tile[k].z - body.z;
      float inverse = rsqrtf(SOFTENING + dx * dx + dy * dy + dz * dz);
      float strength = tile[k].w * inverse * inverse * inverse;
      ax += dx * strength, ay += dy * strength, az += dz * strength;
    }
    __syncthreads();
  }
  out[i] = ax * ax + ay * ay + az * az;
}

KERNEL reduction(GLOBAL const float *in, GLOBAL float *out, int n) {
  __shared__ float sums[THREADS];
  float sum = 0;
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) sum += in[i];
  sums[threadIdx.x] = sum;
  __syncthreads();
  for (int width = THREADS / 2; width > 0; width /= 2) {
    if (threadIdx.x < width) sums[threadIdx.x] += sums[threadIdx.x + width];
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

KERNEL histogram(GLOBAL const float *in, GLOBAL float *out, int n) {
  __shared__ unsigned bins[BINS];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * BINS + threadIdx.x; i < n; i += gridDim.x * BINS)
    atomicAdd(&bins[(int)(in[i] * BINS)], 1);
  __syncthreads();
  out[blockIdx.x * BINS + threadIdx.x] = bins[threadIdx.x] * threadIdx.x;
}

KERNEL mandelbrot(GLOBAL const float *in, GLOBAL float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float cr = 3.0f * x / n - 2, ci = 3.0f * y / n - 1.5f, zr = 0, zi = 0;
  int count = 0;
  for (; count < MOST_ITERATIONS && zr * zr + zi * zi < 4; count++) {
    float next = zr * zr - zi * zi + cr;
    zi = 2 * zr * zi + ci;
    zr = next;
  }
  out[y * n + x] = count;
}
