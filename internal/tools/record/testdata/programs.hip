// Programs to record, a case each. They check their own results, so recording must not disturb them.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <vector>

#include "../../../host/machine/testdata/cases.h"

#define THREAD __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define INDEX (GROUP * BLOCK + THREAD)
#define PEEK(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)
#define POST(p, v) __hip_atomic_store(p, v, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM)
#define ADD(p, v) __hip_atomic_fetch_add(p, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)

constexpr int BLOCK = 128;

template <class T> static T *onDevice(const std::vector<T> &values) {
  T *p;
  OK(hipMalloc(&p, values.size() * sizeof(T)));
  OK(hipMemcpy(p, values.data(), values.size() * sizeof(T), hipMemcpyDefault));
  return p;
}

template <class T> static T valueAt(const T *p) {
  T value;
  OK(hipMemcpy(&value, p, sizeof value, hipMemcpyDefault));
  return value;
}

static int *pinnedZeros() {
  int *p;
  OK(hipHostMalloc(&p, 4096, hipHostMallocCoherent));
  memset(p, 0, 4096);
  return p;
}

// Other builds define SCALED, to replace the kernel.
#ifndef SCALED
#define SCALED (x * factor)
#endif
__device__ float factor;

extern "C" __global__ void scale(float *out, float **rows) {
  float x = rows[GROUP][THREAD];
  out[INDEX] = SCALED;
}

// The rows are reached through pointers in a buffer.
CASE(pointers) {
  float three = 3, *out = onDevice(std::vector<float>(2 * BLOCK));
  float **rows = onDevice<float *>({onDevice(std::vector<float>(BLOCK, 5)), onDevice(std::vector<float>(BLOCK, 7))});
  OK(hipMemcpyToSymbol(HIP_SYMBOL(factor), &three, sizeof three));
  scale<<<2, BLOCK>>>(out, rows);
  EXPECT(valueAt(out) == 15 && valueAt(out + BLOCK) == 21);
}

extern "C" __global__ void sines(float *out) { out[INDEX] = __builtin_amdgcn_sinf(INDEX / 1000.f); }

// The last bits of its results depend on --arithmetic.
CASE(estimates) {
  float *out = onDevice(std::vector<float>(BLOCK));
  sines<<<1, BLOCK>>>(out);
  EXPECT(fabs(valueAt(out + 125) - M_SQRT1_2) < 1e-6);
}

// Waves work for different times, and then add floats and draw tickets.
extern "C" __global__ void race(float *sum, int *tickets) {
  __shared__ float part;
  if (THREAD == 0) part = 0;
  __builtin_amdgcn_s_barrier();
  float x = INDEX;
  for (int i = 0; i < INDEX / 64 * 7919 % 9000; i++) x = x * 0.999f + 0.1f;
  ADD(&part, x);
  tickets[1 + INDEX] = ADD(tickets, 1);
  __builtin_amdgcn_s_barrier();
  ADD(sum, part / (1 + THREAD));
}

CASE(atomics) {
  int *tickets = onDevice(std::vector<int>(1 + 12 * BLOCK));
  race<<<12, BLOCK>>>(onDevice<float>({0}), tickets);
  EXPECT(valueAt(tickets) == 12 * BLOCK);
}

// Every wave reads and writes one word, with nothing to order them.
extern "C" __global__ void trample(unsigned *word) { *word = *word * 31 + INDEX; }

CASE(data_race) {
  trample<<<40, BLOCK>>>(onDevice<unsigned>({1}));
  OK(hipDeviceSynchronize());
}

// Each round the host answers the number that the kernel has posted.
extern "C" __global__ void ask(int *box, long long *time, int rounds) {
  int number = 1;
  for (int i = 0; i < rounds; i++) {
    box[1] = number;
    POST(box, 2 * i + 1);
    while (PEEK(box) != 2 * i + 2) {}
    number += box[2];
  }
  box[1] = number;
  *time = __builtin_amdgcn_s_memrealtime();
}

CASE(conversation) {
  int *box = pinnedZeros();
  ask<<<1, 64>>>(box, onDevice<long long>({0}), 5);
  (void)hipStreamQuery(0);
  for (int i = 0; i < 5; i++) {
    while (__atomic_load_n(box, __ATOMIC_ACQUIRE) != 2 * i + 1) usleep(50);
    box[2] = 2 * box[1];
    __atomic_store_n(box, 2 * i + 2, __ATOMIC_RELEASE);
  }
  OK(hipDeviceSynchronize());
  EXPECT(box[1] == 243);
}

extern "C" __global__ void draw(int *counter, int *tickets, int *step) {
  for (int i = 0; i < 300; i++) tickets[THREAD] += ADD(counter + step[THREAD] / 2, step[THREAD]);
}

// The host adds to the counter as fast as it can, and so between the lanes of one instruction.
CASE(contention) {
  int *counter = pinnedZeros(), mine = 0;
  hipEvent_t done;
  OK(hipEventCreate(&done));
  draw<<<1, BLOCK>>>(counter, onDevice(std::vector<int>(BLOCK)), onDevice(std::vector<int>(BLOCK, 1)));
  OK(hipEventRecord(done));
  while (hipEventQuery(done) == hipErrorNotReady)
    for (int i = 0; i < 1000 && mine < 1 << 30; i++, mine++) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  EXPECT(*counter == mine + 300 * BLOCK);
}

extern "C" __global__ void alternate(int *state, int me) {
  for (int turn = me; turn < 8; turn += 2) {
    while (PEEK(state) != turn) __builtin_amdgcn_s_sleep(1);
    state[1] = state[1] * 10 + 1 + me;
    POST(state, turn + 1);
  }
}

// Two kernels take turns through device memory, on two GPUs if there are two.
CASE(duet) {
  int gpus, *state = onDevice<int>({0, 0});
  hipStream_t streams[2];
  OK(hipGetDeviceCount(&gpus));
  for (int me : {0, 1}) {
    OK(hipSetDevice(me % gpus));
    if (me % gpus != 0) OK(hipDeviceEnablePeerAccess(0, 0));
    OK(hipStreamCreateWithFlags(&streams[me], hipStreamNonBlocking));
    alternate<<<1, 1, 0, streams[me]>>>(state, me);
    (void)hipStreamQuery(streams[me]);
  }
  for (hipStream_t s : streams) OK(hipStreamSynchronize(s));
  EXPECT(valueAt(state + 1) == 12121212);
}

extern "C" __global__ void stray(int *p) { p[THREAD] = 1; }

CASE(fault) {
  stray<<<1, 1>>>((int *)8);
  (void)hipDeviceSynchronize();
}

CASE(hang) {
  alternate<<<1, 1>>>(onDevice<int>({0, 0}), 1);
  (void)hipDeviceSynchronize();
}

extern "C" __global__ void pick(unsigned *out, const unsigned *table, size_t at) { *out += table[at]; }

// Launches read all over a table that does not change. MIB gives its size.
CASE(table) {
  std::vector<unsigned> table(size_t(atoi(getenv("MIB"))) << 18);
  unsigned x = 1, sum = 0, *out = onDevice<unsigned>({0});
  for (unsigned &entry : table) entry = x = x * 1664525 + 1013904223;
  unsigned *copy = onDevice(table);
  for (size_t i = 0; i < 1000; i++) {
    size_t at = i * 7919 % 1000 * (table.size() / 1000);
    pick<<<1, 1>>>(out, copy, at);
    sum += table[at];
  }
  EXPECT(valueAt(out) == sum);
}

// This made version1.swr.
CASE(kept) {
  for (const char *name : {"pointers", "atomics", "conversation", "duet", "fault"}) cases[name]();
}
