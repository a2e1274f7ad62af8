package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// compiler compiles one block.
type compiler struct {
	x86.Asm
	arena   *Arena
	unit    *Unit
	block   *ir.Block
	linker  Linker
	scratch *scratch
	sparse  sparse // if this is a dense version

	values    []*ir.Value
	leaves    condition // of a branch; for another exit, x is its value
	lastCheck int       // the last stage that may deoptimise
	loopLanes int       // the width of a slice in a loop
	unrolls   bool      // loops are written out slice by slice
	held      []holding // by ID
	stages    []stage
	now       int // the stage being compiled
	slots     interp.Slots
	regs      [16]*ir.Value
	locked    uint16 // registers that the current instruction needs

	deoptimise x86.Label
	cold       []func() // code for rare cases, which goes after the rest
	constants  map[[avx512Lanes]uint32]x86.Label
	tables     []table
}

// table is constant data that follows the code.
type table struct {
	label x86.Label
	words []uint32
}

// maxUnrolled bounds a block's values times its slices, if its loops are to be
// written out. Longer code runs no faster than the CPU can fetch it.
const maxUnrolled = 2400

func unrolls(b *ir.Block, loopLanes int) bool {
	return b.Hot && b.Active == nil && len(b.Values)*b.Lanes/loopLanes <= maxUnrolled
}

func (c *compiler) compile() {
	c.unrolls = unrolls(c.block, c.loopLanes)
	c.plan()
	dying := make([][]*ir.Value, len(c.stages)+1)
	for _, v := range c.values {
		if h := &c.held[v.ID]; !transparent(v) {
			h.last = max(h.last, h.stage)
			dying[h.last] = append(dying[h.last], v)
		}
	}
	c.guards()
	c.leaveIfSparse()
	c.keepScore()
	for i := range c.stages {
		s := &c.stages[i]
		c.now, c.locked = i, 0
		if s.single != nil {
			c.single(s.single)
		} else if len(s.loop)+len(s.stores) > 0 {
			c.loop(s)
		}
		if v := c.block.Active; v != nil && i == max(c.held[v.ID].stage, 0) {
			c.activeRange(v)
		}
		for _, p := range s.puts {
			c.putScalar(p)
		}
		for _, v := range dying[i] {
			c.release(v)
		}
	}
	c.now, c.locked = len(c.stages), 0
	c.exit()
	for i := 0; i < len(c.cold); i++ {
		c.cold[i]()
	}
	c.Align(4 * c.loopLanes)
	for _, t := range c.tables {
		c.Bind(t.label)
		for _, w := range t.words {
			c.Word(w)
		}
	}
}

// rarely gives the label of code that is kept out of the usual path.
func (c *compiler) rarely(emit func()) x86.Label {
	l := c.NewLabel()
	c.cold = append(c.cold, func() {
		c.Bind(l)
		emit()
	})
	return l
}

func (c *compiler) table(words []uint32) x86.Operand {
	c.tables = append(c.tables, table{c.NewLabel(), words})
	return x86.AtLabel(c.tables[len(c.tables)-1].label)
}

// slice is a constant slice of lanes, in which some words repeat.
func (c *compiler) slice(words []uint32) x86.Operand {
	var all [avx512Lanes]uint32
	for i := range all {
		all[i] = words[i%len(words)]
	}
	if c.constants == nil {
		c.constants = map[[avx512Lanes]uint32]x86.Label{}
	}
	if c.constants[all] == 0 {
		c.constants[all] = c.table(all[:c.loopLanes]).Label
	}
	return x86.AtLabel(c.constants[all])
}

// ramp is the constant slice first, first + stride, and so on.
func (c *compiler) ramp(first, stride uint32) x86.Operand {
	words := make([]uint32, c.loopLanes)
	for i := range words {
		words[i] = first + uint32(i)*stride
	}
	return c.slice(words)
}

func address(w interp.Word) x86.Operand {
	if w.Area == interp.InWave {
		return x86.At(waveReg, int32(4*w.At))
	}
	return x86.At(contextReg, int32(4*w.At))
}

// placeOf is where a value is in memory, putting it there if need be.
func (c *compiler) placeOf(v *ir.Value) interp.Place {
	if transparent(v) {
		return interp.Place{c.placeOf(v.Args[0])[0], c.placeOf(v.Args[1])[0]}
	}
	h := &c.held[v.ID]
	if !h.inMemory {
		h.place, h.inMemory = c.slots.Take(v), true
		if h.inReg {
			c.Op(x86.Store, sizeOf(v), h.reg, address(h.place[0]))
		}
	}
	return h.place
}

// lanesOf is the address of the first lane of a varying I32.
func (c *compiler) lanesOf(v *ir.Value) x86.Operand { return address(c.placeOf(v)[0]) }

func (c *compiler) release(v *ir.Value) {
	h := &c.held[v.ID]
	if h.inMemory {
		c.slots.Release(h.place)
	}
	if h.inReg && c.regs[h.reg] == v {
		c.regs[h.reg] = nil
	}
}

// newCallout gives an operation's arguments and results places, for the interpreter's use.
func (c *compiler) newCallout(v *ir.Value) *callout {
	outputs := interp.Outputs(v)
	in, out := make([]interp.Place, len(v.Args)), make([]interp.Place, len(outputs))
	for i, a := range v.Args {
		in[i] = c.placeOf(a)
	}
	for i, r := range outputs {
		if r != nil {
			out[i] = c.placeOf(r)
		}
	}
	s := c.unit.newCallout()
	s.Operation, s.tentative = interp.NewOperation(v, in, out), c.now < c.lastCheck || v.Op == ir.Consult
	return s
}

// afterCallout goes on from an access that has been interpreted: it tries again if all that was wrong was its window.
//
//	cmp [ctx.outcome], refilled;  je again;  ja deoptimise;  jmp done
func (c *compiler) afterCallout(again, done x86.Label) {
	c.Imm(x86.Cmp, dword, outcomeField, int32(refilled))
	if c.JumpIf(x86.Equal, again); c.lastCheck > 0 {
		c.JumpIf(x86.Above, c.deoptimise)
	}
	c.Jump(done)
}

// interpret has an operation interpreted, and goes on at a label. It clobbers RAX, RCX, RDX and all vector and mask registers.
//
//	mov rax, callout;  lea rdx, [then];  jmp runtime.callout
func (c *compiler) interpret(s *callout, then x86.Label) {
	c.Const(x86.RAX, uint64(uintptr(unsafe.Pointer(s))))
	c.Op(x86.Lea, qword, x86.RDX, x86.AtLabel(then))
	c.Jump(c.Outside(c.arena.runtime.callout))
}

// interpretOrDeoptimise is interpret, and then afterCallout if the operation comes before a check.
func (c *compiler) interpretOrDeoptimise(s *callout, done x86.Label) {
	if !s.tentative {
		c.interpret(s, done)
		return
	}
	back := c.NewLabel()
	c.interpret(s, back)
	c.Bind(back)
	c.afterCallout(done, done)
}

// single emits a stage that is not a loop. A fence is `lock or [ctx.outcome], 0`.
func (c *compiler) single(v *ir.Value) {
	switch {
	case v.Op == ir.Fence:
		c.Lock()
		c.Imm(x86.Or, dword, outcomeField, 0)
	case v.Op == ir.Require:
		c.jumpUnless(conditionOf(v.Args[0]), c.deoptimise)
	case v.Op == ir.RangeCheck:
		c.rangeCheck(v)
	case (v.Op == ir.Load || v.Op == ir.Store) && v.Aux.(*ir.Access).Pattern != nil:
		c.patterned(v)
	case v.Op == ir.Load && v.Uniform && c.scalarLoad(v):
	case v.Op == ir.Shuffle:
		c.shuffle(v)
	case v.Op == ir.Tally:
		c.tally(v)
	case v.Uniform && scalarForm(v):
		c.scalar(v)
	case v.Uniform && v.Op.Elementwise() && vectorForm(v):
		c.once(v)
	default:
		s, done := c.newCallout(v), c.NewLabel()
		if !c.acrossLanes(s, done) {
			c.interpretOrDeoptimise(s, done)
		}
		c.Bind(done)
	}
}

// acrossLanes compiles an operation that needs all lanes at once, if it can.
func (c *compiler) acrossLanes(s *callout, done x86.Label) bool {
	switch s.Value.Op {
	case ir.Load, ir.Store, ir.Atomic:
		return c.access(s, done)
	case ir.MatMul:
		return c.product(s)
	case ir.Probe:
		c.probe(s, done)
	case ir.Patch:
		c.patch(s, done)
	default:
		return false
	}
	return true
}

// activeRange notes the slices from the first active lane to the last. It clobbers RAX and RDX.
//
//	[ctx.first] = tzcnt(mask) rounded down to a slice;  [ctx.end] = the highest set bit of mask
func (c *compiler) activeRange(mask *ir.Value) {
	c.move(x86.RDX, mask)
	c.Op(x86.Tzcnt, qword, x86.RAX, direct(x86.RDX))
	c.Imm(x86.And, dword, direct(x86.RAX), int32(64-c.loopLanes))
	c.Op(x86.Store, dword, x86.RAX, firstField)
	c.Imm(x86.Or, qword, direct(x86.RDX), 1)
	c.Op(x86.Lzcnt, qword, x86.RAX, direct(x86.RDX))
	c.Imm(x86.Xor, dword, direct(x86.RAX), 63)
	c.Op(x86.Store, dword, x86.RAX, endField)
}

// eachSlice emits a loop over the wave's slices: all, or those that matter to the block.
func (c *compiler) eachSlice(all bool, body func()) { c.eachRound(avx2Lanes, all, body) }

// eachRound is eachSlice for a body that does so many lanes. It clobbers laneReg, which the body must keep.
//
//	mov ecx, [ctx.first];  top: body;  add ecx, lanes;  cmp ecx, [ctx.end];  jbe top
func (c *compiler) eachRound(lanes int32, all bool, body func()) {
	if all = all || c.block.Active == nil; all {
		c.Op(x86.Xor, dword, laneReg, direct(laneReg))
	} else {
		c.Op(x86.Mov, dword, laneReg, firstField)
	}
	top := c.Here()
	if body(); int(lanes) == c.block.Lanes {
		return
	}
	c.Imm(x86.Add, dword, direct(laneReg), lanes)
	if all {
		c.Imm(x86.Cmp, dword, direct(laneReg), int32(c.block.Lanes-1))
	} else {
		c.Op(x86.Cmp, dword, laneReg, endField)
	}
	c.JumpIf(x86.BelowEqual, top)
}

// current is the slice that a loop is at, of the vector that starts at an address.
func current(lanes x86.Operand) x86.Operand { return lanes.Indexed(laneReg, 4) }
