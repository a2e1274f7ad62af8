// Bugs of values, each with a twin: NaNs and infinities, and shuffles from inactive lanes.
// usage: values buggy|fixed
#include "twins.h"

#define NUMBERS(name, T, value)               \
  CASE(name) {                                \
    Zeros<T> p(256);                          \
    name<bug><<<1, 128>>>(p.p, value);        \
  }

KERNEL division(float* p, float x) {
  p[TID] = x / (bug ? TID : TID + 1);  //! nan
}
NUMBERS(division, float, 3)

KERNEL root_of_a_double(double* p, double x) {
  double root = __builtin_amdgcn_sqrt(bug ? x - TID : x + TID);  //! nan
  p[TID] = root * 2 + 1;
}
NUMBERS(root_of_a_double, double, 100)

KERNEL narrowing(_Float16* p, float x) {
  p[TID] = _Float16(x * (bug ? TID : 1));  //! nan
}
NUMBERS(narrowing, _Float16, 1000)

// The infinity goes through LDS to another wave, and becomes a NaN there.
KERNEL through_lds(float* p, float x) {
  __shared__ float powers[128];
  powers[TID] = __builtin_amdgcn_exp2f(bug ? x + TID : x);  //! nan
  __syncthreads();
  p[TID] = powers[127 - TID] * p[TID];
}
NUMBERS(through_lds, float, 1)

KERNEL through_scratch_and_a_shuffle(float* p, float x) {
  volatile float kept[40];
  kept[TID % 40] = x * (bug ? TID : 1);  //! nan
  float other = __shfl_xor(kept[TID % 40], 1);
  if (TID == 0) p[0] = other;
  if (TID == 3) atomicAdd(p + 1, other);
}
NUMBERS(through_scratch_and_a_shuffle, float, 3e38f)

// An infinity that is finite again before it is stored is no bug.
KERNEL sigmoid(float* p, float x) {
  float power = __builtin_amdgcn_exp2f(x * TID);  //! nan
  p[TID] = (bug ? power : 1) / (1 + power);
  p[128 + TID] = power > 1e30f ? 3.4028235e38f : power;
}
NUMBERS(sigmoid, float, 2)

// Nor is one that a kernel is given, or an integer with the same bits.
KERNEL given(float* p, float x) {
  p[TID] = x * TID + 1;
  ((int*)p)[128 + TID] = -1 - int(1 / float(TID) > 2);
}
NUMBERS(given, float, __builtin_inff())

KERNEL shuffle_down(int* p, int n) {
  if (TID < n) p[TID] = __shfl_down(TID, bug ? 16 : 0);  //! uninitialized
}
NUMBERS(shuffle_down, int, 16)

KERNEL least_after_a_return(int* p, int n) {
  if (bug && TID >= n) return;
  int least = TID < n ? p[TID] + 5 : 99;
  for (int d = 16; d; d /= 2) least = min(least, __shfl_down(least, d, 32));
  if (TID == 0) p[128] = least;  //! uninitialized
}
NUMBERS(least_after_a_return, int, 20)

KERNEL broadcast_in_a_branch(int* p, int n) {
  int index = __shfl(p[TID], 0);
  if (TID % 2) {
    if (bug) index = __shfl(index + n, 0);
    p[128 + TID] = p[index];  //! uninitialized
  }
}
NUMBERS(broadcast_in_a_branch, int, 1)

KERNEL partner_in_a_short_wave(int* p, int n) {
  if (__shfl_xor(TID + n, bug ? 8 : 1) > 0) p[TID] = 1;  //! uninitialized
}
CASE(partner_in_a_short_wave) {
  Zeros<> p(64);
  partner_in_a_short_wave<bug><<<1, 4>>>(p.p, 1);
}

// The last thread reads an inactive lane in the twin too, but does not use what it gets.
KERNEL neighbour(int* p, int n) {
  if (TID >= n) return;
  int next = __shfl_down(TID * 3, 1);
  p[TID] = TID + (bug || TID + 1 < n ? next : 0);  //! uninitialized
}
NUMBERS(neighbour, int, 10)

int main(int, char** argv) {
  for (Twins& t : all) (strcmp(argv[1], "buggy") ? t.fixed : t.buggy)();
  printf("ran %zu\n", all.size());
}
