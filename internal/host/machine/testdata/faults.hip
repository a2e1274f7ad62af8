// Kernels that go wrong. The tests look for the lines that are marked.
#include <hip/hip_runtime.h>

#include <cassert>

#include "cases.h"

__device__ inline void put(int *p, int value) {
  *p = value;  // the store
}

__global__ void wild(int *good, int *bad) {
  put(blockIdx.x == 3 && threadIdx.x == 70 ? bad : good, 1);  // the call
}

static int *buffer() {
  int *p;
  OK(hipHostMalloc(&p, 4096));
  *p = 0;
  return p;
}

CASE(write) {
  wild<<<5, 128>>>(buffer(), (int *)0x123456780);
  OK(hipDeviceSynchronize());
}

__global__ void load(int *out, const int *in) {
  *out = in[threadIdx.x];  // the load
}

CASE(null) {
  load<<<1, 64>>>(buffer(), nullptr);
  OK(hipDeviceSynchronize());
}

CASE(freed) {
  int *out = buffer(), *gone;
  OK(hipMalloc(&gone, 1 << 30));
  load<<<1, 64>>>(out, gone);
  OK(hipDeviceSynchronize());
  OK(hipFree(gone));
  load<<<1, 64>>>(out, gone);
  OK(hipDeviceSynchronize());
}

__global__ void insist(int n) { assert(threadIdx.x != n); }

CASE(assertion) {
  insist<<<1, 64>>>(5);
  OK(hipDeviceSynchronize());
}

__global__ void strange(int reach) {
  if (reach) asm volatile(".long 0xbfff0000");
}

CASE(unknown_instruction) {
  strange<<<1, 64>>>(1);
  OK(hipDeviceSynchronize());
}

CASE(unknown_instruction_not_reached) {
  strange<<<1, 64>>>(0);
  OK(hipDeviceSynchronize());
}

__global__ void forever(volatile int *flag) { while (*flag == 0) {} }  // the loop

CASE(hang) {
  int *flag;  // the host's, so that the wait is no deadlock
  OK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
  *flag = 0;
  forever<<<2, 64>>>(flag);
  puts("launched");
  OK(hipDeviceSynchronize());
}
