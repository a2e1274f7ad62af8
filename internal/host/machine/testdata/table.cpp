// Calls the HSA functions that softwave replaces in the runtime's table.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <string.h>
#include <sys/mman.h>

#include <thread>
#include <vector>

#include "cases.h"

const size_t page = 4096;
static std::vector<hsa_agent_t> agents;  // the CPU, then the GPU

static char *start() {
  OK(hsa_init());
  OK(hsa_iterate_agents([](hsa_agent_t a, void *) { return agents.push_back(a), HSA_STATUS_SUCCESS; }, nullptr));
  return (char *)mmap(nullptr, 8 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static char *lock(char *host, size_t size) {
  void *gpu;
  OK(hsa_amd_memory_lock(host, size, &agents.back(), 1, &gpu));
  return (char *)gpu;
}

static bool known(void *address) {
  hsa_amd_pointer_info_t info = {sizeof info};
  OK(hsa_amd_pointer_info(address, &info, nullptr, nullptr, nullptr));
  return info.type != HSA_EXT_POINTER_TYPE_UNKNOWN;
}

// The GPU copies one byte to the next.
static bool reaches(char *host, char *gpu, size_t at) {
  hsa_signal_t done;
  host[at] = 42, host[at + 1] = 0;
  OK(hsa_signal_create(1, 0, nullptr, &done));
  OK(hsa_amd_memory_async_copy(gpu + at + 1, agents.back(), gpu + at, agents.back(), 1, 0, nullptr, done));
  while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_LT, 1, -1, HSA_WAIT_STATE_BLOCKED) > 0) {}
  return host[at + 1] == 42;
}

CASE(two_sizes) {
  char *host = start() + 8;
  for (size_t first : {1, 4}) {
    char *a = lock(host, first * page), *b = lock(host, 2 * page);
    OK(hsa_amd_memory_unlock(host));
    EXPECT(reaches(host, a, first * page - 2) && reaches(host, b, 2 * page - 2));
    OK(hsa_amd_memory_unlock(host));
    EXPECT(!known(a) && !known(b) && !known(host));
  }
}

CASE(shrunk) {
  char *host = start(), *a = lock(host, 8 * page);
  OK(munmap(host + page, 7 * page));
  char *b = lock(host, page);
  EXPECT(reaches(host, b, 0));
  for (int i = 0; i < 2; i++) OK(hsa_amd_memory_unlock(host));
  EXPECT(!known(a) && !known(b));
}

CASE(in_threads) {
  char *host = start();
  std::vector<std::thread> threads;
  for (size_t pages : {1, 2, 3, 4})
    threads.emplace_back([=] {
      for (int i = 0; i < 50; i++) {
        EXPECT(reaches(host, lock(host, pages * page), pages * page - 2));
        OK(hsa_amd_memory_unlock(host));
      }
    });
  for (std::thread &t : threads) t.join();
  EXPECT(!known(host));
}

extern "C" hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t to, hsa_agent_t from, uint32_t *free);

CASE(first_engines) {
  uint32_t mask;
  start();
  OK(hsa_amd_memory_copy_engine_status(agents.back(), agents.front(), &mask));
  printf("%u ", mask & 3);
}
