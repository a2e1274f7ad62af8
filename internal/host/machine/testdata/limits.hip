// Programs that meet a card's limits, or only seem to.
#include <hip/hip_runtime.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "cases.h"

#define PEEK(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)

static int *zeros() {
  int *p;
  OK(hipMalloc(&p, 4096));
  OK(hipMemset(p, 0, 4096));
  OK(hipDeviceSynchronize());
  return p;
}

template <class T> static T valueAt(const T *p) {
  T value;
  OK(hipMemcpy(&value, p, sizeof value, hipMemcpyDefault));
  return value;
}

__global__ void set(int *p, int value) { *p = value; }

// Residency

template <bool manyRegisters> __global__ void meet(int *count, int groups) {
  if (manyRegisters) asm volatile("" ::: "v200");
  if (threadIdx.x == 0) {
    atomicAdd(count, 1);
    while (PEEK(count) < groups) {}  // the meeting
  }
  __syncthreads();
}

// Launches as many groups as HIP says fit, and some more.
static void fill(void (*kernel)(int *, int), int threads, int lds, int more) {
  int each, units, *count = zeros();
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, lds));
#ifdef RUNTIME_6
  OK(hipDeviceGetAttribute(&units, hipDeviceAttribute_t(63), 0));  // these headers are older
#else
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
#endif
  int groups = each * units + more;
  kernel<<<groups, threads, lds>>>(count, groups);
  EXPECT(valueAt(count) == groups);
}

CASE(all_fit) {
  fill(meet<false>, 1024, 0, 0);
  fill(meet<false>, 64, 32768, 0);
  fill(meet<true>, 256, 0, 0);
}

CASE(too_many_waves) { fill(meet<false>, 1024, 0, 1); }
CASE(too_much_lds) { fill(meet<false>, 64, 32768, 1); }
CASE(too_many_registers) { fill(meet<true>, 256, 0, 1); }

// A gfx1100 has 48 processors of 64 slots each. HIP's calculation gives less for it.
CASE(too_many_for_rdna) {
  int *count = zeros();
  meet<false><<<96, 1024>>>(count, 96);
  EXPECT(valueAt(count) == 96);
  meet<false><<<97, 1024>>>(zeros(), 97);
  OK(hipDeviceSynchronize());
}

// Each group waits for the next, so the order in which they start matters, but few need be resident.
__global__ void pairs(int *flags) {
  if (threadIdx.x == 0 && blockIdx.x % 2 == 1) atomicAdd(flags + blockIdx.x / 2, 1);
  if (threadIdx.x == 0 && blockIdx.x % 2 == 0) while (PEEK(flags + blockIdx.x / 2) == 0) {}
}

CASE(neighbours) {
  pairs<<<2048, 1024>>>(zeros());
  OK(hipDeviceSynchronize());
}

// Locks

__device__ void countUnder(int *lock, int *count) {
  while (atomicCAS(lock, 0, 1) != 0) {}  // the lock
  __threadfence();
  *(volatile int *)count += 1;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void lockInMemory(int *p, int every) {
  if (threadIdx.x % every == 0) countUnder(p, p + 1);
}

__global__ void lockInLDS(int *p) {
  __shared__ int lock;
  if (threadIdx.x == 0) lock = 0;
  __syncthreads();
  countUnder(&lock, p);
}

CASE(waves_contend) {
  int *p = zeros();
  lockInMemory<<<8, 256>>>(p, 64);
  EXPECT(valueAt(p + 1) == 32);
}

CASE(lanes_contend) {
  lockInMemory<<<2, 64>>>(zeros(), 1);
  OK(hipDeviceSynchronize());
}

CASE(lanes_contend_in_lds) {
  lockInLDS<<<2, 128>>>(zeros());
  OK(hipDeviceSynchronize());
}

// Long waits. Each lasts well past the time in which a deadlock is reported.

constexpr int LONG = 5;

__global__ void await(int *flag) {
  while (PEEK(flag) == 0) __syncthreads();
}

CASE(never_set) {
  await<<<3, 128>>>(zeros());
  OK(hipDeviceSynchronize());
}

static hipStream_t newStream() {
  hipStream_t s;
  OK(hipStreamCreateWithFlags(&s, hipStreamNonBlocking));
  return s;
}

CASE(late_kernel) {
  int *flag = zeros();
  hipStream_t other = newStream();
  await<<<1, 64, 0, newStream()>>>(flag);
  timespec span = {LONG, 0};
  syscall(SYS_nanosleep, &span, nullptr);  // as older C libraries sleep, and softwave's own waits
  set<<<1, 1, 0, other>>>(flag, 1);
  OK(hipDeviceSynchronize());
}

CASE(late_thread) {
  int *flag = zeros();
  hipStream_t own = newStream(), other = newStream();
  std::thread late([=] {
    for (double start = threadSeconds(); threadSeconds() < start + 1;) {}
    sleep(LONG);
    OK(hipMemsetAsync(flag, 1, 4, other));
  });
  await<<<1, 64, 0, own>>>(flag);
  OK(hipStreamSynchronize(own));
  late.join();
}

// Its registers are the same at each backward jump; only the memory, or the clock, moves on.
__global__ void unseen(int *count, bool byClock) {
  for (unsigned long long until = __builtin_readcyclecounter() + LONG * 1000000000ull; byClock && __builtin_readcyclecounter() < until;) {}
  if (!byClock) while (PEEK(count + 32) == 0) atomicAdd(count, 1);
}

// Only the last wave counts, in step with the barriers.
__global__ void countBarriers(unsigned rounds) {
  __shared__ volatile int done;
  done = 0;
  if (__builtin_amdgcn_readfirstlane(threadIdx.x) < blockDim.x - 64) {
    do __builtin_amdgcn_s_barrier(); while (!done);
    return;
  }
#pragma nounroll
  for (unsigned i = 0; i < rounds; i++) __builtin_amdgcn_s_barrier();
  done = 1;
}

CASE(counts_barriers) {
  countBarriers<<<1, 256>>>(~0u);
  OK(hipDeviceSynchronize());
}

CASE(waits_for_clock) {
  unseen<<<1, 1>>>(zeros(), true);
  OK(hipDeviceSynchronize());
}

CASE(counts_for_ever) {
  unseen<<<1, 1>>>(zeros(), false);
  puts("launched");
  OK(hipDeviceSynchronize());
}

// Other GPUs

static void usePeer(bool enable) {
  int *theirs = zeros();
  OK(hipSetDevice(1));
  if (enable) OK(hipDeviceEnablePeerAccess(0, 0));
  set<<<1, 1>>>(theirs, 7);
  OK(hipDeviceSynchronize());
  EXPECT(valueAt(theirs) == 7);
}

CASE(peer_enabled) { usePeer(true); }
CASE(peer_not_enabled) { usePeer(false); }

CASE(peer_copies) {
  int *first = zeros();
  set<<<1, 1>>>(first, 5);
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  int *second = zeros();
  OK(hipMemcpyPeer(second, 1, first, 0, 4096));
  EXPECT(valueAt(second) == 5 && valueAt(first) == 5);
}

// Atomics

__global__ void misaligned(char *p) { atomicAdd((int *)(p + 2), 1); }

CASE(misaligned_atomic) {
  misaligned<<<1, 1>>>((char *)zeros());
  OK(hipDeviceSynchronize());
}

#if defined(__gfx942__)
#define SYSTEM " sc1"
#else
#define SYSTEM
#endif

// The compiler might make loops of these.
__global__ void update(int *p) {
  int *at = p + threadIdx.x % 2;
  asm volatile("global_atomic_add %0, %1, off" SYSTEM ::"v"(at), "v"(1));
  asm volatile("global_atomic_or %0, %1, off" SYSTEM ::"v"(at + 2), "v"(1));
  asm volatile("global_atomic_add_f32 %0, %1, off" SYSTEM ::"v"(at + 4), "v"(1.f));
}

// It prints whether an addition, an OR and a float addition have had an effect, in each kind of memory.
// The kernel is hot by the time that it meets the fine-grained kinds.
CASE(atomics) {
  setenv("HSA_FORCE_FINE_GRAIN_PCIE", "1", 1);  // or a lone GPU has no fine-grained memory
  int *fine, *pinned, *coarse;
  OK(hipExtMallocWithFlags((void **)&fine, 4096, hipDeviceMallocFinegrained));
  OK(hipHostMalloc(&coarse, 4096, hipHostMallocNonCoherent));
  OK(hipHostMalloc(&pinned, 4096, hipHostMallocCoherent));
  for (int *p : {zeros(), coarse, fine, pinned}) {
    const int groups = 10000;
    OK(hipMemset(p, 0, 4096));
    update<<<groups, 64>>>(p);
    OK(hipDeviceSynchronize());
    printf("%g %d %g, ", valueAt(p) / (32. * groups), valueAt(p + 2), valueAt((float *)p + 4) / (32. * groups));
  }
}
