// Input is device memory that the fixed twin gives values.
template <bool bug, class T = int> using Input = std::conditional_t<bug, Raw<T>, Zeros<T>>;

KERNEL positives(int* out, const int* in) {
  if (in[TID] > 0) atomicAdd(&out[TID], 1);  //! uninitialized
}
CASE(branch) {
  Zeros<> out(64);
  Input<bug> in(64);
  positives<bug><<<1, 64>>>(out.p, in.p);
}

KERNEL switched(int* out, const int* __restrict__ flag) {
  if (*flag) atomicAdd(&out[TID], 1);  //! uninitialized
}
CASE(uniform_branch) {
  Zeros<> out(64);
  Input<bug> flag(1);
  switched<bug><<<1, 64>>>(out.p, flag.p);
}

KERNEL look_up(int* out, const int* table, const int* index) {
  out[TID] = table[index[TID] & 15];  //! uninitialized
}
CASE(address) {
  Zeros<> out(64), table(16);
  Input<bug> index(64);
  look_up<bug><<<1, 64>>>(out.p, table.p, index.p);
}

KERNEL accumulate(float* y, const float* x) {
  y[GID] += 2 * x[GID];  //! uninitialized
}
CASE(result) {
  Zeros<float> x(512);
  Input<bug, float> y(512);
  accumulate<bug><<<2, 256>>>(y.p, x.p);
}

KERNEL total(int* sum) {
  atomicAdd(sum, TID);  //! uninitialized
}
CASE(atomic_sum_not_zeroed) {
  Input<bug> sum(1);
  total<bug><<<2, 128>>>(sum.p);
}

KERNEL move(int* out, const int* in) {
  out[TID] = in[TID];  //! uninitialized
}
CASE(copy_counts_elements_not_bytes) {
  Raw<> in(64), out(64);
  int host[64] = {};
  OK(hipMemcpy(in.p, host, bug ? 64 : sizeof host, hipMemcpyHostToDevice));
  move<bug><<<1, 64>>>(out.p, in.p);
}

__global__ void halve(double* p) { p[TID] /= 2; }
KERNEL next_stage(double* out, const double* in) {
  out[TID] = in[TID] + 1;  //! uninitialized
}
CASE(through_two_kernels) {
  Raw<double> out(64);
  double* between;
  OK(hipMalloc(&between, 64 * 8));
  OK(hipMemset(between, 0, (64 - bug) * 8));
  halve<<<1, 64>>>(between);
  next_stage<bug><<<1, 64>>>(out.p, between);
  OK(hipFree(between));
}

KERNEL shared_sum(int* out, int n) {
  __shared__ int part[128];
  if (!bug || TID < n) part[TID] = TID < n ? TID : 0;
  __syncthreads();
  if (TID < 64) out[TID] = part[TID] + part[TID + 64];  //! uninitialized
}
CASE(lds_tail) {
  Raw<> out(64);
  shared_sum<bug><<<1, 128>>>(out.p, 100);
}

KERNEL shared_bins(int* out) {
  __shared__ int counts[64];
  if (!bug) counts[TID] = 0;
  __syncthreads();
  atomicAdd(&counts[TID / 2], 1);
  __syncthreads();
  out[TID] = counts[TID];  //! uninitialized
}
CASE(lds_bins_not_zeroed) {
  Raw<> out(64);
  shared_bins<bug><<<1, 64>>>(out.p);
}

KERNEL local_array(int* out, const int* in, int n) {
  volatile int local[16];
  for (int i = 0; i < n; i++) local[i] = i;
  out[TID] = local[in[TID] + 12] * 3;  //! uninitialized
}
CASE(scratch_tail) {
  Zeros<> out(64), in(64);
  local_array<bug><<<1, 64>>>(out.p, in.p, bug ? 8 : 16);
}

KERNEL unset_register(int* out) {
  int x = 1;
  if (bug) asm volatile("v_mov_b32 %0, v40" : "=v"(x) : : "v40");
  out[TID] = x + TID;  //! uninitialized
}
CASE(vector_register) {
  Raw<> out(64);
  unset_register<bug><<<1, 64>>>(out.p);
}

KERNEL in_place(int* p) {
  p[TID] *= 3;  //! uninitialized
}
CASE(managed_half_filled) {
  int* p;
  OK(hipMallocManaged(&p, 256));
  for (int i = 0; i < (bug ? 32 : 64); i++) p[i] = 0;
  in_place<bug><<<1, 64>>>(p);
  OK(hipFree(p));
}

// A product of 16x4 and 4x16, whose left factor has values only in its first eight rows.
KERNEL edge_tile(float* out, const float* left, int rows) {
  using Four = float __attribute__((ext_vector_type(4)));
#if defined(__gfx90a__) || defined(__gfx942__)
  Four sums = __builtin_amdgcn_mfma_f32_16x16x4f32(left[TID % 16 * 4 + TID / 16], TID, Four(0), 0, 0, 0);
#else
  Four sums = left[TID / 16 * 16] * TID;
#endif
  if (TID / 16 * 4 < rows) out[TID] = sums.x + sums.y + sums.z + sums.w;  //! uninitialized
}
CASE(matrix_rows_past_the_edge) {
  Raw<float> left(64), out(64);
  OK(hipMemset(left.p, 0, 8 * 4 * sizeof(float)));
  edge_tile<bug><<<1, 64>>>(out.p, left.p, bug ? 12 : 8);
}
