// usage: random_graphs buggy|fixed|fill
// Each node writes a part of its own, and reads that of a node which it follows. With bugs, one node
// of each graph reads that of a node which it does not follow. It prints how many lanes do so.
#include <random>

#include "twins.h"

#include "graphs.h"

__global__ void node_sums(int* to, int* from) { to[TID] = from[TID] + 1; }

static size_t edges(hipGraph_t graph) {
  size_t count;
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &count));
  return count;
}

static void fill_beside_a_kernel() {
  Zeros<> data(64);
  Graph g;
  g.fill(data.p);
  g.kernel(node_writes, data.p, nullptr);
  g.launch(1);
}

int main(int, char** argv) {
  if (!strcmp(argv[1], "fill")) return fill_beside_a_kernel(), 0;
  const bool bugs = !strcmp(argv[1], "buggy");
  const int n = 7;
  int planted = 0;
  for (int seed = 0; seed < 40; seed++) {
    std::mt19937 random(seed);
    Zeros<> data(64 * (2 * n + 1));
    auto part = [&](int i) { return data.p + 64 * i; };
    Graph g;
    hipGraphNode_t nodes[n];
    unsigned follows[n] = {};
    bool plant = bugs;
    for (int i = 0; i < n; i++) {
      Graph::Nodes after;
      for (int j = 0; j < i; j++)
        if (random() % 3 == 0) after.push_back(nodes[j]), follows[i] |= follows[j] | 1 << j;
      if (random() % 3 == 0) {
        nodes[i] = g.fill(part(i), after);
        continue;
      }
      int from = 2 * n;
      for (int j = 0; j < i; j++)
        if (follows[i] >> j & 1 && random() % 2) from = j;
      for (int j = 0; plant && i > 2 && j < i; j++)
        if (!(follows[i] >> j & 1)) from = j, plant = false, planted++;
      if (random() % 3 == 0) {
        Graph child;
        child.kernel(node_writes, part(n + i), nullptr);
        child.kernel(node_sums, part(i), part(from));
        nodes[i] = g.child(child, after);
      } else {
        nodes[i] = g.kernel(node_sums, part(i), part(from), after);
      }
    }
    size_t before = edges(g.graph);
    g.launch(1);
    OK(edges(g.graph) != before);
  }
  printf("%d\n", 64 * planted);
}
