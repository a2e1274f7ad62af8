// usage: bugs buggy|fixed [CASE]
#include "twins.h"

#include "barrier.h"
#include "bounds.h"
#include "correct.h"
#include "hot.h"
#include "launches.h"
#include "lifetime.h"
#include "race.h"
#include "streams.h"
#include "uninitialized.h"
#include "variables.h"
#include "wait.h"
#include "widened.h"

// These use the kernels of streams.h.
#include "errors.h"
#include "graphs.h"
#include "heap.h"
#include "host.h"
#include "lanes.h"

int main(int argc, char** argv) {
  int ran = 0;
  for (Twins& t : all) {
    if (argc > 2 && strcmp(argv[2], t.name)) continue;
    (strcmp(argv[1], "buggy") ? t.fixed : t.buggy)();
    OK(hipDeviceSynchronize());
    ran++;
  }
  printf("ran %d\n", ran);
}
