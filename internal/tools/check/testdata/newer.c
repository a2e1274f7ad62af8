// Stands for a HIP that is newer than those of the tests, with one of its ways to launch.
#include <stddef.h>

struct dim3 { unsigned x, y, z; };
struct config { struct dim3 grid, block; size_t shared; void* stream; };

int hipLaunchKernel(const void* kernel, struct dim3 grid, struct dim3 block, void** args, size_t shared, void* stream);

int hipLaunchKernelExC(const struct config* c, const void* kernel, void** args) {
  return hipLaunchKernel(kernel, c->grid, c->block, args, c->shared, c->stream);
}
