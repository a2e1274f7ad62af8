// A client of PM4: packets, a queue of the driver's that takes them, and an HSA queue that takes them in vendor packets.
#pragma once
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "cases.h"

template <class T> static T *pinned(size_t count) {
  T *p;
  OK(hipHostMalloc(&p, count * sizeof(T)));
  return (T *)memset((void *)p, 0, count * sizeof(T));
}

static uint32_t low(const volatile void *p) { return (uint64_t)p; }
static uint32_t high(const volatile void *p) { return (uint64_t)p >> 32; }

static uint32_t numberIn(const std::string &path) {
  uint32_t n;
  EXPECT(std::ifstream(path) >> n);
  return n;
}

static int kfd() {
  static int fd = open("/dev/kfd", O_RDWR);
  return fd;
}
static uint32_t gpuID() { return numberIn("/sys/class/kfd/kfd/topology/nodes/1/gpu_id"); }
static uint32_t generation() { return numberIn("/sys/class/drm/renderD128/device/ip_discovery/die/0/GC/0/major"); }

// Kernel is where a kernel has been loaded. One that is given a Kernel to fill in does nothing else.
struct Kernel {
  uint64_t address;
  uint32_t descriptor[16];
  uint64_t entry() const { return address + (descriptor[4] | (uint64_t)descriptor[5] << 32); }
};

template <class... Arguments> static Kernel find(void (*kernel)(Kernel *, Arguments...)) {
  Kernel *k = pinned<Kernel>(1);
  kernel<<<1, 1>>>(k, Arguments()...);
  OK(hipDeviceSynchronize());
  return *k;
}

__device__ static bool describes(Kernel *k) {
  if (!k) return false;
  k->address = ((const uint64_t *)__builtin_amdgcn_dispatch_ptr())[4];
  for (int i = 0; i < 16; i++) k->descriptor[i] = ((const uint32_t *)k->address)[i];
  return true;
}

struct Commands : std::vector<uint32_t> {
  Commands &add(uint32_t opcode, std::vector<uint32_t> body) {
    push_back(3 << 30 | (body.size() - 1) << 16 | opcode << 8);
    insert(end(), body.begin(), body.end());
    return *this;
  }
  Commands &set(uint32_t address, std::vector<uint32_t> values) {
    values.insert(values.begin(), address - (address < 0xc000 ? 0x2c00 : 0xc000));
    return add(address < 0xc000 ? 0x76 : 0x79, values);
  }
  Commands &write(volatile uint32_t *p, uint32_t value) { return add(0x37, {5 << 8, low(p), high(p), value}); }
  Commands &release(volatile uint32_t *p, uint32_t value, bool interrupts = false) {
    return add(0x49, {0x514, 1u << 29 | (interrupts ? 2 << 24 : 0), low(p), high(p), value, 0, 0});
  }
  Commands &flush() { return add(0x46, {0x407}); }
  // The kernel must want only its packet and its arguments in user SGPRs.
  Commands &dispatch(const Kernel &k, void *arguments, uint32_t x, uint32_t y, uint32_t threads, uint32_t lds = 0) {
    const uint32_t *d = k.descriptor, wave32 = d[14] >> 10 & 1, scratchUnit = generation() >= 11 ? 256 : 1024;
    EXPECT((d[14] & 0x7f) == 0xa);
    set(0x2e04, {0, 0, 0, threads, 1, 1}).set(0x2e0c, {uint32_t(k.entry() >> 8), uint32_t(k.entry() >> 40)});
    set(0x2e12, {d[12], d[13] | (d[0] + lds + 511) / 512 << 15}).set(generation() >= 10 ? 0x2e28 : 0x2e2d, {d[11]});
    set(0x2e18, {(d[1] * (wave32 ? 32 : 64) + scratchUnit - 1) / scratchUnit << 12 | 32});
    return set(0x2e40, {0, 0, low(arguments), high(arguments)}).add(0x15, {x, y, 1, wave32 << 15 | 1});
  }
  uint32_t *inMemory() const { return (uint32_t *)memcpy(pinned<uint32_t>(size()), data(), 4 * size()); }
};

struct PM4Queue {
  static const uint32_t words = 256;
  uint32_t *ring = pinned<uint32_t>(words);
  volatile uint64_t *indexes = pinned<uint64_t>(2);  // write, and read

  PM4Queue() {
    kfd_ioctl_create_queue_args args = {(uint64_t)ring, (uint64_t)indexes, (uint64_t)(indexes + 1), 0, 4 * words, gpuID(), KFD_IOC_QUEUE_TYPE_COMPUTE, 100};
    OK(ioctl(kfd(), AMDKFD_IOC_CREATE_QUEUE, &args));
  }
  void submit(const Commands &c) {
    uint64_t next = indexes[0];
    for (uint32_t word : c) ring[next++ % words] = word;
    __atomic_store_n(indexes, next, __ATOMIC_RELEASE);
  }
  void run(Commands c) {
    volatile uint32_t *done = pinned<uint32_t>(1);
    submit(c.release(done, 1));
    while (!*done || indexes[1] != indexes[0] % words) usleep(100);
  }
};

struct AQLQueue {
  hsa_queue_t *q;

  AQLQueue() {
    hsa_agent_t last;
    OK(hsa_init());
    OK(hsa_iterate_agents([](hsa_agent_t a, void *out) { return *(hsa_agent_t *)out = a, HSA_STATUS_SUCCESS; }, &last));
    OK(hsa_queue_create(last, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &q));
  }
  // No packet has the barrier bit.
  hsa_signal_t submit(std::vector<uint32_t> packet) {
    hsa_signal_t done;
    OK(hsa_signal_create(1, 0, nullptr, &done));
    packet.resize(16);
    memcpy(&packet[14], &done, 8);
    uint64_t index = hsa_queue_add_write_index_relaxed(q, 1);
    uint32_t *slot = (uint32_t *)q->base_address + index % q->size * 16;
    memcpy(slot + 1, &packet[1], 60);
    __atomic_store_n(slot, packet[0], __ATOMIC_RELEASE);
    hsa_signal_store_screlease(q->doorbell_signal, index);
    return done;
  }
  void dispatch(const Kernel &k, void *arguments, uint32_t grid, uint32_t threads) {
    void *object = (void *)k.address;
    submit({1 << 16 | HSA_PACKET_TYPE_KERNEL_DISPATCH, 1 << 16 | threads, 1, grid, 1, 1, k.descriptor[1], k.descriptor[0],
            low(object), high(object), low(arguments), high(arguments)});
  }
  void run(const Commands &c) {
    uint32_t *buffer = c.inMemory();
    hsa_signal_t done = submit({1 << 16, 0xc0023f00, low(buffer), high(buffer), uint32_t(1 << 23 | c.size()), 10});
    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED) != 0) {}
  }
};

// The arguments of the kernels.
struct Arguments {
  Kernel *none;
  volatile uint32_t *data;
  uint32_t n;
};
static Arguments *arguments(volatile uint32_t *data, uint32_t n) { return new (pinned<Arguments>(16)) Arguments{nullptr, data, n}; }
