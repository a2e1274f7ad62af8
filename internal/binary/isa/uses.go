package isa

import "fmt"

// Register numbers the 32-bit registers of a wave, of all kinds and in every generation alike. SGPRs come first.
type Register uint16

// The first register of each kind.
const (
	RegVCC Register = 106 + 2*iota
	RegEXEC
	RegM0
	regFlatScratch
	regXnackMask
	RegTTMP
	RegVGPR Register = 256
	RegAGPR          = RegVGPR + 1024
)

var firstRegisters = [...]Register{
	SGPR: 0, VGPR: RegVGPR, AGPR: RegAGPR, TTMP: RegTTMP, VCC: RegVCC, EXEC: RegEXEC, FlatScratch: regFlatScratch, XnackMask: regXnackMask, M0: RegM0,
}

func (r Register) String() string {
	for _, kind := range []Kind{AGPR, VGPR, TTMP, XnackMask, FlatScratch, M0, EXEC, VCC} {
		switch first := firstRegisters[kind]; {
		case r < first:
		case kind == AGPR || kind == VGPR || kind == TTMP:
			return fmt.Sprint(registerNames[kind], int(r-first))
		default:
			return registerNames[kind]
		}
	}
	return fmt.Sprint("s", int(r))
}

// Register gives the first that an operand names, in the first bank.
func (o Operand) Register() (r Register, ok bool) {
	if o.Kind == None || o.Kind > M0 {
		return 0, false
	}
	return firstRegisters[o.Kind] + Register(o.Index), true
}

// Span is the registers from First up to, and without, End. The zero Span has none.
type Span struct{ First, End Register }

// Meet gives the registers that two spans share.
func (s Span) Meet(other Span) Span {
	if both := (Span{max(s.First, other.First), min(s.End, other.End)}); both.First < both.End {
		return both
	}
	return Span{}
}

// Any reports whether the span has a register.
func (s Span) Any() bool { return s.End != 0 }

// Role is a set of the parts that registers have in an instruction.
type Role uint16

// The roles.
const (
	AsSrc0 Role = 1 << iota
	AsSrc1
	AsSrc2
	AsScale // either scale of a matrix product
	AsDst   // if it is read, it is an accumulator
	AsMask  // SDst
	AsAddress
	AsData
	Implied // no operand names it
	AnyRole = Implied<<1 - 1
)

// Use is some registers that an instruction reads or writes.
type Use struct {
	Span
	Role Role
}

// Banks is the high bits of the numbers of VGPRs, as s_set_vgpr_msb gives them: two for each source, and then two for the destination.
type Banks uint8

// BanksOfMode gives those that a value of MODE holds. It has the destination's first.
func BanksOfMode(mode uint32) Banks {
	field := Banks(mode >> 12)
	return field>>2 | field<<6
}

// After gives the banks that are in force after an instruction.
func (b Banks) After(in *Inst) Banks {
	const mode = 1
	switch {
	case !in.arch.Has(RegisterBanks):
	case in.Name == "s_set_vgpr_msb":
		return Banks(in.Imm)
	case in.Is(SetsHardware) && in.HardwareRegister() == mode && in.Src[0].Kind == Literal:
		return BanksOfMode(uint32(in.Src[0].Value))
	}
	return b
}

// HardwareRegister is the number of the one that s_getreg or s_setreg names.
func (in *Inst) HardwareRegister() int { return int(in.Imm & 63) }

// Uses lists the registers that an instruction reads and writes, with those of its Pair.
// It leaves out SCC, the EXEC that masks a vector instruction, the parts of a destination that keep their values,
// and what M0 may add to a register's number.
func (in *Inst) Uses(lanes int, banks Banks) (reads, writes []Use) {
	u := uses{banks: banks, mask: Register(lanes / 32)}
	for ; in != nil; in = in.Pair {
		u.results(in)
		u.sources(in)
		u.implied(in)
	}
	return u.reads, u.writes
}

type uses struct {
	reads, writes []Use
	banks         Banks
	mask          Register // how many registers a lane mask takes
}

// dstField is the field of Banks for a destination.
const dstField = 3

func (u *uses) add(list *[]Use, o Operand, role Role, field int) {
	first, ok := o.Register()
	if !ok {
		return
	}
	if o.Kind == VGPR {
		first += Register(u.banks>>(2*field)&3) << 8
	}
	*list = append(*list, Use{Span{first, first + Register(o.Dwords)}, role})
}

func (u *uses) results(in *Inst) {
	addressesLDS := in.LDS && in.counter == AsyncCounter
	if in.Is(readsDst|keepsDst) || addressesLDS {
		u.add(&u.reads, in.Dst, AsDst, dstField)
	}
	if !in.Is(keepsDst) && !in.LDS {
		u.add(&u.writes, in.Dst, AsDst, dstField)
	}
	u.add(&u.writes, in.SDst, AsMask, dstField)
	if in.Is(swaps) {
		u.add(&u.writes, in.Src[0], AsSrc0, 0)
	}
}

func (u *uses) sources(in *Inst) {
	for i, o := range in.Src {
		field := min(i, 2)
		if i == 2 && in.Format == VOPD && in.Src[1].Kind == Literal {
			field = 1 // the constant of v_dual_fmamk is in no field
		}
		if low, high := in.OpSel>>i&1, in.OpSelHi>>i&1; in.Is(packsPairs) && o.Dwords == 2 {
			if in.Src[2].Kind == None && in.Flops == 0 { // a move takes one register from each source
				high = low
			}
			o.Index, o.Dwords = o.Index+uint16(low&high), 1+(low^high)
		}
		if i > 2 && o.Kind == VGPR { // scales are in the first bank
			u.reads = append(u.reads, Use{Span{RegVGPR + Register(o.Index), RegVGPR + Register(o.Index) + Register(o.Dwords)}, AsScale})
			continue
		}
		u.add(&u.reads, o, AsSrc0<<min(i, 3), field)
	}
	if in.Unit < ScalarMemory {
		return
	}
	for _, o := range append([]Operand{in.Addr, in.Base, in.SOffset, in.Image.Sampler}, in.Image.Addr...) {
		u.add(&u.reads, o, AsAddress, 0)
	}
	if in.Space == BufferSpace {
		u.add(&u.reads, in.Data, AsData, dstField)
	} else {
		u.add(&u.reads, in.Data, AsData, 1)
	}
	u.add(&u.reads, in.Data1, AsData, 2)
}

func (u *uses) implied(in *Inst) {
	if in.Is(writesExec) && in.SDst.Kind != EXEC && in.Dst.Kind != EXEC {
		u.writes = append(u.writes, Use{Span{RegEXEC, RegEXEC + u.mask}, Implied})
	}
	if in.Is(writesExec) && in.Unit == ScalarALU || in.Is(TestsExec) {
		u.reads = append(u.reads, Use{Span{RegEXEC, RegEXEC + u.mask}, Implied})
	}
	if in.Is(readsVCC) {
		u.reads = append(u.reads, Use{Span{RegVCC, RegVCC + u.mask}, Implied})
	}
	if in.Is(readsM0) || in.GDS || in.LDS && in.counter != AsyncCounter && in.Space != ImageSpace {
		u.reads = append(u.reads, Use{Span{RegM0, RegM0 + 1}, Implied})
	}
}
