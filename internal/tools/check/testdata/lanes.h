// Races among the lanes of one wave, and through atomics and tickets that fall short.
KERNEL lanes_add(int* sum) {
  if (bug) sum[0] += TID;  //! race
  if (!bug) atomicAdd(sum, TID);
}
CASE(lanes_add_to_one_word) {
  Zeros<> sum(1);
  lanes_add<bug><<<1, 32>>>(sum.p);
}

KERNEL lanes_count(int* bins, int spread) {
  bins[TID % spread]++;  //! race
}
CASE(lanes_count_in_one_bin) {
  Zeros<> bins(32);
  lanes_count<bug><<<1, 32>>>(bins.p, bug ? 5 : 32);
}

KERNEL lanes_in_lds(float* out, int shift) {
  __shared__ float sums[32];
  sums[TID] = out[TID];
  __syncthreads();
  sums[TID >> shift] += 1.5f;  //! race
  __syncthreads();
  out[TID] = sums[31 - TID];
}
CASE(lanes_add_in_lds) {
  Zeros<float> out(32);
  lanes_in_lds<bug><<<1, 32>>>(out.p, bug);
}

KERNEL lanes_scatter(short* out, int stride) {
  out[TID * stride % 32] = TID;  //! race
}
CASE(scatter_that_is_no_permutation) {
  Zeros<short> out(32);
  lanes_scatter<bug><<<1, 32>>>(out.p, bug ? 6 : 7);
}

KERNEL lanes_choose(int* winner) {
  if (bug || TID == 3) *winner = TID;  //! race
}
CASE(every_lane_is_the_winner) {
  Zeros<> winner(1);
  lanes_choose<bug><<<1, 32>>>(winner.p);
}

__global__ void lanes_agree(int* flags, int bit) { flags[TID / 8] |= bit; }
CASE(lanes_set_the_same_bit) {
  Zeros<> flags(4);
  lanes_agree<<<1, 32>>>(flags.p, 4);
}

KERNEL narrow_add(int* sum) {
  __hip_atomic_fetch_add(sum + (bug ? 0 : blockIdx.x), 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);  //! race
}
CASE(atomic_of_the_group_only) {
  Zeros<> sum(8);
  narrow_add<bug><<<8, 128>>>(sum.p);
}

KERNEL last_unfenced(int* out, int* partial, unsigned* done) {
  __shared__ bool last;
  if (TID == 0) {
    partial[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    last = atomicAdd(done, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!bug) __threadfence();
  if (last) out[TID] = partial[TID];  //! race
}
CASE(last_block_without_acquire) {
  Zeros<> out(128), partial(128);
  Zeros<unsigned> done(1);
  last_unfenced<bug><<<128, 128>>>(out.p, partial.p, done.p);
}

#if defined(__gfx942__)
#define WEAK(name) asm volatile("global_atomic_" name " %0, %1, off sc1" ::"v"(p), "v"(1))
#elif defined(__GFX12__)
#define WEAK(name) asm volatile("global_atomic_" name " %0, %1, off scope:SCOPE_SYS" ::"v"(p), "v"(1))
#else
#define WEAK(name) asm volatile("global_atomic_" name " %0, %1, off" ::"v"(p), "v"(1))
#endif

// Over PCIe, a card has only add, exchange and compare-and-swap.
template <bool bug> static void on_host_or_device(void (*kernel)(int*), bool managed) {
  int* p;
  OK(!bug ? hipMalloc(&p, 4) : managed ? hipMallocManaged(&p, 4) : hipHostMalloc(&p, 4, hipHostMallocCoherent));
  OK(hipMemset(p, 0, 4));
  kernel<<<1, 1>>>(p);
  OK(hipFree(p));
}

KERNEL weak_or(int* p) {
  WEAK("or");  //! ignored-atomic
}
CASE(or_in_pinned_memory) { on_host_or_device<bug>(weak_or<bug>, false); }
KERNEL weak_and(int* p) {
  WEAK("and");  //! ignored-atomic
}
CASE(and_in_managed_memory) { on_host_or_device<bug>(weak_and<bug>, true); }
KERNEL weak_xor(int* p) {
  WEAK("xor");  //! ignored-atomic
}
CASE(xor_in_pinned_memory) { on_host_or_device<bug>(weak_xor<bug>, false); }
KERNEL weak_max(int* p) {
  WEAK("umax");  //! ignored-atomic
}
CASE(max_in_managed_memory) { on_host_or_device<bug>(weak_max<bug>, true); }
KERNEL weak_min(int* p) {
  WEAK("smin");  //! ignored-atomic
}
CASE(min_in_pinned_memory) { on_host_or_device<bug>(weak_min<bug>, false); }

KERNEL everyone_stores(int* out) {
  __shared__ int latest;
  if (bug) latest = TID;  //! race
  else __hip_atomic_store(&latest, TID, __ATOMIC_RELAXED, WORKGROUP);
  __syncthreads();
  out[TID] = latest;
}
CASE(relaxed_atomic_stores_in_lds) {
  Zeros<> out(128);
  everyone_stores<bug><<<1, 128>>>(out.p);
}
