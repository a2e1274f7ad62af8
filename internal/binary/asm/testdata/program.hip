// A kernel that needs each kind of section, symbol and address that a compiler writes.
#define DEVICE __attribute__((device))
#define CALLED __attribute__((device, noinline))

DEVICE int counter = 5;
DEVICE int zeros[100];
static DEVICE volatile int local_zeros[7];
__attribute__((constant)) int table[4] = {10, 20, 30, 40};
__attribute__((device, visibility("default"))) int far_away = 1000; // reached through the global offset table
DEVICE int *pointer = &table[2];

CALLED int triangle(int n) {
  volatile int here = n;
  return n ? triangle(n - 1) + here : 0;
}
CALLED int letter(int n) { return "a;b//c\"d\\\xe9"[n]; }
DEVICE int (*functions[2])(int) = {triangle, letter};

template <class T> __attribute__((global)) void program(T *out, int n) {
  __attribute__((shared)) T staged[2];
  int i = __builtin_amdgcn_workitem_id_x();
  staged[i] = table[n & 3] + zeros[n] + local_zeros[n];
  __builtin_amdgcn_s_barrier();
  out[0] = staged[0] + counter + far_away + *pointer;
  out[1] = functions[n & 1](n);
  out[2] = functions[~n & 1](n);
  out[3] = (_Float16)out[2] * (_Float16)0.5;
}
template __attribute__((global)) void program<int>(int *, int);
