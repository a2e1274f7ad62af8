// Races between the nodes of a graph.
struct Graph {
  hipGraph_t graph;
  Graph() { OK(hipGraphCreate(&graph, 0)); }
  using Nodes = std::vector<hipGraphNode_t>;
  hipGraphNode_t kernel(void (*function)(int*, int*), int* to, int* from, Nodes after = {}) {
    void* args[] = {&to, &from};
    hipKernelNodeParams params = {};
    params.func = (void*)function, params.gridDim = dim3(1), params.blockDim = dim3(64), params.kernelParams = args;
    hipGraphNode_t node;
    OK(hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
    return node;
  }
  hipGraphNode_t fill(int* to, Nodes after = {}) {
    hipMemsetParams params = {};
    params.dst = to, params.elementSize = 4, params.width = 64, params.height = 1;
    hipGraphNode_t node;
    OK(hipGraphAddMemsetNode(&node, graph, after.data(), after.size(), &params));
    return node;
  }
  hipGraphNode_t child(Graph& inner, Nodes after = {}) {
    hipGraphNode_t node;
    OK(hipGraphAddChildGraphNode(&node, graph, after.data(), after.size(), inner.graph));
    return node;
  }
  void run(int times = 1) {
    if (__clang_major__ >= 16) launch(times);  // HIP 5's nodes cannot be told apart
  }
  void launch(int times) {
    hipGraphExec_t ready;
    size_t before, after;
    OK(hipGraphGetNodes(graph, nullptr, &before));
    OK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
    OK(hipGraphGetNodes(graph, nullptr, &after));
    OK(after != before);
    Stream s;
    while (times--) OK(hipGraphLaunch(ready, s.s));
    OK(hipStreamSynchronize(s.s));
  }
};

__global__ void node_writes(int* to, int*) { to[TID] = TID; }

KERNEL node_adds(int* to, int*) {
  to[TID] += 1;  //! race
}
CASE(two_nodes_and_no_edge) {
  Zeros<> a(64), b(64);
  Graph g;
  g.kernel(node_adds<bug>, a.p, nullptr);
  g.kernel(node_adds<bug>, bug ? a.p : b.p, nullptr);
  g.run(3);
}

KERNEL node_joins(int* to, int* from) {
  to[TID] = from[TID] + from[64 + TID];  //! race
}
CASE(join_lacks_an_edge) {
  Zeros<> halves(128), out(64);
  Graph g;
  auto left = g.kernel(node_writes, halves.p, nullptr), right = g.kernel(node_writes, halves.p + 64, nullptr);
  g.kernel(node_joins<bug>, out.p, halves.p, bug ? Graph::Nodes{left} : Graph::Nodes{left, right});
  g.run(2);
}

KERNEL node_after_fill(int* to, int* from) {
  to[TID] = from[TID] + 1;  //! race
}
CASE(fill_beside_its_reader) {
  Zeros<> a(64), b(64), out(64);
  Graph g;
  auto first = g.fill(a.p), second = g.fill(b.p);
  g.kernel(node_after_fill<bug>, out.p, a.p, {bug ? second : first});
  g.run();
}

KERNEL node_in_diamond(int* to, int* from) {
  to[TID] = from[TID] * 2;  //! race
}
CASE(diamond_overwrites_its_input) {
  Zeros<> in(64), left(64), right(64);
  Graph g;
  auto top = g.kernel(node_writes, in.p, nullptr);
  auto a = g.kernel(node_in_diamond<bug>, left.p, in.p, {top}), b = g.kernel(node_writes, bug ? in.p : right.p, nullptr, {top});
  g.kernel(node_writes, in.p, nullptr, {a, b});
  g.run();
}

KERNEL node_far_down(int* to, int* from) {
  to[TID] = from[TID] - 1;  //! race
}
CASE(two_chains_share_a_buffer) {
  Zeros<> a(64), b(64), out(64);
  Graph g;
  auto first = g.kernel(node_writes, a.p, nullptr), second = g.kernel(node_writes, b.p, nullptr);
  for (int i = 0; i < 3; i++) second = g.kernel(node_writes, b.p, nullptr, {second});
  g.kernel(node_far_down<bug>, out.p, a.p, {bug ? second : first});
  g.run();
}

KERNEL node_in_child(int* to, int* from) {
  to[TID] = from[TID] + 2;  //! race
}
CASE(child_lacks_an_edge) {
  Zeros<> in(64), middle(64), out(64), other(64);
  Graph g, child;
  auto first = child.kernel(node_writes, middle.p, nullptr);
  child.kernel(node_writes, other.p, nullptr);
  child.kernel(node_in_child<bug>, out.p, middle.p, bug ? Graph::Nodes{} : Graph::Nodes{first});
  g.kernel(node_writes, out.p, nullptr, {g.child(child, {g.fill(other.p)})});
  g.run(2);
}

KERNEL node_beside_child(int* to, int* from) {
  to[TID] = from[TID] + 3;  //! race
}
CASE(node_does_not_follow_a_child) {
  Zeros<> left(64), right(64), out(64);
  Graph g, child, grandchild;
  grandchild.kernel(node_writes, left.p, nullptr);
  grandchild.kernel(node_writes, right.p, nullptr);
  child.child(grandchild);
  auto inner = g.child(child);
  g.kernel(node_beside_child<bug>, out.p, left.p, bug ? Graph::Nodes{} : Graph::Nodes{inner});
  g.run(2);
}
