#ifndef BARE
#include <hip/hip_runtime.h>
#endif

__attribute__((global)) void saxpy(float a, const float *x, float *y) {
  __attribute__((shared)) float staged[256];
  unsigned t = __builtin_amdgcn_workitem_id_x();
  unsigned i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + t;
  staged[t] = i;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  y[i] = a * x[i] + staged[t ^ 1];
}

#ifndef BARE
// usage: saxpy [CODEOBJECT]. Runs the kernel "fill" of a code object on 4 threads.
int main(int argc, char **argv) {
  hipModule_t module;
  hipFunction_t fill;
  struct { float *out; float value; } args = {nullptr, 2.5f};
  size_t size = sizeof args;
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &args, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  float out[4];
  if (argc < 2 || hipMalloc(&args.out, sizeof out) || hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&fill, module, "fill") ||
      hipModuleLaunchKernel(fill, 1, 1, 1, 4, 1, 1, 0, nullptr, nullptr, extra) || hipMemcpy(out, args.out, sizeof out, hipMemcpyDeviceToHost))
    return 1;
  printf("%g %g %g %g\n", out[0], out[1], out[2], out[3]);
}
#endif
