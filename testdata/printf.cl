int printf(constant const char *format, ...);
typedef int int4 __attribute__((ext_vector_type(4)));

kernel void formats(int n, float x) { printf("%d: %.1f %s %v4hld\n", n, x, "words", (int4)(n, 2, 3, -4)); }
