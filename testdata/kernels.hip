#include <hip/hip_runtime.h>

__global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];  // the sum
}

struct Job {
  int *out;
  int value, count;
};

__global__ void follow(Job job) { job.out[threadIdx.x] = job.value; }

__device__ int calls;

__global__ void count(int *out) { *out = ++calls; }

__global__ void tally(int *total) { *total += blockIdx.x + 1; }  // the tally

__global__ void positive(int n) { assert(n > 0); }  // the assertion

__global__ void wait_for(volatile int *flag) {
  while (!*flag) {
  }
}

__global__ void count_forever(volatile long *n) {
  for (;;) *n = *n + 1;
}

__global__ void greet(const char *name) { printf("%s %d %.2f\n", name, int(blockIdx.x * blockDim.x + threadIdx.x), 0.5); }

__global__ void allocate(void **out) { *out = malloc(16); }
