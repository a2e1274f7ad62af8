// Runs the kernels, and checks them against the host.
// usage: app                             those of the program itself
//        app path|data MODULE [COUNTS]   those of a module, loaded by its path or from memory; COUNTS gets softwave_counts
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <vector>

#include "kernels.h"

#define MUST(call)                                       \
  if (hipError_t error = call) {                         \
    printf("%s: %s\n", #call, hipGetErrorName(error));   \
    return 1;                                            \
  }

struct Case {
  const char *name;
  void (*kernel)(unsigned *);
  unsigned (*expected)(unsigned);
};

int main(int argc, char **argv) {
  Case cases[] = {
      {"loops", loops, [](unsigned i) { return collatz(i); }},
      {"scratch", scratch, [](unsigned i) { return shuffled(i); }},
      {"calls", calls, [](unsigned i) { return fibonacci(i % 9); }},
      {"pointers", pointers, [](unsigned i) { return i % 2 ? i * i : 2 * i + 1; }},
      {"variables", variables, [](unsigned i) { return std::vector<unsigned>{2, 3, 5, 7, 11, 13, 17, 19}[i % 8]; }},
      {"reversal", reversal, [](unsigned i) { return scrambled(i / perGroup * perGroup + perGroup - 1 - i % perGroup); }},
  };
  hipModule_t module = nullptr;
  std::vector<char> image;
  if (argc > 2 && !strcmp(argv[1], "path")) {
    MUST(hipModuleLoad(&module, argv[2]));
  } else if (argc > 2) {
    std::ifstream file(argv[2], std::ios::binary);
    image.assign(std::istreambuf_iterator<char>(file), {});
    MUST(hipModuleLoadData(&module, image.data()));
  }
  unsigned *out, visited;
  MUST(hipMalloc(&out, count * sizeof *out));
  for (Case &c : cases) {
    void *arguments[] = {&out};
    if (hipFunction_t f; module) {
      MUST(hipModuleGetFunction(&f, module, c.name));
      MUST(hipModuleLaunchKernel(f, groups[0], groups[1], groups[2], threads[0], threads[1], threads[2], 0, nullptr, arguments, nullptr));
    } else {
      MUST(hipLaunchKernel((void *)c.kernel, dim3(groups[0], groups[1], groups[2]), dim3(threads[0], threads[1], threads[2]), arguments, 0, nullptr));
    }
    std::vector<unsigned> got(count);
    MUST(hipMemcpy(got.data(), out, count * sizeof *out, hipMemcpyDeviceToHost));
    for (unsigned i = 0; i < count; i++)
      if (got[i] != c.expected(i)) return printf("%s: thread %u has %u, not %u\n", c.name, i, got[i], c.expected(i)), 1;
  }
  hipDeviceptr_t address;
  size_t size;
  if (module) {
    MUST(hipModuleGetGlobal(&address, &size, module, "visits"));
    MUST(hipMemcpyDtoH(&visited, address, size));
  } else {
    MUST(hipMemcpyFromSymbol(&visited, HIP_SYMBOL(visits), sizeof visited));
  }
  if (visited != 7 + count) return printf("%u visits\n", visited), 1;
  if (argc > 3) {
    MUST(hipModuleGetGlobal(&address, &size, module, "softwave_counts"));
    std::vector<char> counts(size);
    MUST(hipMemcpyDtoH(counts.data(), address, size));
    std::ofstream(argv[3], std::ios::binary).write(counts.data(), size);
  }
  MUST(hipFree(out));
  puts("right");
}
