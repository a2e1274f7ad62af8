// Microbenchmarks whose results on cards are known, and kernels that read the clock. Each line is a name and microseconds.
#include <algorithm>
#include <numeric>
#include <random>
#include <string>

#include "events.h"

constexpr int hops = 1 << 18, apart = 128 / sizeof(void*);

// One thread follows pointers, each in a cache line of its own.
__global__ void chase(void** at, void** out) {
  at += TID;
#pragma unroll 32
  for (int i = 0; i < hops; i++) at = (void**)*at;
  *out = at;
}

void latency(int kib) {
  std::vector<int> order(kib * 1024 / 128);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin() + 1, order.end(), std::mt19937());
  std::vector<void*> host(order.size() * apart);
  void **ring = zeros<void*>(host.size()), **out = zeros<void*>(1);
  for (size_t i = 0; i < order.size(); i++) host[order[i] * apart] = ring + order[(i + 1) % order.size()] * apart;
  OK(hipMemcpy(ring, host.data(), host.size() * sizeof(void*), hipMemcpyHostToDevice));
  timed(("chase/" + std::to_string(kib)).c_str(), [&] { chase<<<1, 1>>>(ring, out); });
}

__global__ void scale(double* out, const double* in, int n) {
  if (GID < n) out[GID] = 1.2 * in[GID];
}

__global__ void nothing() {}

__device__ unsigned long long now() { return __builtin_readsteadycounter(); }

__global__ void delay(unsigned long long ticks) {
  for (auto start = now(); now() - start < ticks;) {}
}

__global__ void times_itself(float* x, unsigned long long* took) {
  auto start = now();
  float sum = x[TID];
#pragma nounroll
  for (int i = 0; i < 100000; i++) sum = sum * sum + 0.25f;
  x[TID] = sum;
  *took = now() - start;
}

__global__ void sums_readings(unsigned long long* out) {
  unsigned long long sum = 0;
#pragma nounroll
  for (int i = 0; i < 100000; i++) sum += now();
  *out = sum;
}

// The groups take turns, so each spins for as long as the host's threads make it.
__global__ void in_turn(int* turn) {
  while (__hip_atomic_load(turn, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) % 8 != 7 - blockIdx.x) {}
  atomicAdd(turn, 1);
}

// Only one group has work, and it is not among those that are traced.
__global__ void one_long_group(float* x) {
#pragma nounroll
  for (int i = 0; i < (blockIdx.x == 1001 ? 100000 : 0); i++) x[TID] = x[TID] * 0.5f + 1;
}

int main() {
  for (int kib : {8, 1024, 32768}) latency(kib);
  for (int mib : {4, 32}) {
    int n = mib << 17;
    double *in = zeros<double>(n), *out = zeros<double>(n);
    timed(("scale/" + std::to_string(mib)).c_str(), [&] { scale<<<n / 256 + 1, 256>>>(out, in, n); });
    if (mib == 32) timed("narrow_groups", [&] { scale<<<n / 32 / 4, 32>>>(out, in, n); });
  }
  timed("launches", [] { for (int i = 0; i < 100; i++) nothing<<<1, 64>>>(); });
  std::vector<char> host(16 << 20);
  char* device = zeros<char>(host.size());
  timed("copy", [&] { OK(hipMemcpy(device, host.data(), host.size(), hipMemcpyHostToDevice)); });

  timed("delay/short", [] { delay<<<1, 1>>>(10'000); });
  timed("delay/long", [] { delay<<<2, 128>>>(100'000'000); });
  float* x = zeros<float>(64);
  unsigned long long *took = zeros<unsigned long long>(1), ticks;
  timed("itself/events", [&] { times_itself<<<1, 64>>>(x, took); });
  OK(hipMemcpy(&ticks, took, sizeof ticks, hipMemcpyDeviceToHost));
  printf("itself/clock %.2f\n", ticks / 100.);
  timed("readings", [&] { sums_readings<<<1, 64>>>(took); });
  int* turn = zeros<int>(1);
  timed("in_turn", [&] { in_turn<<<8, 1>>>(turn); });
  timed("one_long_group", [&] { one_long_group<<<4096, 64>>>(x); });
}
