// The HIP 5.2 headers call __atomic_work_item_fence, which ROCm 6's device libraries lack.
#pragma once
#include <hip/hip_runtime.h>

template <int Order> __device__ inline __attribute__((always_inline)) void testkit_fence(__memory_scope scope) {
  switch (scope) {
  case __memory_scope_all_svm_devices: return __builtin_amdgcn_fence(Order, "");
  case __memory_scope_device: return __builtin_amdgcn_fence(Order, "agent");
  default: return __builtin_amdgcn_fence(Order, "workgroup");
  }
}

extern "C" __device__ inline __attribute__((always_inline)) void
__atomic_work_item_fence(__cl_mem_fence_flags, __memory_order order, __memory_scope scope) {
  switch (order) {
  case __memory_order_relaxed: return;
  case __memory_order_acquire: return testkit_fence<__ATOMIC_ACQUIRE>(scope);
  case __memory_order_release: return testkit_fence<__ATOMIC_RELEASE>(scope);
  default: return testkit_fence<__ATOMIC_SEQ_CST>(scope);
  }
}
