// Each case is a program with one bug, and its twin without it. The line that
// check must name is marked with //! and the kind of finding.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define OK(call)                                                     \
  do {                                                               \
    if (int code = (call)) {                                         \
      fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, code); \
      exit(1);                                                       \
    }                                                                \
  } while (0)

struct Twins {
  const char* name;
  void (*buggy)(), (*fixed)();
};
static std::vector<Twins> all;

#define CASE(name)                                                                            \
  template <bool bug> static void case_##name();                                              \
  static bool added_##name = (all.push_back({#name, case_##name<true>, case_##name<false>}), true); \
  template <bool bug> static void case_##name()
#define KERNEL template <bool bug> __global__ void
#define TID int(threadIdx.x)
#define GID int(blockIdx.x * blockDim.x + threadIdx.x)
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define WORKGROUP __HIP_MEMORY_SCOPE_WORKGROUP

// Raw is device memory that has no values. It is read back before it is freed.
template <class T = int> struct Raw {
  T* p;
  size_t n;
  explicit Raw(size_t n) : n(n) { OK(hipMalloc(&p, n * sizeof(T))); }
  ~Raw() {
    std::vector<char> host(n * sizeof(T));
    OK(hipDeviceSynchronize());
    OK(hipMemcpy(host.data(), p, host.size(), hipMemcpyDeviceToHost));
    OK(hipFree(p));
  }
};

template <class T = int> struct Zeros : Raw<T> {
  explicit Zeros(size_t n) : Raw<T>(n) {
    OK(hipMemset(this->p, 0, n * sizeof(T)));
    OK(hipDeviceSynchronize());
  }
};

struct Stream {
  hipStream_t s;
  explicit Stream(unsigned flags = hipStreamDefault) { OK(hipStreamCreateWithFlags(&s, flags)); }
  ~Stream() { OK(hipStreamDestroy(s)); }
};
