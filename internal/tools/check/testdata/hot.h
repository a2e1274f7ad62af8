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
