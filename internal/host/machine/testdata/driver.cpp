// The driver calls of runtimes that are newer than those which the tests can install, made directly.
// The structs, numbers and expected errors are those of Linux's drm.h, amdgpu_drm.h, kfd_ioctl.h and drm_syncobj.c.
#include <errno.h>
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <thread>

#include "cases.h"

using u32 = uint32_t;
using u64 = uint64_t;

static int kfd = open("/dev/kfd", O_RDWR), drm = open("/dev/dri/renderD128", O_RDWR);

// Each gives the errno, or zero.
template <class T> static int request(int fd, char type, int number, T &&args) {
  return ioctl(fd, _IOC(_IOC_READ | _IOC_WRITE, type, number, sizeof args), &args) == 0 ? 0 : errno;
}
template <class T> static int askKFD(int number, T &&args) { return request(kfd, 'K', number, args); }
template <class T> static int askDRM(int number, T &&args) { return request(drm, 'd', number, args); }

static u64 number(const char *file) {
  std::string text;
  std::ifstream(file) >> text;
  return std::stoull(text, nullptr, 0);
}

static u32 gpuID() { return number("/sys/class/kfd/kfd/topology/nodes/1/gpu_id"); }

static u32 acquiredGPU() {
  OK(askKFD(0x15, kfd_ioctl_acquire_vm_args{(u32)drm, gpuID()}));
  return gpuID();
}

static int newDMABuf(u32 flags) {
  kfd_ioctl_alloc_memory_of_gpu_args memory = {0, 8192, 0, 0, acquiredGPU(), flags};
  OK(askKFD(0x16, memory));
  struct { u64 handle; u32 flags, fd; } exported = {memory.handle};
  OK(askKFD(0x24, exported));
  return exported.fd;
}

static u32 import(int dmabuf) {
  struct { u32 handle, flags; int fd; } prime = {0, 0, dmabuf};
  OK(askDRM(0x2e, prime));
  return prime.handle;
}

enum { METADATA = 0x46, SET = 1, GET = 2 };
struct Metadata { u32 handle, op; u64 flags, tiling; u32 size, data[64]; };

// ROCm 7 marks a buffer when it makes an IPC handle, and the process that opens the handle looks for the mark.
CASE(metadata) {
  int dmabuf = newDMABuf(KFD_IOC_ALLOC_MEM_FLAGS_VRAM);
  u32 handle = import(dmabuf);
  Metadata m = {handle, GET, 9, 9, 9};
  OK(askDRM(METADATA, m));
  EXPECT(m.flags == 0 && m.tiling == 0 && m.size == 0);
  OK(askDRM(METADATA, Metadata{handle, SET, 3, 5, 8, {70, 71, 72}}));
  if (fork() == 0) {
    drm = open("/dev/dri/renderD128", O_RDWR);
    m = {import(dmabuf), GET};
    OK(askDRM(METADATA, m));
    EXPECT(m.flags == 3 && m.tiling == 5 && m.size == 8 && m.data[0] == 70 && m.data[1] == 71 && m.data[2] == 0);
    _exit(0);
  }
  int status;
  EXPECT(wait(&status) > 0 && status == 0);

  u32 words[2];
  kfd_ioctl_get_dmabuf_info_args info = {0, (u64)words, 4, 0, 0, (u32)dmabuf};
  EXPECT(askKFD(0x1c, info) == EINVAL);
  info.metadata_size = 64;
  OK(askKFD(0x1c, info));
  EXPECT(info.metadata_size == 8 && words[1] == 71);

  EXPECT(askDRM(METADATA, Metadata{handle, SET, 0, 0, 257}) == EINVAL);
  EXPECT(askDRM(METADATA, Metadata{handle + 1, GET}) == ENOENT);
  OK(askDRM(METADATA, Metadata{handle, SET}));
  m = {handle, GET};
  OK(askDRM(METADATA, m));
  EXPECT(m.size == 0);
}

CASE(creation) {
  struct { u64 size, alignment, domains, flags; } made;
  struct Operation { u32 handle, op; void *value; };
  OK(askDRM(0x50, Operation{import(newDMABuf(KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC)), 0, &made}));
  EXPECT(made.size == 8192 && made.alignment == 4096 && made.domains == 4 && made.flags & 1);
  OK(askDRM(0x50, Operation{import(newDMABuf(KFD_IOC_ALLOC_MEM_FLAGS_GTT)), 0, &made}));
  EXPECT(made.domains == 2 && !(made.flags & 1));
  EXPECT(askDRM(0x50, Operation{1, 0, nullptr}) == EFAULT);
  auto asked = made = {5000, 4096, 4, 1};
  OK(askDRM(0x40, asked));  // the handle takes the place of the size
  OK(askDRM(0x50, Operation{(u32)asked.size, 0, &made}));
  EXPECT(made.size == 8192 && made.domains == 4 && made.flags == 1);
}

// libhsakmt passes its own flags from the process that exports a buffer to those that import it.
CASE(ipc_flags) {
  u32 gpu = acquiredGPU();
  kfd_ioctl_alloc_memory_of_gpu_args memory = {0, 8192, 0, 0, gpu, KFD_IOC_ALLOC_MEM_FLAGS_VRAM};
  OK(askKFD(0x16, memory));
  struct { u64 handle; u32 name[4], gpu, flags; } exported = {memory.handle, {}, gpu, 0x2001};
  OK(askKFD(0x81, exported));
  struct { u64 handle, address, offset; u32 name[4], gpu, flags; } imported = {0, 1 << 20, 0, {}, gpu};
  memcpy(imported.name, exported.name, 16);
  OK(askKFD(0x80, imported));
  EXPECT(imported.flags == 0x2001);
}

// rocprofiler reads the GPUs' properties from the CPU's node too.
CASE(cpu_node) {
  std::map<std::string, u64> cpu;
  std::string key;
  for (std::ifstream in("/sys/class/kfd/kfd/topology/nodes/0/properties"); in >> key;) in >> cpu[key];
  for (auto name : {"max_waves_per_simd", "wave_front_size", "gfx_target_version", "num_cp_queues"}) EXPECT(cpu.count(name) && cpu[name] == 0);
}

enum { CREATE = 0xbf, DESTROY, WAIT = 0xc3, RESET, SIGNAL, TIMELINE_WAIT = 0xca, QUERY, TIMELINE_SIGNAL = 0xcd };
enum { ALL = 1, FOR_SUBMIT = 2 };
struct Handle { u32 handle, flags; };
struct Array { u32 *handles; u32 count, pad; };
struct Points { u32 *handles; u64 *points; u32 count, flags; };
struct Wait { u32 *handles; int64_t deadline; u32 count, flags, first, pad; };
struct TimelineWait { u32 *handles; u64 *points; int64_t deadline; u32 count, flags, first, pad; };

static u32 newSyncobj(bool signalled = false) {
  Handle h = {0, signalled};
  OK(askDRM(CREATE, h));
  return h.handle;
}

static int64_t after(int milliseconds) {
  timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000l + t.tv_nsec + milliseconds * 1000000l;
}

static int await(u32 handle, u64 point, u32 flags = 0, int64_t deadline = 0) {
  return askDRM(TIMELINE_WAIT, TimelineWait{&handle, &point, deadline, 1, flags});
}

CASE(fences) {
  u32 both[] = {newSyncobj(), newSyncobj(true)};
  Wait any = {both, 0, 2, FOR_SUBMIT};
  OK(askDRM(WAIT, any));
  EXPECT(any.first == 1);
  EXPECT(askDRM(WAIT, Wait{both, 0, 2, 0}) == EINVAL);
  EXPECT(askDRM(WAIT, Wait{both, 0, 2, FOR_SUBMIT | ALL}) == ETIME);
  OK(askDRM(SIGNAL, Array{both, 1}));
  OK(askDRM(WAIT, Wait{both, 0, 2, ALL}));
  OK(askDRM(RESET, Array{both, 2}));
  EXPECT(askDRM(WAIT, any) == ETIME);
  OK(askDRM(DESTROY, Handle{both[0]}));
  EXPECT(askDRM(DESTROY, Handle{both[0]}) == EINVAL && askDRM(WAIT, any) == ENOENT && askDRM(CREATE, Handle{0, 2}) == EINVAL);
}

CASE(timelines) {
  u32 timeline = newSyncobj();
  int64_t deadline = after(30);
  EXPECT(await(timeline, 1) == EINVAL && await(timeline, 1, FOR_SUBMIT, deadline) == ETIME && after(0) >= deadline);
  u64 point = 5, last;
  std::thread later([&] { usleep(30000); OK(askDRM(TIMELINE_SIGNAL, Points{&timeline, &point, 1})); });
  int error;
  while ((error = await(timeline, 4, FOR_SUBMIT, INT64_MAX)) == EINTR) {}  // as drmIoctl does
  later.join();
  EXPECT(error == 0 && await(timeline, 5) == 0 && await(timeline, 6, FOR_SUBMIT) == ETIME);

  // hipMemSetAccess maps a buffer, and waits for the point that it has attached to the change.
  struct Map { u32 handle, pad, op, flags; u64 address, offset, size, point; u32 timeline, inputs; u32 *handles; };
  u32 buffer = import(newDMABuf(KFD_IOC_ALLOC_MEM_FLAGS_VRAM));
  EXPECT(askDRM(0x48, Map{buffer, 0, 1, 6, 1 << 30, 0, 8192, 6, timeline + 1}) == ENOENT);
  OK(askDRM(0x48, Map{buffer, 0, 1, 6, 1 << 30, 0, 8192, 6, timeline, 1, &timeline}));
  OK(await(timeline, 6));
  OK(askDRM(0x48, Map{buffer, 0, 2, 0, 1 << 30, 0, 8192, 7, timeline}));
  EXPECT(askDRM(0x48, Map{buffer, 0, 2, 0, 1 << 30, 0, 8192, 8, timeline}) == ENOENT);
  OK(askDRM(QUERY, Points{&timeline, &last, 1}));
  EXPECT(last == 7);
}

// hsa_init and hsa_shut_down.
CASE(runtime_enable) {
  struct Enable { u64 debug; u32 mode, capabilities; };
  for (int i = 0; i < 2; i++) {
    OK(askKFD(0x25, Enable{0, 1}));
    EXPECT(askKFD(0x25, Enable{0, 1}) == EBUSY);
    OK(askKFD(0x25, Enable{0, 0}));
  }
}

// RCCL's rccl_wrap.cc refuses gfx942 with a version below 177. Each way of asking must give the same.
CASE(firmware) {
  u32 answer[2];
  struct { void *result; u32 size, query, type, unused[3]; } info = {answer, sizeof answer, 0x0e, 0x08};
  OK(askDRM(0x45, info));
  EXPECT(answer[0] >= 177 && answer[0] == number("/sys/class/drm/card0/device/fw_version/mec_fw_version"));
  std::ifstream properties("/sys/class/kfd/kfd/topology/nodes/1/properties");
  std::string name;
  u64 value;
  while (properties >> name >> value && name != "fw_version") {}
  EXPECT(value == answer[0]);
}

// The exit code is in a variable.
CASE(refused) {
  u64 args[8] = {};
  EXPECT(askKFD(0x22, args) == EINVAL && askKFD(0x7f, args) == EINVAL && askKFD(0x17, args) == EINVAL);
  EXPECT(askKFD(0x15, kfd_ioctl_acquire_vm_args{(u32)kfd, gpuID()}) == EINVAL);
  EXPECT(askKFD(0x02, kfd_ioctl_create_queue_args{8, 8, 8, 0, 4096, gpuID()}) == ESRCH);
  args[1] = 0x7777ul << 32;
  EXPECT(askDRM(0x45, args) == EINVAL && askDRM(0x45, args) == EINVAL);
  exit(atoi(getenv("CODE")));
}
