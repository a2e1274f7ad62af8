// Ways of reaching the GPU, and of failing on it. usage: reach CASE [FILE...]
// A line that check must name is marked with the case and the kind of finding.
#include <dlfcn.h>
#include <unistd.h>

#include <cassert>
#include <string>

#include "twins.h"

#ifndef KERNEL_NAME
#define KERNEL_NAME fill
#endif
extern "C" __global__ void KERNEL_NAME(int* p) {
  p[TID] = 1;  // overrun: out-of-bounds
}

#ifndef MODULE
__global__ void bump(int* p) {
  p[TID]++;  // streams: race
}
__global__ void insist(int n) {
  assert(n < 3);  // assert: fault
}
__global__ void forever(volatile int* p, volatile int* zeros) {
  for (p[1] = 1; !p[0] && !zeros[0];) zeros[1] = 0;
}
__global__ void many_barriers(int* p, int n) {
  for (int i = 0; i < n; i++) __syncthreads();
  p[TID] = TID;
  __syncthreads();
  p[128 + TID] = p[127 - TID];
}

// The type that HIP 7 has for hipLaunchKernelExC and hipDrvLaunchKernelEx.
struct Config {
  dim3 grid, block;
  size_t shared;
  hipStream_t stream;
  void* attributes;
  unsigned count;
};

static void* hip() {
  Dl_info info;
  dladdr((void*)hipGetLastError, &info);
  return dlopen(info.dli_fname, RTLD_NOW);
}
// A lookup by version passes softwave by, so it stands for a function that softwave does not know.
#define UNKNOWN(type, name) ((type)dlvsym(hip(), #name, "hip_4.2"))
using Malloc = hipError_t (*)(void**, size_t);

static void from_module(const std::string& how, const char* path, int* p, const char* kernel = "fill") {
  std::vector<char> image(1 << 20);
  size_t size = fread(image.data(), 1, image.size(), fopen(path, "rb"));
  hipModule_t module;
  hipFunction_t function;
  char copy[] = "module-XXXXXX";
  if (how == "deleted") {
    OK(write(mkstemp(copy), image.data(), size) != size);
    OK(hipModuleLoad(&module, copy));
  } else {
    OK(hipModuleLoadData(&module, image.data()));
  }
  OK(hipModuleGetFunction(&function, module, kernel));
  explicit_bzero(image.data(), size);
  unlink(copy);
  void* args[] = {&p};
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, nullptr, args, nullptr));
  OK(hipDeviceSynchronize());
  OK(hipModuleUnload(module));
}

static void in_two_streams(const std::string& how, const char* library, int* p) {
  Stream a, b;
  void* args[] = {&p};
  bump<<<1, 64, 0, a.s>>>(p);
  if (how == "ex") {
    Config config = {1, 64, 0, b.s};
    void* launch = dlsym(hip(), "hipLaunchKernelExC") ?: dlsym(dlopen(library, RTLD_NOW), "hipLaunchKernelExC");
    OK(((int (*)(Config*, void*, void**))launch)(&config, (void*)bump, args));
  } else if (how == "configured") {
    OK(hipConfigureCall(1, 64, 0, b.s));
    OK(hipSetupArgument(&p, sizeof p, 0));
    OK(hipLaunchByPtr((void*)bump));
  } else if (how == "unknown_launch") {
    OK(UNKNOWN(decltype(&hipLaunchKernel), hipLaunchKernel)((void*)bump, 1, 64, args, 0, b.s));
  } else {
    OK(hipStreamAddCallback(a.s, [](hipStream_t, hipError_t, void*) {}, nullptr, 0));
    bump<<<1, 64, 0, b.s>>>(how == "callback" ? p : p + 64);
  }
}

static void graph_of_two(bool chain, bool nested, bool waits, int* p) {
  hipGraph_t graph;
  hipGraphExec_t ready;
  hipGraphNode_t first, second;
  void* args[] = {&p};
  hipKernelNodeParams node = {};
  node.func = (void*)bump, node.gridDim = 1, node.blockDim = 64, node.kernelParams = args;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddKernelNode(&first, graph, nullptr, 0, &node));
  OK(hipGraphAddKernelNode(&second, graph, &first, chain, &node));
  if (hipGraph_t child = graph; nested) {
    OK(hipGraphCreate(&graph, 0));
    OK(hipGraphAddChildGraphNode(&first, graph, nullptr, 0, child));
  }
  if (hipEvent_t event; waits) {
    OK(hipEventCreate(&event));
    OK(hipGraphAddEventRecordNode(&second, graph, &first, 1, event));
  }
  OK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(ready, nullptr));  // waiting_graph: unchecked
}

// Two mappings in a row. It gives their end.
static int* mapped() {
  const size_t size = 2 << 20;
  // hipMemAllocationProp and hipMemAccessDesc of HIP 6, for pinned memory on device 0 that can be read and written.
  int properties[8] = {1, 0, 1}, access[] = {1, 0, 3};
  char* address;
  OK(hipMemAddressReserve((void**)&address, 3 * size, 0, nullptr, 0));
  for (int i = 0; i < 2; i++, address += size) {
    hipMemGenericAllocationHandle_t handle;
    OK(hipMemCreate(&handle, size, (hipMemAllocationProp*)properties, 0));
    OK(hipMemMap(address, size, 0, handle, 0));
    OK(hipMemSetAccess(address, size, (hipMemAccessDesc*)access, 1));
  }
  return (int*)address;
}

#ifdef IMAGES
__global__ void sample(hipTextureObject_t image, int* out) { out[TID] = tex2D<int>(image, TID, 0) + 1; }

static void read_image(bool filled, int* out) {
  int host[64] = {};
  hipResourceDesc resource = {hipResourceTypeArray};
  hipChannelFormatDesc format = hipCreateChannelDesc<int>();
  hipTextureDesc how = {};
  hipTextureObject_t image;
  OK(hipMallocArray(&resource.res.array.array, &format, 64, 1));
  if (filled) OK(hipMemcpy2DToArray(resource.res.array.array, 0, 0, host, sizeof host, sizeof host, 1, hipMemcpyHostToDevice));
  OK(hipCreateTextureObject(&image, &resource, &how, nullptr));
  sample<<<1, 64>>>(image, out);
}
#endif

int main(int, char** argv) {
  std::string how = argv[1];
  if (how == "cleared") *environ = nullptr;
  Malloc allocate = hipMalloc;
  if (how == "dlsym") allocate = (Malloc)dlsym(hip(), "hipMalloc");
  if (how == "unknown_memory") allocate = UNKNOWN(Malloc, hipMalloc);
  int *p, *flags;
  OK(allocate((void**)&p, 400));  // allocated
  Zeros<> zeros(256);
  if (how == "freed" || how == "deleted") {
    from_module(how, argv[2], p);
    if (argv[3]) from_module(how, argv[3], p, "next");  // it takes the place of the first
  } else if (how == "ex" || how == "configured" || how == "unknown_launch" || how == "callback" || how == "idle_callback") {
    in_two_streams(how, argv[2], zeros.p);
  } else if (how == "chained_graph" || how == "forked_graph" || how == "nested_graph" || how == "waiting_graph") {
    graph_of_two(how == "chained_graph", how == "nested_graph", how == "waiting_graph", zeros.p);
  } else if (how == "two_gpus" || how == "two_gpus_in_turn") {
    bump<<<1, 64>>>(zeros.p);
    if (how == "two_gpus_in_turn") OK(hipDeviceSynchronize());
    OK(hipSetDevice(1));
    OK(hipDeviceEnablePeerAccess(0, 0));
    OK(hipDeviceSynchronize());
    bump<<<1, 64>>>(zeros.p);
  } else if (how == "assert") {
    insist<<<1, 1>>>(5);
  } else if (how == "wild") {
    fill<<<1, 1>>>((int*)8);
  } else if (how == "mapped") {
    int* seam = mapped() - (2 << 20) / 4;
    fill<<<1, 64>>>(seam - 30);
    bump<<<1, 64>>>(seam - 30);
  } else if (how == "past_mapped") {
    fill<<<1, 64>>>(mapped() - 63);
  } else if (how == "unmapped") {
    int* second = mapped() - (2 << 20) / 4;
    OK(hipMemUnmap(second, 2 << 20));
    fill<<<1, 64>>>(second);
  } else if (how == "unwritten_mapped") {
    int *last = mapped() - 64, host;
    bump<<<1, 64>>>(last);
    OK(hipMemcpy(&host, last, 4, hipMemcpyDeviceToHost));
  } else if (how == "past_pitched") {
    hipPitchedPtr volume;
    OK(hipMalloc3D(&volume, make_hipExtent(100, 3, 5)));
    fill<<<1, 64>>>((int*)((char*)volume.ptr + volume.pitch * 15) - 63);
    OK(hipFree(volume.ptr));
  } else if (how == "no_memory") {
    (void)hipMalloc(&flags, 1ul << 44);  // no_memory: api-error
    fill<<<1, 1>>>(zeros.p);
#ifdef IMAGES
  } else if (how == "image" || how == "empty_image") {
    read_image(how == "image", zeros.p);
#endif
  } else if (how == "barriers") {
    many_barriers<<<1, 128>>>(zeros.p, 3000);
  } else if (how == "shared") {
    hipIpcMemHandle_t handle;
    OK(hipIpcGetMemHandle(&handle, zeros.p));
    bump<<<1, 64>>>(zeros.p);
  } else if (how == "abandoned") {
    OK(hipHostMalloc(&flags, 8));
    flags[0] = flags[1] = 0;
    forever<<<1, 1>>>(flags, zeros.p);
    bump<<<1, 64>>>(zeros.p);
    while (!((volatile int*)flags)[1]) usleep(1000);
    _exit(0);
  } else {
    fill<<<1, how == "killed" || how == "leaky" ? 64 : 128>>>(p);
  }
  OK(hipDeviceSynchronize());
  if (how == "killed") abort();
  if (how != "leaky") OK(hipFree(p));
}
#endif
