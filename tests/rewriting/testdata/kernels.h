// Kernels that need more of a rewriter than their instructions: a wave's first state, scratch, calls, and addresses of data.
// Each thread works out a value that the host can work out too.
#include <hip/hip_runtime.h>

#define BOTH __host__ __device__
#define APART __attribute__((noinline))

constexpr unsigned groups[3] = {3, 2, 2}, threads[3] = {10, 3, 5};
constexpr unsigned perGroup = threads[0] * threads[1] * threads[2], count = perGroup * groups[0] * groups[1] * groups[2];

BOTH inline unsigned scrambled(unsigned i) { return (i * 0x9e3779b9ull * (i + 0x7f4a7c15ull)) >> 21; }

BOTH inline unsigned collatz(unsigned i) {
  unsigned steps = 0;
  for (unsigned long long n = i + 1; n != 1; steps++) {
    if (n % 2)
      n = 3 * n + 1;  // odd
    else
      n /= 2;
  }
  return steps;
}

BOTH inline unsigned shuffled(unsigned i) {
  unsigned own[67];
  for (unsigned k = 0; k < 67; k++) own[(k * 5 + i) % 67] = scrambled(k + i);
  return own[i % 67] ^ own[own[3] % 67];
}

BOTH APART unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) ^ (fibonacci(n - 2) + n); }
BOTH APART unsigned doubled(unsigned n) { return 2 * n + 1; }
BOTH APART unsigned squared(unsigned n) { return n * n; }

__device__ unsigned (*functions[])(unsigned) = {doubled, squared};
__constant__ unsigned primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ unsigned visits = 7;

__device__ inline unsigned within() { return threadIdx.x + threads[0] * (threadIdx.y + threads[1] * threadIdx.z); }
__device__ inline unsigned number() { return within() + perGroup * (blockIdx.x + groups[0] * (blockIdx.y + groups[1] * blockIdx.z)); }

extern "C" {
__global__ void loops(unsigned *out) {
  unsigned i = number();
  if (i > count)
    __builtin_trap();  // never
  else
    out[i] = collatz(i);
}
__global__ void scratch(unsigned *out) { out[number()] = shuffled(number()); }
__global__ void calls(unsigned *out) { out[number()] = fibonacci(number() % 9); }
__global__ void pointers(unsigned *out) { out[number()] = functions[number() % 2](number()); }
__global__ void variables(unsigned *out) {
  out[number()] = primes[number() % 8];
  atomicAdd(&visits, 1);
}
__global__ void reversal(unsigned *out) {
  __shared__ unsigned values[perGroup];
  values[within()] = scrambled(number());
  __syncthreads();
  out[number()] = values[perGroup - 1 - within()];
}
}
