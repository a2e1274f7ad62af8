// With an argument, the loop reads one element past the first of two mapped arrays.
#include <stdio.h>

int main(int argc, char **argv) {
  enum { n = 1000 };
  static int x[n + 1], y[n], z[n + 1];
  int end = n + (argc > 1);
  for (int i = 0; i < n; i++) x[i] = y[i] = i;
#pragma omp target data map(to : x[0 : n], y)
#pragma omp target teams distribute parallel for num_teams(2) map(from : z)
  for (int i = 0; i <= n; i++) z[i] = i < end ? x[i] + y[i % n] : 0;
  printf("%d\n", z[n - 1]);
}
