// PM4 queues, hardware counters and PC sampling, through the driver's own interface.
#include <errno.h>

#include <numeric>
#include <set>

#include "commands.h"

// Each group of 96 threads reverses its numbers through LDS, and each thread picks one of its own out of scratch.
__global__ void reverse(Kernel *k, volatile uint32_t *out, uint32_t n) {
  if (describes(k)) return;
  extern __shared__ uint32_t shared[];
  uint32_t t = threadIdx.x, first = (blockIdx.y * 5 + blockIdx.x) * 96;
  volatile uint32_t own[40];
  for (int i = 0; i < 40; i++) own[i] = i * (first + t);
  shared[1000 + t] = own[n];
  __syncthreads();
  out[first + t] = shared[1095 - t];
}

__global__ void relay(Kernel *k, volatile uint32_t *words, uint32_t n) {
  if (describes(k)) return;
  while (words[0] != n) {}
  words[1] = n;
}

// Each round has 3 vector instructions and 2 scalar ones, and ends in a branch.
__global__ void rounds(Kernel *k, volatile uint32_t *out, uint32_t n) {
  if (describes(k)) return;
  float x = threadIdx.x;
  asm volatile(R"(1: v_add_f32 %0, 1.0, %0
                     v_add_f32 %0, 1.0, %0
                     v_mul_f32 %0, 1.0, %0
                     s_sub_u32 %1, %1, 1
                     s_cmp_lg_u32 %1, 0
                     s_cbranch_scc1 1b)" : "+v"(x), "+s"(n) : : "scc");
  ((uint32_t *)out)[threadIdx.x] = x;
}

CASE(dispatch) {
  Kernel k = find(reverse);
  PM4Queue q;
  for (uint32_t n = 1; n < 12; n++) {  // twice round the ring
    volatile uint32_t *out = pinned<uint32_t>(5 * 3 * 96);
    Commands c;
    c.dispatch(k, arguments(out, n), 5, 3, 96, 4 * 1096);
    uint32_t *buffer = c.inMemory();
    q.run(n % 4 ? c : Commands().add(0x3f, {low(buffer), high(buffer), uint32_t(1 << 23 | c.size())}));
    for (uint32_t i = 0; i < 5 * 3 * 96; i++) EXPECT(out[i] == n * (i / 96 * 96 + 95 - i % 96));
  }
}

// The command processor goes on while a kernel runs, but a release waits for it.
CASE(pipeline) {
  Kernel k = find(relay);
  PM4Queue q;
  volatile uint32_t *words = pinned<uint32_t>(4);
  q.submit(Commands().dispatch(k, arguments(words, 7), 1, 1, 1).release(words + 2, 1).write(words + 3, 1));
  while (!words[3]) usleep(100);
  EXPECT(usleep(30000) == 0 && words[2] == 0);
  q.run(Commands().write(words, 7).flush().add(0x40, {5 << 8 | 1, low(words + 1), high(words + 1), low(words + 3), high(words + 3)}));
  EXPECT(words[2] == 1 && words[3] == 7);
}

// printCounters prints the sums of some events of the block SQ over a launch, as rocprofiler would read them.
template <class Launch> static void printCounters(AQLQueue &q, std::vector<uint32_t> events, Commands start, Launch launch) {
  const bool rdna = generation() >= 11;
  const uint32_t dies = rdna ? 1 : 8, engines = rdna ? 6 : 4, arrays = rdna ? 2 : 1, processors = rdna ? 4 : 1, copies = dies * engines * arrays * processors;
  start.flush().set(0xd808, {0}).set(0xd9e0, {0x7f});
  for (uint32_t i = 0; i < events.size(); i++) start.set(0xd9c0 + i * (rdna ? 2 : 1), {events[i]});
  uint32_t *values = pinned<uint32_t>(events.size() * copies), *next = values;
  Commands read;
  read.flush().set(0xd808, {0x402});
  for (uint32_t i = 0; i < events.size(); i++) {
    for (uint32_t copy = 0; copy < copies; copy++, next++) {
      uint32_t place = copy / dies;
      read.add(0x23, {1u << (24 + copy % dies) | 9}).set(0xc200, {place % engines << 16 | place / engines % arrays << 8 | place / engines / arrays << 2});
      read.add(0x40, {5 << 8, 0xd1c0 + 2 * i, 0, low(next), high(next)});
    }
  }
  q.run(start.set(0xd808, {1}));
  launch();
  q.run(read);
  for (uint32_t i = 0; i < events.size(); i++) printf("%lu ", std::accumulate(values + i * copies, values + (i + 1) * copies, 0ul));
}

CASE(counters) {
  Kernel k = find(rounds);
  AQLQueue q;
  Arguments *a = arguments(pinned<uint32_t>(256), 10000);
  q.dispatch(k, a, 64, 64);  // before the counters start
  auto events = generation() >= 11 ? std::vector<uint32_t>{4, 62, 58, 59, 67, 3} : std::vector<uint32_t>{4, 26, 60, 61, 57, 3, 31, 32, 69};
  printCounters(q, events, Commands().set(0x2e0b, {1}), [&] {
    find(rounds);  // in a queue that has not enabled the counters
    for (int i = 0; i < 2; i++) q.dispatch(k, a, 1000, 256);
  });
}

// It compiles to the instructions of rocprofiler-compute's sample vcopy, whose counters AMD has published.
__global__ void copyDoubles(double *from, double *, double *to, int n, int) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = from[i];
}

CASE(card_counters) {
  AQLQueue q;
  double *data = pinned<double>(2000);
  find(rounds);  // HIP runs kernels of its own before the first
  printCounters(q, {4, 14, 25, 26, 39, 40, 57, 58, 59, 60, 61, 62, 65, 69, 70, 187}, Commands().set(0xd9e2, {1}), [&] {
    copyDoubles<<<1, 64>>>(data, nullptr, data + 1000, 64, 0);
    OK(hipDeviceSynchronize());
  });
}

CASE(sampling) {
  Kernel k = find(rounds);
  AQLQueue q;
  struct Buffers {
    uint64_t claimed;
    uint32_t capacity, unused, written, watermark;
    hsa_signal_t full;
    uint64_t second[4];
    struct {
      uint64_t pc, exec;
      uint32_t group[3], wave;
      uint64_t hardware[2], time, correlation;
    } samples[4096];
  } *b = pinned<Buffers>(1), **memory = pinned<Buffers *>(2);
  b->capacity = 4096, b->watermark = 100, memory[0] = b;
  OK(hsa_signal_create(1, 0, nullptr, &b->full));
  kfd_ioctl_set_trap_handler_args handler = {k.entry(), (uint64_t)memory, gpuID()};
  OK(ioctl(kfd(), AMDKFD_IOC_SET_TRAP_HANDLER, &handler));

  struct {
    uint64_t interval, least, most, flags;
    uint32_t method, unit;
  } method;
  struct {
    void *methods;
    uint32_t count, op, gpu, trace, flags, version;
  } args = {&method, 1, 0, gpuID()};
  enum { Query, Create, Destroy, Start, Stop };
  auto ask = [&](uint32_t op) { return args.op = op, ioctl(kfd(), _IOWR('K', 0x85, args), &args) ? errno : 0; };
  if (generation() != 9) {
    EXPECT(ask(Query) == EOPNOTSUPP);
    return;
  }
  EXPECT(ask(Query) == 0 && method.method == 1 && method.least == 1);
  method.interval = 1;
  EXPECT(ask(Create) == 0 && ask(Stop) == EALREADY && ask(Start) == 0 && ask(Destroy) == EBUSY);
  method.interval = 2;
  EXPECT(ask(Create) == EEXIST && method.interval == 1);

  // 3 groups of 2 waves run 6 instructions 100,000 times. At 2,100 MHz, one in 2,100 is sampled: 1,714, give or take 41.
  Arguments *a = arguments(pinned<uint32_t>(256), 100000);
  q.run(Commands().flush());
  q.dispatch(k, a, 3 * 80, 80);
  q.run(Commands().flush());
  EXPECT(ask(Stop) == 0 && ask(Destroy) == 0 && ask(Start) == EINVAL);
  q.dispatch(k, a, 80, 80);
  q.run(Commands().flush());
  EXPECT(b->claimed == b->written && b->written > 1500 && b->written < 1930 && hsa_signal_load_scacquire(b->full) == 0);
  std::map<uint64_t, int> places;
  std::set<int> waves;
  for (uint32_t i = 0; i < b->written; i++) {
    auto &s = b->samples[i];
    EXPECT(s.pc - k.entry() < 1024 && s.exec == (s.wave ? 0xffff : ~0ul) && s.group[0] < 3 && s.wave < 2 && (uint32_t)s.correlation == 1);
    places[s.pc]++, waves.insert(s.group[0] * 2 + s.wave);
  }
  int hot = 0;
  for (auto [pc, n] : places) hot += n > 200;
  EXPECT(hot == 6 && waves.size() == 6);
}
