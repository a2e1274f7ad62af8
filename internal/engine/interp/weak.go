package interp

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Ignores says whether an access is an atomic that does nothing in a region, which may be nil.
// It tells the user of that, and of one that is downgraded.
func (m *Machine) Ignores(a *ir.Access, r *vm.Region) bool {
	if r == nil || a.Weak.Grains()>>r.Grain&1 == 0 {
		return false
	}
	ignored := a.Weak.Ignored>>r.Grain&1 != 0
	if met := (weakness{a.Weak, r.Grain}); m.told != met {
		m.told = met
		effect := "is not atomic against the host on this target; use an addition, an exchange or a compare-and-swap of integers"
		if ignored {
			effect = "does nothing on this target, and gives 0; use memory from hipMalloc, or a compare-and-swap loop"
		}
		m.Notify(fmt.Sprintf("%s on %v %s", a.Weak.Name, r.Grain, effect))
	}
	return ignored
}

// weakness is an atomic and the memory that it has fallen short in.
type weakness struct {
	ir.Weakness
	grain vm.Grain
}
