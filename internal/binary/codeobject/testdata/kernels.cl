global int table[4] = {1, 2, 3, 4};
global int *global pointer = &table[2];

static inline __attribute__((always_inline)) void put(global int *out, int v) {
  *(volatile global int *)out = v;
}

kernel void fill(global int *out, char c, long n) {
  put(out, c + n + *pointer);
}
