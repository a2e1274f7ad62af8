// Times three kernels on each kind of memory, after their first touch. It needs XNACK. Prints lines of: KERNEL/KIND SECONDS
#include <hip/hip_runtime.h>

#include <string>

#include "timing.h"

const unsigned n = 1 << 23;

__global__ void saxpy(unsigned* y, const unsigned* x) {
  unsigned i = blockIdx.x * 256 + threadIdx.x;
  y[i] += 3 * x[i];
}
__global__ void gather(unsigned* y, const unsigned* x) {
  unsigned i = blockIdx.x * 256 + threadIdx.x;
  y[i] = x[x[i]];
}
__global__ void histogram(unsigned* y, const unsigned* x) { atomicAdd(y + x[blockIdx.x * 256 + threadIdx.x] % 4096, 1); }

static unsigned* allocate(const std::string& kind) {
  void* p = nullptr;
  if (kind == "device") MUST(hipMalloc(&p, 4 * n));
  if (kind == "managed") MUST(hipMallocManaged(&p, 4 * n));
  if (!p) p = malloc(4 * n);
  if (kind == "registered") MUST(hipHostRegister(p, 4 * n, hipHostRegisterMapped));
  return (unsigned*)p;
}

int main() {
  std::mt19937 random(1);
  std::vector<unsigned> indexes(n), results(n);
  for (auto& i : indexes) i = random() % n;
  for (std::string kind : {"device", "registered", "managed", "malloc"}) {
    unsigned *x = allocate(kind), *y = allocate(kind);
    MUST(hipMemcpy(x, indexes.data(), 4 * n, hipMemcpyDefault));
    for (auto [name, kernel] : {std::pair{"saxpy/", &saxpy}, {"histogram/", histogram}, {"gather/", gather}}) {
      best_time((name + kind).c_str(), 5, [&, kernel = kernel] {
        kernel<<<n / 256, 256>>>(y, x);
        MUST(hipDeviceSynchronize());
      });
    }
    MUST(hipMemcpy(results.data(), y, 4 * n, hipMemcpyDefault));
    for (unsigned i = 0; i < n; i++) MUST(results[i] != indexes[indexes[i]]);
  }
}
