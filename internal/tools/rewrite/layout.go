package rewrite

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file gives a unit's new instructions their addresses, and inserts those that waits and hazards call for.

var le = binary.LittleEndian

// line is one new instruction, or only a place.
type line struct {
	in      *cfg.Instruction
	goal    goal
	refers  *reference
	aligned bool // a kernel begins here
	// What comes before the instruction: branches that carry on others which cannot reach their goals, and then waits.
	hops  []goal
	cures []*cfg.Instruction

	// The offsets of the first of those, and of the instruction.
	start, at uint32
}

// goal is where a branch goes.
type goal struct {
	kind       goalKind
	index, hop int
}

type goalKind uint8

const (
	nowhere goalKind = iota
	toOp             // index is that of an old instruction
	toLine
	toHop // one of a line's
)

// patch is a literal of a reference, which depends on where the unit is put.
type patch struct {
	reference
	at, pc uint32 // the offsets of the literal, and of what follows the s_getpc_b64
}

type layout struct {
	*coder
	text  uint64
	lines []line
	// For each old instruction, the first line that belongs to it, and the first after any prologue.
	leads, starts []int
	code          []byte
	patches       []patch
}

const word = 4

func (l *layout) must(format string, args ...any) *cfg.Instruction {
	in, err := l.new.assemble(fmt.Sprintf(format, args...))
	if err != nil {
		panic(refusal(err.Error()))
	}
	return in
}

// place sets the offsets.
func (l *layout) place() {
	at := uint32(0)
	for i := range l.lines {
		n := &l.lines[i]
		if n.aligned {
			at = (at + amdhsa.EntryAlignment - 1) &^ (amdhsa.EntryAlignment - 1)
		}
		if n.start = at; n.hops != nil {
			at += word * uint32(1+len(n.hops))
		}
		for _, in := range n.cures {
			at += uint32(in.Size)
		}
		if n.at = at; n.in != nil {
			at += uint32(n.in.Size)
		}
	}
}

func (l *layout) offset(g goal) uint32 {
	switch g.kind {
	case toOp:
		return l.lines[l.starts[g.index]].start
	case toHop:
		return l.lines[g.index].start + word*uint32(1+g.hop)
	default:
		return l.lines[g.index].start
	}
}

// distance is the operand of a branch at an offset.
func (l *layout) distance(at uint32, g goal) int { return (int(l.offset(g)) - int(at) - word) / word }

// hopLength is how many bytes a branch that cannot reach its goal goes towards it. It is less than it could, since the code may yet grow.
const hopLength = 96 << 10

// relax places the code so that each branch reaches its goal, by way of others if need be. That takes no register.
func (l *layout) relax() {
	for far := true; far; {
		l.place()
		far = false
		reach := func(at uint32, g goal) goal {
			d := l.distance(at, g)
			if g.kind == nowhere || d >= math.MinInt16 && d <= math.MaxInt16 {
				return g
			}
			// Hops gather at a few places, where branches to one goal can share them.
			const spacing = 16 << 10
			want := (int(at) + hopLength*max(-1, min(1, d))) / spacing * spacing
			i := sort.Search(len(l.lines), func(i int) bool { return int(l.lines[i].start) >= want })
			via := &l.lines[i]
			if far = true; len(via.hops) >= spacing/word {
				panic(refusal("has too many long branches"))
			}
			if !slices.Contains(via.hops, g) {
				via.hops = append(via.hops, g)
			}
			return goal{toHop, i, slices.Index(via.hops, g)}
		}
		for i := range l.lines {
			n := &l.lines[i]
			n.goal = reach(n.at, n.goal)
			for h := range n.hops {
				n.hops[h] = reach(l.offset(goal{toHop, i, h}), n.hops[h])
			}
		}
	}
}

// encode writes the code, with its references as they would be at the lowest address.
func (l *layout) encode() {
	l.relax()
	l.code, l.patches = l.code[:0], l.patches[:0]
	jump, nop := l.must("s_branch 0"), l.must("s_nop 0").Bytes()
	branch := func(in *cfg.Instruction, distance int) {
		l.code = in.AppendBytes(l.code)
		le.PutUint16(l.code[len(l.code)-word:], uint16(distance))
	}
	for i := range l.lines {
		n := &l.lines[i]
		for len(l.code) < int(n.start) {
			l.code = append(l.code, nop...)
		}
		if n.hops != nil {
			branch(jump, len(n.hops))
		}
		for _, g := range n.hops {
			branch(jump, l.distance(uint32(len(l.code)), g))
		}
		for _, in := range n.cures {
			l.code = in.AppendBytes(l.code)
		}
		switch {
		case n.goal.kind != nowhere:
			branch(n.in, l.distance(n.at, n.goal))
		case n.in != nil:
			l.code = n.in.AppendBytes(l.code)
		}
		if n.refers != nil {
			p := patch{*n.refers, uint32(len(l.code) - word), l.lines[n.refers.from].at + word}
			if p.kind == toCode {
				p.target = uint64(l.offset(goal{toOp, int(p.target), 0}))
			}
			p.apply(l.code, l.text, 0)
			l.patches = append(l.patches, p)
		}
	}
}

// apply sets the literal, given the addresses of the unit's code and of its part of the variable.
func (p *patch) apply(code []byte, address, variable uint64) {
	value := [...]uint64{toCode: address, toVariable: variable}[p.kind] + p.target - p.bias - (address + uint64(p.pc))
	if p.high {
		value >>= 32
	}
	le.PutUint32(code[p.at:], uint32(value))
}

// maxRounds bounds the rounds of repair. One is nearly always enough, and a second finds nothing.
const maxRounds = 32

// finish makes the unit's code.
func (l *layout) finish(u *Unit, conditions cfg.Conditions) {
	l.lines = append(l.lines, line{}) // the end
	for round := 0; ; round++ {
		if l.encode(); !l.repair(l.graph(u), conditions) {
			break
		} else if round == maxRounds {
			panic(refusal("has hazards that softwave could not remove"))
		}
	}
	for _, k := range u.Kernels {
		k.offset = uint64(l.lines[k.prologue].start)
	}
	u.code, u.patches, u.moves = l.code, l.patches, make([]move, len(l.starts))
	for i := range u.moves {
		end := l.lines[l.leads[i]].start
		if last := l.leads[i+1] - 1; last >= l.leads[i] {
			if end = l.lines[last].at; l.lines[last].in != nil {
				end += uint32(l.lines[last].in.Size)
			}
		}
		u.moves[i] = move{u.Graph.Ops[i].PC, l.lines[l.leads[i]].start, l.lines[l.starts[i]].start, end}
	}
}

// graph follows the new code as lint will.
func (l *layout) graph(u *Unit) *cfg.Graph {
	root, entries := cfg.Kernel, []uint64{}
	for _, k := range u.Kernels {
		entries = append(entries, l.text+uint64(l.lines[k.prologue].start))
	}
	for _, i := range u.Pointed {
		root, entries = cfg.Function, append(entries, l.text+uint64(l.offset(goal{toOp, i, 0})))
	}
	padded := append(l.code, 0, 0, 0, 0) //nolint:gocritic // it is only read
	return cfg.Code{Decoder: &l.new.Decoder, Fetch: func(pc uint64) []byte {
		if pc-l.text >= uint64(len(l.code)) {
			return nil
		}
		return padded[pc-l.text:]
	}}.Build(root, entries...)
}

// repair inserts what the searches of a graph call for. It says whether that was anything.
func (l *layout) repair(g *cfg.Graph, conditions cfg.Conditions) bool {
	waits, hazards := g.MissingWaits(), g.Hazards(conditions)
	if len(g.Gaps) > 0 {
		panic(refusal("once rewritten, " + g.Gaps[0].Why))
	}
	added := map[uint64][]*cfg.Instruction{}
	insert := func(pc uint64, in *cfg.Instruction) {
		at := uint32(pc - l.text)
		n := &l.lines[sort.Search(len(l.lines), func(i int) bool { return l.lines[i].start > at })-1]
		i := len(n.cures)
		for end := n.at; end > at && i > 0; i-- {
			end -= uint32(n.cures[i-1].Size)
		}
		n.cures, added[pc] = slices.Insert(n.cures, i, in), append(added[pc], in)
	}
	for _, w := range waits {
		insert(w.PC, l.must("%s", cfg.WaitText(g.Target.Arch, w.Wait)))
	}
	for i := range hazards {
		h := &hazards[i]
		text, count := h.Cure()
		var cure *cfg.Instruction
		if text != "" {
			cure = l.must("%s", text)
		}
		// What has just been put between the two counts towards the cure.
		op, _ := g.At(h.PC)
		for first := g.Blocks[g.Ops[op].Block].First; op >= first && (g.Ops[op].PC != h.Earlier || g.Ops[op].PC == h.PC) && count > 0; op-- {
			for _, in := range added[g.Ops[op].PC] {
				if cure == nil || in == cure {
					count -= in.WaitStates()
				}
			}
		}
		for ; cure != nil && count > 0; count-- {
			insert(h.PC, cure)
		}
		for ; count > 0; count -= cfg.LongestNop {
			insert(h.PC, l.must("s_nop %d", min(count, cfg.LongestNop)-1))
		}
	}
	return len(added) > 0
}

// padding is what follows the last instruction, for the prefetcher to read: 16 lines of its cache on CDNA, and 3 on RDNA.
func padding(t isa.Target) []byte {
	text, size := "s_code_end", 3*128
	if t.Arch.Generation() == 9 {
		text, size = "s_nop 0", 16*64
	}
	code, _ := t.Assemble(text) // every target has it
	return slices.Repeat(code, size/word)
}
