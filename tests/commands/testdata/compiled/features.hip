#include <hip/hip_runtime.h>

// With sramecc- the compiler loads both halves of one register, and counts on the first staying.
typedef unsigned short pair __attribute__((ext_vector_type(2)));
__global__ void halves(unsigned short *in, pair *out) {
  extern __shared__ pair dynamic[];
  __shared__ volatile int fixed;
  fixed = threadIdx.x;
  dynamic[500 + threadIdx.x] = pair{in[threadIdx.x], in[threadIdx.x + 3]} + (unsigned short)1;
  __syncthreads();
  out[0] = dynamic[500];
  out[1].x = __smid();
}

int main() {
  unsigned short host[8] = {10, 0, 0, 20}, *in;
  hipDeviceProp_t p;
  if (hipGetDeviceProperties(&p, 0) || hipMalloc(&in, sizeof host) || hipMemcpy(in, host, sizeof host, hipMemcpyHostToDevice)) return 1;
  halves<<<1, 1, 4096>>>(in, (pair *)(in + 4));
  if (hipMemcpy(host, in, sizeof host, hipMemcpyDeviceToHost) || hipFree(in)) return 1;
  printf("%s %d %d\n", p.gcnArchName, host[4], host[5]);
}
