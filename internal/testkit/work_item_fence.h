// The HIP 5.2 headers call __atomic_work_item_fence, which ROCm 6's device libraries lack.
#pragma once
#include <hip/hip_runtime.h>

// The builtin takes only literals.
#define TESTKIT_FENCE(order)                                                       \
  switch (scope) {                                                                 \
  case __memory_scope_all_svm_devices: return __builtin_amdgcn_fence(order, "");   \
  case __memory_scope_device: return __builtin_amdgcn_fence(order, "agent");       \
  default: return __builtin_amdgcn_fence(order, "workgroup");                      \
  }

extern "C" __device__ inline __attribute__((always_inline)) void
__atomic_work_item_fence(__cl_mem_fence_flags, __memory_order order, __memory_scope scope) {
  switch (order) {
  case __memory_order_relaxed: return;
  case __memory_order_acquire: TESTKIT_FENCE(__ATOMIC_ACQUIRE)
  case __memory_order_release: TESTKIT_FENCE(__ATOMIC_RELEASE)
  default: TESTKIT_FENCE(__ATOMIC_SEQ_CST)
  }
}
#undef TESTKIT_FENCE
