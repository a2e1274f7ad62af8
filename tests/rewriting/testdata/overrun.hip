#include <hip/hip_runtime.h>

__global__ void fill(int *out) { out[threadIdx.x] = 1; }

int main() {
  int *out;
  if (hipMalloc(&out, 63 * sizeof *out)) return 1;
  fill<<<1, 64>>>(out);
  return hipFree(out);
}
