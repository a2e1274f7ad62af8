// Built as HIP, this is a kernel for each case. Built as C++, it is a program
// that lists the cases, or runs each on DIR/INPUT.in and writes DIR/NAME.host.
#include "portable.h"

#include "arithmetic.h"
#include "control.h"
#include "together.h"

#ifndef __HIP__
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

int main(int argc, char **argv) {
  for (Group &g : all_groups) pthread_barrier_init(&g.barrier, nullptr, block);
  bool together = false;
  for (Case &c : cases) {
    if (argc < 2) {
      std::printf("%s %s %s %d\n", c.name, c.input, c.result, c.ulps);
      continue;
    }
    std::string dir = std::string(argv[1]) + "/";
    std::vector<u64> in(3 * groups * block), out(groups * block + state_words);
    if (!std::ifstream(dir + c.input + ".in").read(reinterpret_cast<char *>(in.data()), 8 * in.size())) return 1;
    auto run = [&](u32 i) {
      global_id = i;
      out[i] = c.run(in[3 * i], in[3 * i + 1], in[3 * i + 2], &out[groups * block]);
    };
    together = together || c.run == case_group_reduce; // the first that needs real threads
    std::vector<std::thread> threads;
    for (u32 i = 0; i < groups * block; i++) together ? void(threads.emplace_back(run, i)) : run(i);
    for (std::thread &t : threads) t.join();
    if (!std::ofstream(dir + c.name + ".host").write(reinterpret_cast<char *>(out.data()), 8 * out.size())) return 1;
  }
}
#endif
