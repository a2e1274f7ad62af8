KERNEL no_guard(int* y, int n) {
  if (bug || GID < n) y[GID] = 1;  //! out-of-bounds
}
CASE(no_guard) {
  Zeros<> y(1000);
  no_guard<bug><<<4, 256>>>(y.p, 1000);
}

KERNEL neighbour(int* out, const int* in, int n) {
  if (GID < n - !bug) out[GID] = in[GID + 1];  //! out-of-bounds
}
CASE(past_a_whole_page) {
  Zeros<> in(1024), out(1024);
  neighbour<bug><<<4, 256>>>(out.p, in.p, 1024);
}

KERNEL previous(int* out, const int* in) {
  if (bug || GID > 0) out[GID] = in[GID - 1];  //! out-of-bounds
}
CASE(before_the_start) {
  Zeros<> out(256), in(256);
  previous<bug><<<1, 256>>>(out.p, in.p);
}

KERNEL terminate(char* text, int n) {
  text[n - !bug] = 0;  //! out-of-bounds
}
CASE(one_byte) {
  Zeros<char> text(13);
  terminate<bug><<<1, 1>>>(text.p, 13);
}

KERNEL by_fours(float4* out, const float4* in, int n) {
  if (TID < (n + 3 * bug) / 4) out[TID] = in[TID];  //! out-of-bounds
}
CASE(wide_load) {
  Zeros<float> out(64), in(62);
  by_fours<bug><<<1, 64>>>((float4*)out.p, (float4*)in.p, 62);
}

KERNEL last_element(int* out, const int* __restrict__ in, int n) {
  out[TID] = in[n - !bug];  //! out-of-bounds
}
CASE(scalar_load) {
  Zeros<> out(64), in(10);
  last_element<bug><<<1, 64>>>(out.p, in.p, 10);
}

KERNEL bins(int* counts) {
  atomicAdd(&counts[TID % (16 + bug)], 1);  //! out-of-bounds
}
CASE(atomic_bin) {
  Zeros<> counts(16);
  bins<bug><<<1, 128>>>(counts.p);
}

KERNEL rows(int* m, int width, int height) {
  if (TID < width) m[blockIdx.x * (bug ? height : width) + TID] = 1;  //! out-of-bounds
}
CASE(wrong_pitch) {
  Zeros<> m(20 * 30);
  rows<bug><<<30, 32>>>(m.p, 20, 30);
}

KERNEL through(int* p) {
  *p = 1;  //! out-of-bounds
}
CASE(null_pointer) {
  Zeros<> p(1);
  through<bug><<<1, 1>>>(bug ? nullptr : p.p);
}

KERNEL pinned(int* p, int n) {
  if (TID < n + bug) p[TID] = 1;  //! out-of-bounds
}
CASE(pinned_overrun) {
  int* p;
  OK(hipHostMalloc(&p, 40));
  pinned<bug><<<1, 64>>>(p, 10);
  OK(hipHostFree(p));
}

KERNEL halo(int* out, int distance) {
  __shared__ int tile[100];
  if (TID < 100 - (bug ? 0 : distance)) tile[TID + distance] = TID;  //! out-of-bounds
  __syncthreads();
  out[TID] = tile[50 + TID % 8];
}
CASE(lds_write) {
  Zeros<> out(128);
  halo<bug><<<1, 128>>>(out.p, 1);
}

KERNEL reversed(int* out, int n) {
  extern __shared__ int dynamic[];
  dynamic[TID] = TID;
  __syncthreads();
  out[TID] = dynamic[n - TID - !bug];  //! out-of-bounds
}
CASE(lds_read) {
  Zeros<> out(96);
  reversed<bug><<<1, 96, 96 * 4>>>(out.p, 96);
}

KERNEL stack(int* out, const int* in, int far) {
  volatile int local[32];
  for (int i = 0; i < 32; i++) local[i] = in[i];
  out[TID] = local[in[TID] + far];  //! out-of-bounds
}
CASE(scratch) {
  Zeros<> out(64), in(64);
  stack<bug><<<1, 64>>>(out.p, in.p, bug ? 100 : 10);
}
