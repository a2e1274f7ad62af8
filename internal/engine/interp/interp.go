// Package interp runs IR in portable Go. It is the reference for the JIT, and
// what compiled code calls for the operations and cases that it leaves out.
package interp

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Area is where a Word is.
type Area uint8

// The areas.
const (
	Constant Area = iota // At is the value
	InWave
	InFrame
)

// Word says where 32 bits of a value are: one word at index At or, if Varying,
// one a lane from there on.
type Word struct {
	Area    Area
	Varying bool
	At      uint32
}

// Place is where a value is: its low and its high half. The high half of an
// I32 is the zero Word.
type Place [2]Word

// Operation is a value of the IR, with places for its arguments and results. The place of
// an unused result is the zero Place. No result overlaps an argument.
type Operation struct {
	Value   *ir.Value
	In, Out []Place
	f       ir.LaneFunc
	probe   Probe
	consult Consult
}

// NewOperation prepares an operation for Machine.Do.
func NewOperation(v *ir.Value, in, out []Place) Operation {
	s := Operation{Value: v, In: in, Out: out}
	if v.Op.Elementwise() {
		s.f = v.Func()
	}
	s.probe, _ = v.Aux.(Probe)
	s.consult, _ = v.Aux.(Consult)
	return s
}

// stubs stand for arguments of each type.
var stubs = [...]*ir.Value{{}, {Type: ir.I32}, {Type: ir.I64}}

// Detach lets an operation outlive its block without keeping the block's other values alive.
func (s *Operation) Detach() {
	if v := s.Value; v != nil {
		s.Value = &ir.Value{Op: v.Op, Type: v.Type, Uniform: v.Uniform, Imm: v.Imm, Aux: v.Aux}
		for i := 0; s.f != nil && i < len(v.Args); i++ {
			s.Value.Args = append(s.Value.Args, stubs[v.Args[i].Type])
		}
	}
}

// Machine is the state that one host thread runs a wave with.
type Machine struct {
	Lanes  int
	Wave   wave.State
	Frame  []uint32 // values that live within a block
	Shared []byte
	// StrictShared makes a store past the end of Shared a fault, and a load too if Shared is empty.
	StrictShared bool
	Private      []byte // word w of lane l is word w*Lanes + l
	// Global must be held while the machine runs.
	Global vm.Memory
	// The high halves of the global addresses that stand for the other spaces.
	SharedWindow, PrivateWindow uint32
	// Backing is the private memory of all the group's waves, which can be used
	// as plain global memory through BackingWindow. GCC keeps its stacks so.
	Backing       []byte
	BackingWindow uint32
	// Serve answers ir.Host.
	Serve  func(service, arg uint64) uint64
	Tools  [MaxTools]Tool
	Bounds Bounds // nil for those of Global
	Watch  Watch  // if set; see Forget
	// Writes, if set, is told of each region before it is written; see Forget.
	Writes func(address uint64)
	// Accessed, if set, is shown each access that is interpreted.
	Accessed func(a *Addresses)
	// Weak is told of each atomic that the target ignores or downgrades; see Forget.
	Weak func(pc, address uint64, lane int, message string)

	inspected Addresses
	told      weakness   // last
	region    *vm.Region // the last one used; see Forget
	writable  *vm.Region // likewise
	vectors   [][]uint32
	spare     [64]uint32
}

// Forget must be called when Global, its generation or Watch changes.
func (m *Machine) Forget() { m.region, m.writable, m.told = nil, nil, weakness{} }

// view reads or writes a Word: lane l is at words[l&stride].
type view struct {
	words  []uint32
	stride int
}

func (v view) at(lane int) uint32 { return v.words[lane&v.stride] }

func (m *Machine) view(w *Word) view {
	area := m.Frame
	switch w.Area {
	case Constant:
		return view{words: unsafeOne(&w.At)}
	case InWave:
		area = m.Wave
	}
	if w.Varying {
		return view{area[w.At:][:m.Lanes], 63}
	}
	return view{words: area[w.At:][:1]}
}

// output is where the lanes of a result go.
func (m *Machine) output(w *Word) []uint32 {
	if w.Area == Constant {
		return m.spare[:m.Lanes]
	}
	return m.view(w).words
}

// uniform is a uniform value, or lane 0 of another.
func (m *Machine) uniform(p *Place) uint64 { return uint64(m.word(&p[0])) | uint64(m.word(&p[1]))<<32 }

func (m *Machine) word(w *Word) uint32 {
	switch w.Area {
	case InFrame:
		return m.Frame[w.At]
	case InWave:
		return m.Wave[w.At]
	}
	return w.At
}

func (m *Machine) setUniform(p *Place, x uint64) {
	m.output(&p[0])[0], m.output(&p[1])[0] = uint32(x), uint32(x>>32)
}

// ErrDeoptimise is the result of a check that does not hold.
var ErrDeoptimise = errors.New("the block does not suit this wave")

// Do runs one operation. Its error is a *Fault, or ErrDeoptimise.
func (m *Machine) Do(s *Operation) error {
	v := s.Value
	switch v.Op {
	case ir.Table:
		copy(m.output(&s.Out[0][0]), v.Aux.(*[64]uint32)[:])
	case ir.Ballot:
		var mask uint64
		for lane, c := range m.view(&s.In[0][0]).words {
			mask |= uint64(c>>31) << lane
		}
		m.setUniform(&s.Out[0], mask)
	case ir.Unballot:
		mask, out := m.uniform(&s.In[0]), m.output(&s.Out[0][0])
		for lane := range out {
			out[lane] = -uint32(mask >> lane & 1)
		}
	case ir.ReadLane, ir.Shuffle:
		from, lanes, out := m.view(&s.In[0][0]), m.view(&s.In[1][0]), m.output(&s.Out[0][0])
		for lane := range out {
			out[lane] = from.at(int(lanes.at(lane)) & (m.Lanes - 1))
		}
	case ir.Patch:
		m.patch(s)
	case ir.WaveCall:
		v.Aux.(ir.WaveFunc)(m.gather(s))
	case ir.MatMul:
		in, out := m.gather(s)
		multiply(v.Aux.(*ir.Product), in, out)
	case ir.Load, ir.Store, ir.Atomic:
		if m.Bounds == nil {
			return m.access(s)
		}
		m.boundedAccess(s)
	case ir.Probe, ir.Consult:
		if m.uniform(&s.In[0]) != 0 && !m.CallTool(s) {
			return ErrDeoptimise
		}
	case ir.Tally:
		tool, counter := v.Counter()
		m.Tools[tool].Tallies[counter] += m.uniform(&s.In[0])
	case ir.RangeCheck:
		m.setUniform(&s.Out[0], m.uniform(&s.In[0]))
	case ir.Require:
		if slices.Contains(m.view(&s.In[0][0]).words, 0) {
			return ErrDeoptimise
		}
	case ir.Fence:
		fence()
	case ir.Host:
		m.setUniform(&s.Out[0], m.Serve(v.Imm, m.uniform(&s.In[0])))
	default:
		m.eachLane(s)
	}
	return nil
}

// gather gives an operation's I32 vectors as slices.
func (m *Machine) gather(s *Operation) (in, out [][]uint32) {
	all := m.vectors[:0]
	for i := range s.In {
		all = append(all, m.view(&s.In[i][0]).words)
	}
	for i := range s.Out {
		all = append(all, m.output(&s.Out[i][0]))
	}
	m.vectors = all
	return all[:len(s.In)], all[len(s.In):]
}

func (m *Machine) eachLane(s *Operation) {
	var lo, hi [3]view
	var zero Word
	has64 := s.Value.Type == ir.I64
	for i := range lo {
		low, high := &zero, &zero
		if i < len(s.In) {
			low, high = &s.In[i][0], &s.In[i][1]
			has64 = has64 || s.Value.Args[i].Type == ir.I64
		}
		lo[i], hi[i] = m.view(low), m.view(high)
	}
	out, f := m.output(&s.Out[0][0]), s.f
	if !has64 {
		a, b, c := lo[0], lo[1], lo[2]
		for l := range out {
			out[l] = uint32(f(uint64(a.at(l)), uint64(b.at(l)), uint64(c.at(l))))
		}
		return
	}
	outHigh := m.output(&s.Out[0][1])
	arg := func(i, l int) uint64 { return uint64(lo[i].at(l)) | uint64(hi[i].at(l))<<32 }
	for l := range out {
		r := f(arg(0, l), arg(1, l), arg(2, l))
		out[l], outHigh[l] = uint32(r), uint32(r>>32)
	}
}

func (m *Machine) patch(s *Operation) {
	out := &s.Out[0]
	m.move([][2]Word{{out[0], s.In[1][0]}, {out[1], s.In[1][1]}})
	for lane := range lanesOf(m.uniform(&s.In[0])) {
		var args [3]uint64
		for i := range s.In[2:] {
			p := &s.In[2+i]
			args[i] = uint64(m.view(&p[0]).at(lane)) | uint64(m.view(&p[1]).at(lane))<<32
		}
		r := s.Value.Aux.(ir.LaneFunc)(args[0], args[1], args[2])
		m.output(&out[0])[lane], m.output(&out[1])[lane] = uint32(r), uint32(r>>32)
	}
}

// lanesOf visits the set bits of a mask, lowest first.
func lanesOf(mask uint64) func(func(int) bool) {
	return func(yield func(int) bool) {
		for ; mask != 0 && yield(bits.TrailingZeros64(mask)); mask &= mask - 1 {
		}
	}
}
