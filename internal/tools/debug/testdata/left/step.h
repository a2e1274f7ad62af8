__device__ inline void left(int* out) {
  atomicAdd(out + 700, 1);
}
