package report

import (
	"fmt"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
)

// Kernel is what is known of a dispatch's code.
type Kernel struct {
	Name string // demangled
	// Object and Metadata are nil for code that is in no file.
	Object   *codeobject.Object
	Metadata *codeobject.Kernel
	Base     uint64
	// Builtin says that the runtime launches it, to copy or fill memory.
	Builtin bool
}

// Catalog names the kernels of one address space.
type Catalog struct {
	// Locate is called for each load of a code object. If it is nil, none is found.
	Locate Locator
	// Process, if it is not nil, tells which queues are the runtime's.
	Process *hsaruntime.Process

	mu    sync.Mutex
	loads map[*vm.Region]map[uint64]*Kernel
}

// Kernel gives the same answer for a kernel for as long as its memory stays mapped.
func (c *Catalog) Kernel(d *engine.Dispatch) *Kernel {
	region := d.Space.Find(d.Descriptor)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loads == nil {
		c.loads = map[*vm.Region]map[uint64]*Kernel{}
	}
	if c.loads[region] == nil {
		for old := range c.loads {
			if old != nil && d.Space.Find(old.Base) != old {
				delete(c.loads, old)
			}
		}
		c.loads[region] = map[uint64]*Kernel{}
	}
	kernels := c.loads[region]
	if kernels[d.Descriptor] == nil && c.Locate != nil {
		if o, base := c.Locate(d.Descriptor); o != nil {
			for _, k := range o.Kernels {
				kernels[base+k.Descriptor] = &Kernel{Object: o, Metadata: k, Base: base, Builtin: IsBuiltin(k.Name)}
			}
		}
	}
	if kernels[d.Descriptor] == nil {
		// The HSA runtime's kernels are in no code object, and run in queues that it makes for itself.
		kernels[d.Descriptor] = &Kernel{Name: fmt.Sprintf("at %#x", d.Descriptor), Builtin: c.Process.Followed() && !c.Process.MadeQueue(d.Queue)}
	}
	k := kernels[d.Descriptor]
	if k.Name == "" {
		k.Name = codeobject.Demangle(k.Metadata.Name)
	}
	return k
}

// Frames is where an instruction comes from, innermost first. It is empty without debug information.
func (k *Kernel) Frames(pc uint64) []codeobject.Frame {
	if k.Object == nil {
		return nil
	}
	return WithLines(k.Object.Frames(pc - k.Base))
}

// Offset names an instruction by its function.
func (k *Kernel) Offset(pc uint64) string {
	r := report{locate: func(uint64) (*codeobject.Object, uint64) { return k.Object, k.Base }}
	return r.offset(pc)
}

// IsBuiltin says whether a kernel's name is that of one of HIP's own.
func IsBuiltin(name string) bool { return strings.HasPrefix(name, "__amd_rocclr_") }
