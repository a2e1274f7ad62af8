// A program with no runtime, which has PM4 queues of its own.
#include <errno.h>
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <vector>

#include "cases.h"

static const uint32_t gpu = 0x5100;
static int kfd = open("/dev/kfd", O_RDWR), drm = open("/dev/dri/renderD128", O_RDWR);

// Its page holds the ring, its indexes, a word of data and a kernel.
struct Queue {
  struct Page {
    uint32_t ring[256];
    uint64_t written, read;
    uint32_t data;
    alignas(256) uint32_t code;
  };
  volatile Page *page = (Page *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  Queue() {
    kfd_ioctl_acquire_vm_args vm = {(uint32_t)drm, gpu};
    OK(ioctl(kfd, AMDKFD_IOC_ACQUIRE_VM, &vm));
    uint64_t address = (uint64_t)page;
    kfd_ioctl_alloc_memory_of_gpu_args memory = {address, 4096, 0, address, gpu, uint32_t(KFD_IOC_ALLOC_MEM_FLAGS_USERPTR | KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE | KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE)};
    OK(ioctl(kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &memory));
    kfd_ioctl_map_memory_to_gpu_args map = {memory.handle, (uint64_t)&gpu, 1};
    OK(ioctl(kfd, AMDKFD_IOC_MAP_MEMORY_TO_GPU, &map));
    kfd_ioctl_create_queue_args queue = {address, (uint64_t)&page->written, (uint64_t)&page->read, 0, 1024, gpu, KFD_IOC_QUEUE_TYPE_COMPUTE, 100};
    OK(ioctl(kfd, AMDKFD_IOC_CREATE_QUEUE, &queue));
    map.n_success = 0;
    EXPECT(ioctl(kfd, AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU, &map) != 0 && errno == EBUSY);
    EXPECT(ioctl(kfd, AMDKFD_IOC_FREE_MEMORY_OF_GPU, &memory.handle) != 0 && errno == EBUSY);
  }
  // It submits some words, and then a packet that writes data.
  void submit(std::vector<uint32_t> words) {
    uint64_t data = (uint64_t)&page->data;
    words.insert(words.end(), {0xc0033700, 5 << 8, uint32_t(data), uint32_t(data >> 32), 1});
    for (size_t i = 0; i < words.size(); i++) page->ring[i] = words[i];
    page->written = words.size();
  }
};

CASE(kernel) {
  Queue q;
  q.page->code = 0xbf810000;  // s_endpgm
  uint64_t entry = (uint64_t)&q.page->code >> 8;
  q.submit({0xc0067600, 0x204, 0, 0, 0, 64, 1, 1,                      // the size of a group
            0xc0027600, 0x20c, uint32_t(entry), uint32_t(entry >> 32),  // the code
            0xc0031500, 1, 1, 1, 1,                                     // one group
            0xc0004600, 0x407});                                        // and a wait for it
  while (!q.page->data) usleep(100);
}

CASE(malformed) {
  Queue unheard, heard, healthy;
  unheard.submit({0xc000ee00, 0});
  usleep(200000);
  kfd_ioctl_create_event_args event = {0, 0, KFD_IOC_EVENT_HW_EXCEPTION};
  OK(ioctl(kfd, AMDKFD_IOC_CREATE_EVENT, &event));
  heard.submit({0xc0054900, 0, 0, 0, 0, 0, 0});
  kfd_event_data data = {};
  data.event_id = event.event_id;
  kfd_ioctl_wait_events_args wait = {(uint64_t)&data, 1, 1, 30000};
  OK(ioctl(kfd, AMDKFD_IOC_WAIT_EVENTS, &wait));
  EXPECT(wait.wait_result == KFD_IOC_WAIT_RESULT_COMPLETE && data.hw_exception_data.gpu_id == gpu);
  healthy.submit({});
  while (!healthy.page->data) usleep(100);
  EXPECT(!unheard.page->data && !heard.page->data && heard.page->read == 7);
}
