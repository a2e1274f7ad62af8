package cfg

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file works out where indirect jumps and calls go. Compilers form a far address from the program counter:
//
//	s_getpc_b64 s[4:5]
//	s_add_u32 s4, s4, 0x1234
//	s_addc_u32 s5, s5, 0
//	s_setpc_b64 s[4:5]
//
// So it is enough to know the low word, by tracing it back through the instructions that made it.

// value is one thing that a scalar register may hold.
type value struct {
	kind valueKind
	bits uint32
}

type valueKind uint8

const (
	unknown valueKind = iota
	number
	address  // the low word of one in the code
	received // whatever the function's caller put in the register that bits numbers
)

// cell is a scalar register, or one lane of a vector register to which one has been spilled.
type cell struct {
	register isa.Register
	lane     uint64
}

// Limits on the tracing of one value.
const (
	maxDepth  = 8
	maxValues = 64
)

// returnRegister is where LLVM's calling convention has a function's return address (AMDGPUUsage).
const returnRegister = 30

// resolve looks at each jump and call that takes its target from registers.
func (b *builder) resolve() {
	links := map[isa.Register]bool{returnRegister: b.root == Function}
	for n := range b.Blocks {
		if last := b.Last(n); last.Flow == isa.Call {
			links[last.result().First] = true
		}
	}
	for n := range b.Blocks {
		block, last := &b.Blocks[n], b.Last(n)
		if _, indirect := b.banks[last.PC]; !indirect || last.Flow == isa.End || last.Flow == isa.Trap || b.neverEntered(n) {
			continue
		}
		values := []value{{}}
		if last.Flow == isa.Call || last.Flow == isa.IndirectJump {
			values = b.source(block.End-1, 0, 0)
		}
		for _, v := range values {
			switch {
			case v.kind == address:
				b.jump(last.PC, last.PC+uint64(int32(v.bits-uint32(last.PC))), b.banks[last.PC])
			case last.Flow == isa.Call:
				block.Open = true
			case last.Flow == isa.IndirectJump && links[find(last.Reads, isa.AsSrc0, scalars).First]:
				block.Returns = true
			case last.Flow == isa.IndirectJump && v.kind == received && links[isa.Register(v.bits)]:
				block.Returns = true
			default:
				b.Gaps = append(b.Gaps, Gap{last.PC, "has a jump whose target is not known"})
			}
		}
	}
}

// neverEntered reports whether the only way into a block is a branch that a comparison of two constants decides the other way.
// Assemblers' macros for long jumps have such a test of the distance's sign.
func (b *builder) neverEntered(n int) bool {
	guard := b.guardOf(n)
	if guard.compare == nil || guard.compare.Name != "s_cmp_lt_i32" && guard.compare.Name != "s_cmp_ge_i32" {
		return false
	}
	at := b.Blocks[b.Blocks[n].Before[0]].End - 2
	x, y := b.source(at, 0, 0), b.source(at, 1, 0)
	if len(x) != 1 || len(y) != 1 || x[0].kind != number || y[0].kind != number {
		return false
	}
	holds := int32(x[0].bits) < int32(y[0].bits) == (guard.compare.Name == "s_cmp_lt_i32")
	return holds != guard.holds
}

// source gives the values that the low word of a source of an instruction may have.
func (b *builder) source(op, i, depth int) []value {
	in := &b.Ops[op]
	switch o := in.Src[i]; o.Kind {
	case isa.InlineInt, isa.Literal, isa.Literal64:
		return []value{{number, uint32(o.Value)}}
	case isa.SGPR, isa.VCC:
		return b.held(op, cell{register: find(in.Reads, isa.AsSrc0<<i, scalars).First}, depth)
	}
	return []value{{}}
}

// held gives the values that a cell may have just before an instruction. Calls are taken to keep it.
func (b *builder) held(op int, c cell, depth int) (values []value) {
	if depth > maxDepth {
		return []value{{}}
	}
	add := func(more ...value) {
		for _, v := range more {
			if len(values) >= maxValues {
				v = value{}
			}
			if !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
	}
	seen := map[int]bool{}
	for work := []int{op - 1}; len(work) > 0; {
		i, n := work[len(work)-1], b.Ops[op].Block
		if work = work[:len(work)-1]; len(seen) > 0 {
			n = b.Ops[i].Block
		}
		block := &b.Blocks[n]
		for ; i >= block.First && !b.Ops[i].sets(c); i-- {
			if !b.spend(b.Ops[op].PC) {
				return []value{{}}
			}
		}
		if i >= block.First {
			add(b.made(i, c, depth+1)...)
			continue
		}
		if block.Callers != nil || b.root == Function && slices.Contains(b.entries, n) {
			add(value{received, uint32(c.register)})
		} else if slices.Contains(b.entries, n) {
			add(value{})
		}
		for _, before := range block.Before {
			if !seen[before] {
				seen[before], work = true, append(work, b.Blocks[before].End-1)
			}
		}
	}
	return values
}

// sets reports whether an instruction may change a cell.
func (in *Instruction) sets(c cell) bool {
	otherLane := in.Name == "v_writelane_b32" && in.Src[1].Kind == isa.InlineInt && in.Src[1].Value != c.lane
	return in.writes(isa.Span{First: c.register, End: c.register + 1}) && !otherLane
}

// made gives the values that an instruction may put in a cell.
func (b *builder) made(op int, c cell, depth int) (values []value) {
	in := &b.Ops[op]
	if in.result().First != c.register {
		return []value{{}}
	}
	sign := uint32(1)
	switch in.Name {
	case "s_getpc_b64", "s_get_pc_i64":
		return []value{{address, uint32(in.PC) + uint32(in.Size)}}
	case "s_mov_b32", "s_mov_b64", "v_writelane_b32":
		return b.source(op, 0, depth)
	case "s_movk_i32":
		return []value{{number, uint32(int16(in.Imm))}}
	case "v_readlane_b32":
		if in.Src[1].Kind == isa.InlineInt {
			return b.held(op, cell{find(in.Reads, isa.AsSrc0, vectors).First, in.Src[1].Value}, depth)
		}
	case "s_abs_i32":
		if x := b.source(op, 0, depth); len(x) == 1 && x[0].kind == number {
			return []value{{number, uint32(max(int32(x[0].bits), -int32(x[0].bits)))}}
		}
	case "s_sub_u32", "s_sub_i32", "s_sub_co_u32", "s_sub_co_i32":
		sign = ^uint32(0)
		fallthrough
	case "s_add_u32", "s_add_i32", "s_add_co_u32", "s_add_co_i32", "s_add_nc_u64":
		second := b.source(op, 1, depth)
		for _, x := range b.source(op, 0, depth) {
			for _, y := range second {
				values = append(values, sum(x, y, sign))
			}
		}
		return values
	}
	return []value{{}}
}

// sum is x plus y times a sign.
func sum(x, y value, sign uint32) value {
	switch {
	case y.kind == number && (x.kind == number || x.kind == address):
		return value{x.kind, x.bits + sign*y.bits}
	case x.kind == number && y.kind == address && sign == 1:
		return value{address, x.bits + y.bits}
	}
	return value{}
}
