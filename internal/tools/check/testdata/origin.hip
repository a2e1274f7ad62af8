// A value that was never set passes through LDS, another buffer and a copy before it matters.
#include "twins.h"

__global__ void stage(int* to, const int* from) {
  __shared__ int tile[128];
  tile[TID] = from[TID];  // the first read
  __syncthreads();
  to[TID] = tile[127 - TID];
}
__global__ void sum(int* out, const int* in) { out[TID] = in[TID] + in[TID + 64]; }

__attribute__((noinline)) static int* allocate() {
  int* p;
  OK(hipMalloc(&p, 512));
  return p;
}

extern "C" void work() {
  int* unset = allocate();  // the allocation
  Raw<> staged(128), copied(128), out(64);
  stage<<<1, 128>>>(staged.p, unset);
  OK(hipMemcpy(copied.p, staged.p, 512, hipMemcpyDeviceToDevice));
  sum<<<1, 64>>>(out.p, copied.p);  // the launch
  OK(hipFree(unset));
}

int main() { work(); }
