#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

// Ends the program if a HIP call fails.
#define CHECK(call)                                                              \
  do {                                                                           \
    hipError_t status = (call);                                                  \
    if (status != hipSuccess) {                                                  \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorName(status)); \
      exit(1);                                                                   \
    }                                                                            \
  } while (0)
