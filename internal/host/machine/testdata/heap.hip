// Two processes, each with a GPU, map each other's fine-grained heap as rocSHMEM's IPC conduit does.
// Their kernels then put, get and count in both heaps while both run.
#include <hip/hip_runtime.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

constexpr int threads = 64, rounds = 50, lazyPeerAccess = 1;

struct Heap {
  unsigned long long arrivals, count, wrong, box[threads];
};

__device__ void meet(Heap *mine, Heap *other, unsigned long long times) {
  __threadfence_system();
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd_system(&other->arrivals, 1ull);
    while (__hip_atomic_load(&mine->arrivals, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < times) {}
  }
  __syncthreads();
}

__global__ void exchange(Heap *mine, Heap *other, int rank) {
  auto message = [](int from, int round) { return 1000000ull * from + 1000 * round + threadIdx.x; };
  for (int i = 0; i < rounds; i++) {
    other->box[threadIdx.x] = message(rank, i);
    atomicAdd_system(&mine->count, 1ull);
    atomicAdd_system(&other->count, 2ull);
    meet(mine, other, 2 * i + 1);
    if (mine->box[threadIdx.x] != message(1 - rank, i) || other->box[threadIdx.x] != message(rank, i)) atomicAdd(&mine->wrong, 1ull);
    meet(mine, other, 2 * i + 2);
  }
}

CASE(symmetric) {
  int ends[2], status = 0;
  OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
  int rank = fork() == 0;
  close(ends[1 - rank]);
  hipIpcMemHandle_t handle;
  auto swap = [&] { EXPECT(write(ends[rank], &handle, sizeof handle) > 0 && read(ends[rank], &handle, sizeof handle) > 0); };
  Heap *mine, *other, result = {};
  OK(hipSetDevice(rank));
  OK(hipExtMallocWithFlags((void **)&mine, 4 << 20, hipDeviceMallocFinegrained));
  OK(hipMemcpy(mine, &result, sizeof result, hipMemcpyHostToDevice));
  OK(hipIpcGetMemHandle(&handle, mine));
  swap();
  OK(hipIpcOpenMemHandle((void **)&other, handle, lazyPeerAccess));
  exchange<<<1, threads>>>(mine, other, rank);
  OK(hipMemcpy(&result, mine, sizeof result, hipMemcpyDeviceToHost));
  EXPECT(result.wrong == 0 && result.arrivals == 2 * rounds && result.count == 3 * threads * rounds);
  swap();
  if (rank == 1) _exit(0);
  EXPECT(wait(&status) > 0 && status == 0);
}
