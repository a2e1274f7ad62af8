// usage: timed [flawed]. Kernels that are large enough for one thing to bound each.
#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define GID int(blockIdx.x * 256 + threadIdx.x)

KERNEL stream(float4* out, const float4* in) {
  float4 x = in[GID];  // loads
  out[GID] = x;
}

KERNEL arithmetic(double* p, int n) {
  double x = p[GID];
#pragma unroll 32
  for (int i = 0; i < n; i++) x = fma(x, x, 0.25);
  p[GID] = x;
}

// With a stride of 32, the reads of all lanes are in one bank.
__device__ float from_lds(int stride, int n) {
  __shared__ float words[32 * 32];
  auto* lds = (__attribute__((address_space(3))) volatile float*)words;
  float sum = 0;
  for (int i = 0; i < n; i++) sum += lds[threadIdx.x % 32 * stride + i % 32];
  return sum;
}
KERNEL shared(float* p, int stride) { p[GID] = from_lds(stride, 64); }
KERNEL hidden(float4* out, const float4* in, int stride) { out[GID] = in[GID] + from_lds(stride, 1); }

int main(int argc, char**) {
  const int bytes = 64 << 20, stride = argc > 1 ? 32 : 1;
  float4 *a, *b;
  if (hipMalloc(&a, bytes) || hipMalloc(&b, bytes)) return 1;
  stream<<<bytes / 16 / 256, 256>>>(a, b);
  hidden<<<bytes / 16 / 256, 256>>>(a, b, stride);
  arithmetic<<<2080, 256>>>((double*)a, 1024);
  shared<<<2080, 256>>>((float*)a, stride);
  return hipDeviceSynchronize();
}
