// Kernels for what only gfx1250 has: clusters, named barriers, barriers in LDS, and tensors.
#define KERNEL extern "C" __attribute__((global))
#define SHARED __attribute__((shared))
#define GPU(name, ...) __builtin_amdgcn_##name(__VA_ARGS__)
#define THREAD GPU(workitem_id_x)
#define WAVE GPU(readfirstlane, THREAD / 32)
#define IN_LDS(pointer) ((unsigned)(unsigned long)(__attribute__((address_space(3))) void *)(pointer))
#define SYNC(scope, meet) GPU(fence, __ATOMIC_RELEASE, scope), meet, GPU(fence, __ATOMIC_ACQUIRE, scope)
typedef int int4 __attribute__((ext_vector_type(4)));
typedef int int8 __attribute__((ext_vector_type(8)));

// Each group writes what it is told to its own row of a grid of groups that is so wide and high.
KERNEL void ids(unsigned *rows, unsigned width, unsigned height) {
  unsigned x = GPU(workgroup_id_x), y = GPU(workgroup_id_y), z = GPU(workgroup_id_z);
  unsigned told[] = {GPU(cluster_id_x), GPU(cluster_id_y), GPU(cluster_id_z),
                     GPU(cluster_workgroup_id_x), GPU(cluster_workgroup_id_y), GPU(cluster_workgroup_id_z),
                     GPU(cluster_workgroup_max_id_x), GPU(cluster_workgroup_max_id_y), GPU(cluster_workgroup_max_id_z),
                     GPU(cluster_workgroup_flat_id), GPU(cluster_workgroup_max_flat_id), GPU(s_get_barrier_state, -3) & 1};
  for (int i = 0; i < 12; i++) rows[12 * (x + width * (y + height * z)) + i] = told[i];
}

KERNEL __attribute__((cluster_dims(2, 1, 1))) void pairs(unsigned *out) { out[GPU(workgroup_id_x)] = GPU(cluster_id_x); }

// In each round, a thread takes the value of its like in the cluster's next group, and adds one. Groups from `stay` on end at once.
KERNEL void rotate(unsigned *values, unsigned rounds, unsigned stay) {
  unsigned me = GPU(cluster_workgroup_id_x), *all = values + 64 * (GPU(workgroup_id_x) - me) + THREAD;
  for (unsigned i = 0; i < rounds && me < stay; i++) {
    unsigned next = all[64 * ((me + 1) % stay)];
    SYNC("agent", GPU(s_cluster_barrier));
    all[64 * me] = next + 1;
    SYNC("agent", GPU(s_cluster_barrier));
  }
}

SHARED __amdgpu_named_workgroup_barrier_t even, odd;

// Waves 0 and 2 have one barrier, and 1 and 3 another, which they pass twice as often. Each takes its partner's value and adds one.
KERNEL void partners(unsigned *values, unsigned rounds) {
  SHARED unsigned held[128];
  auto mine = WAVE % 2 ? &odd : &even;
  if (WAVE == 0) GPU(s_barrier_init, &even, 2), GPU(s_barrier_init, &odd, 2);
  GPU(s_barrier_join, mine);
  GPU(s_barrier);
  unsigned v = values[128 * GPU(workgroup_id_x) + THREAD];
  for (unsigned i = 0; i < rounds << WAVE % 2; i++) {
    held[THREAD] = v;
    SYNC("workgroup", (GPU(s_barrier_signal_var, mine, 0), GPU(s_barrier_wait, 1)));
    v = held[THREAD ^ 64] + 1;
    SYNC("workgroup", (GPU(s_barrier_signal_var, mine, 0), GPU(s_barrier_wait, 1)));
  }
  values[128 * GPU(workgroup_id_x) + THREAD] = v;
}

// One wave does each step of a script: an action, and a value for M0. It notes the result, or SCC, which is set before each.
KERNEL void script(const unsigned *steps, unsigned *results, unsigned count) {
  if (count == ~0u) GPU(s_barrier_join, &even);  // so that there are four barriers
  for (unsigned i = 0; i < count && WAVE == 0; i++) {
    unsigned action = GPU(readfirstlane, steps[2 * i]), m0 = GPU(readfirstlane, steps[2 * i + 1]), result = 0;
#define STEP(n, text) \
  if (action == n) asm volatile("s_mov_b32 m0, %1\n s_cmp_eq_u32 0, 0\n" text : "=s"(result) : "s"(m0) : "scc");
#define SCC "\n s_cselect_b32 %0, 1, 0"
    STEP(0, "s_barrier_init m0" SCC) STEP(1, "s_barrier_join m0" SCC) STEP(2, "s_barrier_leave" SCC)
    STEP(3, "s_barrier_signal_isfirst m0" SCC) STEP(4, "s_barrier_wait 1" SCC) STEP(5, "s_get_barrier_state %0, m0\n s_wait_kmcnt 0")
    results[i] = result;
  }
  GPU(s_barrier);
}

// The last wave moves a tensor between memory and LDS, so many times. All of LDS comes from an image, and goes back to it.
KERNEL void move(const int *words, char *memory, unsigned *image, unsigned stores, unsigned times) {
  SHARED unsigned lds[2048];
  for (int i = THREAD; i < 2048; i += 64) lds[i] = image[i];
  SYNC("workgroup", GPU(s_barrier));
  int4 first = *(int4 *)words, third = *(int4 *)(words + 12), fourth = *(int4 *)(words + 16);
  int8 second = __builtin_shufflevector(*(int4 *)(words + 4), *(int4 *)(words + 8), 0, 1, 2, 3, 4, 5, 6, 7);
  unsigned long base = (unsigned long)memory + first.z;
  first.y += IN_LDS(lds), first.z = base, first.w |= base >> 32;
  for (unsigned i = 0; i < times && THREAD == 37; i++) {
    stores ? GPU(tensor_store_from_lds, first, second, third, fourth, 0) : GPU(tensor_load_to_lds, first, second, third, fourth, 0);
    GPU(s_wait_tensorcnt, 0);
  }
  SYNC("workgroup", GPU(s_barrier));
  for (int i = THREAD; i < 2048; i += 64) image[i] = lds[i];
}

// The first wave loads two rows of 1,024 words, and waits until so many are left. Then all copy the first to `out`, backwards.
template <int Left> __attribute__((device)) void reverse(unsigned *in, unsigned *out) {
  SHARED unsigned lds[2048];
  for (int row = 0; row < 2 && WAVE == 0; row++) {
    unsigned long base = (unsigned long)(in + 1024 * row);
    GPU(tensor_load_to_lds_d2, (int4){1, (int)IN_LDS(lds + 1024 * row), (int)base, (int)(base >> 32 | 2u << 30)}, (int8){2 << 16, 1024 << 16, 0, 1024 << 16}, 0);
  }
  GPU(s_wait_tensorcnt, Left);
  SYNC("workgroup", GPU(s_barrier));
  for (int i = THREAD; i < 1024; i += 64) out[i] = lds[1023 - i];
}

KERNEL void reverse_in_time(unsigned *in, unsigned *out) { reverse<1>(in, out); }
KERNEL void reverse_too_soon(unsigned *in, unsigned *out) { reverse<2>(in, out); }
