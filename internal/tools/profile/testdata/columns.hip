// Kernels for the columns that have rocprofv3's names.
#include <hip/hip_runtime.h>

extern "C" __global__ void registers(char* p) {
  __shared__ volatile char bytes[1000];
  p[threadIdx.x] = bytes[threadIdx.x];
  asm volatile("" ::: "v40", "s33");
#ifndef __gfx1100__
  asm volatile("" ::: "a5");
#endif
}

// AMD has published the cards' counters for a guarded copy of doubles, whose pointers are its first and third arguments.
extern "C" __global__ void copy(const double* from, void*, double* to, int count) {
  if (int i = threadIdx.x + blockDim.x * blockIdx.x; i < count) to[i] = from[i];
}

int main() {
  const int count = 1 << 20;
  double* p;
  if (hipMalloc(&p, 16 * count) || hipMemset(p, 0, 8)) return 1;
  registers<<<1, 64, 4096>>>((char*)p);
  copy<<<count / 256, 256>>>(p, nullptr, p + count, count);
  return hipDeviceSynchronize();
}
