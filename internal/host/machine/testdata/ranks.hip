// Each rank squares its number on a GPU; rank 0 prints the sum.
#include <hip/hip_runtime.h>
#include <mpi.h>

#include <cstdio>

__global__ void square(int *v) { *v *= *v; }

int main(int argc, char **argv) {
  int rank, gpus, sum, *v;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (hipGetDeviceCount(&gpus) || hipSetDevice(rank % gpus) || hipHostMalloc(&v, sizeof *v)) return 1;
  *v = rank;
  square<<<1, 1>>>(v);
  if (hipDeviceSynchronize()) return 1;
  MPI_Reduce(v, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%d\n", sum);
  return MPI_Finalize();
}
