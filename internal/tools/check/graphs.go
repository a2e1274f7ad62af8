package check

import (
	"cmp"
	"math/big"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// A graph whose nodes run one after another counts as one piece of work in its stream. For any other, nothing says which node
// a packet is for. So while such a graph is instantiated, a host node is put before each node, in a chain. These markers call the checker.
// The graph's own edges are taken away meanwhile: with them HIP would use several streams, between which it does not keep to every edge.

// graph is one that has been instantiated.
type graph struct {
	// forks says that two nodes that use memory may run at once, and hidden that they cannot be told apart.
	forks, hidden bool
	// oldKinds says that the runtime numbers the kinds of node as HIP 5.2 does.
	oldKinds bool
	// signals says that a node lets the host know how far the graph has got, and waits that one may wait for other streams.
	signals, waits bool
	// nodes has the dependencies of each node, in the order of the chain. A child graph's come after its own node, and then one for its end.
	nodes [][]int
	// chains has the nodes of the graph, and of each child, that get markers.
	chains []chain
	last   int // the node of the last marker
	// launches holds the one that is running, and those that follow it. The process's mu guards it.
	launches []*work
}

// chain is the nodes of one hipGraph_t, each after those that it depends on.
type chain struct {
	handle uint64
	links  []link
}

type link struct {
	node   uint64
	number int // in graph.nodes
	after  []uint64
}

const marker = "softwave_graph_marker"

// Values of hipGraphNodeType. Those below hostNode are kernels, copies and fills.
const (
	copyNode, recordNode           = 1, 7
	hostNode, childNode, emptyNode = 3, 4, 5
	allocationNode, freeNode       = 10, 11
	fromSymbolNode, toSymbolNode   = 12, 13
)

func (t functionTable) graphs() {
	t.def("hipStreamBeginCapture* hipStreamBeginCaptureToGraph", func(p *process, c *interpose.Call) uint64 {
		result := c.Forward()
		if interpose.Succeeded(result) {
			p.captures++
		}
		return result
	})
	t.def("hipStreamEndCapture*", func(p *process, c *interpose.Call) uint64 {
		p.captures = max(p.captures-1, 0)
		return c.Forward()
	})
	t.def("hipGraphInstantiate hipGraphInstantiateWithFlags hipGraphInstantiateWithParams hipGraphExecUpdate", (*process).instantiate)
	t.def(marker, func(p *process, c *interpose.Call) uint64 {
		g, node := p.shapes[c.Args[0]>>32], int(uint32(c.Args[0]))
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(g.launches) > 0 {
			if g.launches[0].op = g.launches[0].nodes[node]; node == g.last {
				g.launches = g.launches[1:]
			}
		}
		return 0
	})
	t.def("hipGraphLaunch*", func(p *process, c *interpose.Call) uint64 {
		g, s := cmp.Or(p.graphs[c.Args[0]], new(graph)), submission{copies: true, writers: &p.anyWriters}
		if g.forks && !g.hidden && p.captures == 0 {
			s.graph = g
		}
		if g.waits {
			p.withStreams(func(m *order.Model) { m.DoubtAll(c.Name) })
		}
		result, _ := p.submit(c, p.streamIn(c, 1), &s)
		if g.signals {
			p.withStreams(func(m *order.Model) { m.Doubt(c.Name) })
		}
		if g.forks && s.graph == nil && interpose.Succeeded(result) {
			p.uncheckedCall(callOf(c), "the graph has nodes that may run at once, and they are not compared with each other", finding.Race)
		}
		return result
	})
}

// instantiate is for the calls that make or update an executable graph. Their second argument is the graph.
func (p *process) instantiate(c *interpose.Call) uint64 {
	if !p.races {
		return c.Forward()
	}
	g := &graph{oldKinds: hasOldKinds(c)}
	const hip6 = 60_000_000
	c.Invoke("hipRuntimeGetVersion", c.Spare())
	g.hidden = uint32(c.Word(c.Spare())) < hip6 // with markers, HIP 5 can corrupt its heap when a graph is launched again
	if g.survey(c, c.Args[1], nil); g.forks && !g.hidden {
		defer g.mark(c, uint64(len(p.shapes)))()
		p.shapes = append(p.shapes, g)
	}
	result, executable := c.Forward(), c.Args[0]
	if c.Name != "hipGraphExecUpdate" {
		executable = c.Word(executable)
	}
	if interpose.Succeeded(result) {
		p.graphs[executable] = g
	}
	return result
}

// hasOldKinds asks the runtime for the kind of an empty node.
func hasOldKinds(c *interpose.Call) bool {
	if !interpose.Succeeded(c.Invoke("hipGraphCreate", c.Spare(), 0)) {
		return false
	}
	scratch := c.Word(c.Spare())
	defer c.Invoke("hipGraphDestroy", scratch)
	return interpose.Succeeded(c.Invoke("hipGraphAddEmptyNode", c.Spare(), scratch, 0, 0)) &&
		interpose.Succeeded(c.Invoke("hipGraphNodeGetType", c.Word(c.Spare()), c.Spare())) && uint32(c.Word(c.Spare())) == emptyNode+1
}

// mark makes the chains. It gives a function that undoes that.
func (g *graph) mark(c *interpose.Call, number uint64) (undo func()) {
	// The words are a hipHostNodeParams and two nodes.
	words := c.Invoke("calloc", 4, 8)
	edge := func(function string, graph, from, to uint64) bool {
		c.Store(words+16, from, to)
		return interpose.Succeeded(c.Invoke(function, graph, words+16, words+24, 1))
	}
	var markers []uint64
	var removed [][3]uint64
	for _, chain := range g.chains {
		for i, l := range chain.links {
			for _, from := range l.after {
				if g.hidden = g.hidden || !edge("hipGraphRemoveDependencies", chain.handle, from, l.node); !g.hidden {
					removed = append(removed, [3]uint64{chain.handle, from, l.node})
				}
			}
			g.last = max(g.last, l.number)
			c.Store(words, c.Stub(marker), number<<32|uint64(l.number), chain.links[max(i, 1)-1].node)
			if g.hidden = g.hidden || !interpose.Succeeded(c.Invoke("hipGraphAddHostNode", words+24, chain.handle, words+16, uint64(min(i, 1)), words)); !g.hidden {
				markers = append(markers, c.Word(words+24))
				g.hidden = !edge("hipGraphAddDependencies", chain.handle, c.Word(words+24), l.node)
			}
		}
	}
	undo = func() {
		for _, node := range markers {
			c.Invoke("hipGraphDestroyNode", node)
		}
		for _, e := range removed {
			edge("hipGraphAddDependencies", e[0], e[1], e[2])
		}
		c.Invoke("free", words)
	}
	if g.hidden { // half a chain would not keep the nodes in order
		undo()
		return func() {}
	}
	return undo
}

// list gives what a function of HIP lists of a graph or a node. It takes that, an array and a count.
func list(c *interpose.Call, function string, of uint64) (items []uint64) {
	if !interpose.Succeeded(c.Invoke(function, of, 0, c.Spare())) || c.Word(c.Spare()) == 0 {
		return nil
	}
	array := c.Invoke("calloc", c.Word(c.Spare()), 8)
	defer c.Invoke("free", array)
	if interpose.Succeeded(c.Invoke(function, of, array, c.Spare())) {
		for i := range c.Word(c.Spare()) {
			items = append(items, c.Word(array+8*i))
		}
	}
	return items
}

// survey adds what a graph and its children hold. Its first nodes depend on some others.
func (g *graph) survey(c *interpose.Call, handle uint64, start []int) {
	own := chain{handle: handle}
	// before holds, for each node, the set of those that use memory and end no later than it does.
	before, numbers, users := map[uint64]*big.Int{}, map[uint64]int{}, 0
	var visit func(node uint64) *big.Int
	visit = func(node uint64) *big.Int {
		if before[node] != nil {
			return before[node]
		}
		set, dependencies := new(big.Int), []int(nil)
		before[node] = set
		after := list(c, "hipGraphNodeGetDependencies", node)
		for _, dependency := range after {
			set.Or(set, visit(dependency))
			dependencies = append(dependencies, numbers[dependency])
		}
		if dependencies == nil {
			dependencies = start
		}
		own.links, g.nodes = append(own.links, link{node, len(g.nodes), after}), append(g.nodes, dependencies)
		uses := g.usesMemory(c, node)
		if numbers[node] = len(g.nodes) - 1; uses {
			// Nodes are numbered after all that they follow, so in a chain each follows the one before.
			g.forks = g.forks || users > 0 && set.Bit(users-1) == 0
			set.SetBit(set, users, 1)
			users++
		}
		return set
	}
	for _, node := range list(c, "hipGraphGetNodes", handle) {
		visit(node)
	}
	g.chains = append(g.chains, own)
}

// usesMemory is asked of the last of the nodes so far. It also notes what else that does.
func (g *graph) usesMemory(c *interpose.Call, node uint64) bool {
	c.Invoke("hipGraphNodeGetType", node, c.Spare())
	kind := uint32(c.Word(c.Spare()))
	if g.oldKinds { // they count from one, and those after the events' are all copies
		if kind--; kind > recordNode {
			kind = copyNode
		}
	}
	switch {
	case kind < hostNode || kind == fromSymbolNode || kind == toSymbolNode:
		return true
	case kind == childNode:
		if interpose.Succeeded(c.Invoke("hipGraphChildGraphNodeGetGraph", node, c.Spare())) {
			first := len(g.nodes) - 1
			g.survey(c, c.Word(c.Spare()), []int{first})
			var all []int
			for i := first; i < len(g.nodes); i++ {
				all = append(all, i)
			}
			g.nodes = append(g.nodes, all)
		}
		return true
	case kind == hostNode:
		g.signals = true
	case kind == allocationNode || kind == freeNode:
		g.hidden = true // HIP lets no node be taken from such a graph
	case kind != emptyNode:
		g.waits, g.hidden = true, true // for events, semaphores or values, which may not come if the nodes are in a chain
	}
	return false
}
