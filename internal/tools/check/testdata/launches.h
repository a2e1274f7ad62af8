// Other ways to launch, to copy and to allocate.
#include <hip/hip_ext.h>

#include <thread>

__global__ void first(int* p) { p[TID] = 1; }

KERNEL from_a_graph(int* out, const int* in) {
  out[TID] = in[TID] + 1;  //! race
}
CASE(graph_in_another_stream) {
  Zeros<> data(64);
  Raw<> out(128);
  Stream a, b;
  hipGraph_t graph;
  hipGraphExec_t ready;
  OK(hipStreamBeginCapture(b.s, hipStreamCaptureModeGlobal));
  OK(hipMemsetAsync(out.p, 0, 512, b.s));
  from_a_graph<bug><<<1, 64, 0, b.s>>>(out.p, data.p);
  OK(hipStreamEndCapture(b.s, &graph));
  OK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  first<<<1, 64, 0, a.s>>>(data.p);
  OK(hipGraphLaunch(ready, bug ? b.s : a.s));
  OK(hipDeviceSynchronize());
  OK(hipGraphExecDestroy(ready));
  OK(hipGraphDestroy(graph));
}

KERNEL after_an_event(int* out, const int* in) {
  out[TID] = in[TID] + 2;  //! race
}
CASE(wait_for_an_event_that_was_never_recorded) {
  Zeros<> data(64), out(64);
  Stream a, b;
  hipEvent_t done;
  OK(hipEventCreate(&done));
  hipExtLaunchKernelGGL(first, 1, 64, 0, a.s, nullptr, bug ? nullptr : done, 0, data.p);
  OK(hipStreamWaitEvent(b.s, done, 0));
  after_an_event<bug><<<1, 64, 0, b.s>>>(out.p, data.p);
  OK(hipEventDestroy(done));
}

KERNEL from_a_thread(int* out, const int* in) {
  out[TID] = in[TID] + 3;  //! race
}
CASE(threads_that_launch_at_once) {
  Zeros<> data(64), own(64), out(64);
  Stream a, b;
  std::thread other([&] {
    for (int i = 0; i < 20; i++) first<<<1, 64, 0, a.s>>>(data.p);
  });
  for (int i = 0; i < 20; i++) from_a_thread<bug><<<1, 64, 0, b.s>>>(out.p, bug ? data.p : own.p);
  other.join();
}

KERNEL in_a_default_stream(int* out, const int* in) {
  out[TID] = in[TID] + 4;  //! race
}
CASE(default_streams_of_two_threads) {
  Zeros<> data(64), out(64);
  first<<<1, 64, 0, hipStreamPerThread>>>(data.p);
  if (!bug) OK(hipStreamSynchronize(hipStreamPerThread));
  std::thread([&] {
    in_a_default_stream<bug><<<1, 64, 0, hipStreamPerThread>>>(out.p, data.p);
    OK(hipStreamSynchronize(hipStreamPerThread));
  }).join();
}

__device__ int table[4096];
KERNEL read_table(int* out) {
  out[TID] = table[TID];  //! race
}
CASE(copy_to_a_symbol_in_another_stream) {
  Zeros<> data(4096), out(64);
  Stream a, b;
  read_table<bug><<<1, 64, 0, bug ? b.s : a.s>>>(out.p);
  OK(hipMemcpyToSymbolAsync(HIP_SYMBOL(table), data.p, sizeof table, 0, hipMemcpyDeviceToDevice, a.s));
}

KERNEL write_registered(int* p) {
  p[TID] = 1;  //! out-of-bounds
}
CASE(past_registered_memory) {
  alignas(4096) static int host[1024];
  int* p;
  OK(hipHostRegister(host + 16, 63 * sizeof(int), hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&p, host + 16, 0));
  write_registered<bug><<<1, bug ? 64 : 63>>>(p);
  OK(hipDeviceSynchronize());
  OK(hipHostUnregister(host + 16));
  OK(host[15] != 0 || host[16] != 1 || host[78] != 1);
}

KERNEL write_volume(char* p, size_t size) {
  p[size - 1 + bug] = 1;  //! out-of-bounds
}
CASE(past_a_volume) {
  hipPitchedPtr volume;
  OK(hipMalloc3D(&volume, make_hipExtent(100, 3, 3)));
  write_volume<bug><<<1, 1>>>((char*)volume.ptr, volume.pitch * 3 * 3);
  OK(hipFree(volume.ptr));
}
