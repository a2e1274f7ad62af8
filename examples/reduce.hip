// A sum with shuffles, shared memory, a barrier, an atomic and printf on the device.
//
//   hipcc -g --offload-arch=gfx90a examples/reduce.hip -o reduce
//   softwave run -- ./reduce
#include <hip/hip_runtime.h>

#include "check.h"

constexpr int groupSize = 256;

__global__ void sum(unsigned n, unsigned long long *total) {
  __shared__ unsigned long long ofWave[groupSize / 32];
  unsigned long long mine = 0;
  for (unsigned i = blockIdx.x * groupSize + threadIdx.x; i <= n; i += gridDim.x * groupSize) mine += i;
  for (int step = warpSize / 2; step > 0; step /= 2) mine += __shfl_down(mine, step);
  if (threadIdx.x % warpSize == 0) ofWave[threadIdx.x / warpSize] = mine;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int wave = 1; wave < groupSize / warpSize; wave++) mine += ofWave[wave];
  atomicAdd(total, mine);
  if (blockIdx.x == 0) printf("waves have %d lanes\n", int(warpSize));
}

int main() {
  const unsigned n = 1000000;
  unsigned long long *total;
  CHECK(hipMallocManaged(&total, sizeof *total));
  *total = 0;
  sum<<<64, groupSize>>>(n, total);
  CHECK(hipDeviceSynchronize());
  printf("1 + ... + %u = %llu\n", n, *total);
  bool right = *total == n * (n + 1ull) / 2;
  CHECK(hipFree(total));
  return !right;
}
