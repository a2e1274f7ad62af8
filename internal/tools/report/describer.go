package report

import (
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
)

// Describer is the machine.Describer: it puts the errors of a live program into words.
type Describer struct{ Sources Sources }

// Dispatch describes an error from running d.
func (w Describer) Dispatch(p *hsaruntime.Process, d *engine.Dispatch, err error) string {
	return Dispatch(d, err, p.Locator(), w.Sources)
}

// Kernel names the kernel of d, in one line.
func (Describer) Kernel(p *hsaruntime.Process, d *engine.Dispatch) string {
	return OneLine((&report{locate: p.Locator()}).kernel(d))
}

// Address says what is wrong with an address that could not be used.
func (Describer) Address(space *vm.Space, gpu int, address uint64) string {
	return Address(space, gpu, address)
}
