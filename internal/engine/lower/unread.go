package lower

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// findUnread notes the last lanes of each value that nothing reads, so that their slices need not be loaded or computed.
// They come from products that read only the first lanes of their factors, as gfx11's do.
func (l *lowering) findUnread() {
	values := l.region.Values
	if !l.region.Hot || !slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Op == ir.MatMul }) {
		return
	}
	read := make([]int, len(values))
	need := func(v *ir.Value, lanes int) { read[v.ID] = max(read[v.ID], lanes) }
	for _, n := range l.region.Nodes {
		n.Roots(func(v **ir.Value) { need(*v, l.lanes) })
		for _, phi := range n.Phis {
			for _, a := range phi.Args {
				need(a, l.lanes)
			}
		}
	}
	for _, v := range slices.Backward(values) {
		p, _ := v.Aux.(*ir.Product)
		for i, a := range v.Args {
			switch {
			case p != nil && i >= p.Sums:
				need(a, l.compiler.tiling(p, l.lanes).lanes)
			case v.Op == ir.Result, !v.Uniform && v.Op.Elementwise():
				need(a, read[v.ID])
			default:
				need(a, l.lanes)
			}
		}
		if !v.Uniform && (v.Op.Elementwise() || v.Op == ir.Load && patternOf(v) != nil) {
			l.of(v).unread = l.lanes - read[v.ID]
		}
	}
}

// slicesRead is how many slices of a stage are of any use.
func (w *sweep) slicesRead() int {
	unread := w.lanes
	for _, v := range w.values {
		unread = min(unread, w.of(v).unread)
	}
	if len(w.moves) > 0 {
		unread = 0
	}
	return max(w.slices()-unread/w.width, 1)
}
