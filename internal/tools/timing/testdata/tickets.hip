// The same tasks, taken from a counter in either order, and dealt out in turn.
#include "events.h"

constexpr int tasks = 16384, block = 256, groups = 1216;

__device__ void task(float* x, int number) {
  float value = x[number * block + TID];
  for (int i = 0; i < 64; i++) value = value * value + 0.25f;
  x[number * block + TID] = value;
}

template <bool backwards> __global__ void __launch_bounds__(block) taken(float* x, unsigned* next) {
  __shared__ int mine;
  for (;;) {
    if (TID == 0) mine = atomicAdd(next, 1);
    __syncthreads();
    int number = mine;
    __syncthreads();
    if (number >= tasks) return;
    task(x, backwards ? tasks - 1 - number : number);
  }
}

__global__ void __launch_bounds__(block) dealt(float* x) {
  for (int number = blockIdx.x; number < tasks; number += groups) task(x, number);
}

int main() {
  // The host's memory lies on both sides of the array, and no kernel touches it.
  void* unused;
  OK(hipHostMalloc(&unused, 32 << 20));
  float* x = zeros<float>(tasks * block);
  OK(hipHostMalloc(&unused, 32 << 20));
  unsigned* next = zeros<unsigned>(1);
  timed("taken", [&] {
    OK(hipMemsetAsync(next, 0, sizeof *next));
    taken<false><<<groups, block>>>(x, next);
  });
  timed("backwards", [&] {
    OK(hipMemsetAsync(next, 0, sizeof *next));
    taken<true><<<groups, block>>>(x, next);
  });
  timed("dealt", [&] { dealt<<<groups, block>>>(x); });
}
