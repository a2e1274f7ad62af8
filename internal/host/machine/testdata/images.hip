// Textures and surfaces, a case each.
#include <hip/hip_runtime.h>

#include <cmath>

#include "cases.h"

__global__ void sample(hipTextureObject_t texture, float *out, int width, float shift) {
  out[threadIdx.y * width + threadIdx.x] = tex2D<float>(texture, threadIdx.x + shift, threadIdx.y + shift);
}

// Texel (x, y) is at (x + 0.5, y + 0.5), so a point a quarter further on blends it with its neighbours.
CASE(texture) {
  const int width = 21, height = 9;
  float texels[height][width], *out;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) texels[y][x] = 4 * x + 400 * y;
  hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  hipResourceDesc resource = {hipResourceTypeArray};
  OK(hipMallocArray(&resource.res.array.array, &format, width, height));
  OK(hipMemcpy2DToArray(resource.res.array.array, 0, 0, texels, sizeof texels[0], sizeof texels[0], height, hipMemcpyHostToDevice));
  OK(hipHostMalloc(&out, sizeof texels));
  for (bool linear : {false, true}) {
    hipTextureDesc how = {{hipAddressModeClamp, hipAddressModeClamp}, linear ? hipFilterModeLinear : hipFilterModePoint};
    hipTextureObject_t texture;
    OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
    sample<<<1, dim3(width, height)>>>(texture, out, width, 0.75f);
    OK(hipDeviceSynchronize());
    for (int y = 0; y < height; y++)
      for (int x = 0; x < width; x++)
        EXPECT(out[y * width + x] == texels[y][x] + (linear && x < width - 1) + 100 * (linear && y < height - 1));
  }
}

template <class T> static T *pinned(int count) {
  T *p;
  OK(hipHostMalloc(&p, count * sizeof(T)));
  return p;
}

// The array has no third dimension if depth is zero.
template <class T> static hipResourceDesc arrayOf(const T *texels, int width, int height, int depth, unsigned flags) {
  hipChannelFormatDesc format = hipCreateChannelDesc<T>();
  hipResourceDesc resource = {hipResourceTypeArray};
  OK(hipMalloc3DArray(&resource.res.array.array, &format, make_hipExtent(width, height, depth), flags));
  hipMemcpy3DParms copy = {};
  copy.srcPtr = make_hipPitchedPtr((void *)texels, width * sizeof(T), width, height);
  copy.dstArray = resource.res.array.array;
  copy.extent = make_hipExtent(width, height, depth ? depth : 1);
  copy.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&copy));
  return resource;
}

static hipTextureObject_t textureOf(hipResourceDesc resource, hipTextureDesc how) {
  hipTextureObject_t texture;
  how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = hipAddressModeClamp;
  OK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
  return texture;
}

constexpr int X = 7, Y = 5, Z = 3;
#define EACH_TEXEL for (int z = 0; z < Z; z++) for (int y = 0; y < Y; y++) for (int x = 0; x < X; x++)

__global__ void sampleVolume(hipTextureObject_t texture, float (*out)[Y][X], bool layered) {
  int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
  out[z][y][x] = layered ? tex2DLayered<float>(texture, x + 0.75f, y + 0.5f, z) : tex3D<float>(texture, x + 0.75f, y + 0.5f, z + 1.0f);
}

// A volume blends between its planes, and a stack of layers does not.
CASE(volume) {
  float texels[Z][Y][X];
  auto out = (float(*)[Y][X])pinned<float>(X * Y * Z);
  EACH_TEXEL texels[z][y][x] = 4 * x + 100 * y + 2000 * z;
  for (bool layered : {false, true}) {
    hipTextureDesc how = {{}, hipFilterModeLinear};
    sampleVolume<<<1, dim3(X, Y, Z)>>>(textureOf(arrayOf(**texels, X, Y, Z, layered ? hipArrayLayered : 0), how), out, layered);
    OK(hipDeviceSynchronize());
    EACH_TEXEL EXPECT(out[z][y][x] == texels[z][y][x] + (x < X - 1) + 1000 * (!layered && z < Z - 1));
  }
}

#ifndef RUNTIME_6  // its surface calls are not those of these headers
__global__ void flip(hipSurfaceObject_t from, hipSurfaceObject_t to) {
  float value;
  surf2Dread(&value, from, threadIdx.x * sizeof value, threadIdx.y);
  surf2Dwrite(value + 1, to, (X - 1 - threadIdx.x) * sizeof value, threadIdx.y);
}

CASE(surface) {
  float texels[Y][X], out[Y][X];
  EACH_TEXEL texels[y][x] = x + 100 * y;
  hipResourceDesc arrays[2];
  hipSurfaceObject_t surfaces[2];
  for (int i : {0, 1}) {
    arrays[i] = arrayOf(*texels, X, Y, 0, 0);
    OK(hipCreateSurfaceObject(&surfaces[i], &arrays[i]));
  }
  flip<<<1, dim3(X, Y)>>>(surfaces[0], surfaces[1]);
  OK(hipMemcpy2DFromArray(out, sizeof out[0], arrays[1].res.array.array, 0, 0, sizeof out[0], Y, hipMemcpyDeviceToHost));
  EACH_TEXEL EXPECT(out[y][x] == texels[y][X - 1 - x] + 1);
}
#endif

__global__ void gatherFour(hipTextureObject_t texture, float4 *out) { *out = tex2Dgather<float4>(texture, 3.25f, 2.0f, 0); }

// The four texels go anticlockwise from the one with the lower x and the higher y.
CASE(gather) {
  float4 texels[Y][X], *out = pinned<float4>(1);
  EACH_TEXEL texels[y][x] = make_float4(x + 10 * y, x + 10 * y, x + 10 * y, x + 10 * y);
  gatherFour<<<1, 1>>>(textureOf(arrayOf(*texels, X, Y, 0, 0), {}), out);
  OK(hipDeviceSynchronize());
  EXPECT(out->x == 22 && out->y == 23 && out->z == 13 && out->w == 12);
}

__global__ void readColours(hipTextureObject_t texture, float4 *out) { out[threadIdx.x] = tex2D<float4>(texture, threadIdx.x + 0.5f, 0.5f); }

// The intensities are those of IEC 61966-2-1. Alpha is linear.
CASE(srgb) {
  uchar4 texels[] = {{0, 10, 128, 51}, {188, 255, 11, 255}};
  const float want[][4] = {{0, 0.0030353f, 0.2158605f, 0.2f}, {0.5028865f, 1, 0.0033465f, 1}};
  float4 *out = pinned<float4>(2);
  hipTextureObject_t texture = textureOf(arrayOf(texels, 2, 1, 0, 0), {});
  // HIP 5.2 and 6.3 refuse to make this texture sRGB, so the format goes in its descriptor by hand.
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  unsigned &format = ((unsigned *)texture)[1], generation = strtoul(device.gcnArchName + 3, nullptr, 16) >> 8;
  format = generation == 9 ? format & ~(15 << 26) | 9 << 26 : format & ~(511 << 20) | (generation == 0x10 ? 130 : 66) << 20;
  readColours<<<1, 2>>>(texture, out);
  OK(hipDeviceSynchronize());
  for (int i = 0; i < 8; i++) EXPECT(std::abs(((float *)out)[i] - want[i / 4][i % 4]) < 1e-6f);
}
