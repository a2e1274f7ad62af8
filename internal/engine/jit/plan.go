package jit

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// stage is one part of a block's code: a loop over lane-local values, or one
// operation of another sort.
type stage struct {
	loop     []*ir.Value
	pointers []*ir.Value // that the loop reads from
	single   *ir.Value
	stores   []ir.Put // vector registers that the loop writes
	puts     []ir.Put // scalar words written after it
}

// holding is what the compiler knows of a value.
type holding struct {
	stage, last int // where it is computed and last used; stage is -1 for a value with a home
	place       interp.Place
	inMemory    bool
	inReg       bool
	reg         x86.Reg
}

// transparent says that v is only a name for its two arguments.
func transparent(v *ir.Value) bool { return v.Op == ir.Pack && !v.Uniform }

// eachInput visits the values that must exist for v to be computed.
func eachInput(v *ir.Value, visit func(*ir.Value)) {
	switch {
	case v.Op == ir.Result: // of a load that is read in a loop
		visit(pointerOf(v.Args[0]))
	case v.Uniform && v.ExtendsSign(), v.Op == ir.Shuffle && v.Args[1].Op == ir.Table:
		visit(v.Args[0])
	case v.Op == ir.Require && v.Uniform:
		conditionOf(v.Args[0]).eachInput(visit)
	default:
		for _, a := range v.Args {
			if transparent(a) {
				eachInput(a, visit)
			} else {
				visit(a)
			}
		}
	}
}

// copied makes a uniform value that outlasts writes to the word that it came from.
func (c *compiler) copied(v *ir.Value) *ir.Value {
	if v == nil || v.Op != ir.GetScalar {
		return v
	}
	twin := &ir.Value{Op: ir.Splat, Type: v.Type, Uniform: true, ID: int32(len(c.values)), Args: []*ir.Value{v}}
	c.values = append(c.values, twin)
	return twin
}

// plan divides the block into stages, and decides when each register is written.
func (c *compiler) plan() {
	b := c.block
	c.values = slices.Clip(b.Values)
	puts := slices.Clone(b.Puts)
	for i := range puts {
		puts[i].Value = c.copied(puts[i].Value)
	}
	if c.leaves.x = b.Exit.Value; b.Exit.Kind == ir.Branch {
		c.leaves = conditionOf(b.Exit.Value)
	}
	c.leaves.x, c.leaves.y = c.copied(c.leaves.x), c.copied(c.leaves.y)
	c.held = make([]holding, len(c.values))
	c.stages = []stage{{}}
	c.schedule(c.needed(slices.Concat(c.values[len(b.Values):], b.Values), puts))

	for at, s := range c.stages {
		note := func(a *ir.Value) { c.use(a, at) }
		for _, v := range s.loop {
			eachInput(v, note)
		}
		if s.single != nil {
			eachInput(s.single, note)
		}
	}
	c.stages = append(c.stages, stage{})
	c.placePuts(puts)
	c.leaves.eachInput(func(v *ir.Value) { c.use(v, len(c.stages)) })
}

// needed drops the comparisons that only jumps use.
func (c *compiler) needed(values []*ir.Value, puts []ir.Put) []*ir.Value {
	used := make([]bool, len(c.values))
	note := func(v *ir.Value) { used[v.ID] = true }
	c.leaves.eachInput(note)
	for _, p := range puts {
		note(p.Value)
	}
	unused := func(v *ir.Value) bool { return !used[v.ID] && v != c.block.Active && v.Uniform && v.Op.LaneLocal() }
	for _, v := range slices.Backward(values) {
		if !unused(v) && v.Op != ir.Result {
			eachInput(v, note)
		}
	}
	return slices.DeleteFunc(values, unused)
}

func (c *compiler) use(v *ir.Value, at int) { c.held[v.ID].last = max(c.held[v.ID].last, at) }

// placePuts writes each register as soon as its value is known, its old one is
// no longer needed, and the block has passed its checks. The value then lives there.
func (c *compiler) placePuts(puts []ir.Put) {
	final := len(c.stages) - 1
	for _, p := range puts {
		if p.Value.Op == ir.GetVector {
			c.use(p.Value, final)
		}
	}
	if v := c.block.Active; v != nil {
		c.use(v, max(c.held[v.ID].stage, 0))
	}
	scalarsRead, vectorsRead := map[uint32]int{}, map[uint32]int{}
	for _, v := range c.values {
		switch last := c.held[v.ID].last; v.Op {
		case ir.GetVector:
			vectorsRead[uint32(v.Imm)] = max(vectorsRead[uint32(v.Imm)], last)
		case ir.GetScalar:
			for word := uint32(v.Imm); word < uint32(v.Imm)+uint32(v.Type); word++ {
				scalarsRead[word] = max(scalarsRead[word], last)
			}
		}
	}
	for _, p := range puts {
		v, h := p.Value, &c.held[p.Value.ID]
		if !p.Vector {
			at := max(h.stage, c.lastCheck, scalarsRead[p.Index], scalarsRead[p.Index+uint32(v.Type)-1])
			c.stages[at].puts = append(c.stages[at].puts, p)
			c.use(v, at)
			continue
		}
		at, read := final, vectorsRead[p.Index]
		switch {
		case v.Uniform || h.stage <= c.lastCheck:
		case c.stages[h.stage].loop != nil && read <= h.stage:
			at = h.stage
		case (read < h.stage || read == h.stage && addsInPlace(p)) && !h.inMemory && c.block.Active == nil:
			h.place, h.inMemory = interp.Register(true, p.Index, v.Type, c.block.Lanes), true
			continue
		}
		c.stages[at].stores = append(c.stages[at].stores, p)
		c.use(v, at)
	}
}

// addsInPlace says that a register gets a sum of a product that reads it only as the addend of that sum.
func addsInPlace(p ir.Put) bool {
	if p.Value.Op != ir.Result || p.Value.Args[0].Op != ir.MatMul {
		return false
	}
	for i, a := range p.Value.Args[0].Args {
		if a.Op == ir.GetVector && uint32(a.Imm) == p.Index && uint64(i) != p.Value.Imm {
			return false
		}
	}
	return true
}
