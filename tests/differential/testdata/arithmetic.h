// Integer and floating-point arithmetic, conversions, and the math library.

template <class T> FN u64 integer_operators(T a, T b, T c) {
  constexpr int bits = 8 * sizeof(T);
  u64 h = 0;
  T results[] = {
      T(u64(a) + u64(b)), T(u64(a) - u64(b)), T(u64(a) * u64(b)), T(u64(a) * u64(b) + u64(c)), T(a & b | c), T(a ^ ~b),
      T(u64(a) << (b & (bits - 1))), T(a >> (b & (bits - 1))), a < b ? a : b, a > c ? a : c, T(a <= b), T(b != c),
      a < b ? (b < c ? b : c) : a, T(a & b | ~a & c), __builtin_elementwise_add_sat(a, b), __builtin_elementwise_sub_sat(a, b),
  };
  for (T r : results) h = mix(h, r);
  return h;
}
template <class T> FN u64 division(T a, T b) {
  if (b == 0 || b == T(-1)) b = 3;
  return mix(mix(mix(a / b, a % b), a / 7), a % 1000);
}
#define INTEGER(T)                                                \
  CASE(operators_##T, T, u64, 0) { return integer_operators(a, b, c); } \
  CASE(divide_##T, T, u64, 0) { return division(a, b); }
INTEGER(u8) INTEGER(i8) INTEGER(u16) INTEGER(i16) INTEGER(u32) INTEGER(i32) INTEGER(u64) INTEGER(i64)

CASE(count_bits, u64, u64, 0) {
  u32 x = b;
  u64 h = mix(__builtin_popcountll(a), __builtin_popcount(x));
  h = mix(mix(h, a ? __builtin_clzll(a) : 64), a ? __builtin_ctzll(a) : 64);
  h = mix(mix(h, x ? __builtin_clz(x) : 32), x ? __builtin_ctz(x) : 32);
  h = mix(mix(h, __builtin_bitreverse64(a)), __builtin_bswap32(c)); // clang 22 gets bswap64 wrong for gfx11 at -O0
  return mix(mix(h, __builtin_rotateleft32(x, c)), __builtin_rotateright64(a, c));
}
CASE(bit_fields, u32, u64, 0) {
  u64 h = mix(a >> 5 & 0x7ff, i32(b << 7) >> 20);
  h = mix(h, (a & 0xffffff) * (b & 0xffffff) + c);
  h = mix(h, i64(i32(a << 8) >> 8) * (i32(b << 8) >> 8));
  h = mix(h, u8(a >> 8) + u16(b >> 16) * i8(c >> 24));
  return mix(h, a << 24 | (b & 0xff00) << 8 | c >> 16);
}
CASE(wide_multiply, u64, u64, 0) {
  unsigned __int128 p = (unsigned __int128)a * b + c;
  __int128 q = (__int128)i64(a) * i64(b);
  return mix(mix(mix(p >> 64, p), q >> 64), i64(i32(a)) * i32(b) >> 32);
}
CASE(uniform_arithmetic, u64, u64, 0) { // the same in every lane, so done by the scalar unit
  u64 x = mix(group(), 1), h = 0;
  for (u32 i = 1; i < 9; i++, x = mix(x, i)) h += x / (i * group() + 1) + (i64(x) >> i) + __builtin_popcountll(x) + (i32(x) < 0 ? i : u32(x) % i);
  return h ^ a;
}
using u16x4 = u16 __attribute__((ext_vector_type(4)));
using i16x4 = i16 __attribute__((ext_vector_type(4)));
CASE(packed_integers, u64, u64, 0) {
  u16x4 x = from_bits<u16x4>(a), y = from_bits<u16x4>(b), z = from_bits<u16x4>(c);
  i16x4 s = __builtin_elementwise_max(from_bits<i16x4>(a), from_bits<i16x4>(c)) >> from_bits<i16x4>(b & 0x000f000f000f000f);
  return mix(mix(to_bits(x * y + z.yxwz), to_bits(__builtin_elementwise_min(x, y) - (z << 3))), to_bits(s));
}

FN inline f16 fused(f16 a, f16 b, f16 c) {
#ifdef __HIP__
  return __builtin_fmaf16(a, b, c);
#else
  return (long double)a * b + c; // exact but for the last rounding
#endif
}
FN inline f32 fused(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FN inline f64 fused(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
template <class T> FN T nonzero(T x) { return x == 0 || x != x ? T(1) : x; } // min and max leave these open
template <class I, class T> FN I truncated(T x, f64 low, f64 high) { return x > low && x < high ? I(x) : 0; }

#define FLOAT(T)                                                                                      \
  CASE(add_##T, T, T, 0) { return a + b; }                                                            \
  CASE(multiply_##T, T, T, 0) { return T(a * -b) - __builtin_elementwise_abs(c); }                    \
  CASE(quotient_##T, T, T, 0) { return a / b; }                                                       \
  CASE(fma_##T, T, T, 0) { return fused(a, b, c); }                                                   \
  CASE(root_##T, T, T, 0) { return __builtin_elementwise_sqrt(a); }                                   \
  CASE(clamp_##T, T, T, 0) { return __builtin_elementwise_min(__builtin_elementwise_max(nonzero(a), nonzero(b)), nonzero(c)); } \
  CASE(round_##T, T, T, 0) {                                                                          \
    switch (thread() % 4) {                                                                           \
    case 0: return __builtin_elementwise_floor(a);                                                    \
    case 1: return __builtin_elementwise_ceil(a);                                                     \
    case 2: return __builtin_elementwise_trunc(a);                                                    \
    }                                                                                                 \
    return __builtin_elementwise_rint(a);                                                             \
  }                                                                                                   \
  CASE(compare_##T, T, u32, 0) {                                                                      \
    return (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > c) << 4 | !(a >= c) << 5 | \
           __builtin_isunordered(b, c) << 6 | !!__builtin_isinf(a) << 7 | __builtin_isnormal(b) << 8; \
  }                                                                                                   \
  CASE(to_integer_##T, T, u64, 0) {                                                                   \
    return mix(mix(mix(truncated<i32>(a, -2e9, 2e9), truncated<u32>(b, 0, 4e9)), truncated<i16>(c, -3e4, 3e4)), \
               mix(truncated<i64>(a, -9e18, 9e18), truncated<u64>(b, 0, 1.8e19)));                    \
  }                                                                                                   \
  CASE(from_integer_##T, u64, u64, 0) {                                                               \
    return mix(mix(mix(to_bits(T(i32(a))), to_bits(T(u32(b)))), to_bits(T(u8(c >> 8)))), mix(to_bits(T(i64(a))), to_bits(T(b)))); \
  }
FLOAT(f16) FLOAT(f32) FLOAT(f64)

#define CONVERT(From, To) CASE(From##_to_##To, From, To, 0) { return a; }
CONVERT(f16, f32) CONVERT(f16, f64) CONVERT(f32, f16) CONVERT(f32, f64) CONVERT(f64, f16) CONVERT(f64, f32)

template <class T> FN T packed(T a, T b, T c) {
  using Pair = T __attribute__((ext_vector_type(2)));
  Pair x = {a, b}, y = {c, a}, product = x * y.yx, sum = product + -y;
  return thread() % 2 ? sum.x : sum.y;
}
CASE(packed_f16, f16, f16, 0) { return packed(a, b, c); }
CASE(packed_f32, f32, f32, 0) { return packed(a, b, c); }
CASE(mixed_precision, f16, f32, 0) { return fused(f32(a), f32(b), f32(c) * 3); }
CASE(scale_f32, f32, f32, 0) { return __builtin_ldexpf(a, i32(to_bits(b) % 600) - 300); }
CASE(scale_f64, f64, f64, 0) { return __builtin_ldexp(a, i32(to_bits(b) % 4400) - 2200); }

// The bounds are OpenCL's, which the device library promises, plus one for the host's own rounding.
#define LIBRARY1(name, ulps) MATH1(name)                        \
  CASE(name##_f32, f32, f32, ulps) { return m_##name(a); }      \
  CASE(name##_f64, f64, f64, ulps) { return m_##name(a); }
#define LIBRARY2(name, ulps) MATH2(name)                        \
  CASE(name##_f32, f32, f32, ulps) { return m_##name(a, b); }   \
  CASE(name##_f64, f64, f64, ulps) { return m_##name(a, b); }
LIBRARY1(sin, 5) LIBRARY1(cos, 5) LIBRARY1(tan, 6) LIBRARY1(asin, 5) LIBRARY1(atan, 6) LIBRARY1(tanh, 6)
LIBRARY1(exp, 4) LIBRARY1(exp2, 4) LIBRARY1(expm1, 4) LIBRARY1(log, 4) LIBRARY1(log2, 4) LIBRARY1(log1p, 3)
LIBRARY1(cbrt, 3) LIBRARY1(erf, 17) LIBRARY2(pow, 17) LIBRARY2(atan2, 7) LIBRARY2(hypot, 5) LIBRARY2(fmod, 0)

// pick_bytes is v_perm_b32, which the host does as the manuals describe it.
FN static u32 pick_bytes(u32 hi, u32 lo, u32 selector) {
#ifdef __AMDGCN__
  return __builtin_amdgcn_perm(hi, lo, selector);
#else
  u64 both = u64(hi) << 32 | lo;
  u32 out = 0;
  for (int at = 0; at < 32; at += 8) {
    u32 n = selector >> at & 255;
    out |= u32((n < 8 ? both >> 8 * n : n < 12 ? -(both >> (16 * (n - 8) + 15) & 1) : n > 12 ? 255 : 0) & 255) << at;
  }
  return out;
#endif
}
CASE(byte_tables, u32, u64, 0) {
  return mix(mix(pick_bytes(a, b, c & 0x07070707), pick_bytes(a, b, c & 0x0f0f0f0f)), pick_bytes(a, b, 0x0c0b0d05));
}
