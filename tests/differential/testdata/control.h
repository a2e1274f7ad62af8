// Divergence, calls, private arrays and flat addresses.
#define NOINLINE __attribute__((noinline))

CASE(divergent_loop, u32, u64, 0) {
  u64 n = a % 1000 + 1, steps = 0;
  for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
CASE(nested_branches, u32, u64, 0) {
  u64 h = 0;
  for (u32 i = 0; i < a % 9; i++) {
    if ((b >> i & 3) == 0) continue;
    for (u32 j = i; j < 8; j++) {
      if ((c >> j & 7) == 5) break;
      if ((c >> j & 31) == 9) return ~h;
      switch (b >> j & 7) {
      case 0: h += j; break;
      case 1: h ^= a;
      case 2: h *= 3; break;
      case 5: goto next;
      default: h = mix(h, c);
      }
    }
    h++;
  next:;
  }
  return h;
}

struct Wide { u64 words[5]; f32 x; u8 tag; };
NOINLINE FN static Wide advance(Wide w, u32 n) {
  w.words[n % 5] = mix(w.words[(n + 1) % 5], w.tag++);
  w.x += n % 16;
  return w;
}
CASE(struct_calls, u64, u64, 0) {
  Wide w = {{a, b, c, 4, 5}, 0.5f, u8(a)};
  for (u32 i = 0; i < b % 4; i++) w = advance(w, c >> 8 * i);
  return mix(mix(w.words[a % 5], to_bits(w.x)), w.tag);
}

NOINLINE FN static u64 twice(u64 x) { return 2 * x; }
NOINLINE FN static u64 scrambled(u64 x) { return mix(x, 7); }
NOINLINE FN static u64 odd_part(u64 x) { return x && x % 2 == 0 ? odd_part(x / 2) : x; }
TABLE u64 (*functions[])(u64) = {twice, scrambled, odd_part};
// With a 64-bit remainder, clang 22 leaves stray high bits in the index that gfx1250 scales.
CASE(indirect_calls, u64, u64, 0) { return functions[u32(b) % 3](functions[group() % 3](a | 256)); }

struct Shape { FN virtual u32 area(u32 x) const { return x; } };
struct Square : Shape { FN u32 area(u32 x) const override { return x * x; } };
NOINLINE FN static u32 measure(const Shape &s, u32 x) { return s.area(x); }
CASE(virtual_calls, u32, u32, 0) {
  Shape line;
  Square square;
  return measure(b % 2 ? line : square, a);
}

NOINLINE FN static u32 tree(u32 depth, u32 seed) {
  if (depth == 0) return seed;
  u32 left = tree(depth - 1, seed * 3 + 1);
  return left % 4 ? left ^ tree(depth - 1, seed + left) * 5 : left + depth;
}
CASE(recursion, u32, u32, 0) { return tree(a % 6, b); }

CASE(private_arrays, u32, u64, 0) {
  u32 words[24];
  u8 bytes[37];
  i16 shorts[9];
  for (u32 i = 0; i < 37; i++) bytes[i] = words[i % 24] = shorts[i % 9] = mix(a, i) >> 40;
  for (u32 i = 1; i < 24; i++) // insertion sort
    for (u32 j = i; j > 0 && words[j - 1] > words[j]; j--) {
      u32 t = words[j];
      words[j] = words[j - 1], words[j - 1] = t;
    }
  bytes[b % 37] ^= c;
  return mix(mix(words[b % 24], bytes[c % 37] + bytes[b % 37]), shorts[a % 9]);
}

TABLE u32 per_thread[groups * block];
TABLE const u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
NOINLINE FN static u32 update(u32 *p, u32 v) {
  reinterpret_cast<u8 *>(p)[v % 4] = v >> 8;
  return *p += primes[v % 8];
}
CASE(flat_addresses, u32, u64, 0) { // the lanes of one wave reach all three kinds of memory
  u32 own[2] = {a, ~a};
  u32 *places[] = {&own[b % 2], &lds()[thread()], &per_thread[group() * block + thread()]};
  *places[1] = b, *places[2] = c;
  u64 h = update(places[c % 3], a);
  return mix(mix(mix(h, own[0] + 3 * own[1]), lds()[thread()]), per_thread[group() * block + thread()]);
}
