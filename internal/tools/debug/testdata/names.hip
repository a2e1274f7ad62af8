#include <hip/hip_runtime.h>

#include "left/step.h"
#include "right/step.h"

__device__ int table[4] = {10, 20, 30, 40};
__constant__ float gain = 2.5f;
namespace tally {
__device__ unsigned long long total = 7;
}

template <typename F> __global__ void each(F f) { f(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void tiles(int* out) {
  __shared__ int first[128];
  __shared__ float second[2][4];
  __shared__ int zeta[16], beta[16];
  __shared__ char odd[5];
  extern __shared__ short rest[];
  int t = threadIdx.x;
  first[t] = 3 * t + table[t % 4];
  if (t < 8) second[t / 4][t % 4] = gain * t;
  if (t < 16) zeta[t] = 100 + t, beta[t] = 200 + t;
  if (t < 5) odd[t] = t;
  rest[t] = -t;
  __syncthreads(); // the first barrier
  atomicAdd(&tally::total, 1); // before the blank line

  out[t] = first[127 - t] + second[t % 2][t % 4] + zeta[t % 16] * beta[t / 8] + odd[t % 5]; // after the blank line
  out[t + 128] = rest[t ^ 1];
}

__shared__ int outer[8];

__device__ int helper(int t) {
  __shared__ int inner[16];
  inner[t % 16] = 100 * (t % 16);
  __syncthreads();
  return inner[(t + 1) % 16];
}

__global__ void spread(int* out) {
  __shared__ __attribute__((aligned(64))) double aligned[3];
  int t = threadIdx.x, sum = 40 + t;
  outer[t % 8] = 10 * (t % 8);
  aligned[t % 3] = t % 3;
  auto add = [&](int n) {
    sum += n; // by reference
  };
  add(helper(t));
  out[t] = sum;
  __syncthreads();
  out[t + 64] = outer[7 - t % 8] + aligned[t / 32]; // after the helper
  left(out);
  right(out);
}

__global__ void apart(int* out) {
  if (threadIdx.x < 128) {
    out[threadIdx.x] = 1;
    __syncthreads(); // one barrier
    out[threadIdx.x + 256] = 2;
  } else {
    for (int n = 0; threadIdx.x >= 192 && n < 100; n++) atomicAdd(out + 600, 1); // the last wave is late
    __syncthreads(); // the other barrier
    atomicAdd(out + 601, 1);
  }
}

int main() {
  int *out, scale = 5;
  float offset = 0.5f;
  if (hipMalloc(&out, 4096)) return 1;
  tiles<<<1, 128, 256>>>(out);
  each<<<1, 64>>>([=] __device__(int i) {
    out[i] = scale * i + offset; // in the lambda
  });
  spread<<<1, 64>>>(out);
  apart<<<1, 256>>>(out);
  return hipDeviceSynchronize();
}
