package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// maxSunk bounds the values that a rare node computes for one of its own.
const maxSunk = 8

// sink moves the values that only rare nodes need into those nodes, if they are quickly made from what is kept anyway.
func sink(r *ir.Region, o *Options) {
	usual := make([]bool, len(r.Values))
	var need func(v *ir.Value)
	need = func(v *ir.Value) {
		if !usual[v.ID] {
			usual[v.ID] = true
			for _, a := range v.Args {
				need(a)
			}
		}
	}
	for _, n := range r.Nodes {
		if !n.Rare {
			n.Roots(func(v **ir.Value) { need(*v) })
		}
	}
	for _, v := range r.Values {
		if !v.Op.Elementwise() && v.Op != ir.Ballot && v.Op != ir.Unballot || v.Op == ir.Merge || v.Op == ir.Call {
			need(v)
		}
	}
	// cost is how many values would be made for one, and how many vectors those would keep alive.
	costs, kept := make([]int, len(r.Values)), make([][]*ir.Value, len(r.Values))
	for _, v := range r.Values {
		if usual[v.ID] {
			continue
		}
		costs[v.ID] = 1
		for _, a := range v.Args {
			more := kept[a.ID]
			if usual[a.ID] && !a.Uniform && !a.Cheap() {
				more = []*ir.Value{a}
			} else if !usual[a.ID] {
				costs[v.ID] += costs[a.ID]
			}
			for _, x := range more {
				if !slices.Contains(kept[v.ID], x) {
					kept[v.ID] = append(kept[v.ID], x)
				}
			}
		}
		if costs[v.ID] > maxSunk || len(kept[v.ID]) > 1 {
			need(v)
		}
	}
	b := newRebuilder(r, o)
	b.sinks = func(v *ir.Value) bool { return !usual[v.ID] }
	b.run()
}
