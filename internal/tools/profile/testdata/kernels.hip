// usage: kernels [worse|crash]. Kernels whose counts can be worked out on paper, and flawed ones with their fixed twins.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <string>

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define TID int(threadIdx.x)
#define GID int(blockIdx.x * 256 + threadIdx.x)

KERNEL saxpy(float* y, const float* x, float a, int n) {
  if (GID < n) y[GID] = a * x[GID] + y[GID];
}

KERNEL gemm(double* c, const double* a, const double* b, int n) {
  int row = GID / n, column = GID % n;
  double sum = 0;
#pragma nounroll
  for (int k = 0; k < n; k++) sum = fma(a[row * n + k], b[k * n + column], sum);
  c[GID] = sum;
}

template <int pitch> __device__ void transpose(float* out, const float* in, int n) {
  __shared__ volatile float tile[32 * pitch];
  auto* lds = (__attribute__((address_space(3))) volatile float*)tile;
  int x = TID % 32, left = blockIdx.x % (n / 32) * 32, top = blockIdx.x / (n / 32) * 32;
  for (int y = TID / 32; y < 32; y += 8) lds[y * pitch + x] = in[(top + y) * n + left + x];
  __syncthreads();
  for (int y = TID / 32; y < 32; y += 8) out[(left + y) * n + top + x] = lds[x * pitch + y];
}
KERNEL transpose_plain(float* out, const float* in, int n) { transpose<32>(out, in, n); }
KERNEL transpose_padded(float* out, const float* in, int n) { transpose<33>(out, in, n); }

KERNEL copy_strided(float* out, const float* in) { out[GID] = in[GID * 8]; }
KERNEL copy_dense(float* out, const float* in) { out[GID] = in[GID]; }

KERNEL bare(int) { asm volatile("" ::: "v1", "s20"); }
KERNEL ten_more(int) { asm volatile(".rept 7\nv_add_f16 v1, v0, v0\n.endr\n.rept 3\ns_mov_b32 s20, 0\n.endr" ::: "v1", "s20"); }

KERNEL counted(int* sum) { atomicAdd(&sum[GID], 1); }

typedef float floats4 __attribute__((ext_vector_type(4)));
typedef float floats8 __attribute__((ext_vector_type(8)));
typedef _Float16 halves4 __attribute__((ext_vector_type(4)));
typedef _Float16 halves16 __attribute__((ext_vector_type(16)));
KERNEL matrix(void* p) {
#if defined(__gfx942__)
  ((floats4*)p)[GID] = __builtin_amdgcn_mfma_f32_16x16x16f16(((halves4*)p)[GID], halves4{}, floats4{}, 0, 0, 0);
#elif defined(__gfx1100__)
  ((floats8*)p)[GID] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(((halves16*)p)[GID], halves16{}, floats8{});
#endif
}

KERNEL in_scratch(float* out, const int* index) {
  volatile float local[4];
  for (int i = 0; i < 4; i++) local[i] = i;
  out[GID] = local[index[GID] & 3];
}
KERNEL in_registers(float* out, const int* index) { out[GID] = index[GID] & 3; }

__device__ float work(float x, int n) {
#pragma nounroll
  for (int i = 0; i < n; i++) x = x * x + 0.25f;
  return x;
}
KERNEL diverges(float* p, int n) { p[GID] = work(p[GID], TID % 8 ? 0 : n); }
KERNEL converges(float* p, int n) { p[GID] = work(p[GID], blockIdx.x % 8 ? 0 : n); }
KERNEL few_groups(float* p, int n) { p[GID] = work(p[GID], n); }
KERNEL tiny(float* p) { p[GID] = 1; }

KERNEL in_double(float* p) { for (int i = 0; i < 16; i++) p[GID] = p[GID] * 0.1 + 0.3; }
KERNEL in_float(float* p) { for (int i = 0; i < 16; i++) p[GID] = p[GID] * 0.1f + 0.3f; }

extern __shared__ float dynamic[];
KERNEL much_lds(float* p) { dynamic[TID] = p[GID], p[GID] = 1; }
KERNEL little_lds(float* p) { dynamic[TID] = p[GID], p[GID] = 2; }

KERNEL narrow(int* p) {
  int x = p[GID];
#if defined(__gfx942__)
  typedef int ints4 __attribute__((ext_vector_type(4)));
  x = __builtin_amdgcn_sdot4(x, x, 1, false);
  x = __builtin_amdgcn_mfma_i32_16x16x32_i8(x, x, ints4{}, 0, 0, 0)[0];
  x = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, x, floats4{}, 0, 0, 0)[0];
#elif defined(__gfx1100__)
  x = __builtin_amdgcn_udot4(x, x, 1, false);
#endif
  p[GID] = x;
}

int main(int argc, char** argv) {
  std::string mode = argc > 1 ? argv[1] : "";
  const int groups = 320, n = groups * 256;
  float *a, *b, *c, host[16] = {};
  for (float** p : {&a, &b, &c})
    if (hipMalloc(p, 32 * n) || hipMemset(*p, 0, 32 * n)) return 1;
  saxpy<<<groups + 8, 256>>>(a, b, 2, mode == "worse" ? n + n / 50 : n - 24);
  if (mode == "crash") {
    counted<<<1, 256>>>(nullptr);
    return hipDeviceSynchronize();
  }
  gemm<<<16, 256>>>((double*)a, (double*)b, (double*)c, 64);
  transpose_plain<<<324, 256>>>(a, b, 576);
  transpose_padded<<<324, 256>>>(a, b, 576);
  copy_strided<<<groups, 256>>>(a, b);
  copy_dense<<<groups, 256>>>(a, b);
  bare<<<groups, 256>>>(0);
  ten_more<<<groups, 256>>>(0);
  counted<<<groups, 256>>>((int*)c);
  matrix<<<groups, 256>>>(a);
  in_scratch<<<groups, 256>>>(a, (int*)b);
  in_registers<<<groups, 256>>>(a, (int*)b);
  diverges<<<groups, 256>>>(b, 40);
  converges<<<groups, 256>>>(b, 40);
  few_groups<<<2, 256>>>(b, 400);
  in_double<<<groups, 256>>>(b);
  in_float<<<groups, 256>>>(b);
  much_lds<<<groups, 256, 60000>>>(b);
  little_lds<<<groups, 256, 1024>>>(b);
  narrow<<<groups, 256>>>((int*)c);
  for (int i = 0; i < 100; i++) tiny<<<1, 256>>>(a);
  for (int i = 0; i < 100; i++) hipMemcpy(a + 16 * i, host, sizeof host, hipMemcpyHostToDevice);
  hipMemcpy(host, a, sizeof host, hipMemcpyDeviceToHost);
  return hipDeviceSynchronize();
}
