// A kernel with a bug, to show a fault report: it is given a host pointer.
//
//   hipcc -g --offload-arch=gfx90a examples/fault.hip -o fault
//   softwave run -- ./fault
#include <hip/hip_runtime.h>

#include <vector>

#include "check.h"

__global__ void scale(float *y, float a) {
  y[threadIdx.x] *= a;
}

int main() {
  std::vector<float> y(64, 1);
  scale<<<1, 64>>>(y.data(), 2);
  CHECK(hipDeviceSynchronize());
}
