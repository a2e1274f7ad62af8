package lift

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file finds which registers may yet be read. A write to a vector register hides only its active
// lanes, so each is live in the lanes of some masks: of EXEC, or of the SGPRs in which compilers keep
// the lanes that EXEC will have again. A register that is live only in EXEC's lanes needs no merging.
//
// An instruction that takes no notice of EXEC also reads its operands outside that mask. A register that
// is live only outside some masks is dead for a wave in which they are full, as they are in a tiled product.

type (
	scalarSet [(wave.ScalarWords + 63) / 64]uint64
	vectorSet [1024 / 64]uint64
)

func has(set []uint64, i uint32) bool { return set[i/64]>>(i%64)&1 != 0 }
func add(set []uint64, i uint32)      { set[i/64] |= 1 << (i % 64) }

// A set of lanes is named by the first scalar word of their mask, or by one of these.
const (
	everywhere = wave.ScalarWords // any lane, which is kept as EXEC and what is outside it
	outside    = 1 << 16          // added to a word: the lanes that its mask lacks
)

// Liveness is the registers that may be read from some point on.
type Liveness struct {
	scalars scalarSet
	// vectors holds those that are live in each set of lanes.
	vectors map[uint32]vectorSet
}

// Scalar says whether a word is live. Those that the scheduler reads, and those of tools, always are.
func (l *Liveness) Scalar(word uint32) bool {
	return l == nil || word >= wave.Exec && word != wave.SCC && word != wave.Exceptions || has(l.scalars[:], word)
}

// Vector says whether a register is live in any lane, and Inactive whether it is in one that EXEC may lack.
func (l *Liveness) Vector(register uint32) bool { return l.inAnyBut(everywhere+1, register) }

// Inactive is described at Vector.
func (l *Liveness) Inactive(register uint32) bool { return l.inAnyBut(wave.Exec, register) }

// VectorGiven is Vector for a wave in which some masks, named by their first words, have every lane.
func (l *Liveness) VectorGiven(register uint32, full func(word uint32) bool) bool {
	if l == nil {
		return true
	}
	for lanes, set := range l.vectors {
		if has(set[:], register) && (lanes < outside || !full(lanes-outside)) {
			return true
		}
	}
	return false
}

// Outside says whether any register is live in the lanes that a mask lacks.
func (l *Liveness) Outside(word uint32) bool {
	return l != nil && l.vectors[outside+word] != vectorSet{}
}

func (l *Liveness) inAnyBut(mask, register uint32) bool {
	if l == nil {
		return true
	}
	for word, set := range l.vectors {
		if word != mask && has(set[:], register) {
			return true
		}
	}
	return false
}

// include adds registers that are live in a mask's lanes, and says whether any is new.
func (l *Liveness) include(mask uint32, more *vectorSet) (grew bool) {
	if mask == everywhere {
		grew = l.include(wave.Exec, more)
		return l.include(outside+wave.Exec, more) || grew
	}
	set := l.vectors[mask]
	for i, bits := range more {
		grew, set[i] = grew || bits&^set[i] != 0, set[i]|bits
	}
	if grew {
		l.vectors[mask] = set
	}
	return grew
}

// summary is what a block does to registers, and where it may go.
type summary struct {
	readScalars, writtenScalars scalarSet
	read, written               vectorSet // in the active lanes
	readOutside, writtenOutside vectorSet // and in the others
	// within holds, for each set of lanes whose mask the block writes, those on entry that together have all of it.
	within map[uint32][]uint32
	opaque bool // it, or what follows it, may read anything
	next   []uint64
}

func (l *lifter) summarise() *summary {
	e := &l.block.Exit
	s := &summary{
		readScalars: l.readScalars, read: l.read, readOutside: l.readOutside, within: map[uint32][]uint32{},
		opaque: l.opaque || e.Kind == ir.Indirect || e.Kind == ir.Fail, next: e.Targets(),
	}
	for i := 0; l.everyLane && i < len(s.read); i++ {
		s.readOutside[i] |= s.read[i]
	}
	if !l.opaque { // or else it may read a register before it writes that, or write another
		for _, register := range l.unmasked {
			add(s.writtenOutside[:], register)
		}
		for register := range l.vectors {
			add(s.written[:], register)
		}
	}
	for word := range uint32(wave.Exec + 2) {
		if l.changed[word] {
			add(s.writtenScalars[:], word)
		}
		if words := uint32(l.Lanes / 32); word%words == 0 && (l.changed[word] || l.changed[word+words-1]) {
			mask := l.current(word)
			if words == 2 {
				mask = l.Pack(mask, l.current(word+1))
			}
			s.within[word], s.within[outside+word] = l.masksOver(mask, 8), l.masksUnder(mask, 8)
		}
	}
	for _, word := range [...]uint32{wave.SCC, wave.Exceptions} {
		if l.changed[word] {
			add(s.writtenScalars[:], word)
		}
	}
	return s
}

// current is a scalar word as it stands. That is no read of it.
func (l *lifter) current(word uint32) value {
	if l.scalars[word] == nil {
		return l.GetScalar(word)
	}
	return l.scalars[word]
}

// masksOver lists masks on entry that together have every lane of one.
func (l *lifter) masksOver(mask value, depth int) []uint32 {
	of := func(i int) []uint32 { return l.masksOver(mask.Args[i], depth-1) }
	switch {
	case mask.IsConst(0):
		return nil
	case mask.Op == ir.GetScalar && mask.Type == l.maskType():
		return []uint32{uint32(mask.Imm)}
	case depth == 0:
	case mask.Op == ir.AndNot, l.Lanes == 32 && (mask.Op == ir.Lo || mask.Op == ir.Pack):
		return of(0)
	case mask.Op == ir.Or, mask.Op == ir.Xor:
		return append(of(0), of(1)...)
	case mask.Op == ir.Select:
		return append(of(1), of(2)...)
	case mask.Op == ir.And:
		if x, y := of(0), of(1); slices.Contains(x, everywhere) || slices.Equal(y, []uint32{wave.Exec}) {
			return y
		} else {
			return x
		}
	}
	return []uint32{everywhere}
}

// masksUnder lists sets of lanes on entry that together have every lane which a mask lacks.
func (l *lifter) masksUnder(mask value, depth int) []uint32 {
	of := func(i int) []uint32 { return l.masksUnder(mask.Args[i], depth-1) }
	switch {
	case mask.Op == ir.Const && mask.Imm&l.AllLanes() == l.AllLanes():
		return nil
	case mask.Op == ir.GetScalar && mask.Type == l.maskType():
		return []uint32{outside + uint32(mask.Imm)}
	case depth == 0:
	case l.Lanes == 32 && (mask.Op == ir.Lo || mask.Op == ir.Pack):
		return of(0)
	case mask.Op == ir.Or: // either will do, but it is the other that restores EXEC
		if x, y := of(0), of(1); slices.Contains(x, everywhere) || slices.Contains(x, outside+wave.Exec) && !slices.Contains(y, everywhere) {
			return y
		} else {
			return x
		}
	}
	return []uint32{everywhere}
}

// atEnd gives what is live after a block, in the lanes of the masks on its entry. It is nil if all may be.
func (s *summary) atEnd(live func(pc uint64) *Liveness) *Liveness {
	if s.opaque {
		return nil
	}
	end := &Liveness{vectors: map[uint32]vectorSet{}}
	for _, pc := range s.next {
		next := live(pc)
		if next == nil {
			return nil
		}
		for i, bits := range next.scalars {
			end.scalars[i] |= bits
		}
		for mask, set := range next.vectors {
			within, written := s.within[mask]
			if !written {
				end.include(mask, &set)
			}
			for _, mask := range within {
				end.include(mask, &set)
			}
		}
	}
	return end
}

// everything is a liveness that says yes to all, and can still be taken through a block.
func everything() *Liveness {
	l := &Liveness{vectors: map[uint32]vectorSet{}}
	var all vectorSet
	for i := range all {
		all[i], l.scalars[i%len(l.scalars)] = ^uint64(0), ^uint64(0)
	}
	l.include(everywhere, &all)
	return l
}

// update adds to what is live at the start of a block, and says whether that has grown.
func (s *summary) update(start *Liveness, live func(pc uint64) *Liveness) (grew bool) {
	end := s.atEnd(live)
	if end == nil {
		end = everything()
	}
	for i := range end.scalars {
		bits := end.scalars[i] | s.readScalars[i]
		if !s.opaque {
			bits = end.scalars[i]&^s.writtenScalars[i] | s.readScalars[i]
		}
		grew, start.scalars[i] = grew || bits&^start.scalars[i] != 0, start.scalars[i]|bits
	}
	for mask, set := range end.vectors {
		for i := range set {
			if set[i] &^= s.writtenOutside[i]; mask == wave.Exec {
				set[i] &^= s.written[i]
			}
		}
		grew = start.include(mask, &set) || grew
	}
	grew = start.include(outside+wave.Exec, &s.readOutside) || grew
	return start.include(wave.Exec, &s.read) || grew
}

func (s *Source) summary(pc uint64) *summary {
	if s.summaries[pc] == nil {
		// With EXEC taken as partial, no read is folded away and any write to it shows.
		l := s.newLifter(pc, typicalScalars())
		l.typical, l.anyMask = true, true
		l.run()
		s.summaries[pc] = l.summarise()
	}
	return s.summaries[pc]
}

// lookAhead is how many blocks one search for readers may visit. Past them, all registers are taken to be live.
const lookAhead = 300

// Live gives what is live at an address.
func (s *Source) Live(pc uint64) *Liveness {
	if s.live == nil {
		s.live, s.summaries = map[uint64]*Liveness{}, map[uint64]*summary{}
	}
	if known := s.live[pc]; known != nil {
		return known
	}
	order, found := []uint64{pc}, map[uint64]*Liveness{pc: {vectors: map[uint32]vectorSet{}}}
	for i := 0; i < len(order); i++ {
		for _, next := range s.summary(order[i]).next {
			if found[next] == nil && s.live[next] == nil && len(order) < lookAhead {
				order, found[next] = append(order, next), &Liveness{vectors: map[uint32]vectorSet{}}
			}
		}
	}
	live := func(pc uint64) *Liveness {
		if known := s.live[pc]; known != nil {
			return known
		}
		return found[pc]
	}
	for grew := true; grew; {
		grew = false
		for _, at := range slices.Backward(order) {
			grew = s.summaries[at].update(found[at], live) || grew
		}
	}
	if len(order) == lookAhead { // the last ones see too little
		order = order[:lookAhead/2]
	}
	for _, at := range order {
		s.live[at] = found[at]
	}
	return found[pc]
}

// liveAtEnd is what a block that has been lifted must write. It is nil for all.
func (l *lifter) liveAtEnd() *Liveness {
	if !l.block.Hot || l.changed[wave.Mode] || l.renamed() {
		return nil
	}
	return l.summarise().atEnd(l.source.Live)
}
