// A test program is a set of cases. It runs the one that its argument names, and prints "ok".
#pragma once
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

#define EXPECT(condition)                                              \
  do {                                                                 \
    if (!(condition)) {                                                \
      fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);  \
      exit(1);                                                         \
    }                                                                  \
  } while (0)
#define OK(call) EXPECT((call) == 0)

static double threadSeconds() {
  timespec t;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

static std::map<std::string, void (*)()> cases;

#define CASE(name)                                       \
  static void case_##name();                             \
  static bool added_##name = cases[#name] = case_##name; \
  static void case_##name()

int main(int argc, char **argv) {
  EXPECT(argc == 2 && cases.count(argv[1]));
  setvbuf(stdout, nullptr, _IOLBF, 0);
  cases[argv[1]]();
  puts("ok");
}
