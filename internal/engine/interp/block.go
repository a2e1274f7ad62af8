package interp

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// FrameWords is the size of Machine.Frame that any block fits in.
const FrameWords = 1 << 19

// Slots hands out words of the frame.
type Slots struct {
	next uint32
	free [2][]uint32 // scalars, vectors
}

// Vector slots have room for 64 lanes, and are aligned to a cache line.
const slotWords = 64

// Take gives a place for a value.
func (s *Slots) Take(v *ir.Value) Place {
	var p Place
	if v.Uniform {
		at := s.take(0)
		p = Place{{InFrame, false, at}, {InFrame, false, at + 1}}
	} else {
		for i := range int(v.Type) {
			p[i] = Word{InFrame, true, s.take(1)}
		}
	}
	if v.Type == ir.I32 {
		p[1] = Word{}
	}
	return p
}

func (s *Slots) take(kind int) uint32 {
	if len(s.free[kind]) == 0 {
		size := uint32(slotWords)
		if kind == 0 {
			size = 2
		}
		for at := s.next + slotWords; at > s.next; at -= size {
			s.free[kind] = append(s.free[kind], at-size)
		}
		s.next += slotWords
	}
	last := len(s.free[kind]) - 1
	at := s.free[kind][last]
	s.free[kind] = s.free[kind][:last]
	return at
}

// Release makes what Take gave free again. It ignores other places.
func (s *Slots) Release(p Place) {
	for i, w := range p {
		switch {
		case w.Area != InFrame:
		case w.Varying:
			s.free[1] = append(s.free[1], w.At)
		case i == 0:
			s.free[0] = append(s.free[0], w.At)
		}
	}
}

// Register is the place of a register of a wave.
func Register(vector bool, index uint32, t ir.Type, lanes int) Place {
	if vector {
		return Place{{InWave, true, wave.VectorWord(index, lanes)}}
	}
	p := Place{{InWave, false, index}}
	if t == ir.I64 {
		p[1] = Word{InWave, false, index + 1}
	}
	return p
}

// Home is the place of a value that needs no computing.
func Home(v *ir.Value, lanes int) (Place, bool) {
	switch v.Op {
	case ir.Const:
		return Place{{At: uint32(v.Imm)}, {At: uint32(v.Imm >> 32)}}, true
	case ir.GetScalar, ir.GetVector:
		return Register(v.Op == ir.GetVector, uint32(v.Imm), v.Type, lanes), true
	}
	return Place{}, false
}

// Outputs lists what an operation defines; entries may be nil.
func Outputs(v *ir.Value) []*ir.Value {
	if v.Type == ir.Void {
		return v.Results
	}
	return []*ir.Value{v}
}

// Program is a block, ready to be interpreted.
type Program struct {
	operations []Operation
	exit       Place
	saves      [][2]Word // to, from: registers that the puts both read and write
	puts       [][2]Word
}

// Prepare gives every value of a block its place.
func Prepare(b *ir.Block) *Program {
	lastUse := make([]int32, len(b.Values))
	for _, v := range b.Values {
		for _, a := range v.Args {
			lastUse[a.ID] = v.ID
		}
	}
	end := int32(len(b.Values))
	for _, put := range b.Puts {
		lastUse[put.Value.ID] = end
	}
	if v := b.Exit.Value; v != nil {
		lastUse[v.ID] = end
	}

	p := &Program{operations: make([]Operation, 0, len(b.Values))}
	var slots Slots
	places := make([]Place, len(b.Values))
	for _, v := range b.Values {
		if home, ok := Home(v, b.Lanes); ok {
			places[v.ID] = home
			continue
		}
		if v.Op == ir.Result {
			continue
		}
		outputs := Outputs(v)
		in, out := make([]Place, len(v.Args)), make([]Place, len(outputs))
		for i, r := range outputs {
			if r != nil {
				places[r.ID] = slots.Take(r)
				out[i] = places[r.ID]
			}
		}
		for i, a := range v.Args {
			in[i] = places[a.ID]
		}
		for _, a := range v.Args {
			if lastUse[a.ID] == v.ID {
				slots.Release(places[a.ID])
				lastUse[a.ID] = -1
			}
		}
		p.operations = append(p.operations, NewOperation(v, in, out))
	}
	p.preparePuts(b, places, &slots)
	if v := b.Exit.Value; v != nil {
		p.exit = places[v.ID]
	}
	return p
}

func (p *Program) preparePuts(b *ir.Block, places []Place, slots *Slots) {
	for _, put := range b.Puts {
		from, to := places[put.Value.ID], Register(put.Vector, put.Index, put.Value.Type, b.Lanes)
		saved := from
		if from[0].Area == InWave {
			saved = slots.Take(put.Value)
		}
		for i := range int(put.Value.Type) {
			if saved != from {
				p.saves = append(p.saves, [2]Word{saved[i], from[i]})
			}
			p.puts = append(p.puts, [2]Word{to[i], saved[i]})
		}
	}
}

// Admits says whether a block's guards hold for a wave.
func Admits(guards []ir.Guard, w wave.State) bool {
	for _, g := range guards {
		x := uint64(w[g.Word])
		if g.Type == ir.I64 {
			x |= uint64(w[g.Word+1]) << 32
		}
		if (x&g.Mask == g.Want) != g.Equal {
			return false
		}
	}
	return true
}

// Run runs a block that admits the wave, and gives its exit's value.
func (m *Machine) Run(p *Program) (uint64, error) {
	for i := range p.operations {
		if err := m.Do(&p.operations[i]); err != nil {
			return 0, err
		}
	}
	exit := m.uniform(&p.exit)
	m.move(p.saves)
	m.move(p.puts)
	return exit, nil
}

func (m *Machine) move(moves [][2]Word) {
	for i := range moves {
		to, from := m.output(&moves[i][0]), m.view(&moves[i][1])
		if from.stride != 0 {
			copy(to, from.words)
			continue
		}
		for lane := range to {
			to[lane] = from.words[0]
		}
	}
}
