#include <hip/hip_runtime.h>

__device__ __attribute__((noinline)) int next(int n) { return n + 1; }
__device__ int (*step)(int) = next;

__global__ void indirect(int *out) { out[threadIdx.x] = step(out[0]); }
__global__ void plain(double *out, int n) {
  for (int i = threadIdx.x; i < n; i += 64) out[i] *= 3;
}
