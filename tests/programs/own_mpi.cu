// A program that uses MPI itself. Each rank sums its own numbers, and rank 0 prints the total.
#include <cstdio>
#include <mpi.h>

__global__ void add_up(unsigned *sum, unsigned first) {
  atomicAdd(sum, first + blockIdx.x * blockDim.x + threadIdx.x);
}

int main(int argc, char **argv) {
  int rank, size;
  unsigned *sum, mine = 0, all = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  cudaMalloc(&sum, sizeof *sum);
  cudaMemset(sum, 0, sizeof *sum);
  add_up<<<4, 25>>>(sum, 100 * rank);
  cudaMemcpy(&mine, sum, sizeof mine, cudaMemcpyDeviceToHost);
  MPI_Reduce(&mine, &all, 1, MPI_UNSIGNED, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks, %u\n", size, all);
  return MPI_Finalize();
}
