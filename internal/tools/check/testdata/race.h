KERNEL mirror(int* out) {
  __shared__ int tile[256];
  tile[TID] = TID;
  if (!bug) __syncthreads();
  out[TID] = tile[255 - TID];  //! race
}
CASE(read_before_barrier) {
  Raw<> out(256);
  mirror<bug><<<1, 256>>>(out.p);
}

KERNEL tiles(int* out, const int* in, int n) {
  __shared__ int tile[128];
  int sum = 0;
  for (int t = 0; t < n; t++) {
    tile[TID] = in[t * 128 + TID] + t;
    __syncthreads();
    sum += tile[127 - TID];  //! race
    if (!bug) __syncthreads();
  }
  out[TID] = sum;
}
CASE(tile_reused_too_soon) {
  Zeros<> out(128), in(512);
  tiles<bug><<<1, 128>>>(out.p, in.p, 4);
}

KERNEL owner(int* out) {
  __shared__ int winner;
  if (bug || TID == 0) winner = TID;  //! race
  __syncthreads();
  out[TID] = winner;
}
CASE(lds_two_writers) {
  Raw<> out(128);
  owner<bug><<<1, 128>>>(out.p);
}

KERNEL early_total(int* out) {
  __shared__ int sum;
  if (TID == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, TID);
  if (!bug) __syncthreads();
  out[TID] = sum;  //! race
}
CASE(lds_read_during_atomics) {
  Raw<> out(256);
  early_total<bug><<<1, 256>>>(out.p);
}

KERNEL increment(int* counter) {
  if (TID > 0) return;
  if (bug) *counter += 1;  //! race
  else atomicAdd(counter, 1);
}
CASE(counter_without_atomic) {
  Zeros<> counter(1);
  increment<bug><<<2, 64>>>(counter.p);
}

__device__ int launches;
KERNEL count_groups() {
  if (TID > 0) return;
  if (bug) launches++;  //! race
  else atomicAdd(&launches, 1);
}
CASE(device_variable) { count_groups<bug><<<8, 64>>>(); }

KERNEL forgot_group(int* out) {
  out[bug ? TID : GID] = blockIdx.x;  //! race
}
CASE(groups_write_one_place) {
  Raw<> out(128);
  forgot_group<bug><<<2, 64>>>(out.p);
}

KERNEL smooth(int* out, const int* in, int n) {
  if (GID + 1 < n) out[GID] = in[GID + 1] + 1;  //! race
}
CASE(stencil_in_place) {
  Zeros<> a(1024), b(1024);
  smooth<bug><<<16, 64>>>(bug ? a.p : b.p, a.p, 1024);
}

KERNEL exchange(int* out, int* through) {
  through[TID] = TID + 1;
  if (!bug) __syncthreads();
  out[TID] = through[127 - TID];  //! race
}
CASE(global_between_waves) {
  Zeros<> out(128), through(128);
  exchange<bug><<<1, 128>>>(out.p, through.p);
}

KERNEL zero_then_add(int* sum) {
  if (bug && GID == 0) *sum = 100;
  if (GID > 0) atomicAdd(sum, TID);  //! race
}
CASE(reset_inside_the_kernel) {
  Zeros<> sum(1);
  zero_then_add<bug><<<4, 64>>>(sum.p);
}

template <int release, int acquire, int scope = AGENT> struct Flag {
  static __device__ void set(int* flag) { __hip_atomic_store(flag, 1, release, scope); }
  static __device__ void await(int* flag) {
    while (!__hip_atomic_load(flag, acquire, AGENT)) __builtin_amdgcn_s_sleep(1);
  }
};

KERNEL no_release(int* out, int* data, int* flag) {
  using F = Flag<bug ? __ATOMIC_RELAXED : __ATOMIC_RELEASE, __ATOMIC_ACQUIRE>;
  if (blockIdx.x == 0) {
    data[TID] = 7;
    F::set(flag);
  } else {
    F::await(flag);
    out[TID] = data[TID];  //! race
  }
}
CASE(flag_without_release) {
  Zeros<> out(32), data(32), flag(1);
  no_release<bug><<<2, 32>>>(out.p, data.p, flag.p);
}

KERNEL no_acquire(int* out, int* data, int* flag) {
  using F = Flag<__ATOMIC_RELEASE, bug ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE>;
  if (blockIdx.x == 1) {
    data[TID] = 7;
    F::set(flag);
  } else {
    F::await(flag);
    out[TID] = data[TID];  //! race
  }
}
CASE(flag_without_acquire) {
  Zeros<> out(32), data(32), flag(1);
  no_acquire<bug><<<2, 32>>>(out.p, data.p, flag.p);
}

KERNEL narrow_fence(int* out, int* data, int* flag) {
  using F = Flag<__ATOMIC_RELAXED, __ATOMIC_RELAXED>;
  if (blockIdx.x == 0) {
    data[TID] = 7;
    bug ? __threadfence_block() : __threadfence();
    F::set(flag);
  } else {
    F::await(flag);
    bug ? __threadfence_block() : __threadfence();
    out[TID] = data[TID];  //! race
  }
}
CASE(fence_of_the_group_only) {
  Zeros<> out(32), data(32), flag(1);
  narrow_fence<bug><<<2, 32>>>(out.p, data.p, flag.p);
}

KERNEL flag_first(int* out, int* data, int* flag) {
  using F = Flag<__ATOMIC_RELEASE, __ATOMIC_ACQUIRE>;
  if (blockIdx.x == 0) {
    if (bug) F::set(flag);
    data[TID] = 7;
    if (!bug) F::set(flag);
  } else {
    F::await(flag);
    out[TID] = data[TID];  //! race
  }
}
CASE(flag_before_its_data) {
  Zeros<> out(32), data(32), flag(1);
  flag_first<bug><<<2, 32>>>(out.p, data.p, flag.p);
}

KERNEL locked(int* counter, int* locks) {
  int* lock = locks + (bug ? blockIdx.x % 2 * 16 : 0);
  if (TID > 0) return;
  while (atomicCAS(lock, 0, 1)) __builtin_amdgcn_s_sleep(1);
  __threadfence();
  *counter += 1;  //! race
  __threadfence();
  atomicExch(lock, 0);
}
CASE(two_locks_for_one_counter) {
  Zeros<> counter(1), locks(32);
  locked<bug><<<24, 64>>>(counter.p, locks.p);
}

KERNEL last_block(int* out, int* partial, unsigned* done) {
  __shared__ bool last;
  if (TID == 0) {
    partial[blockIdx.x] = blockIdx.x + 1;
    if (!bug) __threadfence();
    last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  __threadfence();
  if (last) out[TID] = partial[TID];  //! race
}
CASE(last_block_without_fence) {
  Zeros<> out(128), partial(128);
  Zeros<unsigned> done(1);
  last_block<bug><<<128, 128>>>(out.p, partial.p, done.p);
}

// Each group sets a variable to the same value before it reads it, as OpenMP's teams do.
KERNEL setting(int* out, int* limit, int n) {
  if (TID == 0 && (!bug || blockIdx.x == 0)) *limit = n;
  __syncthreads();
  out[GID] = *limit;  //! race
}
CASE(only_one_group_sets_what_all_read) {
  Zeros<> out(32 * 128), limit(1);
  setting<bug><<<32, 128>>>(out.p, limit.p, 5);
}
