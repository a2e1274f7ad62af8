// Races between the host and work that it has not waited for.
struct Pinned {
  int* p;
  explicit Pinned(size_t n) {
    OK(hipHostMalloc(&p, 4 * n));
    memset(p, 0, 4 * n);
  }
  ~Pinned() { OK(hipHostFree(p)); }
};
static volatile int sink;

CASE(managed_read_before_the_wait) {
  int* p;
  OK(hipMallocManaged(&p, 256));
  produce<<<1, 64>>>(p, 7);
  if (!bug) OK(hipDeviceSynchronize());
  sink = p[0];  //! race
  OK(hipFree(p));
}

CASE(download_read_before_the_wait) {
  Zeros<> data(1 << 16);
  Pinned host(1 << 16);
  Stream a, b;
  OK(hipMemcpyAsync(host.p, data.p, 4 << 16, hipMemcpyDeviceToHost, a.s));
  OK(hipStreamSynchronize(bug ? b.s : a.s));
  sink = host.p[(1 << 16) - 1];  //! race
}

CASE(upload_reused_too_early) {
  Zeros<> data(1 << 16);
  Pinned host(2 << 16);
  Stream a;
  OK(hipMemcpyAsync(data.p, host.p, 4 << 16, hipMemcpyHostToDevice, a.s));
  sink = host.p[0];  // both may read
  memset(host.p + (bug ? 0 : 1 << 16), sink, 4 << 16);  //! race
}

__global__ void gather_from_host(int* out, const int* in) { out[TID] = in[TID]; }
CASE(registered_input_changed) {
  Raw<> out(64);
  std::vector<int> own(64);
  int* device;
  hipEvent_t done;
  OK(hipEventCreate(&done));
  OK(hipHostRegister(own.data(), 256, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&device, own.data(), 0));
  if (bug) OK(hipEventRecord(done, nullptr));
  gather_from_host<<<1, 64>>>(out.p, device);
  if (!bug) OK(hipEventRecord(done, nullptr));
  OK(hipEventSynchronize(done));
  ((volatile int*)own.data())[32] = 1;  //! race
  OK(hipHostUnregister(own.data()));
  OK(hipEventDestroy(done));
}

CASE(result_of_an_earlier_kernel) {
  Pinned first(64), second(64);
  Stream a, b;
  produce<<<1, 64, 0, a.s>>>(first.p, 1);
  produce<<<1, 64, 0, b.s>>>(second.p, 2);
  OK(hipStreamSynchronize(b.s));
  sink = (bug ? first : second).p[0];  //! race
}

__global__ void tell_host(int* data, volatile int* flag) {
  data[TID] = 1;
  __threadfence_system();
  if (TID == 0) *flag = 1;
}
CASE(host_polls_a_flag) {
  Pinned data(32), flag(1);
  tell_host<<<1, 32>>>(data.p, flag.p);
  while (!*(volatile int*)flag.p) {}
  sink = data.p[0];
}

__global__ void hear_host(int* data, volatile int* flag) {
  while (!*flag) {}
  data[TID] = 1;
}
CASE(kernel_polls_a_flag) {
  Pinned data(32), flag(1);
  hear_host<<<1, 32>>>(data.p, flag.p);
  *(volatile int*)flag.p = 1;
}

CASE(the_runtime_reads_for_a_copy) {
  Pinned data(64);
  int copy[64];
  produce<<<1, 64>>>(data.p, 1);
  OK(hipMemcpy(copy, data.p, sizeof copy, hipMemcpyDefault));
  sink = data.p[0];
}

CASE(any_element_of_an_input_changed) {
  Raw<> out(64);
  Pinned in(128);
  gather_from_host<<<1, 64>>>(out.p, in.p);
  ((volatile int*)in.p)[bug ? 17 : 64] = 1;
  OK(hipDeviceSynchronize());  //! race
}

CASE(another_thread_refills_an_upload) {
  Zeros<> data(1 << 16);
  Pinned host(1 << 16);
  Stream a;
  OK(hipMemcpyAsync(data.p, host.p, 4 << 16, hipMemcpyHostToDevice, a.s));
  if (!bug) OK(hipStreamSynchronize(a.s));
  std::thread([&] { host.p[5000] = 3; }).join();
  OK(hipStreamSynchronize(a.s));  //! race
}

__global__ void double_even(int* p) { p[2 * TID] *= 2; }
CASE(managed_changed_between_two_launches) {
  int* p;
  OK(hipMallocManaged(&p, 512));
  memset(p, 1, 512);
  double_even<<<1, 64>>>(p);
  ((volatile int*)p)[bug ? 20 : 21] = 5;
  double_even<<<1, 64>>>(p);  //! race
  OK(hipFree(p));
}

CASE(later_work_changes_an_input) {
  Zeros<> out(64);
  Pinned in(64);
  int sevens[64] = {7, 7, 7, 7, 7, 7, 7, 7};
  gather_from_host<<<1, 64>>>(out.p, in.p);
  produce<<<1, 64>>>(in.p, 3);
  OK(hipMemsetAsync(in.p, 1, 256, nullptr));
  gather_from_host<<<1, 64>>>(out.p, in.p);
  OK(hipMemcpyAsync(in.p, out.p + 1, 128, hipMemcpyDeviceToHost, nullptr));
  gather_from_host<<<1, 64>>>(out.p, in.p);
  OK(hipMemcpy(in.p, sevens, 256, hipMemcpyDefault));
}

CASE(a_callback_fills_an_upload) {
  Zeros<> data(64);
  Pinned host(64);
  Stream a;
  auto fill = [](hipStream_t, hipError_t, void* p) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    memset(p, 1, 256);
  };
  OK(hipStreamAddCallback(a.s, fill, host.p, 0));
  OK(hipMemcpyAsync(data.p, host.p, 256, hipMemcpyHostToDevice, a.s));
  OK(hipStreamSynchronize(a.s));
}

CASE(a_kernel_holds_up_an_upload) {
  Zeros<> data(64);
  Pinned host(64), flag(1);
  Stream a;
  hear_host<<<1, 32, 0, a.s>>>(data.p, flag.p);
  OK(hipMemcpyAsync(data.p, host.p, 256, hipMemcpyHostToDevice, a.s));
  memset(host.p, 1, 256);
  __atomic_store_n(flag.p, 1, __ATOMIC_SEQ_CST);
  OK(hipStreamSynchronize(a.s));
}
