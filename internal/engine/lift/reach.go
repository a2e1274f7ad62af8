package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// weakness says in which memory a global atomic falls short, by ROCm's "Hardware atomics operation support".
// Fine-grained memory is not cached, so its atomics go out to the fabric, and for the host's memory on to PCIe.
func (l *lifter) weakness(a *atomic) (w ir.Weakness) {
	const device, host = 1 << vm.FineDevice, 1 << vm.FineHost
	float := a.float.format != nil
	switch onBus := !float && (a.like == ir.Add || a.like == ir.Splat || a.like == ir.Select); {
	case onBus:
	case float && l.arch.Has(isa.CachedFloatAtomics):
		w.Ignored = device | host
	case l.arch.Has(isa.DroppingBus):
		w.Ignored = host
	case l.arch.Has(isa.SplittingBus) && l.in.SystemWide():
		w.Downgraded = host
	}
	if w.Grains() != 0 {
		w.Name = l.in.Name
	}
	return w
}
