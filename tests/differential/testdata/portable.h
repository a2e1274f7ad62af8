// What a case may use. Each name has one meaning, given once for the GPU and
// once for the host, where a GPU thread is a host thread.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

constexpr u32 groups = 8, block = 128, lds_words = 512, state_words = 64;

#ifdef __HIP__
#define FN __attribute__((device))
#define TABLE __attribute__((device))

FN inline u32 thread() { return __builtin_amdgcn_workitem_id_x(); }
FN inline u32 group() { return __builtin_amdgcn_workgroup_id_x(); }
FN inline u32 *lds() {
  __attribute__((shared, aligned(16))) static u32 words[lds_words];
  return words;
}
FN inline void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
FN inline void yield() { __builtin_amdgcn_s_sleep(1); }

// These work on each 32 threads, whatever the wave size. All 32 must call them.
FN inline u32 lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
FN inline u32 shuffle(u32 v, u32 from) { return __builtin_amdgcn_ds_bpermute((lane() & 32 | from & 31) * 4, v); }
FN inline u32 ballot(bool p) { return __builtin_amdgcn_ballot_w64(p) >> (lane() & 32); }
template <int mask> FN u32 swizzle_xor(u32 v) { return __builtin_amdgcn_ds_swizzle(v, mask << 10 | 31); }
template <int n> FN u32 row_shift_right(u32 old, u32 v) { return __builtin_amdgcn_update_dpp(old, v, 0x110 + n, 15, 15, false); }
FN inline u32 row_mirror(u32 v) { return __builtin_amdgcn_update_dpp(0u, v, 0x140, 15, 15, true); }
FN inline u32 quad_reverse(u32 v) { return __builtin_amdgcn_update_dpp(0u, v, 0x1b, 15, 15, true); }

#define MATH1(name)                                                                                   \
  extern "C" FN f32 __ocml_##name##_f32(f32); extern "C" FN f64 __ocml_##name##_f64(f64);             \
  FN inline f32 m_##name(f32 x) { return __ocml_##name##_f32(x); }                                    \
  FN inline f64 m_##name(f64 x) { return __ocml_##name##_f64(x); }
#define MATH2(name)                                                                                   \
  extern "C" FN f32 __ocml_##name##_f32(f32, f32); extern "C" FN f64 __ocml_##name##_f64(f64, f64);   \
  FN inline f32 m_##name(f32 x, f32 y) { return __ocml_##name##_f32(x, y); }                          \
  FN inline f64 m_##name(f64 x, f64 y) { return __ocml_##name##_f64(x, y); }

#define REGISTER(name, input, result, ulps)                                                           \
  extern "C" __attribute__((global)) void name(const u64 *in, u64 *out, u64 *state) {                 \
    u32 i = group() * block + thread();                                                               \
    out[i] = case_##name(in[3 * i], in[3 * i + 1], in[3 * i + 2], state);                             \
  }

#else
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <vector>
#define FN
#define TABLE

struct Group {
  alignas(16) u32 lds[lds_words];
  u32 exchange[block];
  pthread_barrier_t barrier;
};
inline Group all_groups[groups];
inline thread_local u32 global_id;

inline u32 thread() { return global_id % block; }
inline u32 group() { return global_id / block; }
inline u32 *lds() { return all_groups[group()].lds; }
inline void barrier() { pthread_barrier_wait(&all_groups[group()].barrier); }
inline void yield() { sched_yield(); }

template <class Read> u32 exchange(u32 v, Read read) {
  u32 *all = all_groups[group()].exchange;
  all[thread()] = v;
  barrier();
  u32 result = read(all + (thread() & ~31u));
  barrier();
  return result;
}
inline u32 shuffle(u32 v, u32 from) { return exchange(v, [=](u32 *lanes) { return lanes[from & 31]; }); }
inline u32 ballot(bool p) {
  return exchange(p, [](u32 *lanes) {
    u32 bits = 0;
    for (int i = 0; i < 32; i++) bits |= lanes[i] << i;
    return bits;
  });
}
template <int mask> u32 swizzle_xor(u32 v) { return shuffle(v, thread() ^ mask); }
template <int n> u32 row_shift_right(u32 old, u32 v) {
  u32 moved = shuffle(v, thread() - n);
  return thread() % 16 >= n ? moved : old;
}
inline u32 row_mirror(u32 v) { return shuffle(v, thread() ^ 15); }
inline u32 quad_reverse(u32 v) { return shuffle(v, thread() ^ 3); }

// The host works in long double, so that the error measured is the GPU's.
#define MATH1(name) template <class T> T m_##name(T x) { return name##l(x); }
#define MATH2(name) template <class T> T m_##name(T x, T y) { return name##l(x, y); }

struct Case {
  const char *name, *input, *result;
  int ulps;
  u64 (*run)(u64, u64, u64, u64 *);
};
inline std::vector<Case> cases;
#define REGISTER(name, input, result, ulps)                                                           \
  static int registered_##name = (cases.push_back({#name, #input, #result, ulps, case_##name}), 0);
#endif

template <class T> FN T from_bits(u64 bits) {
  T v;
  __builtin_memcpy(&v, &bits, sizeof v);
  return v;
}
template <class T> FN u64 to_bits(T v) {
  u64 bits = 0;
  __builtin_memcpy(&bits, &v, sizeof v);
  return bits;
}
FN inline u64 mix(u64 h, u64 v) { return (h ^ v ^ h >> 29) * 0x9e3779b97f4a7c15ull; }

// CASE defines a function of three inputs a, b and c. A floating-point result
// may be that many units in the last place from the host's. The words of state
// are shared by all threads, start as zero, and are compared too.
#define CASE(name, input, result, ulps)                                                               \
  FN static result body_##name(input a, input b, input c, u64 *state);                                \
  FN static u64 case_##name(u64 a, u64 b, u64 c, u64 *state) {                                        \
    return to_bits(body_##name(from_bits<input>(a), from_bits<input>(b), from_bits<input>(c), state)); \
  }                                                                                                   \
  REGISTER(name, input, result, ulps)                                                                 \
  FN static result body_##name(input a, input b, input c, u64 *state)
