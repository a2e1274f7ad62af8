package amd64

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file gives out host registers as the instructions are encoded, in one pass. When none is
// free, it takes that of the value that is needed last. A live register that is in no host
// register, or is not dirty, has its value at home.

// Host registers are numbered across the three files.
const (
	firstVector = 16
	firstMask   = 48
	hostCount   = 56

	generalRegisters = 0xffff &^ (1<<x86.RAX | 1<<x86.RCX | 1<<x86.RSP | 1<<x86.RBP | 1<<x86.R13 | 1<<x86.R15)
	lowVectors       = 0xffff << firstVector
	allVectors       = 0xffffffff << firstVector
	maskRegisters    = 0xfe << firstMask
)

var fixed = [...]int8{target.Context: int8(x86.R15), target.Wave: int8(x86.R13), target.Lane: int8(x86.RCX)}

// number is a host register's number in its own file.
func number(at int8) x86.Reg {
	switch {
	case at >= firstMask:
		return x86.Reg(at - firstMask)
	case at >= firstVector:
		return x86.Reg(at - firstVector)
	}
	return x86.Reg(at)
}

// state is what the host registers hold.
type state struct {
	held         [hostCount]reg
	taken, dirty uint64
}

type allocator struct {
	state
	busy      uint64 // needed by the current instruction
	reachable bool
	edges     []edge
	loops     []loop
	spilled   int32 // bytes
	freeSlots [mask + 1][]int32
	// lastRead holds the spilled registers that the current instruction reads for the last time.
	lastRead []reg
}

// allowed is the host registers that can hold a register.
func (c *code) allowed(v *vreg) uint64 {
	switch {
	case v.class == general:
		return generalRegisters
	case v.class == mask:
		return maskRegisters
	case v.low || !c.AVX512:
		return lowVectors
	}
	return allVectors
}

// eachHost visits the set bits of a mask of host registers.
func eachHost(set uint64, visit func(at int8)) {
	for ; set != 0; set &= set - 1 {
		visit(int8(bits.TrailingZeros64(set)))
	}
}

func (c *code) hold(r reg, at int8, dirty bool) {
	c.vregs[r].at, c.held[at] = at, r
	c.taken, c.busy, c.dirty = c.taken|1<<at, c.busy|1<<at, c.dirty&^(1<<at)
	if dirty {
		c.dirty |= 1 << at
	}
}

// drop frees a host register, whose value is at home or no longer needed.
func (c *code) drop(at int8) {
	c.vregs[c.held[at]].at, c.held[at] = -1, 0
	c.taken, c.busy, c.dirty = c.taken&^(1<<at), c.busy&^(1<<at), c.dirty&^(1<<at)
}

// homeOf gives the memory of a register that has some, or finds it a spill slot.
func (c *code) homeOf(v *vreg) x86.Operand {
	if v.home == nowhere {
		free, size := &c.freeSlots[v.class], int32(8)
		if v.class == vector {
			size = int32(4 * c.Lanes())
		}
		if len(*free) == 0 || v.block < 0 { // one that several blocks name may be live wherever a slot has been used
			c.spilled = (c.spilled + size - 1) / size * size
			*free, c.spilled = append(*free, c.spilled), c.spilled+size
			if c.spilled > c.frame.SpillBytes {
				panic("the code needs too many spill slots")
			}
		}
		v.address, *free = target.At(target.Context, c.frame.Spills+(*free)[len(*free)-1]), (*free)[:len(*free)-1]
		v.home, v.size, v.spilled = inMemory, uint8(size), v.block >= 0
	}
	if v.home == pooled {
		v.read = true
		return x86.AtLabel(v.label)
	}
	m := x86.At(number(fixed[v.address.Base]), v.address.Disp)
	if v.address.Index != 0 {
		m = m.Indexed(number(fixed[v.address.Index]), v.address.Scale)
	}
	return m
}

// slice emits an instruction on vector registers of the host's width.
func (c *code) slice(op x86.Vex, to x86.Reg, rm x86.Operand) {
	if c.AVX512 {
		c.asm.Evex(op, to, 0, rm)
	} else {
		c.asm.Vex(op, to, 0, rm)
	}
}

// writeHome makes a host register clean. It leaves the flags alone, as fetch does.
func (c *code) writeHome(at int8) {
	if c.dirty>>at&1 == 0 {
		return
	}
	v := &c.vregs[c.held[at]]
	switch m := c.homeOf(v); v.class {
	case general:
		c.asm.Op(x86.Store, v.size == 8, number(at), m)
	case mask:
		c.asm.Vex(x86.KmovwStore, number(at), 0, m)
	default:
		c.slice(x86.VmovupsTo, number(at), m)
	}
	c.dirty &^= 1 << at
}

func (c *code) evict(at int8) {
	c.writeHome(at)
	c.drop(at)
}

// fetch copies a register's value to a host register, from wherever it is.
func (c *code) fetch(to int8, r reg) {
	v, n := &c.vregs[r], number(to)
	from := x86.Direct(number(v.at))
	switch {
	case v.at == to:
		return
	case v.at >= 0:
	case v.home == immediate:
		c.asm.Const(n, v.value)
		return
	case v.home == pooled && v.class == general:
		c.asm.Op(x86.Lea, x86.Qword, n, c.homeOf(v))
		return
	case v.home == repeated:
		c.slice(broadcasting[v.size], n, c.homeOf(v))
		return
	case v.splat && v.value == 0 && n < 16:
		c.asm.Vex(x86.Vpxor.Short(), n, n, x86.Direct(n))
		return
	default:
		from = c.homeOf(v)
	}
	switch v.class {
	case general:
		c.asm.Op(x86.Mov, v.size == 8, n, from)
	case mask:
		c.asm.Vex(x86.Kmovw, n, 0, from)
	default:
		c.slice(x86.Vmovups, n, from)
	}
}

// vacancy finds a host register for r. It is the one that r, or the variable that r goes to, has at the top of the loop, if that is free.
func (c *code) vacancy(r reg) int8 {
	v := &c.vregs[r]
	allowed := c.allowed(v) &^ c.busy
	for next, hops := v, 0; hops < 4; next, hops = &c.vregs[next.hint], hops+1 {
		if at := next.pinned - 1; at >= 0 && allowed&^c.taken>>at&1 != 0 {
			return at
		}
	}
	if free := allowed &^ c.taken; free != 0 {
		if len(c.loops) > 0 && free&^c.loops[len(c.loops)-1].pinned != 0 {
			free &^= c.loops[len(c.loops)-1].pinned
		}
		return int8(63 - bits.LeadingZeros64(free)) // the highest, so that low ones stay for those that need them
	}
	best, farthest := int8(-1), int64(-1)
	eachHost(allowed, func(at int8) {
		const cleanBonus = 16
		other := &c.vregs[c.held[at]]
		distance := int64(other.next) + int64(^c.dirty>>at&1)*cleanBonus
		if other.pinned == 0 {
			distance += 1 << 32
		}
		if distance > farthest {
			best, farthest = at, distance
		}
	})
	c.evict(best)
	return best
}

// use brings an operand into a host register.
func (c *code) use(r reg) x86.Reg {
	if r == 0 {
		return 0
	}
	if v := &c.vregs[r]; v.at < 0 {
		at := c.vacancy(r)
		c.fetch(at, r)
		c.hold(r, at, false)
	}
	return number(c.vregs[r].at)
}

// retire notes that an instruction has read its operands, and frees those that nothing else will.
func (c *code) retire(in *inst) {
	for i, r := range in.src {
		if r <= target.Fixed {
			continue
		}
		v := &c.vregs[r]
		if v.next = in.next[i]; in.dies>>i&1 == 0 {
			continue
		}
		if v.at >= 0 {
			c.drop(v.at)
		}
		if v.spilled {
			c.lastRead, v.home, v.spilled = append(c.lastRead, r), nowhere, false
		}
	}
}

// nextInstruction frees what the last one needed until it had run.
func (c *code) nextInstruction() {
	for _, r := range c.lastRead {
		v := &c.vregs[r]
		c.freeSlots[v.class] = append(c.freeSlots[v.class], v.address.Disp-c.frame.Spills)
	}
	c.lastRead, c.busy = c.lastRead[:0], 0
}

// define gives an instruction's result a host register. If at is negative, one is found.
func (c *code) define(in *inst, at int8) x86.Reg {
	v := &c.vregs[in.dst]
	if in.dst <= target.Fixed {
		return number(v.at)
	}
	if v.at >= 0 {
		c.drop(v.at)
	}
	if at < 0 {
		at = c.vacancy(in.dst)
	}
	c.hold(in.dst, at, true)
	if v.next = in.next[operands]; in.dies>>operands&1 != 0 {
		c.drop(at)
	}
	return number(at)
}

// result retires the operands, and then defines the result, which may so take the register of one.
func (c *code) result(in *inst) x86.Reg {
	c.retire(in)
	return c.define(in, -1)
}

// yields says whether the result can have the host register of an operand.
func (c *code) yields(in *inst, operand int) bool {
	r := in.src[operand]
	if at := c.vregs[r].at; r > target.Fixed && at >= 0 && c.allowed(&c.vregs[in.dst])>>at&1 != 0 {
		for i, other := range in.src {
			if other == r && in.dies>>i&1 != 0 {
				return true
			}
		}
	}
	return false
}

// overwrite is result, for an instruction that needs one of its operands in the result's register. The others must have been fetched.
func (c *code) overwrite(in *inst, operand int) x86.Reg {
	at := c.vregs[in.src[operand]].at
	if !c.yields(in, operand) {
		at = c.vacancy(in.dst)
		c.fetch(at, in.src[operand])
	}
	c.retire(in)
	return c.define(in, at)
}
