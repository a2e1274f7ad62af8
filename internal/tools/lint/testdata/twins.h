// Each kernel has one hazard, and a twin without it. The line that must be named is marked with //!.
// usage: PROGRAM buggy|fixed
#include <hip/hip_runtime.h>

#include <cstring>
#include <vector>

static std::vector<void (*)(int*)> twins[2];

#define KERNEL(name)                                                                                       \
  template <bool bug> __global__ void name(int*);                                                          \
  static bool added_##name = (twins[0].push_back(name<false>), twins[1].push_back(name<true>), true); \
  template <bool bug> __global__ void name(int* p)
// The statements of a kernel pass their values in registers that the compiler does not use.
#define ASM(text) asm volatile(text : : "s"(p) : "memory", "vcc", "s20", "s21", "s30", "s31", "v47")
#define CURE(text) \
  if (!bug) ASM(text)

int main(int, char** argv) {
  int* p;
  if (hipMalloc(&p, 1024) || hipMemset(p, 0, 1024)) return 1;
  for (auto kernel : twins[!strcmp(argv[1], "buggy")]) kernel<<<1, 32>>>(p);
  return hipDeviceSynchronize() || hipFree(p);
}
