// A program that debugs its own kernels, as the ROCm debug agent does. Each case runs through the driver's calls
// (debugger_kfd.h) or, with -DWITH_DBGAPI, through AMD's library (debugger_dbgapi.h).
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstring>
#include <set>
#include <vector>

#include "cases.h"

using u32 = uint32_t;
using u64 = uint64_t;

enum Reason { INTERRUPTED, BREAKPOINT, STEP, WATCHPOINT, FAULT, ILLEGAL };
enum Space { LDS, SCRATCH };

#ifdef WITH_DBGAPI
#include "debugger_dbgapi.h"
#else
#include "debugger_kfd.h"
#endif

static u32 *words(int count) {
  u32 *p;
  OK(hipHostMalloc(&p, 4 * count));
  return (u32 *)memset(p, 0, 4 * count);
}

#define OFFSET(space, p) ((u32)(size_t)(__attribute__((address_space(space))) const volatile void *)(p))

// Each thread stops with known values in v20, s20, LDS and scratch, and the addresses of the last two in v21 and v22.
__global__ void holds(u32 *out) {
  __shared__ volatile u32 shared[128];
  volatile u32 own[8];
  u32 thread = threadIdx.x, group = blockIdx.y * gridDim.x + blockIdx.x, id = group * 128 + thread, v, s;
  shared[thread] = 1000 + id;
  own[thread % 8] = 2000 + id;
  __syncthreads();
  asm volatile("s_waitcnt vmcnt(0)\n v_mov_b32 v20, %2\n v_mov_b32 v21, %3\n v_mov_b32 v22, %4\n s_mov_b32 s20, %5\n s_trap 1\n v_mov_b32 %0, v20\n v_mov_b32 %1, s20"
               : "=v"(v), "=v"(s)
               : "v"(id), "v"(OFFSET(3, &shared[thread])), "v"(OFFSET(5, &own[thread % 8])), "s"(group)
               : "v20", "v21", "v22", "s20", "memory");
  u32 *to = out + 4 * id;
  to[0] = v, to[1] = s, to[2] = shared[thread], to[3] = own[thread % 8];
}

CASE(state) {
  const u32 groups = 5 * 4;
  Debugger d;
  u32 *out = words(4 * 128 * groups);
  holds<<<dim3(5, 4), 128>>>(out);
  std::set<u32> seen;
  while (seen.size() < 128 * groups) {
    for (Wave &w : d.stopped()) {
      u32 group = w.group[1] * 5 + w.group[0];
      EXPECT(w.reason == BREAKPOINT && w.scalar(20) == group && *(u32 *)w.pc != 0 && (*(u32 *)(w.pc - 4) & 0xff00ffff) == 0xbf000001);
      w.setScalar(20, group + 1);
      for (u32 lane = 0; lane < w.lanes; lane++) {
        u32 id = group * 128 + w.number * w.lanes + lane, shared = w.vector(21, lane), own = w.vector(22, lane);
        EXPECT(w.vector(20, lane) == id && w.memory(LDS, shared, lane) == 1000 + id && w.memory(SCRATCH, own, lane) == 2000 + id && seen.insert(id).second);
        w.setVector(20, lane, ~id);
        w.setMemory(LDS, shared, lane, 3000 + id);
        w.setMemory(SCRATCH, own, lane, 4000 + id);
      }
      w.resume();
    }
    d.run();
  }
  OK(hipDeviceSynchronize());
  for (u32 id = 0; id < 128 * groups; id++, out += 4) EXPECT(out[0] == ~id && out[1] == id / 128 + 1 && out[2] == 3000 + id && out[3] == 4000 + id);
}

static Wave only(Debugger &d, Reason reason) {
  auto all = d.stopped();
  EXPECT(all.size() == 1 && all[0].reason == reason);
  return all[0];
}

static Wave next(Debugger &d, Wave w, Reason reason) {
  w.resume(reason == STEP);
  d.run();
  return only(d, reason);
}

static void finish(Debugger &d, Wave w) {
  w.resume();
  d.run();
  OK(hipDeviceSynchronize());
}

// A stopped wave's scratch is ordinary memory, which a debugger may write while the queue runs.
CASE(scratch_while_running) {
  Debugger d;
  u32 *out = words(4);
  holds<<<1, 1>>>(out);
  Wave w = only(d, BREAKPOINT);
  u32 own = w.vector(22, 0);
  d.run();
  w.setMemory(SCRATCH, own, 0, 77);
  d.hold();
  finish(d, w);
  EXPECT(out[3] == 77);
}

__global__ void counts(u32 *out) {
  asm volatile("s_mov_b32 s20, 0\n s_trap 1\n s_add_u32 s20, s20, 1\n s_add_u32 s20, s20, 0x100\n s_cmp_eq_u32 s20, 0x101\n s_cselect_b32 s20, 5, 6\n v_mov_b32 %0, s20"
               : "=v"(*out)::"s20", "scc");
}

CASE(steps) {
  Debugger d;
  u32 *out = words(1);
  counts<<<1, 1>>>(out);
  Wave w = only(d, BREAKPOINT);
  u64 start = w.pc;
  for (auto [offset, value] : {std::pair{4, 1}, {12, 0x101}, {20, 0x101}, {24, 5}}) {
    w = next(d, w, STEP);
    EXPECT(w.pc == start + offset && w.scalar(20) == value);
  }
  finish(d, w);
  EXPECT(*out == 5);
}

__global__ void loops(u32 *out) {
  asm volatile("s_mov_b32 s20, 0\n s_mov_b32 s21, 0\n s_trap 1\n"
               "1: s_add_u32 s20, s20, 1\n s_add_u32 s21, s21, 1\n s_cmp_lt_u32 s21, 1000\n s_cbranch_scc1 1b\n"
               "s_mov_b32 s21, 0\n s_cmp_lt_u32 s20, 2000\n s_trap 1\n s_cbranch_scc1 1b\n v_mov_b32 %0, s20"
               : "=v"(*out)::"s20", "s21", "scc");
}

// The loop has been compiled by the time that its step is changed from 1 to 7.
CASE(rewritten_code) {
  Debugger d;
  u32 *out = words(1);
  loops<<<1, 1>>>(out);
  Wave w = only(d, BREAKPOINT);
  u32 *add = (u32 *)w.pc;
  w = next(d, w, BREAKPOINT);
  *add += 6 << 8;
  finish(d, next(d, w, BREAKPOINT));
  EXPECT(*out == 1000 + 7000);
}

__global__ void touches(volatile u32 *p) {
  __builtin_debugtrap();
  p[0] = p[2] = 1;
  p[3] = p[1];
  p[1] = 2;
  p[4] = 3;
  atomicAdd((u32 *)p + 1, 1);
}

CASE(watchpoints) {
  Debugger d;
  u32 *p = words(5);
  d.watch(p + 1, /* loads */ false);
  touches<<<1, 1>>>(p);
  Wave w = next(d, only(d, BREAKPOINT), WATCHPOINT);
  EXPECT(p[0] == 1 && p[1] == 2 && p[4] == 0);
  finish(d, next(d, w, WATCHPOINT));
  EXPECT(p[1] == 3);
}

CASE(watched_loads) {
  Debugger d;
  u32 *p = words(5);
  d.watch(p + 1, /* loads */ true);
  p[1] = 9;
  touches<<<1, 1>>>(p);
  Wave w = next(d, only(d, BREAKPOINT), WATCHPOINT);
  EXPECT(p[0] == 1 && p[3] == 0);
  finish(d, w);
}

__global__ void faults(u32 *p) {
  asm volatile("s_mov_b32 s20, 1" ::: "s20");
  *(volatile u32 *)p = 1; // the line of the fault
  asm volatile("s_mov_b32 s20, 2" ::: "s20");
}

// The program ends as it would without a debugger, once that has passed the fault on.
CASE(fault) {
  Debugger d;
  faults<<<1, 1>>>((u32 *)0x1000);
  Wave w = only(d, FAULT);
  EXPECT(w.scalar(20) == 1);
  puts("stopped");
  w.passFault();
  d.run();
  EXPECT(hipDeviceSynchronize() != hipSuccess);
  abort(); // as the runtime does by itself before HIP 7
}

__global__ void illegal() { asm volatile("s_mov_b32 s20, 1\n .long 0xffffffff" ::: "s20"); }

CASE(illegal_instruction) {
  Debugger d;
  illegal<<<1, 1>>>();
  Wave w = only(d, ILLEGAL);
  EXPECT(w.scalar(20) == 1 && *(u32 *)w.pc == ~0u);
  *(u32 *)w.pc = 0xbf800000; // s_nop
  finish(d, w);
}

// The waves go round, with a barrier, until s20 is changed.
__global__ void spins(volatile u32 *out) {
  u32 s, rounds = 0;
  asm volatile("s_mov_b32 s20, 0" ::: "s20");
  do {
    __syncthreads();
    if (++rounds == 100000) out[0] = 1;
    asm volatile("v_readfirstlane_b32 %0, %1\n s_or_b32 %0, %0, s20" : "=&s"(s) : "v"(0) : "s20", "scc");
  } while (!__syncthreads_or(s));
  out[1 + threadIdx.x] = 7;
}

CASE(attach_to_hot_code) {
  volatile u32 *out = words(129);
  spins<<<1, 128>>>(out);
  while (!out[0]) usleep(1000);
  {
    Debugger d;
    auto all = d.interrupt();
    EXPECT(all.size() == 128 / all[0].lanes);
    for (Wave &w : all) {
      EXPECT(w.scalar(20) == 0);
      w.setScalar(20, 1);
      w.resume();
    }
  }
  OK(hipDeviceSynchronize());
  EXPECT(out[1] == 7 && out[128] == 7);
  u32 *p = words(5);
  touches<<<1, 1>>>(p); // whose trap now does nothing
  OK(hipDeviceSynchronize());
  EXPECT(p[1] == 3);
}

#ifndef WITH_DBGAPI
// A spoilt save area ends its own queue. The runtime then aborts, and until it has, another queue goes on.
static void spoil(void (*how)(Wave &)) {
  signal(SIGABRT, [](int) { pause(); });
  Debugger d;
  hipStream_t streams[2];
  for (auto &s : streams) OK(hipStreamCreateWithFlags(&s, hipStreamNonBlocking));
  volatile u32 *out = words(2);
  for (int i : {0, 1}) counts<<<1, 1, 0, streams[i]>>>((u32 *)out + i);
  std::vector<Wave> all;
  for (; (all = d.stopped()).size() < 2; usleep(1000)) d.run();
  how(all[0]);
  for (Wave &w : all) w.resume();
  d.run();
  while (out[0] + out[1] == 0) usleep(1000);
  usleep(200000);
  EXPECT(out[0] + out[1] == 5);
  puts("the other went on");
  _exit(0);
}

CASE(spoilt_stack) { spoil([](Wave &w) { *w.relaunch ^= 1 << 12; }); }
CASE(spoilt_pc) { spoil([](Wave &w) { w.pc += 2; }); }

CASE(left_stopped) {
  {
    Debugger d;
    counts<<<1, 1>>>(words(1));
    only(d, BREAKPOINT);
  }
  EXPECT(hipDeviceSynchronize() != hipSuccess);
  abort();
}

// The errors are those that kfd_ioctl.h gives.
CASE(refusals) {
  EXPECT(trap(QUERY_EVENT, Event{}) == -EINVAL);
  EXPECT(trap(ENABLE, Enable{}, getppid()) == -EPERM && trap(ENABLE, Enable{}, 0x3fffffff) == -ESRCH);
  EXPECT(trap(ENABLE, Enable{0, 0, 0, 999}) == -EBADF && trap(ENABLE, Enable{0, 8, 16, 1}) == -EFAULT);
  Debugger d;
  EXPECT(trap(ENABLE, Enable{0, 0, 0, 1}) == -EALREADY && trap(QUERY_EVENT, Event{}) == -EAGAIN);
  u32 id = 99, *p = words(1);
  EXPECT(trap(SUSPEND, Suspend{0, &id, 1}) == 0 && id == (99 | 1u << 31));
  EXPECT(trap(OVERRIDE, Override{0, /* invalid operation */ 1, 1}) == -EACCES);
  for (int i = 0; i < 4; i++) d.watch(p, true);
  EXPECT(trap(SET_WATCH, Watch{p, 0, ~0u, d.gpu}) == -ENOMEM && trap(SET_WATCH, Watch{p, 0, ~0u, 1}) == -ENODEV);
  EXPECT(trap(CLEAR_WATCH, std::array{d.gpu, 3u}) == 0 && trap(CLEAR_WATCH, std::array{d.gpu, 3u}) == -EINVAL);
}

// ROCdbgapi gives up at any other error than ESRCH, however near to a process's end it asks.
CASE(ending) {
  EXPECT(trap(QUERY_EVENT, Event{}) == -EINVAL);
  int events[2];
  OK(pipe(events));
  for (int round = 0; round < 50; round++) {
    pid_t child = syscall(SYS_fork);
    while (!child) pause();
    OK(ptrace(PTRACE_SEIZE, child, 0, 0));
    OK(trap(ENABLE, Enable{0, 0, 0, (u32)events[1]}, child));
    std::thread askers[8];
    for (auto &t : askers)
      t = std::thread([=] {
        int error;
        while ((error = trap(QUERY_EVENT, Event{}, child)) == -EAGAIN) {}
        EXPECT(error == -ESRCH);
      });
    OK(kill(child, SIGKILL));
    for (auto &t : askers) t.join();
    EXPECT(waitpid(child, nullptr, 0) == child);
  }
}
#endif
