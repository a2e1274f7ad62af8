// The compiler makes an atomic of 8 or 16 bits into one of the aligned word. With an older one, programs do that themselves.
#if __clang_major__ > 15
#define ADD(p) __hip_atomic_fetch_add(p, 3, __ATOMIC_RELAXED, AGENT)
#define OR(p) __hip_atomic_fetch_or(p, 4, __ATOMIC_RELAXED, AGENT)
#else
#define WORD(p) ((unsigned*)((char*)(p) - size_t(p) % 4))
#define SHIFT(p) (size_t(p) % 4 * 8)
#define ADD(p) for (unsigned old = *WORD(p), seen; (seen = atomicCAS(WORD(p), old, old & ~(0xffff << SHIFT(p)) | ((old >> SHIFT(p)) + 3 & 0xffff) << SHIFT(p))) != old;) old = seen
#define OR(p) atomicOr(WORD(p), 4 << SHIFT(p))
#endif

KERNEL add_halves(unsigned short* p) {
  ADD(p + TID);  //! out-of-bounds
}
CASE(half_atomic_in_the_last_word) {
  Zeros<unsigned short> counts(7);
  add_halves<bug><<<2, bug ? 8 : 7>>>(counts.p);
  unsigned short last;
  OK(hipMemcpy(&last, counts.p + 6, 2, hipMemcpyDeviceToHost));
  OK(!bug && last != 6);
}

KERNEL or_bytes(unsigned char* p) {
  OR(p + TID);  //! out-of-bounds
}
CASE(byte_atomic_in_the_last_word) {
  Zeros<unsigned char> flags(5);
  or_bytes<bug><<<2, bug ? 6 : 5>>>(flags.p);
}

KERNEL add_words(int* p) {
  atomicAdd(p + TID, 1);  //! out-of-bounds
}
CASE(word_atomic_across_the_end) {
  Zeros<unsigned short> counts(7);
  add_words<bug><<<1, bug ? 4 : 3>>>((int*)counts.p);
}

KERNEL add_shared_halves(int* out) {
  extern __shared__ unsigned short counts[];
  if (TID < 7) counts[TID] = 0;
  __syncthreads();
  ADD(counts + TID);  //! out-of-bounds
  __syncthreads();
  if (TID < 7 && counts[TID] != 3) out[-1] = 1;
}
CASE(half_atomic_in_the_last_word_of_lds) {
  Zeros<> out(1);
  add_shared_halves<bug><<<1, bug ? 8 : 7, 14>>>(out.p);
}

KERNEL add_beside_nothing(unsigned short* p, int at) {
  ADD(p + at);  //! uninitialized
}
CASE(half_atomic_beside_an_unset_half) {
  Raw<unsigned short> counts(2);
  OK(hipMemset(counts.p, 0, 2));
  add_beside_nothing<bug><<<1, 1>>>(counts.p, bug);
}

KERNEL add_beside_a_store(unsigned short* p, int at) {
  if (blockIdx.x == 0) p[at] = 1; else ADD(p + blockIdx.x - 1);  //! race
}
CASE(half_atomic_beside_a_plain_store) {
  Zeros<unsigned short> counts(2);
  add_beside_a_store<bug><<<2, 1>>>(counts.p, !bug);
}
