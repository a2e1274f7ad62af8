// OpenMP target offload. It prints whether the loop ran on the host, and the sum.
#include <omp.h>
#include <stdio.h>

int main(void) {
  enum { n = 1000 };
  int v[n], on_host = 1;
  long sum = 0;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
#pragma omp target teams distribute parallel for num_teams(4) map(from : v)
  for (int i = 0; i < n; i++) v[i] = i * i;
  for (int i = 0; i < n; i++) sum += v[i];
  printf("%d %ld\n", on_host, sum);
}
