package interp

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/memory"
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

// addresses is the address operands of a step.
type addresses struct {
	base, limit uint64
	low, high   view
	signed      bool
	shift       uint8
}

func (a *addresses) at(lane int) uint64 {
	if a.signed {
		return a.base + uint64(int32(a.low.at(lane)))<<a.shift
	}
	return a.base + (uint64(a.high.at(lane))<<32|uint64(a.low.at(lane)))<<a.shift
}

func (m *Machine) addresses(s *Step) (mask uint64, a addresses) {
	mask = m.scalar(&s.In[ir.ArgMask]) & (^uint64(0) >> (64 - m.Lanes))
	acc := s.Value.Aux.(*ir.Access)
	return mask, addresses{
		m.scalar(&s.In[ir.ArgBase]), m.scalar(&s.In[ir.ArgLimit]),
		m.view(&s.In[ir.ArgLow][0]), m.view(&s.In[ir.ArgHigh][0]), acc.Signed, acc.Shift,
	}
}

// FirstAddress is the lowest address that the first active lane of a memory step touches.
func (m *Machine) FirstAddress(s *Step) (address uint64, ok bool) {
	mask, a := m.addresses(s)
	if mask == 0 {
		return 0, false
	}
	low, _ := s.Value.Aux.(*ir.Access).Span()
	return a.at(bits.TrailingZeros64(mask)) + uint64(low), true
}

func (m *Machine) access(s *Step) error {
	op, acc := s.Value.Op, s.Value.Aux.(*ir.Access)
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
	low, high := acc.Span()
	for lane := range lanesOf(lanes) {
		if op != ir.Atomic && size == 4 && m.laneOfDwords(acc, &at, lane, low, high, data, out) {
			continue
		}
		for i, offset := range offsets {
			e := element{space: acc.Space, address: at.at(lane) + uint64(offset), size: size, lane: lane}
			var x uint64
			ok := true
			switch {
			case acc.Limited && int64(at.low.at(lane))+int64(offset)+int64(size) > int64(at.limit):
			case op == ir.Load:
				x, ok = m.load(&e)
			case op == ir.Store:
				ok = m.store(&e, uint64(data[i][lane]))
			default:
				x, ok = m.update(&e, acc.Update, operand(data, 0, size, lane), operand(data, 1, size, lane))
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

// laneOfDwords does a lane's part of a load or a store at once, in the usual
// cases: all in one allocation, all past the limit, or aligned in private memory.
func (m *Machine) laneOfDwords(acc *ir.Access, at *addresses, lane int, low, high int32, data, out [][]uint32) bool {
	if acc.Space != ir.Global {
		return false
	}
	if offset := int64(at.low.at(lane)); acc.Limited && offset+int64(high) > int64(at.limit) {
		if offset+int64(low) < int64(at.limit) {
			return false
		}
		for _, lanes := range out {
			lanes[lane] = 0
		}
		return true
	}
	address, span, stride := at.at(lane)+uint64(low), uint64(high-low), 1
	var bytes []byte
	if r := m.Region(address); r != nil && r.Host != nil && address-r.Base+span <= r.Size && (len(data) == 0 || !r.ReadOnly) {
		bytes = r.Host[address-r.Base:]
	} else if offset := address - uint64(m.PrivateWindow)<<32; offset%4 == 0 && offset < 1<<32 && (offset+span)*uint64(m.Lanes) <= uint64(len(m.Private)) {
		bytes, stride = m.Private[offset*uint64(m.Lanes)+uint64(4*lane):], m.Lanes
	} else {
		return false
	}
	for i, offset := range acc.Offsets {
		if p := bytes[int(offset-low)*stride:][:4]; len(data) == 0 {
			out[i][lane] = uint32(read(p))
		} else {
			write(p, uint64(data[i][lane]))
		}
	}
	return true
}

// operand is a lane of an atomic's operand n, or zero if it has none.
func operand(data [][]uint32, n, size, lane int) uint64 {
	var x uint64
	for i, words := 0, size/4; i < words && (n+1)*words <= len(data); i++ {
		x |= uint64(data[n*words+i][lane]) << (32 * i)
	}
	return x
}

// element is the memory that one lane reads or writes at once.
type element struct {
	space   ir.Space
	address uint64
	size    int
	lane    int
}

// find gives an element's bytes, if they lie together in memory that the host
// has mapped. It rewrites an address in a window as one in that space.
func (m *Machine) find(e *element, write bool) (p []byte, absent bool) {
	windowed := false
	if e.space == ir.Global {
		if r := m.Region(e.address); r != nil {
			at := e.address - r.Base
			if r.Host == nil || at+uint64(e.size) > r.Size || write && r.ReadOnly {
				return nil, false
			}
			return r.Host[at:][:e.size], false
		}
		// Some hardware puts the lane number in the top bits of a private address.
		switch high := uint32(e.address >> 32); {
		case high == m.BackingWindow && int(uint32(e.address))+e.size <= len(m.Backing):
			return m.Backing[uint32(e.address):][:e.size], false
		case high == m.SharedWindow:
			e.space, windowed = ir.Shared, true
		case high&^(63<<20) == m.PrivateWindow:
			e.space = ir.Private
		default:
			return nil, false
		}
	}
	e.address = uint64(uint32(e.address))
	at, all := e.address, m.Shared
	if e.space == ir.Private {
		if at%4+uint64(e.size) > 4 {
			return nil, false
		}
		at, all = at&^3*uint64(m.Lanes)+uint64(4*e.lane)+at%4, m.Private
	}
	if at+uint64(e.size) > uint64(len(all)) {
		return nil, e.space == ir.Shared && !windowed
	}
	return all[at:][:e.size], false
}

// Region is the allocation that holds a global address, or nil.
func (m *Machine) Region(address uint64) *memory.Region {
	if r := m.region; r != nil && address-r.Base < r.Size {
		return r
	}
	if address>>47 != 0 {
		return nil
	}
	m.region = m.Global.Find(address)
	return m.region
}

// transfer moves an element whose bytes find could not give.
func (m *Machine) transfer(e *element, x uint64, store bool) (uint64, bool) {
	buffer := make([]byte, 8)
	write(buffer, x)
	switch e.space {
	case ir.Shared:
		return 0, false
	case ir.Global:
		err := m.Global.Transfer(e.address, buffer[:e.size], store)
		return read(buffer[:e.size]), err == nil
	}
	for i := range e.size {
		p, _ := m.find(&element{ir.Private, e.address + uint64(i), 1, e.lane}, store)
		switch {
		case p == nil:
			return 0, false
		case store:
			p[0] = buffer[i]
		default:
			buffer[i] = p[0]
		}
	}
	return read(buffer[:e.size]), true
}

func (m *Machine) load(e *element) (uint64, bool) {
	p, absent := m.find(e, false)
	switch {
	case p != nil:
		return read(p), true
	case absent:
		return 0, true
	}
	return m.transfer(e, 0, false)
}

func (m *Machine) store(e *element, x uint64) bool {
	p, ok := m.find(e, true)
	if p != nil {
		write(p, x)
		return true
	}
	if !ok {
		_, ok = m.transfer(e, x, true)
	}
	return ok
}

// remoteUpdates makes atomics on remote memory atomic among waves. Nothing can
// make them so against the program's own threads.
var remoteUpdates sync.Mutex

func (m *Machine) update(e *element, f ir.LaneFunc, a, b uint64) (uint64, bool) {
	p, absent := m.find(e, true)
	switch {
	case absent:
		return 0, true
	case e.space == ir.Global && e.address%uint64(e.size) != 0:
		return 0, false
	case p == nil:
		remoteUpdates.Lock()
		defer remoteUpdates.Unlock()
		old, ok := m.transfer(e, 0, false)
		if ok {
			_, ok = m.transfer(e, f(old, a, b), true)
		}
		return old, ok
	case e.space != ir.Global:
		old := read(p)
		write(p, f(old, a, b))
		return old, true
	}
	for {
		if old := read(p); swapIfEqual(p, old, f(old, a, b)) {
			return old, true
		}
	}
}

// remoteRun does in one transfer a load or store whose lanes lie end to end in
// remote memory, where each transfer is a system call.
func (m *Machine) remoteRun(acc *ir.Access, op ir.Op, mask uint64, at *addresses, data, out [][]uint32) bool {
	low, high := acc.Span()
	each := acc.Size * len(acc.Offsets)
	if mask == 0 || acc.Limited || int(high-low) != each {
		return false
	}
	start := at.at(bits.TrailingZeros64(mask))
	if r := m.Region(start + uint64(low)); r == nil || r.Remote == nil {
		return false
	}
	next := start
	for lane := range lanesOf(mask) {
		if at.at(lane) != next {
			return false
		}
		next += uint64(each)
	}
	buffer := make([]byte, next-start)
	visit := func(f func(p []byte, i, lane int)) {
		for lane := range lanesOf(mask) {
			for i, offset := range acc.Offsets {
				f(buffer[at.at(lane)-start+uint64(offset-low):][:acc.Size], i, lane)
			}
		}
	}
	if op == ir.Store {
		visit(func(p []byte, i, lane int) { write(p, uint64(data[i][lane])) })
	}
	if m.Global.Transfer(start+uint64(low), buffer, op == ir.Store) != nil {
		return false
	}
	if op == ir.Load {
		visit(func(p []byte, i, lane int) { out[i][lane] = uint32(read(p)) })
	}
	return true
}
