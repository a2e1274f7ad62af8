// Runs the kernel `fill` of a code object with the HSA runtime alone, which it loads as OpenMP's runtimes do.
// usage: hsa fine|overrun|freed|leak|two_queues|no_barrier|barrier|bad_packet|unseen FILE
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>

#include <cstdio>
#include <cstdlib>
#include <string>

static void* runtime;
static bool unseen;  // a lookup by version passes softwave by
#define FIND(name) ((decltype(&name))(unseen ? dlvsym(runtime, #name, "ROCR_1") : dlsym(runtime, #name)))
#define CALL(name, ...) (FIND(name)(__VA_ARGS__) ? printf("%s failed\n", #name), exit(1) : void())

static hsa_agent_t gpu;
static hsa_region_t device, arguments;

static void launch(uint64_t kernel, int* p, uint16_t threads, int packets = 1, int barrier = 0) {
  hsa_queue_t* queue;
  hsa_signal_t done;
  void** args;
  CALL(hsa_queue_create, gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue);
  CALL(hsa_signal_create, packets, 0, nullptr, &done);
  CALL(hsa_memory_allocate, arguments, 512, (void**)&args);
  args[0] = p;
  uint64_t last = FIND(hsa_queue_add_write_index_screlease)(queue, packets) + packets - 1;
  for (int i = packets - 1; i >= 0; i--) {
    auto* packet = (hsa_kernel_dispatch_packet_t*)queue->base_address + i;
    *packet = {HSA_PACKET_TYPE_INVALID, 1, threads, 1, 1, 0, threads, 1, 1, 0, 0, kernel, args, 0, done};
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_KERNEL_DISPATCH | barrier << HSA_PACKET_HEADER_BARRIER, __ATOMIC_RELEASE);
  }
  FIND(hsa_signal_store_screlease)(queue->doorbell_signal, last);
  while (FIND(hsa_signal_wait_scacquire)(done, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED)) {}
  CALL(hsa_memory_free, args);
}

int main(int, char** argv) {
  std::string how = argv[1];
  runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  unseen = how == "unseen";
  CALL(hsa_init);
  CALL(hsa_iterate_agents, [](hsa_agent_t a, void*) { return gpu = a, HSA_STATUS_SUCCESS; }, nullptr);
  CALL(hsa_agent_iterate_regions, gpu, [](hsa_region_t r, void*) {
    uint32_t flags = 0;
    FIND(hsa_region_get_info)(r, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) arguments = r;
    if (flags & HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED && !device.handle) device = r;
    return HSA_STATUS_SUCCESS;
  }, nullptr);
  hsa_code_object_reader_t reader;
  hsa_executable_t code;
  hsa_executable_symbol_t symbol;
  uint64_t kernel;
  CALL(hsa_code_object_reader_create_from_file, open(argv[2], O_RDONLY), &reader);
  CALL(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &code);
  CALL(hsa_executable_load_agent_code_object, code, gpu, reader, nullptr, nullptr);
  CALL(hsa_executable_freeze, code, nullptr);
  CALL(hsa_executable_get_symbol_by_name, code, "fill.kd", &gpu, &symbol);
  CALL(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  int *p, host[100];
  CALL(hsa_memory_allocate, device, sizeof host, (void**)&p);
  if (how == "freed") CALL(hsa_memory_free, p);
  launch(kernel, p, how == "overrun" ? 101 : how == "bad_packet" ? 2000 : 100, how == "barrier" || how == "no_barrier" ? 2 : 1, how == "barrier");
  if (how == "two_queues") launch(kernel, p, 100);
  if (how == "freed") return 0;
  CALL(hsa_memory_copy, host, p, sizeof host);
  if (how != "leak") CALL(hsa_memory_free, p);
  return host[99] != 1;
}
