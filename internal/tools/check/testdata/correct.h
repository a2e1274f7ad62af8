// Correct code that a checker might take for a bug. These cases have no buggy twin.
#include <hip/hip_cooperative_groups.h>

__global__ void rounds(int* a, int* b) {
  auto grid = cooperative_groups::this_grid();
  int n = gridDim.x * blockDim.x;
  for (int i = 0; i < 3; i++) {
    b[GID] = a[n - 1 - GID] + 1;
    grid.sync();
    a[GID] = b[n - 1 - GID] + 1;
    grid.sync();
  }
}
CASE(grid_sync) {
  int supported;
  OK(hipDeviceGetAttribute(&supported, hipDeviceAttributeCooperativeLaunch, 0));
  if (!supported) return;
  Zeros<> a(1024), b(1024);
  void* args[] = {&a.p, &b.p};
  OK(hipLaunchCooperativeKernel((const void*)rounds, dim3(8), dim3(128), args, 0, nullptr));
}

__global__ void own_grid_barrier(int* a, int* b, int* arrived) {
  int n = gridDim.x * blockDim.x;
  for (int i = 1; i <= 4; i++) {
    (i % 2 ? b : a)[GID] = (i % 2 ? a : b)[n - 1 - GID] + 1;
    __syncthreads();
    if (TID == 0) {
      __threadfence();
      atomicAdd(arrived, 1);
      while (*(volatile int*)arrived < i * gridDim.x) {}
      __threadfence();
    }
    __syncthreads();
  }
}
CASE(grid_sync_by_hand) {
  Zeros<> a(40 * 128), b(40 * 128), arrived(1);
  own_grid_barrier<<<40, 128>>>(a.p, b.p, arrived.p);
}

__global__ void look_back(int* status, int* aggregate, int* inclusive, int* next) {
  if (TID > 0) return;
  int tile = atomicAdd(next, 1), before = 0;
  aggregate[tile] = tile;
  __hip_atomic_store(&status[tile], 1, __ATOMIC_RELEASE, AGENT);
  for (int i = tile - 1, state = 1; i >= 0 && state == 1; i--) {
    while (!(state = __hip_atomic_load(&status[i], __ATOMIC_ACQUIRE, AGENT))) {}
    before += state == 1 ? aggregate[i] : inclusive[i];
  }
  inclusive[tile] = before + tile;
  __hip_atomic_store(&status[tile], 2, __ATOMIC_RELEASE, AGENT);
}
CASE(decoupled_look_back) {
  Zeros<> status(3000), next(1);
  Raw<> aggregate(3000), inclusive(3000);
  look_back<<<3000, 64>>>(status.p, aggregate.p, inclusive.p, next.p);
}

__global__ void lockstep(int* out) {
  __shared__ volatile int part[256];
  part[TID] = TID;
  for (int s = 16; s > 0; s /= 2)
    if (TID % 32 < s) part[TID] += part[TID + s];
  out[TID] = part[TID / 32 * 32] + __shfl_xor(TID, 1);
}
CASE(lanes_in_lockstep) {
  Raw<> out(256);
  lockstep<<<1, 256>>>(out.p);
}

__global__ void lds_flag(int* out) {
  __shared__ int data[32], flag;
  if (TID == 0) flag = 0;
  __syncthreads();
  if (TID >= 64 && TID < 96) {
    data[TID - 64] = TID;
    __hip_atomic_store(&flag, 1, __ATOMIC_RELEASE, WORKGROUP);
  } else if (TID < 32) {
    while (!__hip_atomic_load(&flag, __ATOMIC_ACQUIRE, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
    out[TID] = data[TID];
  }
}
CASE(flag_in_lds) {
  Raw<> out(32);
  lds_flag<<<1, 128>>>(out.p);
}

struct Padded {
  char c;
  double d;
  short s;
  unsigned a : 3, b : 2;
};
__global__ void make_padded(Padded* p) { p[TID].c = 1, p[TID].d = 2, p[TID].s = 3, p[TID].a = 4; }
__global__ void copy_padded(Padded* out, const Padded* in) {
  __shared__ Padded staged[64];
  staged[TID] = in[TID];
  __syncthreads();
  if (staged[63 - TID].a == 4) out[TID] = staged[63 - TID];
}
CASE(padding_copied) {
  Raw<Padded> in(64), out(64);
  make_padded<<<1, 64>>>(in.p);
  copy_padded<<<1, 64>>>(out.p, in.p);
}

__global__ void masked(float* out, const float* in, int n) {
  float x = ((const volatile float*)in)[TID] * 2;
  out[TID] = TID < n ? x : 0;
}
CASE(garbage_selected_away) {
  Raw<float> in(64), out(64);
  OK(hipMemset(in.p, 0, 40));
  masked<<<1, 64>>>(out.p, in.p, 10);
}

__global__ void bytes_apart(char* out, int* found, int* largest) {
  out[TID * gridDim.x + blockIdx.x] = TID;
  *found = 1;
  for (int seen = *largest, old; seen < GID; seen = old)
    if ((old = atomicCAS(largest, seen, GID)) == seen) break;
}
CASE(shared_words_and_repeated_stores) {
  Raw<char> out(128 * 63);
  Zeros<> found(1), largest(1);
  bytes_apart<<<63, 128>>>(out.p, found.p, largest.p);
}

__global__ void library_calls(double* out) {
  if (GID % 100 == 0) printf("%s", "");
  out[GID] = sin(GID * 1e6) + GID / 7L + powf(TID, 1.5f);
}
CASE(device_library) {
  Raw<double> out(512);
  library_calls<<<4, 128>>>(out.p);
}

// Hand-written products clear their sums so, since such a read gives zero.
KERNEL cleared(int* out) {
  __shared__ int used[64];
  used[TID] = TID;
  int zero, far = 0xf00000;
#if defined(__GFX12__)
  asm volatile("ds_load_b32 %0, %1\ns_wait_dscnt 0" : "=v"(zero) : "v"(far));
#else
  asm volatile("ds_read_b32 %0, %1\ns_waitcnt lgkmcnt(0)" : "=v"(zero) : "v"(far));
#endif
  __syncthreads();
  out[TID] = used[63 - TID] + zero;
}
CASE(zero_from_far_past_lds) {
  Raw<> out(64);
  cleared<bug><<<1, 64>>>(out.p);
}
