// These need no header and no device library.
#define KERNEL extern "C" __attribute__((global)) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define INDEX (__builtin_amdgcn_workgroup_id_x() * 64 + THREAD)

KERNEL saxpy(float a, const float *x, float *y, int n) {
  if (int(INDEX) < n) y[INDEX] += a * x[INDEX];  // the sum
}

KERNEL numbers(double *out, signed char a, unsigned short b, long c, double d, bool e, _Float16 f) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f;
}

struct Job {
  int *out;
  int value;
};

KERNEL follow(Job job) { job.out[THREAD] = job.value; }

KERNEL reverse(int *x) {
  extern __attribute__((shared)) int staged[];
  staged[THREAD] = x[THREAD];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  x[THREAD] = staged[63 - THREAD];
}

KERNEL count_forever(volatile unsigned long *n) {
  for (;;) *n = *n + 1;
}
