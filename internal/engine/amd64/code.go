// Package amd64 is the back end for x86-64, with AVX2 or AVX-512.
//
// The methods of target.Code choose instructions on virtual registers. Finish then drops
// and fuses some (simplify.go), finds where each register is live (live.go), and in one
// pass gives them host registers (allocate.go, edges.go) and encodes them (emit.go).
//
// Listings in comments are in Intel's syntax. R15 is the context, R13 the wave and RCX the
// lane. RAX is free within one instruction. No emitter clobbers anything else but the flags.
package amd64

import (
	"errors"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// Host is the instructions that code may use.
type Host struct {
	AVX512 bool
	VNNI   bool // with AVX512
}

// AVX2 gives that host, or says why this CPU is not one.
func AVX2() (Host, error) {
	if x := &cpu.X86; !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasBMI2 {
		return Host{}, errors.New("compiled code needs an x86-64 CPU with AVX2, FMA and BMI2")
	}
	return Host{}, nil
}

// AVX512 is likewise.
func AVX512() (Host, error) {
	x := &cpu.X86
	if !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW {
		return Host{}, errors.New("the avx512 engine needs an x86-64 CPU with AVX-512 F, DQ and BW")
	}
	_, err := AVX2()
	return Host{AVX512: true, VNNI: x.HasAVX512VNNI}, err
}

// Name implements target.Host.
func (h Host) Name() string {
	if h.AVX512 {
		return "avx512"
	}
	return "avx2"
}

// Lanes implements target.Host.
func (h Host) Lanes() int {
	if h.AVX512 {
		return 16
	}
	return 8
}

// Registers implements target.Host.
func (h Host) Registers() int { return 2 * h.Lanes() }

type reg = target.Reg

// class is a file of host registers.
type class uint8

const (
	general class = iota
	vector
	mask // only with AVX-512
)

// home says where a register's value is when it is in no host register.
type home uint8

const (
	nowhere   home = iota // until it is given a spill slot
	inMemory              // size bytes at address
	repeated              // the same, as an element for every lane
	immediate             // value
	pooled                // in the constant at label
)

type vreg struct {
	class    class
	home     home
	size     uint8
	variable bool
	low      bool // some instruction can name only the first 16 vector registers
	splat    bool // it is a constant with value in each element of size bytes
	uniform  bool // it is known to have one scalar in every lane
	read     bool // some instruction names its constant
	spilled  bool // address is a slot that must be given back
	address  target.Mem
	label    x86.Label
	value    uint64

	// What the choice of instructions remembers, as of an epoch.
	epoch int32
	twin  reg          // the same condition in the other class, or the scalar's broadcast
	quads target.Slice // the I64 that it is a half of, or that holds it as a condition
	half  half
	// sorted is what sortHalves has made of it.
	sorted reg

	uses, def int32 // how many instructions read it, and the last that writes it
	block     int32 // the one that names it, or -1 for several
	global    int32 // its bit in sets of live registers, if block is -1
	next      int32 // the next instruction that reads it
	at        int8  // its host register, or -1
	hint      reg   // a variable that it is assigned to
	pinned    int8  // one more than the host register that it has at the top of the current loop
	weight    int32
}

type half uint8

const (
	noHalf half = iota
	lowHalf
	highHalf
	bothHalves
)

// form is how an instruction takes its operands. Where it says rm, that is src[1] or, if there is none, the address.
type form uint8

const (
	dropped form = iota

	// VEX and EVEX instructions. src[2] is a mask register, but for the last three.
	threeOperand // dst = src[0] op rm
	shiftedBy    // dst = src[1] op imm, with dst in the second register field
	outward      // rm = op src[0]: dst, or the address
	blended      // dst = src[2] ? rm : src[0]
	fused        // dst = src[0]*src[1] + src[2]
	tied         // dst = op(src[0], src[1], src[2]), in the register of src[0]

	// Instructions on general registers. A missing rm is imm.
	twoOperand // dst = src[0] op rm, in the register of src[0]
	unary      // dst = op rm
	shifted    // dst = src[0] op imm, in the register of src[0]
	compared   // the flags of src[0] op rm
	written    // op address, src[0] or imm; if there is a dst, it gets what the instruction leaves in src[0]
	swapped    // lock cmpxchg of src[0] for src[1]
	splatted   // dst = src[1] in every element
	assigned   // dst = src[0]
	raw        // emit, with the address

	// These do not become instructions of their own.
	flushed
	forgotten
	settled

	// The ends and starts of blocks.
	bound
	boundLoop
	entered
	jumped
	branched // if cond
	left     // emit; nothing follows
	called   // emit; no register survives
)

// The operands that follow the three sources.
const (
	baseAt = 3 + iota
	indexAt
	operands
)

type inst struct {
	form     form
	evex     bool
	commutes bool
	hasImm   bool
	zeroing  bool
	locked   bool
	chooses  bool  // by the flags of the instruction before
	element  uint8 // if not zero, the address holds one element of so many bytes
	size     x86.Size
	cond     x86.Cond
	scale    uint8
	dies     uint8 // a bit for each operand that is not needed afterwards, and then one for dst
	op       x86.Op
	vex      x86.Vex
	dst      reg
	src      [operands]reg
	next     [operands + 1]int32 // the next instruction to read each operand, and dst
	disp     int32
	imm      int32
	label    target.Label
	emit     func(a *x86.Asm, m x86.Operand)
}

func (in *inst) at(m target.Mem) *inst {
	in.src[baseAt], in.src[indexAt], in.scale, in.disp = m.Base, m.Index, m.Scale, m.Disp
	return in
}

func (in *inst) with(imm byte) *inst {
	in.imm, in.hasImm = int32(imm), true
	return in
}

type constant struct {
	reg   reg
	words []uint32
}

// code implements target.Code and target.Object.
type code struct {
	Host
	frame target.Frame
	asm   x86.Asm

	insts  []inst
	vregs  []vreg
	labels []label
	rarely int   // the first instruction that is seldom run
	epoch  int32 // changes wherever results may not have been computed

	scalars   map[uint64]reg
	vectors   map[[16]uint32]reg
	constants []constant

	liveness
	allocator
}

// maxPooled bounds the instructions for which a code that is kept for the next compilation has room.
const maxPooled = 1 << 15

var codes = sync.Pool{New: func() any { return &code{scalars: map[uint64]reg{}, vectors: map[[16]uint32]reg{}} }}

// NewCode implements target.Host.
func (h Host) NewCode(f target.Frame) target.Code {
	c := codes.Get().(*code)
	c.Host, c.frame, c.rarely, c.epoch = h, f, -1, 1
	c.insts, c.vregs, c.labels, c.constants = c.insts[:0], c.vregs[:0], append(c.labels[:0], label{}), c.constants[:0]
	clear(c.scalars)
	clear(c.vectors)
	c.asm.Reset()
	for range target.Fixed + 1 {
		c.newReg(general)
	}
	return c
}

// roomy doubles a full list. append would add only a quarter, and copy a large region's many times over.
func roomy[T any](list []T) []T {
	if len(list) < cap(list) {
		return list
	}
	return append(make([]T, 0, 2*len(list)+64), list...)
}

func (c *code) newReg(k class) reg {
	c.vregs = append(roomy(c.vregs), vreg{class: k, size: 8, at: -1})
	return reg(len(c.vregs) - 1)
}

// add appends an instruction. The pointer is good until the next.
func (c *code) add(f form, dst reg, src ...reg) *inst {
	c.insts = append(roomy(c.insts), inst{form: f, dst: dst})
	in := &c.insts[len(c.insts)-1]
	copy(in.src[:], src)
	return in
}

func (c *code) last() *inst { return &c.insts[len(c.insts)-1] }

// recall gives what is remembered of a register. The pointer is good until the next register is made.
func (c *code) recall(r reg) *vreg {
	v := &c.vregs[r]
	if v.epoch != c.epoch {
		v.epoch, v.twin, v.half, v.sorted = c.epoch, 0, noHalf, 0
	}
	return v
}

// Finish implements target.Code.
func (c *code) Finish() target.Object {
	if c.rarely < 0 {
		c.rarely = len(c.insts)
	}
	c.simplify()
	c.findLiveness()
	c.allocate()
	for _, k := range c.constants {
		if !c.vregs[k.reg].read {
			continue
		}
		c.asm.Align(4 * c.Lanes())
		c.asm.Bind(c.vregs[k.reg].label)
		for _, w := range k.words {
			c.asm.Word(w)
		}
	}
	c.asm.Align(64)
	return c
}

// Len implements target.Object.
func (c *code) Len() int { return c.asm.Len() }

// Offset implements target.Object.
func (c *code) Offset(l target.Label) int { return c.asm.Offset(c.labels[l].host) }

// Bytes implements target.Object.
func (c *code) Bytes(address uintptr) []byte {
	if cap(c.insts) <= maxPooled {
		defer codes.Put(c)
	}
	return append([]byte(nil), c.asm.Finish(address)...)
}
