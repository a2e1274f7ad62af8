// malloc and free in kernels.
KERNEL heap_overrun(int n) {
  volatile int* p = (int*)malloc(4 * n);
  p[n - !bug] = 1;  //! out-of-bounds
  free((int*)p);
}
CASE(past_a_block_of_the_heap) { heap_overrun<bug><<<1, 32>>>(4); }

KERNEL heap_underrun(int* out, int n) {
  volatile int* p = (int*)malloc(4 * n);
  p[0] = 1;
  out[TID] = p[bug ? -1 : 0];  //! out-of-bounds
  free((int*)p);
}
CASE(before_a_large_block) {
  Raw<> out(2);
  heap_underrun<bug><<<1, 2>>>(out.p, 300);
}

__global__ void heap_allocate(int** blocks) { *(blocks[TID] = (int*)malloc(64)) = 1; }
__global__ void heap_free(int** blocks) { free(blocks[TID]); }
KERNEL heap_use(int** blocks) {
  *blocks[TID] += 1;  //! use-after-free
}
CASE(block_used_after_free) {
  Raw<int*> blocks(32), others(32);
  heap_allocate<<<1, 32>>>(blocks.p);
  if (bug) heap_free<<<1, 32>>>(blocks.p);
  heap_allocate<<<1, 32>>>(others.p);
  heap_use<bug><<<1, 32>>>(blocks.p);
  if (!bug) heap_free<<<1, 32>>>(blocks.p);
  heap_free<<<1, 32>>>(others.p);
}

KERNEL heap_free_again(int** blocks) {
  free(blocks[bug ? TID / 2 * 2 : TID]);  //! use-after-free
}
CASE(block_freed_twice) {
  Raw<int*> blocks(2);
  heap_allocate<<<1, 2>>>(blocks.p);
  heap_free_again<bug><<<1, 2>>>(blocks.p);
  if (bug) heap_free<<<1, 1>>>(blocks.p + 1);
}

KERNEL heap_leak(int** blocks) {
  blocks[TID] = (int*)malloc(100);  //! leak
}
CASE(block_never_freed) {
  Raw<int*> blocks(32);
  heap_leak<bug><<<1, 32>>>(blocks.p);
  if (!bug) heap_free<<<1, 32>>>(blocks.p);
}

KERNEL heap_unset(int* out) {
  volatile int* p = (int*)malloc(8);
  p[0] = 1;
  out[TID] = p[bug] + 1;  //! uninitialized
  free((int*)p);
}
CASE(block_never_written) {
  Raw<> out(32);
  heap_unset<bug><<<1, 32>>>(out.p);
}

__global__ void heap_churn(int* out) {
  for (int i = 0; i < 12; i++) {
    volatile int* p = (int*)malloc(3000);
    p[749] = i;
    out[GID] = p[749];
    free((int*)p);
  }
}
CASE(blocks_are_used_again) {
  Raw<> out(512);
  heap_churn<<<4, 128>>>(out.p);
}
