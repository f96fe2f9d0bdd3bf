// Stands before MPICH as an MPI that knows CUDA, and says when it is given device memory to send.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

// From cuda.h.
enum { MEMORY_TYPE = 2, OF_A_DEVICE = 2 };

int MPIX_Query_cuda_support(void) {
  return 1;
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm group,
              MPI_Request *request) {
  int (*ask)(unsigned *, int, const void *) =
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuPointerGetAttribute");
  unsigned kind;
  if (!ask(&kind, MEMORY_TYPE, data) && kind == OF_A_DEVICE)
    fputs("cu2mgpu: sent directly\n", stderr);
  return PMPI_Isend(data, count, type, to, tag, group, request);
}
