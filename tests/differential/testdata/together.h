// Threads that work together: LDS, barriers, shuffles, atomics and flags.

CASE(group_reduce, u32, u32, 0) {
  u32 *s = lds(), t = thread();
  s[t] = a;
  for (u32 step = block / 2; step > 0; step /= 2) {
    barrier();
    if (t < step) s[t] += s[t + step];
  }
  barrier();
  return s[0];
}
CASE(group_sort, u32, u32, 0) {
  u32 *s = lds(), t = thread();
  s[t] = a;
  for (u32 size = 2; size <= block; size *= 2)
    for (u32 step = size / 2; step > 0; step /= 2) {
      barrier();
      u32 other = t ^ step, x = s[t], y = s[other];
      barrier();
      s[t] = ((t & size) == 0) == (t < other) ? (x < y ? x : y) : (x < y ? y : x);
    }
  return s[t];
}
CASE(group_widths, u64, u64, 0) {
  u64 *wide = reinterpret_cast<u64 *>(lds());
  wide[thread()] = a, wide[thread() + block] = b;
  barrier();
  u64 h = mix(wide[c % 200], wide[c % 200 + 3]);
  h = mix(h, reinterpret_cast<i8 *>(wide)[c % 2048]);
  return mix(mix(h, reinterpret_cast<u16 *>(wide)[b % 1024]), lds()[a % 128] + lds()[a % 128 + 320]);
}
CASE(shuffles, u32, u64, 0) {
  u32 sum = a;
  for (u32 step = 16; step > 0; step /= 2) sum += shuffle(sum, thread() ^ step);
  u64 h = mix(sum, shuffle(b, c));
  h = mix(h, ballot(a < b));
  return mix(h, swizzle_xor<5>(c));
}
CASE(row_scan, u32, u64, 0) {
  a += row_shift_right<1>(0, a);
  a += row_shift_right<2>(0, a);
  a += row_shift_right<4>(0, a);
  a += row_shift_right<8>(0, a);
  u64 h = mix(a, row_shift_right<3>(b, c));
  h = mix(h, row_mirror(b) ^ c);
  return mix(h, quad_reverse(c) - a);
}

// Every update here gives the same total in any order.
template <class T> FN void combine(T *p, T a, T b) {
  __atomic_fetch_add(p, a, __ATOMIC_RELAXED);
  __atomic_fetch_sub(p, b, __ATOMIC_RELAXED);
  __atomic_fetch_xor(p + 1, a, __ATOMIC_RELAXED);
  __atomic_fetch_or(p + 2, a & b & 0x1111, __ATOMIC_RELAXED);
  __atomic_fetch_max(p + 3, T(a / 3 - b / 5), __ATOMIC_RELAXED);
  __atomic_fetch_min(p + 4, a, __ATOMIC_RELAXED);
  __atomic_fetch_add(p + 5, 1, __ATOMIC_RELAXED);
  T old = __atomic_load_n(p + 6, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(p + 6, &old, T(u64(old) + u64(b)), false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
}
template <class T> FN void add_whole_number(T *p, u64 a) { __atomic_fetch_add(p, T(a % 100), __ATOMIC_RELAXED); }
FN static void combine_all(u64 *p, u64 a, u64 b) {
  combine<u32>(reinterpret_cast<u32 *>(p), a, b);
  combine<i32>(reinterpret_cast<i32 *>(p + 4), a, b);
  combine<u64>(p + 8, a, b);
  combine<i64>(reinterpret_cast<i64 *>(p + 16), a, b);
  add_whole_number(reinterpret_cast<f32 *>(p + 24), a);
  add_whole_number(reinterpret_cast<f64 *>(p + 25), b);
  __atomic_fetch_add(reinterpret_cast<u8 *>(p + 26) + a % 8, b, __ATOMIC_RELAXED);
}
CASE(global_atomics, u64, u64, 0) {
  combine_all(state + c % 2 * 32, a, b);
  return a;
}
CASE(group_atomics, u64, u64, 0) {
  u64 *s = reinterpret_cast<u64 *>(lds());
  s[thread()] = 0;
  barrier();
  combine_all(s + c % 4 * 32, a, b);
  barrier();
  return s[thread()];
}
CASE(tickets, u32, u32, 0) { // each ticket is given out once
  u32 ticket = __atomic_fetch_add(reinterpret_cast<u32 *>(state), 1, __ATOMIC_RELAXED);
  u64 bit = 1ull << ticket % 64;
  return (__atomic_fetch_or(state + 1 + ticket / 64, bit, __ATOMIC_RELAXED) & bit) != 0;
}

// Each group waits for the one after it, so none ends until the last has started.
CASE(groups_wait_in_turn, u64, u64, 0) {
  u64 *flags = state, *sums = state + 16;
  if (thread() == 0) {
    if (group() + 1 < groups)
      while (__atomic_load_n(flags + group() + 1, __ATOMIC_ACQUIRE) == 0) yield();
    sums[group()] = mix(sums[group() + 1], a);
    __atomic_store_n(flags + group(), 1, __ATOMIC_RELEASE);
  }
  barrier();
  return sums[group()];
}
CASE(groups_meet, u64, u64, 0) { // a barrier over the grid, with no s_sleep to hint at the wait
  for (u64 round = 1; round <= 3; round++) {
    if (thread() == 0) {
      __atomic_fetch_add(state + round, a, __ATOMIC_RELAXED);
      __atomic_fetch_add(state, 1, __ATOMIC_ACQ_REL);
      while (__atomic_load_n(state, __ATOMIC_ACQUIRE) < round * groups) {}
    }
    barrier();
    a = mix(a, __atomic_load_n(state + round, __ATOMIC_RELAXED));
  }
  return a;
}
