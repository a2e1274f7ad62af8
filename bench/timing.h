// What the benchmarks beside bench.cpp share. Each prints lines of: NAME SECONDS
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#define MUST(call)                                         \
  if (int failed = (call)) {                               \
    fprintf(stderr, "%s failed with %d\n", #call, failed); \
    exit(2);                                               \
  }

// Prints the best time of some runs after a warm-up, divided among the things that a run does.
template <class Work> static void best_time(const char* name, int runs, Work work, int things = 1) {
  double best = INFINITY;
  for (int run = 0; run <= runs; run++) {
    auto start = std::chrono::steady_clock::now();
    work();
    std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (run > 0) best = std::min(best, took.count());
  }
  printf("%s %.9f\n", name, best / things);
  fflush(stdout);
}

// Square matrices, by column, of small integers: every order of summing gives the same product.
template <class T> static std::vector<T> matrix(int n, int seed) {
  std::mt19937 random(seed);
  std::vector<T> m(n * n);
  for (auto& x : m) x = T(int(random() % 3) - 1);
  return m;
}

// Stops the program unless a sample of c is that of matrix(n, 1) times matrix(n, 2).
template <class T> static void check_product(const std::vector<T>& c, int n) {
  auto a = matrix<float>(n, 1), b = matrix<float>(n, 2);
  std::mt19937 random(3);
  for (int sample = 0; sample < 1000; sample++) {
    int row = random() % n, column = random() % n;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[k * n + row] * b[column * n + k];
    MUST(!(std::abs(float(c[column * n + row]) - sum) < 0.01f));  // RDNA 3's own sums of whole numbers are not exact
  }
}
