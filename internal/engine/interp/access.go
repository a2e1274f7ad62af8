package interp

import (
	"fmt"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Fault is an access to memory that is not there, or is read-only, or an
// atomic one that is not aligned. It describes the first lane that failed.
type Fault struct {
	PC      uint64
	Space   ir.Space
	Address uint64
	Size    int
	Write   bool
	Lane    int
	Others  int // how many more lanes failed
}

func (f *Fault) Error() string { return fmt.Sprintf("bad address %#x at %#x", f.Address, f.PC) }

// addresses is the address operands of an operation.
type addresses struct {
	base, limit uint64
	low, high   view
	signed      bool
	shift       uint8
	pattern     []int32
}

func (a *addresses) at(lane int) uint64 {
	if a.pattern != nil {
		return a.base + uint64(a.pattern[lane])
	}
	if a.signed {
		return a.base + uint64(int32(a.low.at(lane)))<<a.shift
	}
	return a.base + (uint64(a.high.at(lane))<<32|uint64(a.low.at(lane)))<<a.shift
}

func (m *Machine) addresses(s *Operation) (mask uint64, a addresses) {
	mask = m.uniform(&s.In[ir.ArgMask]) & wave.AllLanes(m.Lanes)
	acc := s.Value.Aux.(*ir.Access)
	return mask, addresses{
		m.uniform(&s.In[ir.ArgBase]), m.uniform(&s.In[ir.ArgLimit]),
		m.view(&s.In[ir.ArgLow][0]), m.view(&s.In[ir.ArgHigh][0]), acc.Signed, acc.Shift, acc.Pattern,
	}
}

// FirstAddress is the lowest address that the first active lane of an access touches.
func (m *Machine) FirstAddress(s *Operation) (address uint64, lane int, ok bool) {
	mask, a := m.addresses(s)
	if mask == 0 {
		return 0, 0, false
	}
	low, _ := s.Value.Aux.(*ir.Access).Span()
	lane = bits.TrailingZeros64(mask)
	return a.at(lane) + uint64(low), lane, true
}

func (m *Machine) access(s *Operation) error {
	op, acc := s.Value.Op, s.Value.Aux.(*ir.Access)
	if m.Accessed != nil {
		Call{m, s}.Locate(&m.inspected, s.Value)
		m.Accessed(&m.inspected)
	}
	mask, at := m.addresses(s)
	in, out := m.gather(s)
	data, lanes := in[ir.ArgData:], mask
	if s.Value.Uniform {
		lanes = 1
	}
	if acc.Space == ir.Global && op != ir.Atomic && m.remoteRun(acc, op, lanes, &at, data, out) {
		return nil
	}
	offsets, size := acc.Offsets, acc.Size
	if op == ir.Atomic {
		offsets, size = offsets[:1], size*len(offsets)
	}
	var fault *Fault
	for ; ; lanes &= lanes - 1 {
		if op != ir.Atomic {
			lanes = m.plainLanes(acc, &at, lanes, data, out)
		}
		if lanes == 0 {
			break
		}
		lane := bits.TrailingZeros64(lanes)
		if acc.Indivisible && m.remoteRun(acc, op, 1<<lane, &at, data, out) {
			continue
		}
		for i, offset := range offsets {
			e := element{space: acc.Space, address: at.at(lane) + uint64(offset), size: size, lane: lane}
			var x uint64
			ok := true
			switch {
			case acc.Limited && int64(at.low.at(lane))+int64(offset)+int64(size) > int64(at.limit):
			case m.Ignores(acc, e.address, lane):
			case op == ir.Load:
				x, ok = m.load(&e)
			case op == ir.Store:
				ok = m.store(&e, uint64(data[i][lane]))
			default:
				x, ok = m.update(&e, acc.Update.Apply, operand(data, 0, size, lane), operand(data, 1, size, lane))
			}
			if !ok {
				if fault != nil {
					fault.Others++
				} else {
					fault = &Fault{acc.PC, e.space, e.address, acc.Size * len(acc.Offsets), op != ir.Load, lane, 0}
				}
				break
			}
			if op != ir.Store {
				out[i][lane] = uint32(x)
			}
			if size == 8 {
				out[1][lane] = uint32(x >> 32)
			}
		}
	}
	if fault == nil {
		return nil
	}
	if s.Value.Uniform {
		fault.Others = bits.OnesCount64(mask) - 1
	}
	return fault
}

// operand is a lane of an atomic's operand n, or zero if it has none.
func operand(data [][]uint32, n, size, lane int) uint64 {
	var x uint64
	for i, words := 0, size/4; i < words && (n+1)*words <= len(data); i++ {
		x |= uint64(data[n*words+i][lane]) << (32 * i)
	}
	return x
}
