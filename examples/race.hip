// A kernel with a bug that its result may hide, to show a finding: it lacks a barrier.
//
//   hipcc -g --offload-arch=gfx90a examples/race.hip -o race
//   softwave check -- ./race
#include <hip/hip_runtime.h>

#include "check.h"

__global__ void reverse(int *out) {
  __shared__ int tile[256];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[255 - threadIdx.x];
}

int main() {
  int *out;
  CHECK(hipMalloc(&out, 256 * sizeof(int)));
  reverse<<<1, 256>>>(out);
  CHECK(hipFree(out));
}
