package lift

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// Cooperative launches synchronise through the global wave sync unit on the
// targets that have one. Runtimes use one barrier, which the host keeps.

func init() {
	family(func(t table) {
		t.def("ds_gws_init", nothing) // each arrival brings the count
		t.def("ds_gws_barrier", func(l *lifter) {
			count := &l.in.Addr
			if !present(count) {
				count = &l.in.Data
			}
			others := l.ReadLane(l.whole(count, 0, 0), l.Count(ir.TrailingZeros, l.exec()))
			passed := l.NonZero(l.Host(GridBarrier, others))
			l.exit(ir.Exit{Kind: ir.Branch, Value: passed, Taken: l.next(), Next: l.pc})
		})
	})
}
