package check

import (
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/interpose"
)

// This file is the functions of the HSA runtime that allocate and copy. OpenMP's
// and OpenCL's runtimes call them, and so does HIP, within calls of its own.

// byHIP says whether HIP has made a call of HSA. Its allocations are not all the program's.
func byHIP(c *interpose.Call) bool { return c.Outer != nil || c.Caller[0].In(interpose.HIP) }

// inWholePages rounds up the size that is the second argument of a call by HIP. The runtime takes any other
// buffer for a fragment of one of its blocks, and without its fragment allocator then refuses to share it.
func inWholePages(_ *process, c *interpose.Call) uint64 {
	if byHIP(c) {
		c.Args[1] = max(c.Args[1], (c.Args[1]+page-1)&^(page-1))
	}
	return c.Forward()
}

func (t functionTable) runtime() {
	// The number is that of the argument where the address goes. The size is the second.
	for name, at := range map[string]int{"hsa_memory_allocate": 2, "hsa_amd_memory_pool_allocate": 3} {
		t.def(name, func(p *process, c *interpose.Call) uint64 {
			if byHIP(c) {
				return inWholePages(p, c)
			}
			result := p.allocate(c)
			if succeeded(result) && p.space != nil {
				base := c.Word(c.Args[at])
				r := p.space.Find(base)
				p.allocated(c, base, c.Args[1], r != nil && r.Shared)
			}
			return result
		})
	}
	t.def("hsa_amd_ipc_memory_create", inWholePages)
	t.def("hsa_memory_free hsa_amd_memory_pool_free", func(p *process, c *interpose.Call) uint64 {
		if byHIP(c) {
			return c.Forward()
		}
		return p.free(c)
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
			if works := p.settle(w); unit != 0 && succeeded(result) {
				p.copied(w.submission, works, gpu.Transfer{Dst: c.Args[0], Src: c.Args[1], Size: c.Args[2] * unit, Fill: c.Name == "hsa_amd_memory_fill"})
			}
			return result
		})
	}
}
