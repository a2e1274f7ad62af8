// More kernels, of the kinds that real programs have, in the same form as those of kernels.inc.
// None reads what it writes to global memory, so device_host.h can say what each must give.

// Loops whose lanes leave at different times.

KERNEL collatz(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  unsigned x = in[GLOBAL_ID] % 20000 + 1, count = 0;
  for (; x != 1; count++) x = x & 1 ? 3 * x + 1 : x / 2;
  out[GLOBAL_ID] = count;
}

KERNEL raymarch(GLOBAL float* out, GLOBAL const float* in, int n) {
  int i = GLOBAL_ID;
  float dx = (i % n) * (1.0f / n) - 0.5f, dy = (i / n) * (1.0f / n) - 0.5f, t = 0;
  for (int k = 0; k < 64 && t < 12; k++) {
    float x = t * dx, y = t * dy, z = t * 0.7f - 3;
    float distance = fmin(sqrt(x * x + y * y + z * z) - 1, y + 1.2f);
    if (distance < 0.002f) break;
    t += distance;
  }
  out[i] = t;
}

// in holds n words, of which each row takes from 4 to 35.
KERNEL sparse_rows(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  int row = GLOBAL_ID;
  unsigned sum = 0, end = row * 16 + 4 + in[row] % 32;
  for (unsigned at = row * 16; at < end; at++) sum += (in[at] >> 20) * in[in[at] % 4096];
  out[row] = sum;
}

KERNEL search(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  unsigned key = in[GLOBAL_ID] % (16 * n), low = 0, high = n;
  while (low < high) {
    unsigned middle = (low + high) / 2;
    if (16 * middle + in[middle] % 16 < key) low = middle + 1;
    else high = middle;
  }
  out[GLOBAL_ID] = low;
}

// Bytes and halves.

KERNEL blur_bytes(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int n) {
  int i = GLOBAL_ID, r = i / n, c = i % n;
  if (r == 0 || r == n - 1 || c == 0 || c == n - 1) return;
  int sum = 0;
  for (int y = -1; y <= 1; y++)
    for (int x = -1; x <= 1; x++) sum += (2 - y * y) * (2 - x * x) * in[i + y * n + x];
  out[i] = sum / 16;
}

// n is a power of two, and the board's edges meet.
KERNEL life(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int n) {
  int i = GLOBAL_ID, r = i / n, c = i % n, alive = 0;
  for (int y = -1; y <= 1; y++)
    for (int x = -1; x <= 1; x++) alive += in[((r + y) & (n - 1)) * n + ((c + x) & (n - 1))] & 1;
  out[i] = alive == 3 || (alive == 4 && in[i] & 1);
}

KERNEL grey(GLOBAL unsigned char* out, GLOBAL const unsigned char* in, int n) {
  int i = GLOBAL_ID;
  out[i] = (77 * in[3 * i] + 150 * in[3 * i + 1] + 29 * in[3 * i + 2]) >> 8;
}

KERNEL mix_audio(GLOBAL short* out, GLOBAL const short* in, int n) {
  int i = GLOBAL_ID;
  if (i >= n) return;
  int sum = (3 * in[i] + 5 * in[n + i]) / 4;
  out[i] = sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum;
}

// Doubles.

KERNEL roots(GLOBAL double* out, GLOBAL const double* in, int n) {
  int i = GLOBAL_ID;
  double a = in[i] + 0.1, b = 4 * in[n + i], c = in[2 * n + i], d = b * b - 4 * a * c, x = -1;
  if (d > 0) x = (sqrt(d) + b) / (2 * a) + c / sqrt(a);
  out[i] = x;
}

KERNEL triad(GLOBAL double* out, GLOBAL const double* in, int n) {
  int i = GLOBAL_ID;
  if (i < n) out[i] = in[i] + 3 * in[n + i];
}

KERNEL lennard_jones(GLOBAL double* out, GLOBAL const double* in, int n) {
  int i = GLOBAL_ID;
  double x = in[i], y = in[n + i], energy = 0;
  for (int j = 0; j < 512; j++) {
    double dx = in[j] - x, dy = in[n + j] - y, r2 = dx * dx + dy * dy + 0.01;
    if (r2 < 0.3) {
      double s = 0.01 / r2, s3 = s * s * s;
      energy += s3 * s3 + s3 * sqrt(r2);
    }
  }
  out[i] = energy;
}

// Private arrays with a varying index.

KERNEL private_counts(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  unsigned counts[48], most = 0;
  for (int k = 0; k < 48; k++) counts[k] = 0;
  for (int k = 0; k < 32; k++) counts[in[k * n + GLOBAL_ID] % 48]++;
  for (int k = 0; k < 48; k++) most = counts[k] > most ? counts[k] : most;
  out[GLOBAL_ID] = most;
}

KERNEL median(GLOBAL float* out, GLOBAL const float* in, int n) {
  float sorted[25];
  for (int k = 0; k < 25; k++) {
    float x = in[GLOBAL_ID + k];
    int at = k;
    for (; at > 0 && sorted[at - 1] > x; at--) sorted[at] = sorted[at - 1];
    sorted[at] = x;
  }
  out[GLOBAL_ID] = sorted[12];
}

// Loops over uniform loads.

KERNEL nearest(GLOBAL unsigned* out, GLOBAL const float* in, int n) {
  int i = GLOBAL_ID;
  float x = in[i], y = in[n + i], z = in[2 * n + i], least = 9;
  unsigned best = 0;
  for (int j = 0; j < n / 1024; j++) {
    float dx = in[3 * j] - x, dy = in[3 * j + 1] - y, dz = in[3 * j + 2] - z, d = dx * dx + dy * dy + dz * dz;
    if (d < least) least = d, best = j;
  }
  out[i] = best;
}

KERNEL fir(GLOBAL float* out, GLOBAL const float* in, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += in[k] * in[GLOBAL_ID + k];
  out[GLOBAL_ID] = sum;
}

// in holds A, then B.
KERNEL plain_product(GLOBAL float* out, GLOBAL const float* in, int n) {
  int row = GLOBAL_ID / n, column = GLOBAL_ID % n;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += in[row * n + k] * in[n * n + k * n + column];
  out[GLOBAL_ID] = sum;
}

// Library math.

KERNEL options(GLOBAL float* out, GLOBAL const float* in, int n) {
  int i = GLOBAL_ID;
  float price = 30 + 20 * in[i], strike = 20 + 10 * in[n + i], years = 0.25f + in[2 * n + i], spread = 0.3f * sqrt(years);
  float d = (log(price / strike) + 0.065f * years) / spread;
  out[i] = price * (1 + erf(d * 0.70710678f)) - strike * exp(-0.02f * years) * (1 + erf((d - spread) * 0.70710678f));
}

KERNEL waves(GLOBAL float* out, GLOBAL const float* in, int n) {
  float x = 20 * in[GLOBAL_ID];
  out[GLOBAL_ID] = 3 + sin(x) * cos(0.5f * x) + tanh(x - 10) + pow(x + 1, 0.3f);
}

// Integers.

KERNEL philox(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  unsigned a = GLOBAL_ID, b = n, c = in[0], d = in[1], key = in[2];
  for (int round = 0; round < 20; round++, key += 0x9e3779b9) {
    unsigned long x = 0xd2511f53ul * a, y = 0xcd9e8d57ul * c;
    a = (unsigned)(y >> 32) ^ b ^ key, b = y, c = (unsigned)(x >> 32) ^ d ^ ~key, d = x;
  }
  out[GLOBAL_ID] = a ^ b ^ c ^ d;
}

// The first 256 words of in are the table.
KERNEL checksum(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  SHARED unsigned table[256];
  table[LOCAL_ID] = in[LOCAL_ID];
  BARRIER;
  unsigned sum = ~0u;
  for (int k = 0; k < 8; k++) {
    sum ^= in[k * n + GLOBAL_ID];
    for (int b = 0; b < 4; b++) sum = table[sum & 255] ^ sum >> 8;
  }
  out[GLOBAL_ID] = sum;
}

// Vectors, and work through LDS.

KERNEL normalise(GLOBAL float4* out, GLOBAL const float4* in, int n) {
  float4 v = in[GLOBAL_ID];
  float scale = RSQRT(v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w);
  v.x *= scale, v.y *= scale, v.z *= scale, v.w *= scale;
  out[GLOBAL_ID] = v;
}

KERNEL transpose(GLOBAL float* out, GLOBAL const float* in, int n) {
  SHARED float tile[16][17];
  int x = LOCAL_ID % 16, y = LOCAL_ID / 16, left = GROUP_ID % (n / 16) * 16, top = GROUP_ID / (n / 16) * 16;
  tile[y][x] = in[(top + y) * n + left + x];
  BARRIER;
  out[(left + y) * n + top + x] = tile[x][y];
}

KERNEL scan(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  SHARED unsigned sums[256];
  int l = LOCAL_ID;
  unsigned sum = in[GLOBAL_ID];
  for (int distance = 1; distance < 256; distance *= 2) {
    sums[l] = sum;
    BARRIER;
    if (l >= distance) sum += sums[l - distance];
    BARRIER;
  }
  out[GLOBAL_ID] = sum;
}

KERNEL bitonic(GLOBAL unsigned* out, GLOBAL const unsigned* in, int n) {
  SHARED unsigned keys[256];
  int l = LOCAL_ID;
  keys[l] = in[GLOBAL_ID];
  for (int size = 2; size <= 256; size *= 2)
    for (int distance = size / 2; distance > 0; distance /= 2) {
      BARRIER;
      int other = l ^ distance;
      if (other > l) {
        unsigned a = keys[l], b = keys[other];
        if ((a > b) == ((l & size) == 0)) keys[l] = b, keys[other] = a;
      }
    }
  BARRIER;
  out[GLOBAL_ID] = keys[l];
}
