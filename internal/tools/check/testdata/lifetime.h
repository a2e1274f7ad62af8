KERNEL write_freed(int* p) {
  p[TID] = 1;  //! use-after-free
}
CASE(write_after_free) {
  int* p;
  OK(hipMalloc(&p, 256));
  if (bug) OK(hipFree(p));
  write_freed<bug><<<1, 64>>>(p);
  OK(hipDeviceSynchronize());
  if (!bug) OK(hipFree(p));
}

KERNEL read_stale(int* out, const int* in) {
  out[TID] = in[TID];  //! use-after-free
}
CASE(stale_after_growing) {
  int* old;
  OK(hipMalloc(&old, 256));
  OK(hipFree(old));
  Zeros<> in(64), out(64);
  read_stale<bug><<<1, 64>>>(out.p, bug ? old : in.p);
}

KERNEL count_freed(int* p) {
  atomicAdd(p, TID);  //! use-after-free
}
CASE(atomic_on_freed_pinned_memory) {
  int* p;
  OK(hipHostMalloc(&p, 4));
  *p = 0;
  if (bug) OK(hipHostFree(p));
  count_freed<bug><<<1, 64>>>(p);
  OK(hipDeviceSynchronize());
  if (!bug) OK(hipHostFree(p));
}

KERNEL follow(int** table) {
  table[0][TID] = 2;  //! use-after-free
}
CASE(dangling_in_a_table) {
  Raw<int*> table(1);
  int* p;
  OK(hipMalloc(&p, 4 << 20));
  OK(hipMemcpy(table.p, &p, sizeof p, hipMemcpyHostToDevice));
  if (bug) OK(hipFree(p));
  follow<bug><<<1, 64>>>(table.p);
  OK(hipDeviceSynchronize());
  if (!bug) OK(hipFree(p));
}

__global__ void fill(int* p, int value) { p[GID] = value; }

CASE(copy_after_free) {
  int *p, host[64];
  OK(hipMalloc(&p, sizeof host));
  fill<<<1, 64>>>(p, 1);
  if (bug) OK(hipFree(p));
  OK(hipMemcpy(host, p, sizeof host, hipMemcpyDeviceToHost));  //! use-after-free
  if (!bug) OK(hipFree(p));
}

CASE(double_free) {
  int* p;
  OK(hipMalloc(&p, 256));
  fill<<<1, 64>>>(p, 1);
  if (bug) OK(hipFree(p));
  (void)hipFree(p);  //! use-after-free
  (void)hipGetLastError();
}

CASE(never_freed) {
  int* p;
  OK(hipMalloc(&p, 256));  //! leak
  fill<<<1, 64>>>(p, 1);
  if (!bug) OK(hipFree(p));
}

CASE(freed_once_after_a_loop) {
  int* p;
  for (int i = 0; i < 5; i++) {
    OK(hipMalloc(&p, 256));  //! leak
    fill<<<1, 64>>>(p, 1);
    if (!bug || i == 4) OK(hipFree(p));
  }
}

CASE(pinned_leak) {
  int* p;
  OK(hipHostMalloc(&p, 256));  //! leak
  fill<<<1, 64>>>(p, 1);
  if (!bug) OK(hipHostFree(p));
}

CASE(managed_leak) {
  int* p;
  OK(hipMallocManaged(&p, 256));  //! leak
  fill<<<1, 64>>>(p, 1);
  if (!bug) OK(hipFree(p));
}

CASE(pitched_leak) {
  void* p;
  size_t pitch;
  OK(hipMallocPitch(&p, &pitch, 256, 3));  //! leak
  fill<<<1, 64>>>((int*)p, 1);
  if (!bug) OK(hipFree(p));
}
