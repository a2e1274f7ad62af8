// Runs single groups of kinds.inc on the host, each item as a coroutine, to say what a device must give.
#include <ucontext.h>

namespace host {
using std::cos, std::erf, std::exp, std::fmin, std::log, std::pow, std::sin, std::sqrt, std::tanh;
struct float4 { float x, y, z, w; };

static int group, item;
static ucontext_t scheduler, items[256];

#define KERNEL static void
#define GLOBAL
#define SHARED static
#define BARRIER swapcontext(&items[item], &scheduler)
#define LOCAL_ID item
#define GROUP_ID group
#define GLOBAL_ID (group * 256 + item)
#define RSQRT(x) (1 / sqrt(x))
#include "kinds.inc"
#undef KERNEL
#undef GLOBAL
#undef SHARED
#undef BARRIER
#undef LOCAL_ID
#undef GROUP_ID
#undef GLOBAL_ID
#undef RSQRT

static void run_group(int number, std::function<void()> kernel) {
  static std::vector<char> stacks(256 << 16);
  static std::function<void()> body;
  static int running;
  group = number, body = kernel, running = 256;
  for (item = 0; item < 256; item++) {
    getcontext(&items[item]);
    items[item].uc_stack = {&stacks[item << 16], 0, 1 << 16}, items[item].uc_link = &scheduler;
    makecontext(&items[item], [] { body(), running--; }, 0);
  }
  while (running > 0)
    for (item = 0; item < 256; item++) swapcontext(&scheduler, &items[item]);
}
}  // namespace host
