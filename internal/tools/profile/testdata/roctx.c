// Has the functions of libroctx64 and librocprofiler-sdk-roctx, and gives their results. Debian 12 has neither library.
#include <stdint.h>

static __thread int depth;
static uint64_t last;

void roctxMarkA(const char* name) {}
int roctxRangePushA(const char* name) { return depth++; }
int roctxRangePop(void) { return depth ? --depth : -1; }
uint64_t roctxRangeStartA(const char* name) { return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED); }
void roctxRangeStop(uint64_t id) {}
