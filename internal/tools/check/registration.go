package check

import (
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// This file is the host's own memory, which a program lends to the GPU. It has values, and does not leak.

func (t functionTable) registrations() {
	t.def("hipHostRegister", func(p *process, c *interpose.Call) uint64 {
		result := c.Forward()
		if !interpose.Succeeded(result) || !interpose.Succeeded(c.Invoke("hipHostGetDevicePointer", c.Spare(), c.Args[0], 0)) {
			return result
		}
		b := p.newBuffer(c, c.Word(c.Spare()), c.Args[1])
		if b == nil {
			return result
		}
		views := []*buffer{b}
		if host := c.Args[0]; host != b.base { // kernels may use that address too
			views = append(views, &buffer{base: host, size: b.size, bytes: b.bytes, races: b.races, allocated: b.allocated, mapping: p.space.Find(host), exact: new(*b.exact)})
			views[1].exact.Base = host
		}
		for _, b := range views {
			b.ofHost, b.registered, b.device = true, true, views[0].device
			p.heap.add(b)
		}
		p.registered[c.Args[0]] = views
		return result
	})
	t.def("hipHostUnregister", func(p *process, c *interpose.Call) uint64 {
		result := c.Forward()
		if interpose.Succeeded(result) {
			p.withStreams((*order.Model).SawAll)
			for _, b := range p.registered[c.Args[0]] {
				p.heap.remove(b)
			}
			delete(p.registered, c.Args[0])
		}
		return result
	})
}

// shifted is the part of some remote memory from an offset on.
type shifted struct {
	vm.Remote
	by int64
}

func (s shifted) ReadAt(p []byte, off int64) (int, error)  { return s.Remote.ReadAt(p, off+s.by) }
func (s shifted) WriteAt(p []byte, off int64) (int, error) { return s.Remote.WriteAt(p, off+s.by) }
