// usage: runner CODEOBJECT INPUTS OUTPUTS (NAME INPUT)...
// Runs kernels through the HIP runtime, each on INPUTS/INPUT.in, and writes OUTPUTS/NAME.
#include <fstream>
#include <hip/hip_runtime.h>
#include <string>
#include <vector>

extern "C" hipError_t hipDeviceSetLimit(hipLimit_t, size_t); // newer than the headers

#define CHECK(call) \
  if (hipError_t e = call) return fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(e)), 1

int main(int argc, char **argv) {
  constexpr size_t groups = 8, block = 128, threads = groups * block, state = 64;
  hipModule_t module;
  CHECK(hipDeviceSetLimit(hipLimit_t(0) /* the stack */, 16384));
  CHECK(hipModuleLoad(&module, argv[1]));
  std::vector<char> in(24 * threads), out(8 * (threads + state));
  struct { char *in, *out, *state; } args;
  CHECK(hipMalloc(&args.in, in.size()));
  CHECK(hipMalloc(&args.out, out.size()));
  args.state = args.out + 8 * threads;
  size_t size = sizeof args;
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &args, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  for (int i = 4; i + 1 < argc; i += 2) {
    if (!std::ifstream(std::string(argv[2]) + "/" + argv[i + 1] + ".in").read(in.data(), in.size())) return 1;
    hipFunction_t kernel;
    CHECK(hipModuleGetFunction(&kernel, module, argv[i]));
    CHECK(hipMemcpy(args.in, in.data(), in.size(), hipMemcpyHostToDevice));
    CHECK(hipMemset(args.out, 0, out.size()));
    CHECK(hipModuleLaunchKernel(kernel, groups, 1, 1, block, 1, 1, 0, nullptr, nullptr, extra));
    CHECK(hipMemcpy(out.data(), args.out, out.size(), hipMemcpyDeviceToHost));
    if (!std::ofstream(std::string(argv[3]) + "/" + argv[i]).write(out.data(), out.size())) return 1;
  }
}
