// AQL packets that HIP does not make, and bad requests, through HSA and the driver's own interface.
#include <errno.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <linux/kfd_ioctl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "cases.h"

static std::atomic<int> queueError;

static hsa_agent_t gpu() {
  hsa_agent_t last;
  OK(hsa_init());
  OK(hsa_iterate_agents([](hsa_agent_t a, void *out) { return *(hsa_agent_t *)out = a, HSA_STATUS_SUCCESS; }, &last));
  return last;
}

static hsa_queue_t *newQueue() {
  hsa_queue_t *q;
  OK(hsa_queue_create(gpu(), 64, HSA_QUEUE_TYPE_MULTI, [](hsa_status_t s, hsa_queue_t *, void *) { queueError = s; }, nullptr, 0, 0, &q));
  return q;
}

static hsa_signal_t newSignal(int value) {
  hsa_signal_t s;
  OK(hsa_signal_create(value, 0, nullptr, &s));
  return s;
}

template <class Packet> static void submit(hsa_queue_t *q, const Packet &p) {
  uint64_t index = hsa_queue_add_write_index_relaxed(q, 1);
  auto slot = (char *)q->base_address + index % q->size * 64;
  memcpy(slot + 4, (char *)&p + 4, 60);
  __atomic_store_n((uint32_t *)slot, *(uint32_t *)&p, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(q->doorbell_signal, index);
}

static bool pending(hsa_signal_t s) { return usleep(30000), hsa_signal_load_scacquire(s) == 1; }
static void await(hsa_signal_t s) {
  while (hsa_signal_wait_scacquire(s, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED) != 0) {}
}

CASE(barriers) {
  hsa_queue_t *q = newQueue();
  for (uint16_t type : {HSA_PACKET_TYPE_BARRIER_AND, HSA_PACKET_TYPE_BARRIER_OR}) {
    hsa_barrier_and_packet_t p = {type, 0, 0, {newSignal(1), {}, newSignal(1)}, 0, newSignal(1)};
    submit(q, p);
    EXPECT(pending(p.completion_signal));
    hsa_signal_store_screlease(p.dep_signal[2], 0);
    if (type == HSA_PACKET_TYPE_BARRIER_AND) {
      EXPECT(pending(p.completion_signal));
      hsa_signal_store_screlease(p.dep_signal[0], 0);
    }
    await(p.completion_signal);
  }
}

// This signal raises no interrupt, like those that HIP 6.4 waits for.
CASE(silent_signal) {
  hsa_queue_t *q = newQueue();
  hsa_barrier_and_packet_t p = {HSA_PACKET_TYPE_BARRIER_AND, 0, 0, {newSignal(1)}};
  OK(hsa_amd_signal_create(1, 0, nullptr, HSA_AMD_SIGNAL_IPC, &p.completion_signal));
  submit(q, p);
  auto wait = [&](uint64_t nanoseconds) {
    return hsa_signal_wait_scacquire(p.completion_signal, HSA_SIGNAL_CONDITION_LT, 1, nanoseconds, HSA_WAIT_STATE_ACTIVE);
  };
  double before = threadSeconds();
  EXPECT(wait(500000000) == 1 && threadSeconds() - before < 0.1);
  std::thread later([&] { usleep(500000), hsa_signal_store_screlease(p.dep_signal[0], 0); });
  before = threadSeconds();
  while (wait(4000000) != 0) {}  // as HIP 7 waits
  EXPECT(threadSeconds() - before < 0.1 && wait(-1) == 0);
  later.join();
}

CASE(barrier_value) {
  hsa_queue_t *q = newQueue();
  struct {
    uint16_t header = HSA_PACKET_TYPE_VENDOR_SPECIFIC, format = 2;
    hsa_signal_t signal = newSignal(0x100);
    int64_t value = 5, mask = 0xff, condition = HSA_SIGNAL_CONDITION_GTE, reserved[2] = {};
    hsa_signal_t done = newSignal(1);
  } p;
  submit(q, p);
  EXPECT(pending(p.done));
  hsa_signal_store_screlease(p.signal, 6);
  await(p.done);
}

CASE(malformed) {
  hsa_queue_t *healthy = newQueue();
  hsa_kernel_dispatch_packet_t good = {HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, 64, 1, 1, 0, 64, 1, 1, 0, 0, 0x10000};
  auto type = good, dimensions = good, threads = good, shared = good, code = good;
  type.header = 77, dimensions.setup = 0, threads.workgroup_size_y = 17, shared.group_segment_size = 1 << 20, code.kernel_object = 0;
  for (auto [packet, want] : {std::pair{type, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT}, {dimensions, HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS},
                              {threads, HSA_STATUS_ERROR_INVALID_ARGUMENT}, {shared, HSA_STATUS_ERROR_INVALID_ALLOCATION},
                              {code, HSA_STATUS_ERROR_INVALID_CODE_OBJECT}}) {
    queueError = 0;
    submit(newQueue(), packet);
    while (queueError == 0) usleep(1000);
    EXPECT(queueError == want);
  }
  for (int i = 0; i < 200; i++) {  // three times round the ring
    hsa_barrier_and_packet_t p = {HSA_PACKET_TYPE_BARRIER_AND, 0, 0, {}, 0, newSignal(1)};
    submit(healthy, p);
    await(p.completion_signal);
  }
}

CASE(start_again) {
  for (int i = 0; i < 3; i++) {
    hsa_barrier_and_packet_t p = {HSA_PACKET_TYPE_BARRIER_AND};
    hsa_queue_t *q = newQueue();
    p.completion_signal = newSignal(1);
    submit(q, p);
    await(p.completion_signal);
    OK(hsa_signal_destroy(p.completion_signal));
    OK(hsa_queue_destroy(q));
    OK(hsa_shut_down());
  }
}

CASE(fill) {
  hsa_agent_t agent = gpu();
  hsa_region_t region;
  uint32_t *words;
  hsa_agent_iterate_regions(agent, [](hsa_region_t r, void *out) { return *(hsa_region_t *)out = r, HSA_STATUS_INFO_BREAK; }, &region);
  OK(hsa_memory_allocate(region, 4096, (void **)&words));
  memset(words, 0, 4096);
  OK(hsa_amd_memory_fill(words + 1, 0xabcd1234, 1000));
  for (int i = 0; i < 1024; i++) EXPECT(words[i] == (i >= 1 && i <= 1000 ? 0xabcd1234 : 0));
}

CASE(bad_ioctls) {
  int kfd = open("/dev/kfd", O_RDWR);
  auto error = [&](unsigned long request, auto args) { return ioctl(kfd, request, &args) == 0 ? 0 : errno; };
  kfd_process_device_apertures device;
  OK(error(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW, kfd_ioctl_get_process_apertures_new_args{(uintptr_t)&device, 1}));
  const uint32_t vram = KFD_IOC_ALLOC_MEM_FLAGS_VRAM, id = device.gpu_id;
  OK(error(AMDKFD_IOC_ACQUIRE_VM, kfd_ioctl_acquire_vm_args{(uint32_t)open("/dev/dri/renderD128", O_RDWR), id}));
  using Alloc = kfd_ioctl_alloc_memory_of_gpu_args;
  EXPECT(ioctl(kfd, AMDKFD_IOC_GET_VERSION, nullptr) == -1 && errno == EFAULT);
  EXPECT(error(AMDKFD_IOWR(0x7f, uint64_t), 0ul) == EINVAL);
  EXPECT(error(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, Alloc{1 << 20, 4096, 0, 0, id + 99, vram}) == EINVAL);
  EXPECT(error(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, Alloc{1 << 20, 0, 0, 0, id, vram}) == EINVAL);
  EXPECT(error(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, Alloc{1 << 20, 1ul << 45, 0, 0, id, vram}) == ENOMEM);
  EXPECT(error(AMDKFD_IOC_FREE_MEMORY_OF_GPU, kfd_ioctl_free_memory_of_gpu_args{12345}) == EINVAL);
  EXPECT(error(AMDKFD_IOC_DESTROY_QUEUE, kfd_ioctl_destroy_queue_args{3}) == EINVAL);
  EXPECT(error(AMDKFD_IOC_SET_EVENT, kfd_ioctl_set_event_args{3}) == EINVAL);
  EXPECT(error(AMDKFD_IOC_WAIT_EVENTS, kfd_ioctl_wait_events_args{8, 1}) == EFAULT);
  EXPECT(error(AMDKFD_IOC_CREATE_QUEUE, kfd_ioctl_create_queue_args{8, 8, 8, 0, 4096, id, KFD_IOC_QUEUE_TYPE_COMPUTE_AQL}) == EFAULT);
  // Requests with arbitrary contents must get an answer, and leave the driver working.
  for (int i = 0; i < 20000; i++) {
    uint32_t words[32];
    for (auto &w : words) w = (uint32_t[]){0, 0, 0, 1, 4096, id, ~0u, (uint32_t)rand()}[rand() % 8];
    if (i % 0x83 != _IOC_NR(AMDKFD_IOC_WAIT_EVENTS)) ioctl(kfd, _IOC(rand() % 4, 'K', i % 0x83, 1 + rand() % sizeof words), words);
  }
  OK(error(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, Alloc{1 << 20, 4096, 0, 0, id, KFD_IOC_ALLOC_MEM_FLAGS_GTT}));
}
