package lift

import (
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The flat apertures, each of 4 GiB.
const (
	SharedAperture  = 1 << 48
	PrivateAperture = 2 << 48
)

// registers is the state of a wave, as it stands within a block.
type registers struct {
	seen    wave.State // the scalar file of the wave that the block is lifted for
	typical bool       // there is no such wave: do not refuse for what seen holds

	scalars [wave.LiftedWords]value
	changed [wave.LiftedWords]bool
	vectors map[uint32]value // those written; right only in the active lanes
	pending []ir.Put         // the current instruction's writes
	// active is EXEC for the block's vector instructions; nil before the first.
	active value
	// everyLane says that any value may be used in inactive lanes, and wholly that only some registers are read or written there.
	everyLane, wholly bool
	unmasked          []uint32 // vector registers written in every lane

	anyMask bool // there is to be no guard on EXEC
	// These are read as they were on entry.
	readScalars       scalarSet
	read, readOutside vectorSet // in the active lanes, and in the others
	// touched and touching are the bits of wave.Touched that the block, and the current instruction, set.
	touched, touching uint32
	opaque            bool // which registers are used depends on the state
}

func (l *lifter) checkScalar(word uint32) {
	switch {
	case word >= wave.LiftedWords:
		l.refuse("it names a register past the last")
	case word >= l.source.Scalars && word < wave.VCC:
		l.refuse("it uses a scalar register past the %d that the kernel's descriptor asks for", l.source.Scalars)
	}
}

func (l *lifter) scalar(word uint32) value {
	l.checkScalar(word)
	l.listing.read(false, word)
	if l.scalars[word] == nil {
		l.scalars[word] = l.GetScalar(word)
		add(l.readScalars[:], word)
	}
	return l.scalars[word]
}

func (l *lifter) scalarPair(word uint32) value { return l.Pack(l.scalar(word), l.scalar(word+1)) }

func (l *lifter) setScalar(word uint32, v value) {
	l.checkScalar(word)
	if v.Type == ir.I64 {
		l.setScalar(word+1, l.Hi(v))
		v = l.Lo(v)
	}
	l.pending = append(l.pending, ir.Put{Index: word, Value: v})
}

// laneMask reads a mask of the wave's size as an I64.
func (l *lifter) laneMask(word uint32) value {
	if l.Lanes == 32 {
		return l.Extend(l.scalar(word))
	}
	return l.scalarPair(word)
}

// assume gives some bits of a scalar word as they are for the wave at hand,
// and guards the block with that.
func (l *lifter) assume(word, mask uint32) uint32 {
	if v := l.scalar(word); v.Op == ir.Const {
		return uint32(v.Imm) & mask
	}
	if l.changed[word] {
		panic(split{})
	}
	bits := l.seen[word] & mask
	l.holds(word, ir.I32, uint64(mask), uint64(bits))
	if mask == ^uint32(0) {
		l.scalars[word] = l.Int(bits)
	}
	return bits
}

// holds says whether the wave at hand enters with some bits of a register as wanted, and guards the block with the answer.
func (l *lifter) holds(word uint32, t ir.Type, mask, want uint64) bool {
	seen := uint64(l.seen[word])
	if t == ir.I64 {
		seen |= uint64(l.seen[word+1]) << 32
	}
	guard := ir.Guard{Word: word, Type: t, Mask: mask, Want: want, Equal: seen&mask == want}
	if !slices.Contains(l.block.Guards, guard) {
		l.block.Guards = append(l.block.Guards, guard)
	}
	return guard.Equal
}

// exec is the mask of active lanes, as an I64.
func (l *lifter) exec() value {
	switch {
	case l.changed[wave.Exec] || l.changed[wave.Exec+1]:
		panic(split{})
	case l.active != nil:
		return l.active
	}
	full := !l.anyMask && l.holds(wave.Exec, l.maskType(), l.AllLanes(), l.AllLanes())
	for i := 0; full && i < l.Lanes/32; i++ {
		l.scalars[wave.Exec+i] = l.Bool(true)
	}
	l.active = l.laneMask(wave.Exec)
	return l.active
}

func (l *lifter) maskType() ir.Type { return ir.Type(l.Lanes / 32) }

func (l *lifter) checkVector(register uint32) {
	if register >= l.source.Registers {
		l.refuse("it uses a vector register past the %d that the kernel's descriptor asks for", l.source.Registers)
	}
}

// vector is a register's contents in the active lanes.
func (l *lifter) vector(register uint32) value {
	l.exec()
	l.listing.read(true, register)
	if v := l.vectors[register]; v != nil {
		return v
	}
	return l.entryVector(register)
}

func (l *lifter) entryVector(register uint32) value {
	l.checkVector(register)
	add(l.read[:], register)
	return l.GetVector(register)
}

// unmaskedVector is a register's contents in every lane.
func (l *lifter) unmaskedVector(register uint32) value {
	v := l.vector(register)
	pending := slices.ContainsFunc(l.pending, func(p ir.Put) bool { return p.Vector && p.Index == register })
	if l.wholly = true; slices.Contains(l.unmasked, register) && !pending {
		return v
	}
	add(l.readOutside[:], register)
	return l.Select(l.Unballot(l.exec()), v, l.GetVector(register))
}

func (l *lifter) setVector(register uint32, v value) {
	l.exec()
	l.checkVector(register)
	l.pending = append(l.pending, ir.Put{Vector: true, Index: register, Value: v})
}

// setUnmaskedVector writes every lane of a register, whatever EXEC is.
func (l *lifter) setUnmaskedVector(register uint32, v value) {
	l.setVector(register, v)
	if !l.exec().IsConst(l.AllLanes()) {
		l.wholly = true
		l.unmasked = append(l.unmasked, register)
		if !l.typical { // the block ends here, so that its other registers can still be merged
			l.exit(ir.Exit{Kind: ir.Jump, Next: l.next()})
		}
	}
}

// commit makes an instruction's writes, which none of its own reads may see.
func (l *lifter) commit() {
	for _, p := range l.pending {
		if p.Vector {
			if l.vectors[p.Index] = p.Value; l.hot != nil && l.listing == nil && p.Value.Op == ir.Add {
				l.joinProduct(p.Index)
			}
			continue
		}
		l.changed[p.Index] = l.changed[p.Index] || l.scalars[p.Index] != p.Value
		l.scalars[p.Index] = p.Value
	}
	l.pending = l.pending[:0]
}

// takeLowHalf has the registers that hold the low half of a 64-bit sum take it from that sum, whose high half has just been made.
func (l *lifter) takeLowHalf(low, high value) {
	for register, v := range l.vectors {
		if v == low && high.Op == ir.Hi && l.listing == nil {
			l.vectors[register] = l.Lo(high.Args[0])
		}
	}
}

// joinProduct does the same for a register that has just been given the high half of a 64-bit product, if it has.
func (l *lifter) joinProduct(register uint32) {
	if low := l.vectors[register-1]; low != nil && low.Op == ir.Lo {
		if whole := l.Pack(low, l.vectors[register]); whole.Whole() {
			l.vectors[register-1], l.vectors[register] = l.Lo(whole), l.Hi(whole)
		}
	}
}

// renamed says that MODE may make an instruction use other registers than it names.
func (l *lifter) renamed() bool {
	return l.arch.Has(isa.RegisterBanks) || l.seen[wave.Mode]&modeIndexing != 0
}

// putAll lists the block's writes to the state. A hot block leaves out those that nothing can read.
func (l *lifter) putAll() {
	l.putTouched()
	b, live := l.block, l.liveAtEnd()
	for word := uint32(0); word < wave.LiftedWords; word++ {
		if !l.changed[word] || !live.Scalar(word) {
			continue
		}
		put := ir.Put{Index: word, Value: l.scalars[word]}
		if word%2 == 0 && word+1 < wave.LiftedWords && l.changed[word+1] {
			if pair := l.Pack(put.Value, l.scalars[word+1]); pair.Op != ir.Pack {
				put.Value = pair
				word++
			}
		}
		b.Puts = append(b.Puts, put)
	}
	merges := func(register uint32) bool {
		return l.vectors[register] != nil && !slices.Contains(l.unmasked, register) && live.Inactive(register)
	}
	for _, register := range slices.Sorted(maps.Keys(l.vectors)) {
		v, old := l.vectors[register], l.GetVector(register)
		if merges(register) {
			v = l.merged(register, merges)
		}
		if v != old && live.Vector(register) {
			b.Puts = append(b.Puts, ir.Put{Vector: true, Index: register, Value: v})
		}
	}
	if l.active != nil && !l.everyLane && !l.wholly && !l.active.IsConst(l.AllLanes()) {
		b.Active = l.active
	}
}

// merged is a register with its old contents in the inactive lanes. In hot code, two that hold a 64-bit value are merged as one.
func (l *lifter) merged(register uint32, merges func(register uint32) bool) value {
	v, active := l.vectors[register], l.Unballot(l.active)
	if low := register - uint32(v.Op.Half()); l.hot != nil && l.listing == nil && (v.Op == ir.Lo || v.Op == ir.Hi) && merges(low) && merges(low+1) {
		if whole := v.Args[0]; whole.Whole() && l.vectors[low] == l.Lo(whole) && l.vectors[low+1] == l.Hi(whole) {
			return l.Remake(v, []value{l.Merge(active, whole, l.Pack(l.GetVector(low), l.GetVector(low+1)))})
		}
	}
	return l.Merge(active, v, l.GetVector(register))
}
