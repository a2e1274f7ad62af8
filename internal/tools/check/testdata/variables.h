// Overruns from one array into its neighbour, and correct code that uses two arrays by one instruction.
template <bool bug> __device__ int first_table[64];
template <bool bug> __device__ int second_table[64];

KERNEL shift_table(int by) {
  second_table<bug>[TID] = 2;
  first_table<bug>[TID + by] = 1;  //! out-of-bounds
}
CASE(past_a_device_array) { shift_table<bug><<<1, 64>>>(bug); }

KERNEL read_one_entry(int* out, int at) {
  *out = first_table<bug>[at];  //! out-of-bounds
}
CASE(one_entry_of_a_device_array) {
  Zeros<> out(1);
  read_one_entry<bug><<<1, 1>>>(out.p, bug ? 66 : 63);
}

KERNEL sum_table(int* out, int from) {
  int sum = 0;
#pragma nounroll
  for (int i = from; i < 64; i++) sum += second_table<bug>[(TID & 1) * i];  //! out-of-bounds
  out[TID] = sum;
}
CASE(before_a_device_array) {
  Zeros<> out(64);
  sum_table<bug><<<1, 64>>>(out.p, -bug);
}

KERNEL two_shared(int* out, int by) {
  __shared__ int a[64], b[64];
  a[TID] = 0, b[TID] = 1;
  __syncthreads();
  a[TID + by] = 2;  //! out-of-bounds
  __syncthreads();
  out[TID] = a[63 - TID] + b[63 - TID];
}
CASE(from_one_shared_array_into_the_next) {
  Zeros<> out(64);
  two_shared<bug><<<1, 64>>>(out.p, bug);
}

__device__ inline float sum_of(const float* p, int n) {
  float sum = 0;
#pragma nounroll
  for (int i = TID; i < n; i += 32) sum += p[i];  //! out-of-bounds
  return sum;
}
KERNEL through_a_pointer(float* out, int n) {
  __shared__ float weights[256], values[128];
  for (int i = TID; i < 256; i += 32) weights[i] = values[i % 128] = 1;
  __syncthreads();
  if (TID < 30) out[GID] = sum_of(weights, n) + values[TID];
}
CASE(shared_array_through_a_pointer) {
  Zeros<float> out(32 * 500);
  through_a_pointer<bug><<<500, 32>>>(out.p, 256 + bug);
}

KERNEL left_neighbour(int* out, int left) {
  __shared__ int large[256], tile[128];
  large[TID] = large[TID + 128] = tile[TID] = TID;
  __syncthreads();
  out[TID] = large[255 - TID];
  if (TID >= left) out[TID] += tile[TID - 1];  //! out-of-bounds
}
CASE(before_a_shared_array) {
  Zeros<> out(128);
  left_neighbour<bug><<<1, 128>>>(out.p, !bug);
}

KERNEL two_locals(int* out, int n, int m) {
  int a[100], b[100];
#pragma nounroll
  for (int i = 0; i < m; i++) b[i] = out[i % 64];
#pragma nounroll
  for (int i = 0; i < n; i++) a[i] = i;  //! out-of-bounds
  out[64 + TID] = a[m - 1 - TID] + b[TID + m / 4];
}
CASE(from_one_local_array_into_the_next) {
  Zeros<> out(128);
  two_locals<bug><<<1, 64>>>(out.p, 100 + bug, 100);
}

KERNEL choices(int* out, int rounds) {
  __shared__ int a[64], b[64];
  int near[80], far[80];
  int *from = a, *to = b, *mine = near, *other = far;
  a[TID] = b[TID] = TID;
#pragma nounroll
  for (int i = 0; i < 80; i++) near[i] = far[i] = i;
#pragma nounroll
  for (int i = 0; i < rounds; i++) {
    __syncthreads();
    to[TID] = from[63 - TID] + other[TID + i];
    mine[TID + i] = i;
    int* t = from;
    from = to, to = t, t = mine, mine = other, other = t;
    __syncthreads();
    out[TID] += (i & 1 ? b : a)[TID] + (TID & 1 ? b : a)[TID / 2] + (TID & 2 ? first_table<bug> : second_table<bug>)[TID];
  }
  int both = 2 * TID;
  out[TID] += both < 64 ? a[both] : b[both - 64];
  out[TID] += both < 64 ? first_table<bug>[both] : second_table<bug>[both - 64];
  out[TID] += both < 64 ? second_table<bug>[both] : first_table<bug>[both - 64];
  __syncthreads();
  if (both < 64)
    a[both] = out[TID];
  else
    b[both - 64] = rounds;
  __syncthreads();
  out[TID] += a[TID] + b[TID];
  if (both >= 64) out[TID] += second_table<bug>[both - 64];
  if (TID > 0) out[TID] += first_table<bug>[64 - TID] + second_table<bug>[TID - 1];
}
CASE(choices_between_arrays) {
  Zeros<> out(64);
  choices<bug><<<1, 64>>>(out.p, 5);
}
