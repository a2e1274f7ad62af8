// Stands for an installed library, which softwave knows by its folder.
namespace library {
__device__ inline float fetch(const float* p, int i) { return p[i]; }

__global__ void clear(float* p) { p[threadIdx.x] = 0; }

inline void clear_all(float* p) { clear<<<1, 256>>>(p); }
}
