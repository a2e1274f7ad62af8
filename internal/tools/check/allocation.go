package check

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

const (
	// Freed buffers are kept from the runtime, so that their addresses are not used again at once.
	quarantineBytes   = 256 << 20
	quarantineBuffers = 1024
	// hipErrorOutOfMemory and HSA_STATUS_ERROR_OUT_OF_RESOURCES
	outOfMemory, outOfResources = 2, 0x1008
)

func (t functionTable) allocations() {
	// The first argument of each is where the address goes.
	allocates := func(names string, ofHost bool, size func(c *interpose.Call) uint64) {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			result := p.allocate(c)
			if interpose.Succeeded(result) && (p.captures == 0 || c.Name == "hipMalloc") {
				p.allocated(c, c.Word(c.Args[0]), size(c), ofHost)
			}
			return result
		})
	}
	second := func(c *interpose.Call) uint64 { return c.Args[1] }
	allocates("hipMalloc hipExtMallocWithFlags hipMallocAsync hipMallocFromPoolAsync", false, second)
	allocates("hipHostMalloc hipMallocHost hipHostAlloc hipMemAllocHost hipMallocManaged", true, second)
	allocates("hipMallocPitch hipMemAllocPitch", false, func(c *interpose.Call) uint64 { return c.Word(c.Args[1]) * c.Args[3] })
	allocates("hipMalloc3D", false, func(c *interpose.Call) uint64 { // the extent is on the stack
		return c.Word(c.Args[0]+8) * c.Args[7] * c.Args[8]
	})
	t.def("hipMallocArray hipMalloc3DArray hipArrayCreate hipArray3DCreate hipMallocMipmappedArray hipMipmappedArrayCreate "+
		"hipCreateTextureObject hipTexObjectCreate hipCreateSurfaceObject",
		func(_ *process, c *interpose.Call) uint64 {
			c.Trace()
			c.State = makesImage{}
			return c.Forward()
		})
	t.registrations()
	t.def("hipFree hipHostFree hipFreeHost hipFreeAsync", (*process).free)
	t.def("hipMemGetInfo hipMemPoolTrimTo hipMemPoolDestroy hipMemPoolGetAttribute", func(p *process, c *interpose.Call) uint64 {
		p.release(c, 0)
		return c.Forward()
	})
	t.def("hipDeviceReset", func(p *process, c *interpose.Call) uint64 {
		p.release(c, 0)
		device, result := p.device(c), c.Forward()
		for _, b := range p.heap.live() {
			switch {
			case b.device != device || ofHSA(b.allocated.name) || b.image || b.mapped:
			case b.registered:
				p.heap.remove(b)
			default:
				b.freed.Store(callOf(c))
			}
		}
		p.withStreams((*order.Model).SawAll)
		return result
	})
	t.def("hipIpcGetMemHandle", func(p *process, c *interpose.Call) uint64 {
		if b := p.heap.holding(c.Args[1]); b != nil {
			b.exported.Store(true)
		}
		return c.Forward()
	})
}

// allocate makes a call that allocates. If memory is short, it empties the quarantine and tries again.
func (p *process) allocate(c *interpose.Call) uint64 {
	result := c.Forward()
	if code := uint32(result); code != outOfMemory && code != outOfResources || len(p.quarantine) == 0 {
		return result
	}
	if !ofHSA(c.Name) {
		c.Invoke("hipGetLastError")
	}
	p.release(c, 0)
	return c.Forward()
}

// device is the calling thread's current one.
func (p *process) device(c *interpose.Call) uint64 {
	if p.GPUs <= 1 || ofHSA(c.Name) {
		return 0
	}
	c.Invoke("hipGetDevice", c.Spare())
	return uint64(uint32(c.Word(c.Spare())))
}

// newBuffer describes memory that a call has given to the program. It gives nil if that is not within one mapping.
func (p *process) newBuffer(c *interpose.Call, base, size, device uint64) *buffer {
	if p.space == nil || size == 0 {
		return nil
	}
	r := p.space.Find(base)
	if r == nil || base+size > r.Base+r.Size && !r.OfHost() {
		return nil
	}
	b := &buffer{base: base, size: size, space: global, allocated: callOf(c), device: device, mapping: r}
	if !r.OfHost() {
		b.exact = r.Part(base, size)
		b.bytes = b.exact.Host
	}
	if p.races {
		b.races = p.detector.NewShadow(size)
	}
	return b
}

// allocatesInStream gives the argument that holds the stream, for the calls whose buffers may be used only by work that follows them there.
var allocatesInStream = map[string]int{"hipMallocAsync": 2, "hipMallocFromPoolAsync": 3}

// reportTooEarly is for a use of such a buffer that does not follow its allocation. Only the first counts.
func (r *run) reportTooEarly(b *buffer, address uint64) {
	if r.op.Doubt(b.born) != "" || !r.builtin() && r.kernel.muted || b.usedEarly.Swap(true) {
		return
	}
	r.count(findingKey{kind: finding.Race, at: r.where(r.entry()), other: instruction{trace: b.allocated.trace}}, 1, func() *finding.Finding {
		f := r.finding(finding.Race, r.entry(), nil, "used a buffer from "+b.allocated.name+" without waiting for that call's stream")
		if r.call != nil {
			f.At, f.Launches = r.call.place(""), nil
		}
		f.Unit, f.Related, f.Buffer = "buffer", b.history(), b.at(address)
		f.Advice = "the memory may still be another buffer's; record an event after the allocation, and have this stream wait for it"
		return f
	})
}

// allocated adds a buffer that has no values yet.
func (p *process) allocated(c *interpose.Call, base, size uint64, ofHost bool) {
	b := p.newBuffer(c, base, size, p.device(c))
	if b == nil {
		return
	}
	if b.mapping.OfHost() {
		guard(c, b)
		defer p.space.Hold().Release()
		b.bytes = viewOf(b)
	}
	if b.ofHost = ofHost; p.undefined && b.bytes != nil {
		if b.defined = undefined.NewMemory(size); ofHost {
			b.defined.Poison(b.bytes)
		}
	}
	if arg, ok := allocatesInStream[c.Name]; ok {
		stream := p.streamIn(c, arg)
		p.withStreams(func(m *order.Model) { b.born = m.Submit(stream) })
	}
	p.heap.add(b)
	if p.heap.isForeign(base) {
		p.uncheckedCall(b.allocated, c.Name+" gave part of a larger block, so an overrun may reach another buffer unseen", finding.OutOfBounds)
	}
	if b.bytes == nil {
		p.uncheckedCall(b.allocated, c.Name+" gave memory that softwave cannot map, so it does not see the host's writes", finding.Uninitialized)
	}
}

// makesImage is the State of a call that allocates an array, or what describes one to a kernel.
// The program gets a handle, and only HSA is told the address and the size.
type makesImage struct{}

func forImage(c *interpose.Call) bool { return c.Outer != nil && c.Outer.State == makesImage{} }

// free waits as the real function would, and then only marks the buffer.
func (p *process) free(c *interpose.Call) (result uint64) {
	b, _ := p.heap.around(c.Args[0])
	switch {
	case b == nil || b.base != c.Args[0] || b.registered || b.mapped || p.replaced(b):
		if result = c.Forward(); c.Args[0] != 0 && c.Name != "hipFreeAsync" && !ofHSA(c.Name) {
			p.withStreams((*order.Model).SawAll)
		}
		return result
	case b.freed.Load() != nil:
		if p.Tools[finding.UseAfterFree] {
			p.found.Add(&finding.Finding{
				Kind: finding.UseAfterFree, Message: fmt.Sprintf("%s was given a %d-byte buffer that is already free", c.Name, b.size),
				At: callOf(c).place(""), Related: b.history(), Buffer: b.at(b.base), Unit: "call", Program: p.program,
			}).Count.Add(1)
		}
		const noBuffer = 8
		c.State = reported{}
		return c.Invoke(c.Name, noBuffer, c.Args[1])
	case ofHSA(c.Name): // it does not wait
	case p.captures > 0: // nothing may wait now, and a graph may use the buffer later
		p.heap.remove(b)
		return c.Forward()
	case c.Name == "hipFreeAsync":
		result = c.Invoke("hipStreamSynchronize", c.Args[1])
		p.freeInStream(c, b)
	default:
		if current := p.device(c); current != b.device {
			c.Invoke("hipSetDevice", b.device)
			defer c.Invoke("hipSetDevice", current)
		}
		result = c.Invoke("hipDeviceSynchronize")
		p.withStreams((*order.Model).SawAll)
	}
	b.freed.Store(callOf(c))
	b.dropShadows()
	p.quarantine = append(p.quarantine, b)
	p.release(c, max(quarantineBytes, b.size))
	return result
}

// freeInStream counts hipFreeAsync as a write of the whole buffer, which races with any use that its stream has not waited for.
func (p *process) freeInStream(c *interpose.Call, b *buffer) {
	s, stream := submission{call: callOf(c), copies: true}, p.streamIn(c, 1)
	if p.withStreams(func(m *order.Model) { s.op = m.Submit(stream) }); s.op != nil && !s.op.Alone {
		p.copy(s, gpu.Transfer{Dst: b.base, Size: b.size, Fill: true})()
	}
}

// replaced says whether a buffer's addresses are now another mapping's.
func (p *process) replaced(b *buffer) bool {
	r := p.space.Find(b.base)
	return r != nil && p.heap.owner(r, b.base) != b
}

// release really frees the oldest buffers in quarantine, until the rest fit in some bytes.
func (p *process) release(c *interpose.Call, bytes uint64) {
	for len(p.quarantine) > 0 && p.captures == 0 {
		var held uint64
		for _, b := range p.quarantine {
			held += b.size
		}
		if held <= bytes && len(p.quarantine) <= quarantineBuffers {
			return
		}
		b := p.quarantine[0]
		p.quarantine = p.quarantine[1:]
		p.heap.bury(b)
		switch {
		case !ofHSA(b.allocated.name):
			c.Invoke("hipFree", b.base)
		case p.space.Find(b.base) == b.mapping: // or else the runtime has been shut down since
			c.Invoke("hsa_memory_free", b.base)
		}
	}
}
