#if defined(__gfx1200__) || defined(__gfx1201__)
#define WAIT_LOADS(n) asm volatile("s_wait_loadcnt " #n ::: "memory")
#define WAIT_LDS(n) asm volatile("s_wait_dscnt " #n ::: "memory")
#define WAIT_SCALAR(n) asm volatile("s_wait_kmcnt " #n ::: "memory")
#define BARRIER asm volatile("s_barrier_signal -1\ns_barrier_wait -1" ::: "memory")
#else
#define WAIT_LOADS(n) asm volatile("s_waitcnt vmcnt(" #n ")" ::: "memory")
#define WAIT_LDS(n) asm volatile("s_waitcnt lgkmcnt(" #n ")" ::: "memory")
#define WAIT_SCALAR WAIT_LDS
#define BARRIER asm volatile("s_barrier" ::: "memory")
#endif
#define LOAD(x, p) asm volatile("global_load_dword %0, %1, off" : "=&v"(x) : "v"(p))
#define LOAD_LDS(x, at) asm volatile("ds_read_b32 %0, %1" : "=&v"(x) : "v"(at))
#define STORE_LDS(at, x) asm volatile("ds_write_b32 %0, %1" : : "v"(at), "v"(x))
#define LOAD_SCALAR(x, p) asm volatile("s_load_dword %0, %1, 0" : "=&s"(x) : "s"(p))
#define USE(x) asm volatile("v_not_b32 %0, %0" : "+v"(x))
#define USE_SCALAR(x) asm volatile("s_brev_b32 %0, %0" : "+s"(x))

KERNEL no_wait(int* p) {
  int x;
  LOAD(x, p + TID);
  if (!bug) WAIT_LOADS(0);
  USE(x);  //! missing-wait
}
CASE(load_not_waited_for) {
  Zeros<> p(64);
  no_wait<bug><<<1, 64>>>(p.p);
}

KERNEL wait_for_one(int* p) {
  int x, y;
  LOAD(x, p + TID);
  LOAD(y, p + TID);
  WAIT_LOADS(1);
  USE(x);
  if (!bug) WAIT_LOADS(0);
  USE(y);  //! missing-wait
}
CASE(count_too_high) {
  Zeros<> p(64);
  wait_for_one<bug><<<1, 64>>>(p.p);
}

KERNEL wrong_counter() {
  int x;
  STORE_LDS(4 * TID, TID);
  LOAD_LDS(x, 4 * TID);
  if (bug) WAIT_LOADS(0);
  else WAIT_LDS(0);
  USE(x);  //! missing-wait
}
CASE(lds_load_with_the_wrong_counter) { wrong_counter<bug><<<1, 64, 256>>>(); }

KERNEL scalars(int* p) {
  int x, y;
  LOAD_SCALAR(x, p);
  LOAD_SCALAR(y, p);
  if (bug) WAIT_SCALAR(1);
  else WAIT_SCALAR(0);
  USE_SCALAR(x);  //! missing-wait
  WAIT_SCALAR(0);
  USE_SCALAR(y);
}
CASE(scalar_loads_return_out_of_order) {
  Zeros<> p(1);
  scalars<bug><<<1, 64>>>(p.p);
}

KERNEL overwritten(int* p) {
  int x;
  LOAD(x, p + TID);
  if (!bug) WAIT_LOADS(0);
  asm volatile("v_mov_b32 %0, 1" : "+v"(x));  //! missing-wait
}
CASE(destination_overwritten) {
  Zeros<> p(64);
  overwritten<bug><<<1, 64>>>(p.p);
}

KERNEL prefetch(int* p, int n) {
  int x = 0;
#pragma nounroll
  for (int i = 0; i < n; i++) {
    if (!bug) WAIT_LOADS(0);
    USE(x);  //! missing-wait
    asm volatile("global_load_dword %0, %1, off" : "+v"(x) : "v"(p + TID));
  }
}
CASE(load_from_the_last_round) {
  Zeros<> p(64);
  prefetch<bug><<<1, 64>>>(p.p, 3);
}

KERNEL bare_barrier() {
  int x;
  STORE_LDS(4 * TID, TID);
  if (!bug) WAIT_LDS(0);
  BARRIER;
  LOAD_LDS(x, 4 * (127 - TID));  //! missing-wait
  WAIT_LDS(0);
  USE(x);
}
CASE(lds_write_pending_at_a_barrier) { bare_barrier<bug><<<1, 128, 512>>>(); }

// A full counter stalls the wave, so the oldest load must have returned.
KERNEL full_counter() {
#ifdef __GFX9__
  constexpr int capacity = 15;
#else
  constexpr int capacity = 63;
#endif
  int x;
  STORE_LDS(4 * TID, TID);
  LOAD_LDS(x, 4 * TID);
#pragma unroll
  for (int i = bug; i < capacity; i++) STORE_LDS(4 * TID, TID);
  USE(x);  //! missing-wait
}
CASE(one_short_of_the_capacity) { full_counter<bug><<<1, 64, 256>>>(); }

// Only gfx942 loads straight to LDS. Elsewhere the case is a load to the address register.
KERNEL to_lds(int* p) {
  int x, at = 4 * TID;
#ifdef __gfx942__
  asm volatile("s_mov_b32 m0, 0\ns_nop 0\nglobal_load_lds_dword %0, off" : : "v"(p + TID) : "m0");
#else
  LOAD(at, p + TID);
  STORE_LDS(0, 0);
#endif
  if (!bug) WAIT_LOADS(0);
  LOAD_LDS(x, at);  //! missing-wait
  WAIT_LDS(0);
  USE(x);
}
CASE(load_to_lds_not_waited_for) {
  Zeros<> p(32);
  to_lds<bug><<<1, 32, 256>>>(p.p);
}
