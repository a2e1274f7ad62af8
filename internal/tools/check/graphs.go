package check

import (
	"math/big"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// A launch of a graph counts as one piece of work in its stream. That is exact if its nodes run one after another.

// graph is what that leaves out, for a graph that has been instantiated.
type graph struct {
	forks bool // two nodes that use memory may run at once
	// signals says that a node lets the host know how far the graph has got, and waits that one may wait for other streams.
	signals, waits bool
}

// Values of hipGraphNodeType. Those below hostNode are kernels, copies and fills.
const (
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
	t.def("hipGraphInstantiate hipGraphInstantiateWithFlags hipGraphInstantiateWithParams", func(p *process, c *interpose.Call) uint64 {
		result := c.Forward()
		if interpose.Succeeded(result) && p.races {
			var g graph
			g.survey(c, c.Args[1])
			p.graphs[c.Word(c.Args[0])] = g
		}
		return result
	})
	t.def("hipGraphLaunch*", func(p *process, c *interpose.Call) uint64 {
		g := p.graphs[c.Args[0]]
		if g.waits {
			p.withStreams(func(m *order.Model) { m.DoubtAll(c.Name) })
		}
		result, _ := p.submit(c, p.streamIn(c, 1), &submission{copies: true})
		if g.signals {
			p.withStreams(func(m *order.Model) { m.Doubt(c.Name) })
		}
		if g.forks && interpose.Succeeded(result) {
			p.uncheckedCall(callOf(c), "the graph has nodes that may run at once, and they are not compared with each other", finding.Race)
		}
		return result
	})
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

// survey adds what a graph and its children hold.
func (g *graph) survey(c *interpose.Call, handle uint64) {
	// before holds, for each node, the set of those that use memory and end no later than it does.
	before, users := map[uint64]*big.Int{}, 0
	var visit func(node uint64) *big.Int
	visit = func(node uint64) *big.Int {
		if before[node] != nil {
			return before[node]
		}
		set := new(big.Int)
		before[node] = set
		for _, dependency := range list(c, "hipGraphNodeGetDependencies", node) {
			set.Or(set, visit(dependency))
		}
		if g.usesMemory(c, node) {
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
}

// usesMemory also notes what else a node does.
func (g *graph) usesMemory(c *interpose.Call, node uint64) bool {
	c.Invoke("hipGraphNodeGetType", node, c.Spare())
	switch kind := uint32(c.Word(c.Spare())); {
	case kind < hostNode || kind == fromSymbolNode || kind == toSymbolNode:
		return true
	case kind == childNode:
		if interpose.Succeeded(c.Invoke("hipGraphChildGraphNodeGetGraph", node, c.Spare())) {
			g.survey(c, c.Word(c.Spare()))
		}
		return true
	case kind == hostNode:
		g.signals = true
	case kind != emptyNode && kind != allocationNode && kind != freeNode:
		g.waits = true // for events, semaphores or values
	}
	return false
}
