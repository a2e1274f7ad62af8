package jit

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// A loop's values are lowered to host instructions on virtual registers, which
// are then given real ones. This file drives that; lower.go chooses the
// instructions, and allocate.go emits them.

// vreg is a slice of lanes.
type vreg struct {
	from    origin
	address x86.Operand
	varying bool      // address is that of the first slice
	read    *ir.Value // the element of a load with a pattern that it is, if any
	// uses is how many instructions have yet to read it, and next the first of those.
	uses, next int32
	inReg      bool
	reg, mask  x86.Reg // mask is the mask register that holds it as a condition, or 0
	marked     bool    // during a pass over the code
	number     int32   // from 1, among the vregs of one slice's code
}

// origin says how a vreg that is not in a register is brought into one.
type origin uint8

const (
	computed origin = iota
	loaded
	broadcast
	tabled // from the current slice of a table
	masked // from its mask register
)

// form is how an instruction takes its registers.
type form uint8

const (
	binary   form = iota // the second source may be in memory
	commutes             // either may
	unary
	shifting // by a constant
	outward  // the destination is in the operand field
	fused
	blend // if false, if true, condition
	store
	ballot
	unballot
	require
)

type instruction struct {
	form    form
	op      x86.Vex
	dst     *vreg
	src     []*vreg
	imm     []byte
	later   [3]int32    // the next instruction to read each source
	slice   uint8       // which it is for, counting from the round's first
	address x86.Operand // of a store, or of a mask's bits
}

// parts is a value as vregs: its low and high halves and, for an I64, the same
// as 64-bit elements, lanes 0, 1, 4, 5 and so on, and the others. Either may be missing.
type parts struct{ halves, quads [2]*vreg }

type loopCompiler struct {
	*compiler
	code    []instruction
	lowered map[*ir.Value]*parts
	memory  map[x86.Operand]*vreg
	width   int // lanes a slice
	vregs   []*vreg
	masks   [8]*vreg
	busy    uint32
	spills  []interp.Place
	rolled  bool // the code is one round of a loop on laneReg
}

func (c *compiler) newLoop(width int) *loopCompiler {
	c.scratch.registers.reset()
	c.scratch.sources.reset()
	return &loopCompiler{compiler: c, code: c.scratch.code[0][:0], width: width, vregs: make([]*vreg, 2*width), lowered: map[*ir.Value]*parts{}, memory: map[x86.Operand]*vreg{}}
}

// loop emits a stage of lane-local values. It clobbers RAX, RCX, RDX and all vector and mask registers.
//
//	for each slice:  load the inputs;  compute;  store what later stages or the wave's registers need
//	                 or [ballot], the slice's bits;  jump to deoptimise unless what is required holds
func (c *compiler) loop(s *stage) {
	l := c.newLoop(c.loopLanes)
	storeTo := func(w interp.Word, from *vreg) {
		l.code = append(l.code, instruction{form: store, op: x86.VmovupsTo, src: []*vreg{from}, address: address(w)})
	}
	for _, v := range s.pointers {
		c.register(v)
	}
	var required *vreg
	// storeRegisters writes v to the registers that this loop puts it in, and gives one of them.
	storeRegisters := func(v *ir.Value) (home interp.Place, ok bool) {
		for _, p := range s.stores {
			if p.Value == v {
				home, ok = interp.Register(true, p.Index, v.Type, c.block.Lanes), true
				storeTo(home[0], l.halves(v)[0])
			}
		}
		return home, ok
	}
	for _, v := range s.loop {
		if v.Op == ir.Require {
			required = l.both(required, l.halves(v.Args[0])[0])
			continue
		}
		if v.Op == ir.Ballot {
			in := instruction{form: ballot, src: []*vreg{l.halves(v.Args[0])[0]}}
			if bits.OnesCount16(c.locked) < len(valueRegs) {
				in.address = direct(c.allocate(v))
			} else {
				in.address = address(c.placeOf(v)[0])
			}
			c.Imm(x86.Mov, qword, in.address, 0)
			l.code = append(l.code, in)
			continue
		}
		l.lowered[v] = l.lower(v)
		h := &c.held[v.ID]
		if h.place, h.inMemory = storeRegisters(v); !h.inMemory && h.last > c.now {
			for i, w := range wordsOf(c.placeOf(v), v) {
				storeTo(w, l.halves(v)[i])
			}
		}
	}
	for i, p := range s.stores {
		if c.held[p.Value.ID].stage != c.now && !slices.ContainsFunc(s.stores[:i], func(q ir.Put) bool { return q.Value == p.Value }) {
			storeRegisters(p.Value)
		}
	}
	if required != nil {
		l.code = append(l.code, instruction{form: require, src: []*vreg{required}})
	}
	l.sweep()
}

// both is x & y, where x may be missing.
func (l *loopCompiler) both(x, y *vreg) *vreg {
	if x == nil {
		return y
	}
	return l.op(commutes, x86.Vpand, x, y)
}

// once computes a uniform value that only vector instructions can. It clobbers the vector registers.
//
//	vpbroadcastd each argument;  compute;  vmovd [frame], the result
func (c *compiler) once(v *ir.Value) {
	l := c.newLoop(avx2Lanes)
	l.lowered[v] = l.lower(v)
	to := address(c.placeOf(v)[0])
	if v.Type == ir.I64 {
		l.code = append(l.code, instruction{form: store, op: x86.VmovlpsTo, src: []*vreg{l.quads(v)[0]}, address: to})
	} else {
		l.code = append(l.code, instruction{form: store, op: x86.VmovdTo, src: []*vreg{l.halves(v)[0]}, address: to})
	}
	l.dropUnneeded()
	l.emit()
}

func (l *loopCompiler) inMemory(from origin, at x86.Operand) *vreg {
	if l.memory[at] == nil {
		l.memory[at] = l.newVreg(vreg{from: from, address: at})
	}
	return l.memory[at]
}

func (l *loopCompiler) constant(c uint32) *vreg { return l.inMemory(loaded, l.ramp(c, 0)) }

func (l *loopCompiler) partsOf(v *ir.Value) *parts {
	p := l.lowered[v]
	if p != nil {
		return p
	}
	p = new(parts)
	l.lowered[v] = p
	if transparent(v) {
		p.halves = [2]*vreg{l.halves(v.Args[0])[0], l.halves(v.Args[1])[0]}
		return p
	}
	for i, w := range wordsOf(l.placeOf(v), v) {
		switch {
		case w.Area == interp.Constant:
			p.halves[i] = l.constant(w.At)
		case w.Varying:
			p.halves[i] = l.inMemory(loaded, address(w))
			p.halves[i].varying = true
		default:
			p.halves[i] = l.inMemory(broadcast, address(w))
		}
	}
	if lo, hi := uint32(v.Imm), uint32(v.Imm>>32); v.Op == ir.Const && v.Type == ir.I64 {
		both := l.inMemory(loaded, l.slice([]uint32{lo, hi}))
		p.quads = [2]*vreg{both, both}
	}
	return p
}

func (l *loopCompiler) halves(v *ir.Value) [2]*vreg {
	p := l.partsOf(v)
	if p.halves[0] == nil {
		p.halves = [2]*vreg{l.lowWords(p.quads), l.op(binary, x86.Vshufps, p.quads[0], p.quads[1]).with(l, 0xdd)}
	}
	return p.halves
}

func (l *loopCompiler) lowWords(quads [2]*vreg) *vreg {
	return l.op(binary, x86.Vshufps, quads[0], quads[1]).with(l, 0x88)
}

// quads is an I64 as 64-bit elements. For an I32 it has each lane twice.
func (l *loopCompiler) quads(v *ir.Value) [2]*vreg {
	p := l.partsOf(v)
	if p.quads[0] == nil {
		lo, hi := p.halves[0], p.halves[v.Type-1]
		p.quads[0] = l.op(binary, x86.Vunpcklps, lo, hi)
		if p.quads[1] = p.quads[0]; !v.Uniform {
			p.quads[1] = l.op(binary, x86.Vunpckhps, lo, hi)
		}
	}
	return p.quads
}

// op appends an instruction.
func (l *loopCompiler) op(f form, op x86.Vex, src ...*vreg) *vreg {
	dst := l.newVreg(vreg{})
	l.code = append(l.code, instruction{form: f, op: op, dst: dst, src: l.sources(src...)})
	return dst
}

// with gives the instruction just appended, whose result is r, its constant byte.
func (r *vreg) with(l *loopCompiler, imm byte) *vreg {
	l.code[len(l.code)-1].imm = []byte{imm}
	return r
}

func wordsOf(p interp.Place, v *ir.Value) []interp.Word { return p[:v.Type] }
