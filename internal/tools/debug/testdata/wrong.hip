#include <hip/hip_runtime.h>

#include <cstdio>

struct Pair {
  int first;
  float second;
};

__device__ int twice(int x) {
  int doubled = 2 * x; // in twice
  return doubled;
}

__global__ void fill(int* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = -1; // the first store
}

__global__ void compute(int* out, int n, Pair pair) {
  __shared__ int tile[64];
  int i = blockIdx.x * blockDim.x + threadIdx.x; // the first line
  int value = twice(i);                          // the call
  tile[threadIdx.x % 64] = value + pair.first;   // the LDS store
  __syncthreads();
  out[i] = value;                                // the right store
  __syncthreads();
  if (i == 130) out[i + 1] = 999;                // the wrong store
  __syncthreads();
  if (n < 0) out[1l << 33] = tile[0];            // the wild store
}

__global__ void early(int* out) {
  __shared__ int unwritten[64];
  if (out[0] == 12345) unwritten[out[1]] = 1;
  if (unwritten[threadIdx.x] == 5) out[0] = 1; // the unwritten load
}

int main(int argc, char**) {
  int *out, host[256];
  if (hipMalloc(&out, sizeof host)) return 1;
  fill<<<4, 64>>>(out, 256);
  if (argc == 3) early<<<1, 64>>>(out);
  compute<<<4, 64>>>(out, argc == 2 ? -1 : 256, Pair{7, 1.5f});
  if (hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost)) return 1;
  printf("%d %d\n", host[130], host[131]);
}
