// Kernels that can never end, and their twins. usage: deadlocks buggy|fixed CASE
#include <unistd.h>

#include "twins.h"

#define PEEK(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, AGENT)

// So many groups of 1,024 threads fill the GPU that the test describes.
const int full = 8;

KERNEL meet(int* count) {
  if (TID == 0) atomicAdd(count, 1);
  while (PEEK(count) < int(gridDim.x)) {}  //! deadlock
}
CASE(grid_does_not_fit) {
  Zeros<> count(1);
  meet<bug><<<full + bug, 1024>>>(count.p);
}

KERNEL take_lock(int* lock) {
  if (!bug && TID % 64) return;
  while (atomicCAS(lock, 0, 1)) {}  //! deadlock
  atomicExch(lock, 0);
}
CASE(lanes_contend) {
  Zeros<> lock(1);
  take_lock<bug><<<1, 128>>>(lock.p);
}

KERNEL wrong_flag(int* flags) {
  if (blockIdx.x == 1) atomicExch(flags + bug, 1);
  while (!PEEK(flags)) {}  //! deadlock
}
CASE(flag_is_never_set) {
  Zeros<> flags(2);
  wrong_flag<bug><<<2, 64>>>(flags.p);
}

KERNEL await(int* flag) {
  while (!PEEK(flag)) {}  //! deadlock
}
__global__ void hoist(int* flag) { atomicExch(flag, 1); }
CASE(waiter_fills_the_gpu) {
  Zeros<> flag(1);
  Stream a, b;
  await<bug><<<full - !bug, 1024, 0, a.s>>>(flag.p);
  usleep(100000);
  hoist<<<1, 64, 0, b.s>>>(flag.p);
  OK(hipDeviceSynchronize());
}

KERNEL meet_masked(int* count) {
  if (TID == 0) atomicAdd(count, 1);
  while (PEEK(count) < int(gridDim.x)) {}  //! deadlock
}
CASE(mask_leaves_too_few_units) {
  Zeros<> count(1);
  hipStream_t s;
  const uint32_t half = 3;
  OK(hipExtStreamCreateWithCUMask(&s, 1, &half));
  meet_masked<bug><<<full / 2 + bug, 1024, 0, s>>>(count.p);
}

int main(int, char** argv) {
  for (Twins& t : all)
    if (!strcmp(argv[2], t.name)) {
      printf("ran %s\n", t.name), fflush(stdout);
      (strcmp(argv[1], "buggy") ? t.fixed : t.buggy)();
    }
}
