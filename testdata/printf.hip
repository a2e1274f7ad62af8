// The kernel and main print the same calls, so the host's C library says what is right.
#include <hip/hip_runtime.h>

__host__ __device__ static void print(int i, long l, double d, const char *s) {
  printf("%d|%5d|%-5d|%05d|%+d|% d|%.3d|%8.3d|%u|%#x|%#X|%#o|%hhd|%hu|%.0d|%c|%%\n", i, i, i, i, i, i, i, i, i, i, i, i, i, i, i, 'a' + (i & 7));
  printf("%ld|%lu|%lx|%20lld|%zu|%*d|%-*d|%.*f\n", l, l, l, (long long)l, size_t(l), 6, i, -6, i, 2, d);
  printf("%f|%.0f|%#.0f|%010.3f|%+e|%.2E|%g|%G|%#g|%.10g|%-12g|%a\n", d, d, d, d, d, d, d, d, d, d, d, d);
  printf("%s|%12s|%-12s|%.3s|\n", s, s, s, s);
}

__host__ __device__ static void printAll() {
  print(0, 0, 0.0, "");
  print(42, 1L << 40, 2.5, "eight ch");
  print(-300, -1, -1234567.891, "a text that needs more than one packet of fifty-six bytes: é, and 100%");
  print(2147483647, -9223372036854775807L - 1, 0.00001234, "x");
  print(7, 7, __builtin_inf(), "inf");
  print(7, 7, 1e100, "large");
}

__global__ void formats() { printAll(); }

int main() { printAll(); }
