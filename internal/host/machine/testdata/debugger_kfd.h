// A debugger that asks the driver directly, for gfx942 and gfx1100. The numbers and structs are those of Linux's
// kfd_ioctl.h, and the layout of the save area is the one that ROCdbgapi reads.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <thread>

enum { ENABLE, DISABLE, SEND, WANT, OVERRIDE, MODE, SUSPEND, RESUME, SET_WATCH, CLEAR_WATCH, FLAGS, QUERY_EVENT, QUERY_INFO, QUEUES, DEVICES };
const u64 OF_WAVES = 0x3f, WAVE_MEMORY = 1 << 4, QUEUE_NEW = 1 << 30, DEVICE_MEMORY = 1ull << 32;
struct Enable { u64 wanted, info; u32 size, fd; };
struct Event { u64 exceptions; u32 gpu, queue; };
struct Override { u32 mode, enabled, mask; };
struct Suspend { u64 clear; u32 *ids, count; };
struct Resume { u32 *ids, count; };
struct Watch { void *address; u32 mode, mask, gpu, id; };
struct Snapshot { u64 clear; void *entries; u32 count, size; };
struct Queue { u64 raised, ring, write, read, area; u32 id, gpu, ringSize, type, areaSize, reserved; };
struct Device { u64 raised, apertures[6]; u32 gpu, ids[7], target, simds, waves, arrays, arraysPerEngine, dies, capability, properties; };

// trap gives the call's value, or the negative errno.
template <class T> static int trap(u32 op, T &&args, u32 pid = getpid()) {
  static int kfd = (hipInit(0), open("/dev/kfd", O_RDWR));
  struct { u32 pid, op; char args[24]; } request = {pid, op};
  memcpy(request.args, &args, sizeof args);
  int value = ioctl(kfd, _IOWR('K', 0x26, decltype(request)), &request);
  memcpy(&args, request.args, sizeof args);
  return value < 0 ? -errno : value;
}

struct Wave {
  u32 group[3], number, lanes;
  Reason reason;
  u64 pc, scratch;
  u32 *relaunch, *vectors, *scalars, *hardware, *lds, *mode;
  Queue queue;

  u32 scalar(int n) { return scalars[n]; }
  void setScalar(int n, u32 v) { scalars[n] = v; }
  u32 vector(int n, int lane) { return vectors[n * lanes + lane]; }
  void setVector(int n, int lane, u32 v) { vectors[n * lanes + lane] = v; }
  u32 memory(Space space, u32 at, int lane) {
    u32 v;
    EXPECT(pread(self(), &v, 4, locate(space, at, lane)) == 4);
    return v;
  }
  void setMemory(Space space, u32 at, int lane, u32 v) { EXPECT(pwrite(self(), &v, 4, locate(space, at, lane)) == 4); }
  void resume(bool step = false) {
    memcpy(hardware + 1, &pc, 8);
    hardware[5] &= ~(1 << 13), hardware[6] = 0, hardware[16 + 6] &= ~(1 << 30);
    *mode = (*mode & ~(1 << 11)) | step << 11;
  }
  void passFault() { OK(trap(SEND, Event{WAVE_MEMORY | DEVICE_MEMORY, queue.gpu, queue.id})); }

  u64 locate(Space space, u32 at, int lane) { return space == LDS ? (u64)lds + at : scratch + at * lanes + 4 * lane; }
  static int self() {
    static int fd = open("/proc/self/mem", O_RDWR);
    return fd;
  }
};

struct Debugger {
  int events[2];
  Device device;
  u32 gpu;
  std::vector<u32> suspended;

  Debugger() {
    OK(pipe(events));
    OK(trap(ENABLE, Enable{OF_WAVES | DEVICE_MEMORY, 0, 0, (u32)events[1]}));
    OK(trap(DEVICES, Snapshot{0, &device, 1, sizeof device}));
    gpu = device.gpu;
  }
  ~Debugger() { OK(trap(DISABLE, 0)); }

  void watch(u32 *word, bool loads) {
    OK(trap(OVERRIDE, Override{0, 128, 128}));
    OK(trap(SET_WATCH, Watch{word, loads ? 0u : 1u, ~3u, gpu}));
  }

  std::vector<Wave> stopped() {
    for (;; run()) {
      char news[64];
      EXPECT(read(events[0], news, sizeof news) > 0);
      while (trap(QUERY_EVENT, Event{OF_WAVES | DEVICE_MEMORY}) == 0) continue;
      if (auto all = suspend(false); !all.empty()) return all;
    }
  }
  std::vector<Wave> interrupt() { return suspend(true); }
  void hold() { suspend(true); }
  void run() {
    EXPECT(trap(RESUME, Resume{suspended.data(), (u32)suspended.size()}) == suspended.size());
    suspended.clear();
  }

  std::vector<Wave> suspend(bool running) {
    Queue queues[16];
    Snapshot snapshot = {QUEUE_NEW, queues, 16, sizeof(Queue)};
    OK(trap(QUEUES, snapshot));
    std::vector<Wave> all;
    for (Queue &q : std::vector(queues, queues + snapshot.count)) {
      if (q.type != 2) continue;
      EXPECT(trap(SUSPEND, Suspend{OF_WAVES, &q.id, 1}) == 1);
      suspended.push_back(q.id);
      for (u32 die = 0; die < device.dies; die++) parse(q, die, running, all);
    }
    return all;
  }

  static u32 bits(u32 word, int low, int high) { return word >> low & ((2u << (high - low)) - 1); }

  void parse(Queue &q, u32 die, bool running, std::vector<Wave> &all) {
    bool rdna = device.target >= 100000;
    u32 *header = (u32 *)(q.area + die * q.areaSize), *stack = header + header[0] / 4, *top = header + header[2] / 4, *lds = nullptr, state = 0;
    for (u32 i = 2; i < header[1] / 4; i++) {
      if (stack[i] >> 31) {
        state = stack[i], i += rdna;
        continue;
      }
      Wave w = {.lanes = rdna && bits(state, 24, 24) ? 32u : 64u, .relaunch = stack + i, .queue = q};
      if (top -= rdna ? 0 : 16; stack[i] >> (rdna ? 12 : 17) & 1) lds = top -= 128 * (rdna ? bits(state, 10, 17) : bits(state, 9, 16));
      w.lds = lds, w.hardware = top - 32, w.mode = w.hardware + (rdna ? 8 : 9);
      w.scalars = w.hardware - (rdna ? 128 : 16 * bits(state, 6, 8));
      w.vectors = top = w.scalars - (bits(state, 0, 5) + 1) * (rdna ? 256 : 512);

      u32 ring = *(u32 *)(q.read + 12), slots = bits(ring, 0, 11), engines = device.arrays / device.arraysPerEngine;
      u64 slot = rdna ? slots * bits(stack[i], 24, 26) + bits(stack[i], 0, 9) : slots * die + slots / engines * bits(stack[i], 9, 10) + bits(stack[i], 0, 8);
      w.scratch = *(u64 *)(q.read + 32) + slot * (ring >> 12) * (rdna ? 256 : 1024);

      u32 *t = w.hardware + 16, traps = w.hardware[6];
      memcpy(w.group, t + 8, 12);
      memcpy(&w.pc, w.hardware + 1, 8);
      w.number = bits(t[11], 0, 5);
      w.reason = traps >> 28 & 1 ? FAULT : traps >> 11 & 1 ? ILLEGAL : traps >> 7 & 1 ? WATCHPOINT : traps >> (rdna ? 20 : 25) & 1 ? STEP : bits(t[6], 25, 28) ? BREAKPOINT : INTERRUPTED;
      if (running || t[6] >> 30 & 1) all.push_back(w);
    }
    EXPECT(top == header + (header[2] - header[3]) / 4 && top == stack + header[1] / 4);
  }
};
