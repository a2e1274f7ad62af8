#include <hip/hip_runtime.h>

template <int n> __device__ __attribute__((noinline)) int careless(int* p) {
  int x;
  asm volatile("flat_load_dword %0, %1\n v_not_b32 %0, %0" : "=&v"(x) : "v"(p + n));
  return x;
}

__device__ __attribute__((noinline)) int careful(int* p) { return *p + careless<0>(p); }

__device__ int (*table[])(int*) = {careful, careless<1>};

__global__ void calls(int* p, int n) {
  for (int i = 0; i < n; i++)
    if (p[i]) p[i] = careful(p + i) * table[p[i + 1]](p) + p[2 * i] / n;
}
