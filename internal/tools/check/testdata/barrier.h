// Work on both sides keeps the compiler from making one barrier of two.
#define WORK(n) asm volatile("s_nop " #n)

KERNEL two_ways() {
  if (TID < (bug ? 64 : 128)) {
    WORK(0); __syncthreads(); WORK(1);  //! barrier
  } else {
    WORK(2); __syncthreads(); WORK(3);
  }
}
CASE(barrier_in_each_branch) { two_ways<bug><<<1, 128>>>(); }

KERNEL skipped(int n) {
  if (TID < n) {
    WORK(0); __syncthreads(); WORK(1);  //! barrier
  }
  WORK(2); __syncthreads(); WORK(3);
}
CASE(barrier_under_a_guard) { skipped<bug><<<2, 256>>>(bug ? 64 : 256); }

KERNEL uneven(int n) {
#pragma nounroll
  for (int i = TID; i < n; i += 128) {
    WORK(0); __syncthreads(); WORK(1);  //! barrier
  }
  WORK(2); __syncthreads(); WORK(3);
}
CASE(barrier_in_an_uneven_loop) { uneven<bug><<<1, 128>>>(bug ? 320 : 384); }

KERNEL tree(int top) {
#pragma nounroll
  for (int s = top; s >= 64; s /= 2) {
    if (!bug || TID < s) {
      WORK(0); __syncthreads(); WORK(1);  //! barrier
    }
  }
  WORK(2); __syncthreads(); WORK(3);
}
CASE(barrier_inside_a_tree_step) { tree<bug><<<1, 256>>>(128); }

KERNEL by_data(const int* in) {
  if (in[TID] + (bug ? TID / 64 : 0) == 0) {
    WORK(0); __syncthreads(); WORK(1);  //! barrier
  }
  WORK(2); __syncthreads(); WORK(3);
}
CASE(barrier_depends_on_data) {
  Zeros<> in(128);
  by_data<bug><<<1, 128>>>(in.p);
}

__device__ __noinline__ void meet() { __syncthreads(); }  //! barrier
KERNEL two_callers() {
  if (TID < (bug ? 64 : 128)) {
    WORK(0); meet(); WORK(1);
  } else {
    WORK(2); meet(); WORK(3);
  }
}
CASE(barrier_called_from_two_places) { two_callers<bug><<<1, 128>>>(); }

KERNEL swapped(int n) {
#pragma nounroll
  for (int i = 0; i < n; i++) {
    if ((i + (bug ? TID / 64 : 0)) % 2 == 0) {
      WORK(0); __syncthreads(); WORK(1);  //! barrier
    } else {
      WORK(2); __syncthreads(); WORK(3);
    }
  }
}
CASE(waves_swap_two_barriers) { swapped<bug><<<1, 128>>>(4); }

// The upper waves run the loop one barrier after the lower, which must make up for that at the end.
KERNEL ping_pong(int n) {
  if (TID >= 128) { WORK(0); __builtin_amdgcn_s_barrier(); }
#pragma nounroll
  for (int i = 0; i < n; i++) {
    WORK(1); __builtin_amdgcn_s_barrier();  //! barrier
    WORK(2); __builtin_amdgcn_s_barrier();
  }
  if (!bug && TID < 128) { WORK(3); __builtin_amdgcn_s_barrier(); }
}
CASE(staggered_waves_do_not_catch_up) { ping_pong<bug><<<2, 256>>>(3); }

// The first wave hands out work, and the others do it.
KERNEL roles(int* out, int n) {
  __shared__ int job;
  if (__builtin_amdgcn_readfirstlane(TID) == 0) {
#pragma nounroll
    for (int i = 0; i < n; i++) {
      job = i;
      WORK(0); __syncthreads();  //! barrier
      WORK(1); __syncthreads();
    }
  } else {
#pragma nounroll
    for (int i = bug; i < n; i++) {
      WORK(2); __syncthreads();
      out[TID] = job;
      WORK(3); __syncthreads();
    }
  }
}
CASE(workers_stop_before_their_master) {
  Zeros<> out(192);
  roles<bug><<<1, 192>>>(out.p, 3);
}
