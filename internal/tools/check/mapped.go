package check

import (
	"iter"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

// This file is memory from hipMemCreate. Each mapping of it is a buffer, and an access may pass from one into the next.

// allocation is what is known of a handle that the program has created.
type allocation struct {
	exported bool
	last     *buffer // its latest mapping
}

// mapping is a call of hipMemMap.
type mapping struct {
	call *interpose.Call
	of   *allocation // nil if it has been imported
}

func (t functionTable) mappings() {
	after := func(names string, then func(p *process, c *interpose.Call)) {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			c.Trace()
			result := c.Forward()
			if interpose.Succeeded(result) {
				then(p, c)
			}
			return result
		})
	}
	after("hipMemCreate", func(p *process, c *interpose.Call) { p.handles[c.Word(c.Args[0])] = new(allocation) })
	after("hipMemImportFromShareableHandle", func(p *process, c *interpose.Call) { delete(p.handles, c.Word(c.Args[0])) })
	after("hipMemExportToShareableHandle", func(p *process, c *interpose.Call) {
		if a := p.handles[c.Args[1]]; a != nil {
			if a.exported = true; a.last != nil {
				a.last.exported.Store(true)
			}
		}
	})
	after("hipMemMap", func(p *process, c *interpose.Call) { p.maps[c.Args[0]] = mapping{c, p.handles[c.Args[3]]} })
	after("hipMemSetAccess", func(p *process, c *interpose.Call) {
		for base, m := range p.maps {
			if base-c.Args[0] < c.Args[1] {
				p.noteAccess(base, m)
			}
		}
	})
	after("hipMemUnmap", func(p *process, c *interpose.Call) {
		for base := range p.maps {
			if b := p.heap.holding(base); base-c.Args[0] < c.Args[1] {
				if delete(p.maps, base); b != nil && b.mapped {
					b.freed.Store(callOf(c))
					b.dropShadows()
					p.heap.bury(b)
				}
			}
		}
	})
}

// noteAccess makes the buffer of a mapping that a GPU can now reach, or brings it up to date.
func (p *process) noteAccess(base uint64, m mapping) {
	b, old := p.newBuffer(m.call, base, m.call.Args[1], 0), p.heap.holding(base)
	switch {
	case b == nil:
		return
	case old != nil && old.mapped:
		b.races, b.defined = old.races, old.defined
		b.exported.Store(old.exported.Load())
	case m.of == nil || m.of.exported:
		b.exported.Store(true)
	case m.of.last == nil && p.undefined:
		b.defined = undefined.NewMemory(b.size)
	case m.of.last != nil && m.of.last.freed.Load() == nil: // each of two views is written behind the other's back
		b.exported.Store(true)
		m.of.last.exported.Store(true)
	}
	if b.mapped = true; m.of != nil {
		m.of.last = b
	}
	p.heap.add(b)
}

// continues says whether the end of a buffer is no end, since the program has mapped more there.
func (h *heap) continues(b *buffer) bool {
	if !b.mapped {
		return false
	}
	next := h.holding(b.base + b.size)
	return next != nil && next.mapped
}

// maxRun bounds the part of a transfer that is checked at once.
const maxRun = 1 << 30

// parts divides a transfer where it passes from one mapping into the next.
func (p *process) parts(t gpu.Transfer) iter.Seq[gpu.Transfer] {
	return func(yield func(gpu.Transfer) bool) {
		for t.Size > 0 {
			part := t
			part.Size = min(t.Size, maxRun)
			for _, address := range []uint64{t.Dst, t.Src} {
				if b := p.heap.holding(address); b != nil && p.heap.continues(b) {
					part.Size = min(part.Size, b.base+b.size-address)
				}
			}
			if t.Dst, t.Src, t.Size = t.Dst+part.Size, t.Src+part.Size, t.Size-part.Size; !yield(part) {
				return
			}
		}
	}
}
