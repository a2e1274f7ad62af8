package jit

import (
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Callout is an operation that compiled code hands to a shared routine, or to the interpreter.
type Callout struct {
	// Operation has no Value for an ir.RangeCheck.
	interp.Operation
	// Window is the index of the window that the code tries first, or -1.
	Window int64
	// Exact, if set, says that the window holds the addresses around which this range fits.
	// The address that has missed it is then at MissedAddress.
	Exact *ir.Range
	// Tentative says that a check is yet to come, so that a fault only deoptimises.
	Tentative bool

	// Vectors holds the offset of each place that a matrix product uses: from the Context or, if the top bit is set, from the wave.
	Vectors []uint64

	noted atomic.Bool // in Unit.interpreted
}

// Outcome is what became of a callout.
type Outcome uint32

// The outcomes.
const (
	Done     Outcome = iota
	Refilled         // nothing was done but to fill its window
	Failed           // a routine could not do it, or the interpreter asks the code to deoptimise
)

// MissedAddress is two words of the frame.
const MissedAddress = 0

func (c *Context) do(s *Callout) error {
	switch {
	case s.Window >= 0 && c.refill(s):
		c.Outcome = Refilled
	case s.Value == nil, s.Tentative && s.Value.Op == ir.Load && c.Machine.Bounds != nil: // the bounds must see it only once
		c.Outcome = Failed
	default:
		c.Outcome = Done
		if s.Window >= 0 && !s.noted.Load() {
			s.noted.Store(true)
			c.unit.interpreted.Store(s.Value.Aux.(*ir.Access).PC, true)
		}
		if err := c.Machine.Do(&s.Operation); err != nil {
			if c.Outcome = Failed; !s.Tentative {
				return err
			}
		}
	}
	return nil
}
