// Kernels with one well-known improvement each. It prints the times of NAME/before and NAME/after.
#include "events.h"

constexpr int side = 1024, n = side * side, block = 256, groups = n / block;
#define KERNEL template <bool better> __global__ void __launch_bounds__(block)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

__device__ int across(int i) { return i % side * side + i / side; }
KERNEL coalesced_reads(float* out, const float* in) { out[GID] = in[better ? GID : across(GID)]; }
KERNEL coalesced_writes(float* out, const float* in) { out[better ? GID : across(GID)] = in[GID]; }
KERNEL struct_of_arrays(float* out, const float* in) { out[GID] = in[better ? GID : GID * 8]; }

KERNEL wide_loads(float* out, const float* in) {
  if (better) ((uint4*)out)[GID] = ((const uint4*)in)[GID];
  for (int i = 0; i < 16 && !better; i++) ((volatile char*)out)[GID * 16 + i] = ((const volatile char*)in)[GID * 16 + i];
}

KERNEL padding(float* out, const float* in) {
  __shared__ float tile[32][better ? 33 : 32];
  for (int y = TID / 32; y < 32; y += 8) tile[y][TID % 32] = in[GID];
  __syncthreads();
  float sum = 0;
  ROLLED for (int y = 0; y < 16; y++) sum += tile[TID % 32][y];
  out[GID] = sum;
}

// The launch gives it more LDS than it needs, or none.
KERNEL occupancy(float* out, const float* in) { out[GID] = in[GID] + 1; }

KERNEL unrolling(float* out, const float* in) {
  constexpr int times = better ? 8 : 1;
  float sum = 0;
#pragma unroll times
  for (int i = 0; i < 64; i++) sum += in[i * 64 * block + GID];
  out[GID] = sum;
}

typedef float floats4 __attribute__((ext_vector_type(4))), floats8 __attribute__((ext_vector_type(8)));
typedef _Float16 halves4 __attribute__((ext_vector_type(4))), halves16 __attribute__((ext_vector_type(16)));

// Each wave multiplies 16×16×16 halves, 32 times.
KERNEL matrix_instructions(float* out, const float* in) {
  float x = in[GID];
  if (better) {
#if defined(__gfx90a__) || defined(__gfx942__)
    floats4 sums = 0;
    halves4 a = x;
    for (int i = 0; i < 32; i++) sums = __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, sums, 0, 0, 0);
    x = sums[0];
#elif defined(__gfx1100__)
    floats8 sums = 0;
    halves16 a = x;
    for (int i = 0; i < 32; i++) sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, a, sums);
    x = sums[0];
#endif
  } else {
    float sums[4] = {1, 2, 3, 4};
    ROLLED for (int i = 0; i < 32 * 16 * 16 * 16 / warpSize / 64; i++) UNROLL for (int j = 0; j < 64; j++) sums[j % 4] = fmaf(sums[j % 4], x, x);
    x = sums[0] + sums[1] + sums[2] + sums[3];
  }
  out[GID] = x;
}

constexpr int order = 512;
KERNEL tiling(float* c, const float* a) {
  __shared__ float left[16][16], right[16][16];
  int x = TID % 16, y = TID / 16, column = blockIdx.x % (order / 16) * 16 + x, row = blockIdx.x / (order / 16) * 16 + y;
  const float* b = a + order * order;
  float sum = 0;
  for (int k = 0; k < order && !better; k++) sum += a[row * order + k] * b[k * order + column];
  for (int k = 0; k < order && better; k += 16) {
    left[y][x] = a[row * order + k + x], right[y][x] = b[(k + y) * order + column];
    __syncthreads();
    for (int j = 0; j < 16; j++) sum += left[y][j] * right[j][x];
    __syncthreads();
  }
  c[row * order + column] = sum;
}

KERNEL single_precision(float* out, const float* in) {
  float x = in[GID];
  for (int i = 0; i < 32; i++) x = better ? x * 0.9f + 0.1f : x * 0.9 + 0.1;
  out[GID] = x;
}

KERNEL fast_math(float* out, const float* in) {
  float x = in[GID] + 1;
  for (int i = 0; i < 8; i++) x = better ? __builtin_amdgcn_sinf(x) : sinf(x);
  out[GID] = x;
}

KERNEL no_divergence(float* out, const float* in) {
  float x = in[GID];
  int rounds = (better ? blockIdx.x : TID) % 4 ? 0 : 128;
  ROLLED for (int i = 0; i < rounds; i++) x = x * x + 0.25f;
  out[GID] = x;
}

__device__ float wave_sum(float x) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2) x += __shfl_down(x, distance);
  return x;
}

KERNEL fewer_atomics(float* out, const float* in) {
  int *counts = (int*)out, x = in[GID] + 1;
  if (!better) atomicAdd(&counts[x], x);
  if (better && (x = wave_sum(x), TID % warpSize == 0)) atomicAdd(&counts[1], x);
}

KERNEL private_histogram(float* out, const float* in) {
  __shared__ int own[block];
  int* counts = (int*)out;
  own[TID] = 0;
  __syncthreads();
  for (int i = GID; i < n; i += n / 16) atomicAdd(&(better ? own : counts)[(int(in[i]) + i * 2654435761u) >> 24], 1);
  __syncthreads();
  if (better) atomicAdd(&counts[TID], own[TID]);
}

KERNEL no_scratch(float* out, const float* in) {
  float x = in[GID];
  typename std::conditional<better, float, volatile float>::type local[8];
  for (int i = 0; i < 8; i++) local[i] = x * i;
  for (int i = 0; i < 8; i++) x += local[i];
  out[GID] = x;
}

KERNEL fusion(float* out, const float* in) { out[GID] = better ? in[GID] * 2 + 1 : in[GID] * 2; }

KERNEL more_groups(float* out, const float* in) {
  for (int i = GID; i < n; i += gridDim.x * block) out[i] = in[i];
}

KERNEL constant_divisor(float* out, const float* in, int divisor) {
  unsigned x = in[GID] + GID;
  for (int i = 0; i < 16; i++) x = x * x / (better ? 8 : divisor + (x >> 31));
  out[GID] = x;
}

KERNEL sum_in_a_register(float* out, const float* in) {
  float sum = 0;
  for (int i = 0; i < 16; i++) (better ? sum : out[GID]) += in[i * n / 16 + GID];
  if (better) out[GID] = sum;
}

KERNEL shuffles_for_barriers(float* out, const float* in) {
  __shared__ float parts[block];
  float x = in[GID];
  if (better) {
    if (x = wave_sum(x); TID % warpSize == 0) parts[TID / warpSize] = x;
    __syncthreads();
    for (int i = 1; i < block / warpSize && TID == 0; i++) x += parts[i];
  } else {
    parts[TID] = x;
    ROLLED for (int stride = 1; stride < block; stride *= 2) {
      __syncthreads();
      if (TID % (2 * stride) == 0) x = parts[TID] += parts[TID + stride];
    }
  }
  if (TID == 0) out[blockIdx.x] = x;
}

KERNEL whole_waves(float* out, const float* in) { out[GID] = in[GID]; }
KERNEL device_memory(float* out, const float* in) { out[GID] = in[GID]; }

// Its arguments after the name are those of the launch, which may depend on `better`.
#define LAUNCH(name, is_better, ...)                  \
  {                                                   \
    constexpr bool better = is_better;                \
    timed(better ? #name "/after" : #name "/before", [&] { name<better> __VA_ARGS__; }); \
  }
#define PAIR(name, ...) LAUNCH(name, false, __VA_ARGS__) LAUNCH(name, true, __VA_ARGS__)

int main() {
  float *in = zeros<float>(8 * n), *out = zeros<float>(4 * n), *pinned;
  OK(hipHostMalloc(&pinned, 4 * n));
  PAIR(coalesced_reads, <<<groups, block>>>(out, in))
  PAIR(coalesced_writes, <<<groups, block>>>(out, in))
  PAIR(struct_of_arrays, <<<groups, block>>>(out, in))
  PAIR(wide_loads, <<<groups / 4, block>>>(out, in))
  PAIR(padding, <<<groups, block>>>(out, in))
  PAIR(occupancy, <<<groups, block, better ? 0 : 60000>>>(out, in))
  PAIR(unrolling, <<<64, block>>>(out, in))
  PAIR(matrix_instructions, <<<groups / 16, block>>>(out, in))
  PAIR(tiling, <<<order * order / block, block>>>(out, in))
  PAIR(single_precision, <<<groups, block>>>(out, in))
  PAIR(fast_math, <<<groups, block>>>(out, in))
  PAIR(no_divergence, <<<groups, block>>>(out, in))
  PAIR(fewer_atomics, <<<groups / 4, block>>>(out, in))
  PAIR(private_histogram, <<<groups / 16, block>>>(out, in))
  PAIR(no_scratch, <<<groups, block>>>(out, in))
  PAIR(fusion, <<<groups, block>>>(out, in); if (!better) fusion<false><<<groups, block>>>(out, out))
  PAIR(more_groups, <<<better ? 1024 : 16, block>>>(out, in))
  PAIR(constant_divisor, <<<groups, block>>>(out, in, 8))
  PAIR(sum_in_a_register, <<<groups / 16, block>>>(out, in))
  PAIR(shuffles_for_barriers, <<<groups, block>>>(out, in))
  PAIR(whole_waves, <<<better ? groups : groups * 16, better ? block : block / 16>>>(out, in))
  PAIR(device_memory, <<<groups, block>>>(out, better ? in : pinned))
}
