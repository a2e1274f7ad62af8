#include <hip/hip_ext.h>

__global__ void produce(int* p, int value) { p[TID] = value; }

KERNEL consume(int* out, const int* in) {
  out[TID] = in[TID];  //! race
}
CASE(no_event) {
  Zeros<> data(64), out(64);
  Stream a, b;
  hipEvent_t ready;
  OK(hipEventCreate(&ready));
  produce<<<1, 64, 0, a.s>>>(data.p, 1);
  OK(hipEventRecord(ready, a.s));
  if (!bug) OK(hipStreamWaitEvent(b.s, ready, 0));
  consume<bug><<<1, 64, 0, b.s>>>(out.p, data.p);
  OK(hipEventDestroy(ready));
}

KERNEL consume_late(int* out, const int* in) {
  out[TID] = in[TID] + 1;  //! race
}
CASE(event_recorded_too_early) {
  Zeros<> data(64), out(64);
  Stream a, b;
  hipEvent_t ready;
  OK(hipEventCreate(&ready));
  if (bug) OK(hipEventRecord(ready, a.s));
  produce<<<1, 64, 0, a.s>>>(data.p, 1);
  if (!bug) OK(hipEventRecord(ready, a.s));
  OK(hipEventSynchronize(ready));
  consume_late<bug><<<1, 64, 0, b.s>>>(out.p, data.p);
  OK(hipEventDestroy(ready));
}

KERNEL consume_other(int* out, const int* in) {
  out[TID] = in[TID] + 2;  //! race
}
CASE(wrong_stream_synchronized) {
  Zeros<> data(64), out(64);
  Stream a, b;
  produce<<<1, 64, 0, a.s>>>(data.p, 1);
  OK(hipStreamSynchronize(bug ? b.s : a.s));
  consume_other<bug><<<1, 64, 0, b.s>>>(out.p, data.p);
}

KERNEL consume_null(int* out, const int* in) {
  out[TID] = in[TID] + 3;  //! race
}
CASE(stream_ignores_the_null_stream) {
  Zeros<> data(64), out(64);
  Stream a(bug ? hipStreamNonBlocking : hipStreamDefault);
  produce<<<1, 64>>>(data.p, 1);
  consume_null<bug><<<1, 64, 0, a.s>>>(out.p, data.p);
}

KERNEL consume_upload(int* out, const int* in) {
  out[TID] = in[TID] + 4;  //! race
}
CASE(upload_in_another_stream) {
  Zeros<> data(1 << 16), out(64);
  int* host;
  OK(hipHostMalloc(&host, 4 << 16));
  memset(host, 1, 4 << 16);
  Stream a, b;
  OK(hipMemcpyAsync(data.p, host, 4 << 16, hipMemcpyHostToDevice, a.s));
  consume_upload<bug><<<1, 64, 0, bug ? b.s : a.s>>>(out.p, data.p);
  OK(hipHostFree(host));
}

KERNEL produce_download(int* p) {
  p[TID] = 5;  //! race
}
CASE(download_in_another_stream) {
  Zeros<> data(64);
  int host[64];
  Stream a(hipStreamNonBlocking);
  produce_download<bug><<<1, 64, 0, a.s>>>(data.p);
  if (!bug) OK(hipStreamSynchronize(a.s));
  OK(hipMemcpy(host, data.p, sizeof host, hipMemcpyDeviceToHost));
}

KERNEL add_to_cleared(int* p) {
  atomicAdd(&p[TID], 1);  //! race
}
CASE(fill_in_another_stream) {
  Zeros<> data(64);
  Stream a, b;
  OK(hipMemsetAsync(data.p, 3, 256, a.s));
  add_to_cleared<bug><<<1, 64, 0, bug ? b.s : a.s>>>(data.p);
}

KERNEL consume_in_any_order(int* out, const int* in) {
  out[TID] = in[TID] + 6;  //! race
}
CASE(launch_in_any_order) {
  Zeros<> data(64), other(64), out(64);
  Stream a;
  produce<<<1, 64, 0, a.s>>>(data.p, 1);
  if (!bug) produce<<<1, 64, 0, a.s>>>(other.p, 2);  // it starts only when the first has ended
  hipExtLaunchKernelGGL(consume_in_any_order<bug>, dim3(1), dim3(64), 0, a.s, nullptr, nullptr, hipExtAnyOrderLaunch, out.p, (const int*)data.p);
  produce<<<1, 64, 0, a.s>>>(out.p, 3);
  OK(hipStreamSynchronize(a.s));
}

KERNEL use_before_free(int* p) {
  p[TID] = 7;  //! race
}
CASE(free_in_another_stream) {
  int *p, *pinned;
  Stream a, b;
  OK(hipHostMalloc(&pinned, 4));  // so that the launch waits; a kernel that came after the free would be a use-after-free
  OK(hipMallocAsync((void**)&p, 256, a.s));
  OK(hipStreamSynchronize(a.s));
  use_before_free<bug><<<1, 64, 0, a.s>>>(p);
  OK(hipFreeAsync(p, bug ? b.s : a.s));
  OK(hipHostFree(pinned));
}

CASE(use_beside_its_allocation) {
  Stream a, b;
  hipEvent_t allocated;
  int* p;
  OK(hipEventCreate(&allocated));
  if (bug) OK(hipEventRecord(allocated, a.s));
  OK(hipMallocAsync((void**)&p, 256, a.s));
  if (!bug) OK(hipEventRecord(allocated, a.s));
  OK(hipStreamWaitEvent(b.s, allocated, 0));
  produce<<<1, 64, 0, b.s>>>(p, 1);  //! race
  OK(hipFreeAsync(p, b.s));
  OK(hipEventDestroy(allocated));
}
