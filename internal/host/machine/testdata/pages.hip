// Kernels on the program's own pages, which must keep the meaning that Linux's manual gives them.
// The cases from `heap` on need XNACK.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <thread>
#include <vector>

#include "cases.h"

const size_t page = 4096, mib = 1 << 20;

__global__ void addOne(int *p, size_t n) {
  if (size_t i = blockIdx.x * 256ul + threadIdx.x; i < n) p[i] += 1;  // the increment
}
__global__ void count(int *p, int times) {
  for (int i = 0; i < times; i++) atomicAdd_system(p, 1);
}
__global__ void countUntil(int *p, int *stop, int *own) {
  while (!__hip_atomic_load(stop, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)) atomicAdd_system(p, 1), ++*(volatile int *)own;
}
__global__ void copy(int *to, const int *from) { *to = *from; }

static void increment(int *p, size_t bytes) {
  addOne<<<(bytes / 4 + 255) / 256, 256>>>(p, bytes / 4);
  OK(hipDeviceSynchronize());
}

static bool all(const int *p, size_t bytes, int value) {
  return std::all_of(p, p + bytes / 4, [=](int x) { return x == value; });
}

static int *mapped(size_t bytes, void *at = nullptr, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int fd = -1) {
  void *p = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
  EXPECT(p != MAP_FAILED && (!at || p == at));
  return (int *)p;
}

static int *registered(int *p, size_t bytes) {
  void *device;
  OK(hipHostRegister(p, bytes, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer(&device, p, 0));
  return (int *)device;
}

static int *managed(size_t bytes) {
  int *p;
  OK(hipMallocManaged(&p, bytes));
  return p;
}

// A file of ints that are all 7, with no name.
static int sevens(size_t bytes) {
  int fd = memfd_create("sevens", 0);
  std::vector<int> data(bytes / 4, 7);
  EXPECT(write(fd, data.data(), bytes) == ssize_t(bytes));
  return fd;
}

static void awaitChild(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

// The host adds to a word from before a kernel's first touch until after its last, and writes the next word too.
static void contend(int *host, int *device) {
  std::atomic<bool> stop{false};
  int times = 0;
  host[0] = host[1] = 0;
  std::thread adder([&] {
    for (; !stop; times++) __atomic_fetch_add(host, 1, __ATOMIC_RELAXED), ++*(volatile int *)(host + 1);
  });
  count<<<8, 64>>>(device, 400);
  OK(hipDeviceSynchronize());
  stop = true;
  adder.join();
  EXPECT(host[0] == times + 8 * 64 * 400 && host[1] == times);
}

CASE(registered_atomics) {
  int *p = (int *)malloc(100);
  contend(p, registered(p, 100));
}

CASE(managed_atomics) {
  int *p = managed(8);
  contend(p, p);
}

CASE(shared_file) {
  int fd = sevens(2 * page), *p = mapped(2 * page, nullptr, MAP_SHARED, fd), word, *device = registered(p, 2 * page);
  increment(device, 2 * page);
  EXPECT(pread(fd, &word, 4, page) == 4 && word == 8);
  contend(mapped(page, nullptr, MAP_SHARED, fd), device);
}

CASE(private_file) {
  int fd = sevens(mib), *p = mapped(mib, nullptr, MAP_PRIVATE, fd), word;
  increment(registered(p, mib), mib);
  EXPECT(all(p, mib, 8) && pread(fd, &word, 4, 0) == 4 && word == 7);
  EXPECT(madvise(p, page, MADV_DONTNEED) == 0 && all(p, page, 7) && all(p + page / 4, mib - page, 8));
}

CASE(forks) {
  int *p = managed(3 * mib), go[2];
  memset(p, 0, 3 * mib);
  increment(p, 3 * mib);
  EXPECT(pipe(go) == 0);
  pid_t child = fork();
  if (char c; child == 0) {
    bool right = read(go[0], &c, 1) == 1 && all(p, 3 * mib, 1);
    memset(p, 0xff, 3 * mib);
    _exit(!right);
  }
  increment(p, 3 * mib);
  EXPECT(write(go[1], "", 1) == 1);
  awaitChild(child);
  EXPECT(system("exit 0") == 0 && all(p, 3 * mib, 2));
  OK(hipFree(p));
}

CASE(forks_beside_a_kernel) {
  int *p = managed(page), times = 0;
  volatile int *own = p + 32;
  p[0] = p[16] = *own = 0;
  countUntil<<<1, 1>>>(p, p + 16, p + 32);
  for (int round = 0; round < 20; round++) {
    for (int seen = *own; *own - seen < 100; times++) __atomic_fetch_add(p, 1, __ATOMIC_RELAXED);
    pid_t child = fork();
    if (int seen = *own; child == 0) usleep(5000), _exit(*own != seen);
    awaitChild(child);
  }
  p[16] = 1;
  OK(hipDeviceSynchronize());
  EXPECT(p[0] == times + *own);
}

CASE(maps_again) {
  int *p = mapped(4 * mib);
  for (int round = 0; round < 4; round++) {
    increment(registered(p, 4 * mib), 4 * mib);
    EXPECT(all(p, 4 * mib, 1));
    OK(hipHostUnregister(p));
    if (round % 2) EXPECT(munmap(p, 4 * mib) == 0);
    mapped(4 * mib, p, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
  }
}

CASE(discards) {
  int *p = mapped(4 * page), *device = registered(p, 4 * page);
  increment(device, 4 * page);
  EXPECT(madvise(p + page / 4, page, MADV_DONTNEED) == 0);
  increment(device, 4 * page);
  EXPECT(all(p, page, 2) && all(p + page / 4, page, 1) && all(p + page / 2, 2 * page, 2));
}

// mremap takes only one mapping, so the parts must have become one again.
CASE(remaps) {
  int *p = mapped(8 * mib, nullptr, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), *middle = p + 3 * mib / 4;
  increment(registered(middle, page), page);
  OK(hipHostUnregister(middle));
  p[0] = p[8 * mib / 4 - 1] = 5;
  p = (int *)mremap(p, 8 * mib, 64 * mib, MREMAP_MAYMOVE);
  EXPECT(p != MAP_FAILED);
  increment(registered(p, 64 * mib), 64 * mib);
  EXPECT(p[0] == 6 && all(p + 3 * mib / 4, page, 2) && all(p + 8 * mib / 4, 56 * mib, 1));
}

// Threads that sleep through a move notice nothing, though their futexes change from private pages to shared ones.
CASE(sleepers) {
  using namespace std::chrono;
  int ends[2], *stack = mapped(mib), poller = epoll_create1(0);
  static int wake;
  EXPECT(pipe(ends) == 0);
  wake = ends[0];
  pthread_t reader;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, mib);
  int *device = registered(stack, mib);
  pthread_create(&reader, &attributes, [](void *) { return (void *)read(wake, &wake, 1); }, nullptr);
  auto start = steady_clock::now();
  std::thread joiner([&] {
    void *got;
    EXPECT(pthread_join(reader, &got) == 0 && got == (void *)1);
  });
  std::thread napper([&] { EXPECT(usleep(300000) == 0 && steady_clock::now() - start >= 300ms); });
  std::thread waiter([&] {
    epoll_event event;
    EXPECT(epoll_wait(poller, &event, 1, 300) == 0 && steady_clock::now() - start >= 300ms);
  });
  usleep(50000);
  increment(device, page);
  EXPECT(write(ends[1], "", 1) == 1);
  joiner.join(), napper.join(), waiter.join();
}

// Each thread waits for an event. HIP 5.2's hipDeviceSynchronize returns early if another thread's wait ends just after the launch.
CASE(many_buffers) {
  std::vector<std::thread> threads;
  for (int t = 0; t < 3; t++)
    threads.emplace_back([] {
      hipEvent_t done;
      OK(hipEventCreate(&done));
      for (size_t bytes = 4; bytes < 40000; bytes += 1000) {
        int *p = managed(bytes);
        memset(p, 0, bytes);
        addOne<<<(bytes / 4 + 255) / 256, 256>>>(p, bytes / 4);
        OK(hipEventRecord(done));
        OK(hipEventSynchronize(done));
        EXPECT(all(p, bytes, 1));
        OK(hipFree(p));
      }
      OK(hipEventDestroy(done));
    });
  for (auto &t : threads) t.join();
}

CASE(advice) {
  int *p = managed(4 * page), *half = p + 2 * page / 4;
  auto get = [](hipMemRangeAttribute attribute, int *at, size_t bytes) {
    int value = 99;
    OK(hipMemRangeGetAttribute(&value, 4, attribute, at, bytes));
    return value;
  };
  memset(p, 0, 4 * page);
  EXPECT(get(hipMemRangeAttributeReadMostly, p, 4 * page) == 0 && get(hipMemRangeAttributeLastPrefetchLocation, p, page) == hipInvalidDeviceId);
  OK(hipMemAdvise(half, 2 * page, hipMemAdviseSetReadMostly, 0));
  OK(hipMemAdvise(p, 2 * page, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
  OK(hipMemAdvise(half, 2 * page, hipMemAdviseSetPreferredLocation, 0));
  OK(hipMemPrefetchAsync(p, 3 * page, 0, 0));
  increment(p, 4 * page);
  EXPECT(all(p, 4 * page, 1));
  EXPECT(get(hipMemRangeAttributeReadMostly, half, 2 * page) == 1 && get(hipMemRangeAttributeReadMostly, p, 4 * page) == 0);
  EXPECT(get(hipMemRangeAttributePreferredLocation, p, page) == hipCpuDeviceId && get(hipMemRangeAttributePreferredLocation, half, page) == 0);
  EXPECT(get(hipMemRangeAttributePreferredLocation, p, 4 * page) == hipInvalidDeviceId);
  EXPECT(get(hipMemRangeAttributeLastPrefetchLocation, p, 3 * page) == 0 && get(hipMemRangeAttributeLastPrefetchLocation, p, 4 * page) == hipInvalidDeviceId);
  OK(hipMemAdvise(p, 4 * page, hipMemAdviseUnsetReadMostly, 0));
  EXPECT(get(hipMemRangeAttributeReadMostly, half, page) == 0);
  OK(hipFree(p));
}

CASE(after_munmap) {
  int *p = mapped(page), *device = registered(p, page);
  increment(device, page);
  munmap(p, page);
  increment(device, page);
}

CASE(after_mprotect) {
  int *p = mapped(page), *device = registered(p, page);
  increment(device, page);
  mprotect(p, page, PROT_READ);
  increment(device, page);
}

// With SVM, a card lets these two pass, as long as the page is mapped.
CASE(after_unregister) {
  int *p = mapped(page), *device = registered(p, page);
  OK(hipHostUnregister(p));
  increment(device, 4);
}

CASE(past_registered) { increment(registered(mapped(page), 100), 104); }

CASE(past_managed) {
  int *above = managed(page), *p = managed(page);
  memset(p, 0, page), memset(above, 0, page);
  increment(p, page + 4);
}

CASE(heap) {
  int *p = (int *)malloc(100);
  contend(p, p);
}

static int deep(int levels) {
  volatile char room[page] = {1};
  return levels ? deep(levels - 1) + room[0] : 0;
}

CASE(stack) {
  int words[2];
  contend(words, words);
  EXPECT(deep(1000) == 1000);
  contend(words, words);
  if (pid_t child = fork()) awaitChild(child);
  else _exit(deep(1500) != 1500);
}

CASE(arguments) {
  int room[3 * page] = {};  // so that it does not share their page
  increment(room, 4);
  std::string program;
  EXPECT(room[0] == 1 && std::getline(std::ifstream("/proc/self/cmdline"), program, '\0') && !program.empty());
}

int global[2] = {1, 2};
const int constant = 42;

CASE(globals) {
  contend(global, global);
  copy<<<1, 1>>>(global, &constant);
  OK(hipDeviceSynchronize());
  EXPECT(global[0] == 42);
}

CASE(made_writable) {
  int *p = mapped(page);
  *p = 3;
  mprotect(p, page, PROT_READ);
  copy<<<1, 1>>>(global, p);
  OK(hipDeviceSynchronize());
  mprotect(p, page, PROT_READ | PROT_WRITE);
  EXPECT(global[0] == 3);
  contend(p, p);
  int sum = *p;
  if (pid_t child = fork()) awaitChild(child);
  else _exit(++*p != sum + 1);
  EXPECT(++*p == sum + 1);
}

// The heap shrinks and grows again by brk, and large blocks move by mremap.
CASE(reallocations) {
  mallopt(M_TRIM_THRESHOLD, 0), mallopt(M_MMAP_THRESHOLD, mib);
  for (size_t bytes = 200000; bytes < 3 * mib; bytes += 300000) {
    int *p = (int *)calloc(bytes, 1);
    increment(p, bytes);
    p = (int *)realloc(p, 2 * bytes);
    memset(p + bytes / 4, 0, bytes);
    increment(p, 2 * bytes);
    EXPECT(all(p, bytes, 2) && all(p + bytes / 4, bytes, 1));
    free(p);
  }
}

CASE(unmapped) {
  int *p = mapped(3 * page, (void *)(1ul << 40));  // where nothing else will fill the hole
  munmap(p + page / 4, page);
  increment(p, 2 * page);
}
