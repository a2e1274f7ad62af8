// Bugs that come only after their code has run often enough to become part of a region.
constexpr int GROUPS = 3000, MANY = GROUPS * 256;

KERNEL hot_copy(int* out, const int* in) {
  out[GID] = in[GID] + 1;  //! uninitialized
}
CASE(last_group_reads_no_value) {
  Raw<> out(MANY), in(MANY);
  OK(hipMemset(in.p, 0, 4 * (MANY - 64 * bug)));
  hot_copy<bug><<<GROUPS, 256>>>(out.p, in.p);
}

KERNEL hot_index(const int* in) {
  if (in[GID] > 0) __builtin_amdgcn_s_sleep(1);  //! uninitialized
}
CASE(last_group_branches_on_no_value) {
  Raw<> in(MANY);
  OK(hipMemset(in.p, 0, 4 * (MANY - bug)));
  hot_index<bug><<<GROUPS, 256>>>(in.p);
}

KERNEL hot_shift(int* out, const int* in, int by) {
  out[GID] = in[GID + by];  //! out-of-bounds
}
CASE(last_lane_reads_too_far) {
  Zeros<> out(MANY), in(MANY);
  hot_shift<bug><<<GROUPS, 256>>>(out.p, in.p, bug);
}

KERNEL late_writer(int* out, int* in, int* target) {
  out[GID] = in[GID];  //! race
  if (GID == MANY - 1) *target = 1;
}
CASE(write_after_many_reads) {
  Zeros<> out(MANY), in(MANY), other(1);
  late_writer<bug><<<GROUPS, 256>>>(out.p, in.p, bug ? in.p + MANY / 2 : other.p);
}

KERNEL crowded_writer(int* out, int* in, int* target) {
  int sum = 0;
  for (int i = 0; i < 8; i++) sum += in[(TID * 37 + i * 101 + blockIdx.x) % 1024];  //! race
  out[GID] = sum;
  if (GID == MANY - 1) *target = 1;
}
CASE(write_to_what_all_have_read) {
  Zeros<> out(MANY), in(1024), other(1);
  crowded_writer<bug><<<GROUPS, 256>>>(out.p, in.p, bug ? in.p + 5 : other.p);
}

KERNEL hot_tiles(int* out, int skipped) {
  __shared__ int tile[256];
  int sum = 0;
#pragma unroll 1
  for (int t = 0; t < 2500; t++) {
    tile[TID] = sum + t;
    __syncthreads();
    sum += tile[255 - TID];  //! race
    if (t != skipped) __syncthreads();
  }
  out[TID] = sum;
}
CASE(one_late_barrier_skipped) {
  Zeros<> out(256);
  hot_tiles<bug><<<1, 256>>>(out.p, bug ? 2400 : -1);
}

KERNEL hot_bins(int* out, int skipped) {
  __shared__ int bins[256];
  bins[TID] = 0;
  __syncthreads();
  for (int k = 0; k < 4; k++) atomicAdd(&bins[(TID * 37 + k * 101) % 256], 1);
  if (blockIdx.x != skipped) __syncthreads();
  if (TID == 255) out[blockIdx.x] = bins[0];  //! race
}
CASE(one_group_reads_bins_too_soon) {
  Zeros<> out(GROUPS);
  hot_bins<bug><<<GROUPS, 256>>>(out.p, bug ? GROUPS - 1 : -1);
}

KERNEL hot_counts(int* out, int skipped) {
  volatile int counts[8];
#pragma unroll 1
  for (int k = 0; k < 8; k++)
    if (k != 5 || GID != skipped) counts[(k + TID) % 8] = k;
  if (counts[(5 + TID) % 8] == 77) out[GID] = 1;  //! uninitialized
}
CASE(one_thread_leaves_out_a_count) {
  Zeros<> out(MANY / 4);
  hot_counts<bug><<<GROUPS / 4, 256>>>(out.p, bug ? MANY / 4 - 1 : -1);
}
