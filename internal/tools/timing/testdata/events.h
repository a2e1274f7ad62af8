// What the programs here share: they time kernels with events, as a benchmark does.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define OK(call)                                           \
  if (hipError_t failed = (call)) {                        \
    fprintf(stderr, "%s failed with %d\n", #call, failed); \
    exit(2);                                               \
  }
#define TID int(threadIdx.x)
#define GID int(blockIdx.x * blockDim.x + threadIdx.x)

// Prints the microseconds that some work takes, after a warm-up.
template <class Work> void timed(const char* name, Work work) {
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  work();
  OK(hipEventRecord(start));
  work();
  OK(hipEventRecord(stop));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("%s %.2f\n", name, 1000 * milliseconds);
}

template <class T> T* zeros(size_t n) {
  T* p;
  OK(hipMalloc(&p, n * sizeof(T)));
  OK(hipMemset(p, 0, n * sizeof(T)));
  return p;
}
