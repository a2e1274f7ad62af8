package interp

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Ignores says whether a lane's access is an atomic that does nothing at its address.
// It tells Weak of that, and of one that is downgraded.
func (m *Machine) Ignores(a *ir.Access, address uint64, lane int) bool {
	if a.Weak.Grains() == 0 {
		return false
	}
	r := m.Region(address)
	if r == nil || a.Weak.Grains()>>r.Grain&1 == 0 {
		return false
	}
	ignored := a.Weak.Ignored>>r.Grain&1 != 0
	if met := (weakness{a.PC, r.Grain}); m.told != met {
		m.told = met
		effect := "is not atomic against the host on this target; use an addition, an exchange or a compare-and-swap of integers"
		if ignored {
			effect = "does nothing on this target, and gives 0; use memory from hipMalloc, or a compare-and-swap loop"
		}
		m.Weak(a.PC, address, lane, fmt.Sprintf("%s on %v %s", a.Weak.Name, r.Grain, effect))
	}
	return ignored
}

// weakness is an atomic and the memory that it has fallen short in.
type weakness struct {
	pc    uint64
	grain vm.Grain
}
