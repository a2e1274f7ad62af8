// The features of the HIP runtime, a case each.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

#include "cases.h"

constexpr int N = 4096, BYTES = N * sizeof(int);

__global__ void affine(int *v, int a, int b) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  v[i] = v[i] * a + b;
}
static void apply(int *v, int a, int b, hipStream_t s = 0) { affine<<<N / 256, 256, 0, s>>>(v, a, b); }

// Waits until *flag is at least want.
__global__ void waitFor(int *flag, int want) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < want) {}
}

static std::vector<int> counting() {
  std::vector<int> v(N);
  std::iota(v.begin(), v.end(), 0);
  return v;
}

static int *fill(int *d) {
  OK(hipMemcpy(d, counting().data(), BYTES, hipMemcpyDefault));
  return d;
}

static int *onDevice() {
  int *d;
  OK(hipMalloc(&d, BYTES));
  return fill(d);
}

static int *pinnedZero() {
  int *p;
  OK(hipHostMalloc(&p, BYTES, hipHostMallocCoherent));
  *p = 0;
  return p;
}

// Checks that d[i] is a*i + b.
static void expectLine(const int *d, int a, int b) {
  std::vector<int> v(N);
  OK(hipMemcpy(v.data(), d, BYTES, hipMemcpyDefault));
  for (int i = 0; i < N; i++) EXPECT(v[i] == a * i + b);
}

CASE(copies) {
  const size_t size = (9 << 20) + 3;
  std::vector<unsigned char> in(size), out(size);
  for (size_t i = 0; i < size; i++) in[i] = i * i >> 7;
  unsigned char *a, *b;
  OK(hipMalloc(&a, size));
  OK(hipMalloc(&b, size));
  OK(hipMemcpy(a, in.data(), size, hipMemcpyHostToDevice));
  OK(hipMemcpy(b, a, size, hipMemcpyDeviceToDevice));
  OK(hipMemset(b + 5, 9, 1001));
  std::fill_n(in.begin() + 5, 1001, 9);
  OK(hipMemcpy(out.data(), b, size, hipMemcpyDeviceToHost));
  EXPECT(in == out);
}

CASE(rectangles) {
  int *d = onDevice(), *pinned = pinnedZero();
  std::vector<int> pageable(N);
  for (int *out : {pinned, pageable.data()}) {
    std::fill_n(out, N, -1);
    OK(hipMemcpy2D(out, 32 * 4, d + 3, 64 * 4, 20 * 4, 50, hipMemcpyDeviceToHost));
    for (int i = 0; i < N; i++) EXPECT(out[i] == (i / 32 < 50 && i % 32 < 20 ? 3 + i / 32 * 64 + i % 32 : -1));
  }
}

// HIP pins pageable memory for each copy, and may still hold one pin when it makes the next.
CASE(growing_copies) {
  const size_t pitch = 4096;
  std::vector<char> host(2048 * pitch);
  char *d;
  hipStream_t other;
  OK(hipStreamCreate(&other));
  OK(hipMalloc(&d, host.size()));
  for (size_t rows = 512; rows <= 2048; rows *= 2) {
    char &last = host[(rows - 1) * pitch];
    last = 1;
    OK(hipMemcpy(d, host.data(), rows * pitch, hipMemcpyHostToDevice));
    last = 2;
    OK(hipMemcpy(host.data(), d, rows * pitch, hipMemcpyDeviceToHost));
    EXPECT(last++ == 1);
    OK(hipMemcpy2D(d, pitch, host.data(), pitch, 64, rows, hipMemcpyHostToDevice));
    last = 3;
    OK(hipMemcpy2D(host.data(), pitch, d, pitch, 64, rows, hipMemcpyDeviceToHost));
    EXPECT(last == 2);
  }
}

// Eight threads take a ticket from each of 64 counters, and sum them.
__global__ void takeTickets(int *p) {
  int counter = threadIdx.x / 2;
  atomicAdd(p + 64 + counter, atomicAdd(p + counter, 1));
}

CASE(host_memory) {
  int *managed, *mapped;
  OK(hipMallocManaged(&managed, BYTES));
  std::vector<int> own(N);
  OK(hipHostRegister(own.data(), BYTES, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void **)&mapped, own.data(), 0));
  int *pinned = pinnedZero();
#ifdef RUNTIME_6
  EXPECT(mapped == own.data());
#endif
  for (auto [host, device] : {std::pair{managed, managed}, {pinned, pinned}, {own.data(), mapped}}) {
    std::iota(host, host + N, 0);
    apply(device, 3, 1);
    OK(hipDeviceSynchronize());
    for (int i = 0; i < N; i++) EXPECT(host[i] == 3 * i + 1);
    std::fill(host, host + N, 0);
    takeTickets<<<4, 128>>>(device);
    OK(hipDeviceSynchronize());
    for (int i = 0; i < 64; i++) EXPECT(host[i] == 8 && host[64 + i] == 8 * 7 / 2);
  }
}

// Run with a model of 256 MiB.
CASE(out_of_memory) {
  size_t free, total;
  void *a, *b;
  OK(hipMalloc(&a, 160 << 20));
  OK(hipMemGetInfo(&free, &total));
  EXPECT(total == 256 << 20 && free <= 96 << 20 && free >= 64 << 20);
  EXPECT(hipMalloc(&b, 160 << 20) == hipErrorOutOfMemory);
  OK(hipFree(a));
  OK(hipMalloc(&b, 160 << 20));
}

CASE(streams) {
  int least, greatest, *d = onDevice(), *flag = pinnedZero();
  hipStream_t first, second;
  hipEvent_t done;
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  OK(hipStreamCreateWithPriority(&first, hipStreamNonBlocking, least));
  OK(hipStreamCreateWithPriority(&second, hipStreamNonBlocking, greatest));
  OK(hipEventCreate(&done));
  waitFor<<<1, 1, 0, first>>>(flag, 1);
  apply(d, 2, 0, first);
  OK(hipEventRecord(done, first));
  OK(hipStreamWaitEvent(second, done, 0));
  apply(d, 1, 7, second);
  static std::atomic<int> called;
  OK(hipStreamAddCallback(second, [](hipStream_t, hipError_t, void *) { called++; }, nullptr, 0));
  usleep(50000);
  EXPECT(hipStreamQuery(second) == hipErrorNotReady && called == 0);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(second));
  expectLine(d, 2, 7);
  EXPECT(called == 1);
}

CASE(timing) {
  int *flag = pinnedZero();
  hipEvent_t start, end;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&end));
  waitFor<<<1, 1>>>(flag, 0);
  auto before = std::chrono::steady_clock::now();
  OK(hipEventRecord(start));
  OK(hipEventSynchronize(start));
  waitFor<<<1, 1>>>(flag, 1);
  OK(hipEventRecord(end));
  usleep(100000);
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(hipEventSynchronize(end));
  std::chrono::duration<float, std::milli> onHost = std::chrono::steady_clock::now() - before;
  float ms;
  OK(hipEventElapsedTime(&ms, start, end));
  EXPECT(ms >= 99 && ms <= onHost.count() + 1);
}

__global__ void pass(long long ticks, long long *cycles) {
  long long first = clock64();
  for (auto start = __builtin_amdgcn_s_memrealtime(); __builtin_amdgcn_s_memrealtime() - start < ticks;) {}
  *cycles = clock64() - first;
}

CASE(clocks) {
  auto cycles = (long long *)pinnedZero();
  pass<<<1, 1>>>(0, cycles);
  OK(hipDeviceSynchronize());
  auto before = std::chrono::steady_clock::now();
  pass<<<1, 1>>>(5000000, cycles);  // 50 ms at 100 MHz
  OK(hipDeviceSynchronize());
  EXPECT(std::chrono::steady_clock::now() - before >= std::chrono::milliseconds(50) && *cycles > 0);
}

CASE(graph) {
  int *d = onDevice();
  hipStream_t s;
  hipGraph_t graph;
  hipGraphExec_t exec;
  OK(hipStreamCreate(&s));
  OK(hipStreamBeginCapture(s, hipStreamCaptureModeGlobal));
  apply(d, 2, 0, s);
  apply(d, 1, 1, s);
  OK(hipStreamEndCapture(s, &graph));
  OK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 3; i++) OK(hipGraphLaunch(exec, s));
  OK(hipStreamSynchronize(s));
  expectLine(d, 8, 7);
}

CASE(stream_ordered_memory) {
  hipStream_t s;
  int *d, *out = pinnedZero();
  OK(hipStreamCreate(&s));
  OK(hipMallocAsync((void **)&d, BYTES, s));
  OK(hipMemcpyAsync(d, onDevice(), BYTES, hipMemcpyDeviceToDevice, s));
  apply(d, 5, 5, s);
  OK(hipMemcpyAsync(out, d, BYTES, hipMemcpyDeviceToHost, s));
  OK(hipFreeAsync(d, s));
  OK(hipStreamSynchronize(s));
  expectLine(out, 5, 5);
}

CASE(stream_values) {
  hipStream_t s;
  uint64_t *signal;
  int *out = pinnedZero();
  OK(hipStreamCreate(&s));
  OK(hipExtMallocWithFlags((void **)&signal, 8, hipMallocSignalMemory));
  *signal = 0;
  OK(hipStreamWaitValue64(s, signal, 42, hipStreamWaitValueEq));
  OK(hipStreamWriteValue32(s, out, 7, 0));
  usleep(50000);
  EXPECT(*out == 0);
  __atomic_store_n(signal, 42, __ATOMIC_RELEASE);
  OK(hipStreamSynchronize(s));
  EXPECT(*out == 7);
}

// The device makes the counter odd and the host makes it even, while one kernel runs.
__global__ void volley(int *counter, int rounds) {
  for (int i = 0; i < rounds; i++) {
    while (__hip_atomic_load(counter, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != 2 * i) {}
    atomicAdd_system(counter, 1);
  }
}

CASE(system_atomics) {
  int *counter = pinnedZero();
  volley<<<1, 1>>>(counter, 20);
  (void)hipStreamQuery(0);
  for (int i = 0; i < 20; i++) {
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) != 2 * i + 1) usleep(100);
    __atomic_fetch_add(counter, 1, __ATOMIC_RELEASE);
  }
  OK(hipDeviceSynchronize());
  EXPECT(*counter == 40);
}

// Each group waits for the one after it.
__global__ void relay(int *turn) {
  if (threadIdx.x != 0) return;
  while (atomicAdd(turn, 0) != gridDim.x - 1 - blockIdx.x) {}
  atomicAdd(turn, 1);
}

CASE(groups_wait) {
  int *turn = pinnedZero();
  relay<<<16, 64>>>(turn);
  OK(hipDeviceSynchronize());
  EXPECT(*turn == 16);
}

// Nothing but the time that a fetch takes keeps thread 0 from replacing a value that others have yet to read.
template <bool ticket> __global__ void broadcast(int *source, int rounds, int *wrong) {
  __shared__ int value;
  for (int i = 0; i < rounds; i++) {
    if (threadIdx.x == 0) value = ticket ? atomicAdd(source, 1) : source[i];
    __syncthreads();
    if (value != i) atomicAdd(wrong, 1);
  }
}

CASE(late_leader) {
  const int rounds = 10000;  // enough for traces
  int *wrong = pinnedZero(), *counting;
  OK(hipHostMalloc(&counting, rounds * sizeof(int)));
  for (int i = 0; i < rounds; i++) counting[i] = i;
  broadcast<false><<<1, 256>>>(counting, rounds, wrong);
  broadcast<true><<<1, 256>>>(pinnedZero(), rounds, wrong);
  OK(hipDeviceSynchronize());
  EXPECT(*wrong == 0);
}

// Every group stores values whose words are all equal, and looks for one whose ends differ.
// Lanes share a place if spread is 0. A lane takes part if it has its bit in lanes.
template <class T> __global__ void watchWhole(T *places, int spread, uint64_t lanes, int *wrong) {
  if (!(lanes >> threadIdx.x & 1)) return;
  volatile T *place = places + threadIdx.x * spread;
  constexpr int last = sizeof(T) / 4 - 1;
  int torn = 0;
  for (unsigned i = 0; i < 200; i++) {
    *place = T(blockIdx.x << 16 | i);
    T mine = *place, first = *(volatile T *)places;
    torn += (mine.x != mine[last]) + (first.x != first[last]);
  }
  if (torn) atomicAdd(wrong, torn);
}

template <int words> static void expectWhole() {
  typedef unsigned T __attribute__((ext_vector_type(words)));
  T *places;
  int *wrong = pinnedZero();
  OK(hipMalloc(&places, 64 * sizeof(T)));
  OK(hipMemset(places, 0, 64 * sizeof(T)));
  for (uint64_t lanes : {1ull, 0x5555555555555555ull, ~0ull})
    for (int spread : {0, 1}) watchWhole<<<128, 64>>>(places, spread, lanes, wrong);
  OK(hipDeviceSynchronize());
  EXPECT(*wrong == 0);
}

CASE(wide_values_stay_whole) {
  expectWhole<2>();
  expectWhole<4>();
}

__global__ void mirror(int *v) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, other = v[N - 1 - i];
  cooperative_groups::this_grid().sync();
  v[i] = other;
}

CASE(grid_sync) {
  int *d = onDevice();
  void *args[] = {&d};
  OK(hipLaunchCooperativeKernel((void *)mirror, N / 256, 256, args, 0, 0));
  OK(hipDeviceSynchronize());
  expectLine(d, -1, N - 1);
}

__global__ void greet() {
  if (threadIdx.x == 70) printf("%s %d %.2f\n", "thread", (int)threadIdx.x, 1.25);
}

CASE(printf) {
  greet<<<1, 128>>>();
  OK(hipDeviceSynchronize());
}

__global__ void allocate(int **p) {
  p[threadIdx.x] = (int *)malloc(100);
  *p[threadIdx.x] = threadIdx.x;
}

__global__ void collect(int **p, int *sum) {
  atomicAdd(sum, *p[threadIdx.x]);
  free(p[threadIdx.x]);
}

CASE(device_malloc) {
  int **p = (int **)onDevice(), *sum = pinnedZero();
  allocate<<<1, 100>>>(p);
  collect<<<1, 100>>>(p, sum);
  OK(hipDeviceSynchronize());
  EXPECT(*sum == 4950);
}

// Each module is unloaded, so the next may take its address.
CASE(hiprtc) {
  int *out = pinnedZero();
  for (int value : {11, 22}) {
    std::string source = "extern \"C\" __global__ void put(int *p) { *p = " + std::to_string(value) + "; }";
    hiprtcProgram program;
    size_t size;
    OK(hiprtcCreateProgram(&program, source.c_str(), "put.hip", 0, nullptr, nullptr));
    OK(hiprtcCompileProgram(program, 0, nullptr));
    OK(hiprtcGetCodeSize(program, &size));
    std::vector<char> code(size);
    OK(hiprtcGetCode(program, code.data()));
    hipModule_t module;
    hipFunction_t put;
    void *args[] = {&out};
    OK(hipModuleLoadData(&module, code.data()));
    OK(hipModuleGetFunction(&put, module, "put"));
    OK(hipModuleLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, 0, args, nullptr));
    OK(hipDeviceSynchronize());
    EXPECT(*out == value);
    OK(hipModuleUnload(module));
  }
}

CASE(virtual_memory) {
  const size_t size = 2 << 20;
  struct {  // hipMemAllocationProp as HIP 6 has it; these headers are older
    hipMemAllocationType type = hipMemAllocationTypePinned;
    int handleType = 0;
    hipMemLocation location = {hipMemLocationTypeDevice, 0};
    void *rest[2] = {};
  } properties;
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  void *first, *second;
  OK(hipMemCreate(&handle, size, (hipMemAllocationProp *)&properties, 0));
  OK(hipMemAddressReserve(&first, size, 0, nullptr, 0));
  OK(hipMemAddressReserve(&second, size, 0, nullptr, 0));
  OK(hipMemMap(first, size, 0, handle, 0));
  OK(hipMemSetAccess(first, size, &access, 1));
  apply(fill((int *)first), 2, 3);
  OK(hipDeviceSynchronize());
  OK(hipMemUnmap(first, size));
  OK(hipMemMap(second, size, 0, handle, 0));
  OK(hipMemSetAccess(second, size, &access, 1));
  apply((int *)second, 1, 1);
  expectLine((int *)second, 2, 4);
  OK(hipMemUnmap(second, size));
  OK(hipMemRelease(handle));
}

CASE(count) {
  int n;
  OK(hipGetDeviceCount(&n));
  printf("%d\n", n);
}

CASE(peers) {
  int n, can, *mine = onDevice(), *theirs;
  OK(hipGetDeviceCount(&n));
  OK(hipSetDevice(n - 1));
  OK(hipMalloc(&theirs, BYTES));
  OK(hipDeviceCanAccessPeer(&can, n - 1, 0));
  EXPECT(can);
  OK(hipDeviceEnablePeerAccess(0, 0));
  apply(mine, 2, 1);
  OK(hipDeviceSynchronize());
  OK(hipMemcpyPeer(theirs, n - 1, mine, 0, BYTES));
  expectLine(theirs, 2, 1);
}

static void expectExit(pid_t child, int want) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == want);
}

// The value of hipIpcMemLazyEnablePeerAccess changed in HIP 6, after these headers.
#ifdef RUNTIME_6
constexpr int lazyPeerAccess = 1;
#else
constexpr int lazyPeerAccess = hipIpcMemLazyEnablePeerAccess;
#endif

// The child changes the parent's memory, after the parent's event. With events false, only memory is shared.
static void share(bool events) {
  struct {
    hipIpcMemHandle_t memory;
    hipIpcEventHandle_t event;
  } handles;
  int pipes[2], *d;
  hipEvent_t event;
  OK(pipe(pipes));
  pid_t child = fork();
  if (child == 0) {
    close(pipes[1]);
    EXPECT(read(pipes[0], &handles, sizeof handles) == sizeof handles);
    OK(hipIpcOpenMemHandle((void **)&d, handles.memory, lazyPeerAccess));
    if (events) {
      OK(hipIpcOpenEventHandle(&event, handles.event));
      OK(hipEventSynchronize(event));
    }
    apply(d, 1, 9);
    OK(hipDeviceSynchronize());
    OK(hipIpcCloseMemHandle(d));
    exit(0);
  }
  apply(d = onDevice(), 4, 0);
  OK(hipIpcGetMemHandle(&handles.memory, d));
  if (events) {
    OK(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
    OK(hipIpcGetEventHandle(&handles.event, event));
    OK(hipEventRecord(event));
  } else {
    OK(hipDeviceSynchronize());
  }
  EXPECT(write(pipes[1], &handles, sizeof handles) == sizeof handles);
  expectExit(child, 0);
  expectLine(d, 4, 9);
}

CASE(ipc_memory) { share(false); }
CASE(ipc_event) { share(true); }

// Run with a model of 256 MiB: the parent needs the memory that the child held.
CASE(child_dies) {
  void *big;
  pid_t child = fork();
  if (child == 0) {
    OK(hipMalloc(&big, 160 << 20));
    int *never = pinnedZero();
    for (int i = 0; i < 8; i++) waitFor<<<4, 64>>>(never, 1);
    usleep(50000);
    raise(SIGKILL);
  }
  expectExit(child, SIGKILL);
  for (int tries = 0; hipMalloc(&big, 160 << 20) != hipSuccess; usleep(10000)) EXPECT(++tries < 500);
  apply(fill((int *)big), 2, 2);
  expectLine((int *)big, 2, 2);
}

CASE(fork_after_use) {
  int *d = onDevice();
  OK(system("true"));
  pid_t child = fork();
  if (child == 0) _exit(0);
  expectExit(child, 0);
  apply(d, 6, 0);
  expectLine(d, 6, 0);
}

CASE(threads) {
  std::vector<std::thread> threads;
  for (int t = 0; t < 6; t++)
    threads.emplace_back([t] {
      hipStream_t s;
      OK(hipStreamCreate(&s));
      int *d = onDevice();
      for (int i = 0; i < 50; i++) apply(d, 1, t, s);
      OK(hipStreamSynchronize(s));
      expectLine(d, 1, 50 * t);
    });
  for (auto &t : threads) t.join();
}

__global__ void setFlag(int *flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }

// A kernel waits for a later one in its own stream.
CASE(any_order) {
  int *flag = pinnedZero();
  waitFor<<<1, 1>>>(flag, 1);
  hipExtLaunchKernelGGL(setFlag, dim3(1), dim3(1), 0, 0, nullptr, nullptr, hipExtAnyOrderLaunch, flag);
  OK(hipDeviceSynchronize());
  EXPECT(*flag == 1);
}

CASE(sleeps_in_waits) {
  int *flag = pinnedZero();
  waitFor<<<1, 1>>>(flag, 1);
  std::thread later([=] {
    usleep(500000);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  });
  double before = threadSeconds();
  OK(hipDeviceSynchronize());
  EXPECT(*flag == 1 && threadSeconds() - before < 0.1);
  later.join();
}

// Runs $DURING while it holds 64 MiB and a kernel is running.
CASE(busy) {
  void *held;
  int *flag = pinnedZero();
  OK(hipMalloc(&held, 64 << 20));
  waitFor<<<1, 1>>>(flag, 1);
  (void)hipStreamQuery(0);
  usleep(1200000);
  printf("pid %d\n", getpid());
  OK(system(getenv("DURING")));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(hipDeviceSynchronize());
}

// Uses the GPU, says so, and waits for its input to end.
CASE(idle) {
  int *d = onDevice();
  apply(d, 1, 1);
  expectLine(d, 1, 1);
  puts("idle");
  while (getchar() != EOF) {}
}
