package check

import (
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

// This file is the functions of the HSA runtime that allocate and copy. OpenMP's
// and OpenCL's runtimes call them, and so does HIP, within calls of its own.

// byHIP says whether HIP has made a call of HSA. Its allocations are not all the program's.
func byHIP(c *interpose.Call) bool {
	return c.Outer != nil && !ofOpenMP(c.Outer) || c.Caller.In(interpose.HIP)
}

// inWholePages rounds up the size that is the second argument of a call by HIP. The runtime takes any other
// buffer for a fragment of one of its blocks, and without its fragment allocator then refuses to share it.
func inWholePages(_ *process, c *interpose.Call) uint64 {
	if byHIP(c) {
		c.Args[1] = max(c.Args[1], (c.Args[1]+page-1)&^(page-1))
	}
	return c.Forward()
}

// noteMapped makes a buffer of what HSA has allocated, once a GPU can reach that.
func (p *process) noteMapped(base uint64) {
	c := p.unmapped[base]
	if c == nil {
		return
	}
	b := p.newBuffer(c, base, c.Args[1], 0)
	if b == nil {
		return
	}
	delete(p.unmapped, base)
	if b.image = forImage(c); b.image {
		b.allocated = callOf(c.Outer)
	}
	// A runtime may count on the zeros of new host memory, so that is not filled with a pattern, and counts as having values.
	if b.ofHost = b.mapping.Shared || b.bytes == nil; p.undefined && !b.ofHost {
		b.defined = undefined.NewMemory(b.size)
	}
	p.heap.add(b)
}

func (t functionTable) runtime() {
	// The number is that of the argument where the address goes. The size is the second.
	for name, at := range map[string]int{"hsa_memory_allocate": 2, "hsa_amd_memory_pool_allocate": 3} {
		t.def(name, func(p *process, c *interpose.Call) uint64 {
			if byHIP(c) && !forImage(c) {
				return inWholePages(p, c)
			}
			result := p.allocate(c)
			if interpose.Succeeded(result) && p.space != nil {
				base := c.Word(c.Args[at])
				callOf(c) // while it can still unwind
				c.Args[1] = sizeInUse(c)
				p.unmapped[base] = c
				p.noteMapped(base)
			}
			return result
		})
	}
	t.def("hsa_amd_agents_allow_access", func(p *process, c *interpose.Call) uint64 {
		defer p.noteMapped(c.Args[3])
		return c.Forward()
	})
	t.def("hsa_amd_ipc_memory_create", inWholePages)
	t.def("hsa_memory_free hsa_amd_memory_pool_free", func(p *process, c *interpose.Call) uint64 {
		if delete(p.unmapped, c.Args[0]); !byHIP(c) {
			return p.free(c)
		}
		if b, _ := p.heap.around(c.Args[0]); b != nil && b.base == c.Args[0] && b.image {
			p.heap.remove(b)
		}
		return c.Forward()
	})
	t.def("hsa_amd_vmem_map hsa_amd_ipc_memory_attach", func(p *process, c *interpose.Call) uint64 {
		result, base := c.Forward(), c.Args[0]
		if c.Name == "hsa_amd_ipc_memory_attach" {
			base = c.Word(c.Args[4])
		}
		if interpose.Succeeded(result) && (c.Outer == nil || c.Outer.Name != "hipMemMap") {
			p.heap.setForeign(base, c.Args[1])
		}
		return result
	})
	t.def("hsa_amd_vmem_unmap hsa_amd_ipc_memory_detach", func(p *process, c *interpose.Call) uint64 {
		p.heap.setForeign(c.Args[0], 0)
		return c.Forward()
	})
	t.def("hsa_executable_freeze", func(p *process, c *interpose.Call) uint64 { // it uploads the code
		return p.copying(c, &work{submission: submission{call: callOf(c)}})
	})
	// The number is the bytes that the third argument counts, in the calls that return when they are done.
	for names, unit := range map[string]uint64{
		"hsa_memory_copy": 1, "hsa_amd_memory_fill": 4,
		"hsa_amd_memory_async_copy hsa_amd_memory_async_copy_on_engine hsa_amd_memory_async_copy_rect": 0,
	} {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			if w := workAround(c); w != nil {
				return p.copying(c, w)
			}
			w := &work{submission: submission{call: callOf(c), copies: true, blocks: unit != 0}}
			result := p.copying(c, w)
			if works := p.settle(w); unit != 0 && interpose.Succeeded(result) {
				p.copied(w.submission, works, gpu.Transfer{Dst: c.Args[0], Src: c.Args[1], Size: c.Args[2] * unit, Fill: c.Name == "hsa_amd_memory_fill"})
			}
			return result
		})
	}
}
