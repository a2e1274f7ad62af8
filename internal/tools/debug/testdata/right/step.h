__device__ inline void right(int* out) {
  atomicAdd(out + 701, 2);
}
