// Runs kernels.h on the first OpenCL device that is a CPU.
#define CL_TARGET_OPENCL_VERSION 120
#include "problem.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source = "#include \"problem.h\"\n"
                            "#define KERNEL __kernel void\n"
                            "#define GLOBAL __global\n"
                            "#define __shared__ __local\n"
                            "#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)\n"
                            "#define AXES(f) ((uint2)(f(0), f(1)))\n"
                            "#define threadIdx AXES(get_local_id)\n"
                            "#define blockIdx AXES(get_group_id)\n"
                            "#define blockDim AXES(get_local_size)\n"
                            "#define gridDim AXES(get_num_groups)\n"
                            "#define rsqrtf native_rsqrt\n"
                            "#define atomicAdd atomic_add\n"
                            "#include \"kernels.h\"\n";

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[2];

static void check(cl_int status) {
  if (!status) return;
  fprintf(stderr, "OpenCL error %d\n", status);
  exit(1);
}

void begin(const problem *p, const float *in, float *out) {
  cl_platform_id platforms[8];
  cl_device_id device = NULL;
  cl_uint count = 0;
  cl_int status;
  check(clGetPlatformIDs(8, platforms, &count));
  for (cl_uint i = 0; i < count && i < 8 && !device; i++)
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, "-I .", NULL, NULL)); // the headers lie beside us
  kernel = clCreateKernel(program, p->name, NULL);
  buffers[0] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * p->inputs, (void *)in, NULL);
  buffers[1] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * p->outputs, out, NULL);
  for (cl_uint i = 0; i < 2; i++) check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
  check(clSetKernelArg(kernel, 2, sizeof p->n, &p->n));
}

void solve(const problem *p, int times) {
  size_t threads[] = {p->grid[0] * p->block[0], p->grid[1] * p->block[1]};
  while (times--)
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, threads, p->block, 0, NULL, NULL));
  check(clFinish(queue));
}

void end(const problem *p, float *out) {
  check(clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, 4 * p->outputs, out, 0, NULL, NULL));
}
