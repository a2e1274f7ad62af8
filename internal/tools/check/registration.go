package check

import (
	"golang.org/x/sys/unix"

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
		if b := p.newBuffer(c, c.Word(c.Spare()), c.Args[1], p.device(c)); b != nil {
			b.ofHost, b.registered, b.toHost, p.registered[c.Args[0]] = true, true, c.Args[0]-b.base, b
			p.heap.add(b)
		}
		return result
	})
	t.def("hipHostUnregister", func(p *process, c *interpose.Call) uint64 {
		result := c.Forward()
		if interpose.Succeeded(result) {
			p.withStreams((*order.Model).SawAll)
			p.heap.remove(p.registered[c.Args[0]])
			delete(p.registered, c.Args[0])
		}
		return result
	})
	// The number is that of the argument where the GPUs' address goes.
	for name, at := range map[string]int{"hsa_amd_memory_lock": 4, "hsa_amd_memory_lock_to_pool": 6, "hsa_amd_svm_attributes_set": 0} {
		t.def(name, func(p *process, c *interpose.Call) uint64 {
			result, base := c.Forward(), c.Args[0]
			if at != 0 {
				base = c.Word(c.Args[at])
			}
			if interpose.Succeeded(result) {
				p.heap.lend(c.Args[0], base, c.Args[1])
			}
			return result
		})
	}
	t.def("hsa_amd_memory_unlock", func(p *process, c *interpose.Call) uint64 {
		defer p.heap.takeBack(c.Args[0])
		return c.Forward()
	})
}

// loan is what has been lent from one of the host's addresses, and how often.
type loan struct {
	base, size uint64 // for the GPUs
	count      int
}

func (h *heap) lend(address, base, size uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lent[address] = loan{base, max(h.lent[address].size, size), h.lent[address].count + 1}
}

func (h *heap) takeBack(address uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lent[address]
	if l.count--; l.count > 0 {
		h.lent[address] = l
	} else {
		delete(h.lent, address)
	}
}

// allowed gives the part of a region around an address, in no buffer, that the program's kernel may use, or nil.
// The driver lets a GPU use the host's pages for as long as they exist, once they have been registered or copied from.
// A kernel that counts on that fails as soon as its data is elsewhere.
func (r *run) allowed(region *vm.Region, address uint64) *vm.Region {
	if !region.OfHost() || r.builtin() || !r.usesHIP.Load() || r.gpu.XNACK() {
		return region
	}
	r.heap.mu.RLock()
	defer r.heap.mu.RUnlock()
	for _, l := range r.heap.lent {
		if address-l.base < l.size {
			return region.Part(l.base, l.size)
		}
	}
	return nil
}

// guard keeps other mappings from adjoining a managed buffer, so that an overrun cannot reach one.
// The pages stay, since they may be guarding the next buffer too.
func guard(c *interpose.Call, b *buffer) {
	for _, at := range []uint64{b.base - page, (b.base + b.size + page - 1) &^ (page - 1)} {
		c.Invoke("mmap", at, page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_FIXED_NOREPLACE, ^uint64(0), 0)
	}
}

// viewOf has all of a buffer in the host's pages mapped. It gives nil if that cannot be done. The space is held.
func viewOf(b *buffer) []byte {
	all := b.mapping.Part(b.base, b.size)
	for at := b.base; ; {
		switch view := all.Near(at, true); {
		case view.Size == b.size && view.Host != nil:
			return view.Host
		case view.Host == nil || view.Base+view.Size == all.Base+all.Size:
			return nil
		default:
			at = view.Base + view.Size
		}
	}
}
