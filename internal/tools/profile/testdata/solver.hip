// A program with ranges, lambdas, a library, a graph, two threads and two GPUs. The tests find lines by their comments.
#include <hip/hip_runtime.h>

#include <thread>
#include <vector>

#include "include/rocprim/library.h"

extern "C" {
void roctxMarkA(const char*);
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
void roctxRangeStop(uint64_t);
}

template <class F> __global__ void each(F f) { f(blockIdx.x * 256 + threadIdx.x); }
template <class F> void for_each(int n, F f) { each<<<n / 256, 256>>>(f); }  // helper

__global__ void gather(float* out, const float* in) {
  out[threadIdx.x] = library::fetch(in, 2 * threadIdx.x);  // fetches
}
__global__ void replayed(float* p) { p[0] = 1; }
__global__ void launched(float* p) { p[0] = 2; }

extern "C" int launch_one() {
  float* p;
  if (hipMalloc(&p, 4)) return 1;
  launched<<<1, 1>>>(p);
  return hipDeviceSynchronize();
}

int main() {
  const int n = 1 << 20;
  float *a, *b;
  std::vector<float> host(n);
  if (hipMalloc(&a, 4 * n) || hipMalloc(&b, 4 * n) || roctxRangePop() != -1) return 1;
  uint64_t all = roctxRangeStartA("all");
  roctxRangePushA("upload");
  hipMemcpy(a, host.data(), 4 * n, hipMemcpyHostToDevice);
  roctxRangePop();
  roctxRangePushA("outer");
  for_each(n, [=] __device__(int i) { b[i] = a[i]; });  // first lambda
  if (roctxRangePushA("inner") != 1) return 2;
  for_each(n, [=] __device__(int i) { a[i] += b[i]; });  // second lambda
  std::thread([=] { gather<<<1, 256>>>(b, a); }).join();  // another thread
  roctxRangePop();
  roctxMarkA("mark");
  roctxRangePop();
  library::clear_all(a);  // clears
  roctxRangeStop(all);

  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipDeviceSynchronize();
  hipStreamCreate(&stream);
  hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
  for (int i = 0; i < 50; i++) replayed<<<1, 1, 0, stream>>>(a);
  hipStreamEndCapture(stream, &graph);
  hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0);
  roctxRangePushA("graphs");
  for (int i = 0; i < 2; i++) hipGraphLaunch(executable, stream);  // the graph
  roctxRangePop();
  hipStreamSynchronize(stream);

  roctxRangePushA("never closed");
  if (hipSetDevice(1) || hipMalloc(&a, 4)) return 3;
  for (int i = 0; i < 100; i++) launched<<<1, 1>>>(a);  // one by one
  return hipDeviceSynchronize();
}
