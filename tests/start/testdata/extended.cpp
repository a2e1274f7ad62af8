// Runs a kernel of gfx1250.hip with an extended dispatch packet. No runtime that the tests can install takes gfx1250, so it
// asks the driver for memory and a queue itself. The packet is ROCr's hsa_amd_ext_kernel_dispatch_packet_t.
// usage: extended CODEOBJECT KERNEL CLUSTERS SIZE THREADS [NUMBER...]. It prints a sum of the buffer that it gives the kernel first.
#include <elf.h>
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#define EXPECT(condition) ((condition) ? void() : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

struct Signal { uint64_t kind; volatile int64_t value; uint64_t rest[6]; };

struct Packet {
  uint16_t header; uint8_t format, setup;
  uint16_t block[3], reserved;
  uint32_t countX; uint16_t countY, countZ;
  uint8_t cluster[3], hint;
  uint32_t scratch, lds;
  void *kernel, *arguments;
  Signal *dependency, *completion;
};

struct Queue {
  Packet ring[64];
  uint64_t written, before[15], read, after[7];
  Signal *inactive;
  alignas(64) Signal dependency, completion, error;
  uint32_t arguments[128];
};

static int kfd = open("/dev/kfd", O_RDWR), drm = open("/dev/dri/renderD128", O_RDWR);
static uint32_t gpu;

static char *allocate() {
  const size_t size = 1 << 16;
  void *at = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  kfd_ioctl_alloc_memory_of_gpu_args memory = {(uintptr_t)at, size, 0, 0, gpu,
      uint32_t(KFD_IOC_ALLOC_MEM_FLAGS_GTT | KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE | KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE)};
  EXPECT(ioctl(kfd, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU, &memory) == 0);
  kfd_ioctl_map_memory_to_gpu_args map = {memory.handle, (uintptr_t)&gpu, 1};
  EXPECT(ioctl(kfd, AMDKFD_IOC_MAP_MEMORY_TO_GPU, &map) == 0);
  EXPECT(mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, drm, memory.mmap_offset) == at);
  return (char *)memset(at, 0, size);
}

// Gives the address of a kernel's descriptor.
static char *load(const char *path, std::string kernel) {
  std::ifstream in(path);
  std::string file{std::istreambuf_iterator<char>(in), {}};
  auto elf = (Elf64_Ehdr *)file.data();
  auto segments = (Elf64_Phdr *)&file[elf->e_phoff];
  auto sections = (Elf64_Shdr *)&file[elf->e_shoff];
  char *image = allocate();
  for (auto s = segments; s < segments + elf->e_phnum; s++)
    if (s->p_type == PT_LOAD) memcpy(image + s->p_vaddr, &file[s->p_offset], s->p_filesz);
  for (auto s = sections; s < sections + elf->e_shnum; s++)
    for (size_t at = 0; s->sh_type == SHT_DYNSYM && at < s->sh_size; at += sizeof(Elf64_Sym)) {
      auto symbol = (Elf64_Sym *)&file[s->sh_offset + at];
      if (kernel + ".kd" == &file[sections[s->sh_link].sh_offset + symbol->st_name]) return image + symbol->st_value;
    }
  exit(1);
}

int main(int argc, char **argv) {
  std::ifstream("/sys/class/kfd/kfd/topology/nodes/1/gpu_id") >> gpu;
  kfd_ioctl_acquire_vm_args vm = {(uint32_t)drm, gpu};
  EXPECT(argc >= 6 && ioctl(kfd, AMDKFD_IOC_ACQUIRE_VM, &vm) == 0);
  auto q = (Queue *)allocate();
  auto values = (uint32_t *)allocate();
  for (int i = 0; i < 4096; i++) values[i] = 1000 * i;
  q->inactive = &q->error, q->dependency.value = q->completion.value = 1;
  kfd_ioctl_create_queue_args create = {(uintptr_t)q->ring, (uintptr_t)&q->written, (uintptr_t)&q->read, 0, sizeof q->ring, gpu, KFD_IOC_QUEUE_TYPE_COMPUTE_AQL, 100};
  EXPECT(ioctl(kfd, AMDKFD_IOC_CREATE_QUEUE, &create) == 0);

  // A kernel that takes no numbers gets the buffer's second half too.
  uint32_t *halves[] = {values, values + 2048};
  memcpy(q->arguments, halves, sizeof halves);
  for (int i = 6; i < argc; i++) q->arguments[i - 4] = atoi(argv[i]);
  char *kernel = load(argv[1], argv[2]);
  q->ring[0] = {1 << 8, 3, 1, {(uint16_t)atoi(argv[5]), 1, 1}, 0, (uint32_t)atoll(argv[3]), 1, 1, {(uint8_t)atoi(argv[4]), 1, 1}, 0,
                0, *(uint32_t *)kernel, kernel, q->arguments, &q->dependency, &q->completion};
  __atomic_store_n(&q->written, 1, __ATOMIC_RELEASE);
  usleep(60000);
  EXPECT(q->completion.value == 1 && q->error.value == 0);
  q->dependency.value = 0;
  while (q->completion.value != 0 && q->error.value == 0) usleep(1000);
  uint64_t sum = 0;
  for (int i = 0; i < 4096; i++) sum += uint64_t(i) * values[i];
  q->error.value ? printf("queue error %ld\n", q->error.value) : printf("%lu\n", sum);
}
