package lift

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// FirstAGPR is the vector register that stands for a0 in what Meaning gives.
const FirstAGPR = 256

// Meaning gives one instruction alone, with all lanes active and a value of MODE, for a translator to spell out in others.
//
// A MatMul of floats of up to 32 bits is not one that an engine could run. Its factors are f32, one to a vector, and
// the same lane of the same vector of each has the same k.
func Meaning(t isa.Target, in *isa.Inst, mode uint32) (*ir.Block, error) {
	source := &Source{Target: t, Registers: 2 * FirstAGPR, Accumulators: FirstAGPR, Scalars: wave.VCC, spelledOut: true}
	scalars := wave.Scalars{Exec: wave.AllLanes(t.Lanes), Mode: mode}
	l := source.newLifter(0, scalars.Words())
	if l.instruction(in); l.block.Exit.Err != nil {
		return nil, l.block.Exit.Err
	}
	l.exit(ir.Exit{Kind: ir.Jump})
	l.putAll()
	l.Finish(l.block)
	return l.block, nil
}

// matched moves the elements of B, in a product of one block, to where A has those that they are multiplied by.
func (l *lifter) matched(x *matrix, p *ir.Product, right []value) []value {
	from := make([][64]ir.Element, len(right))
	for k := range p.Depth {
		for column := range x.n {
			a, b := p.Factors(ir.Element{Lane: column}, k)
			from[a.Item][a.Lane+column] = b
		}
	}
	moved := make([]value, len(right))
	for i := range moved {
		lanes := l.Table(func(lane int) uint32 { return uint32(from[i][lane].Lane) })
		for item, v := range right {
			if !slices.ContainsFunc(from[i][:], func(e ir.Element) bool { return e.Item == item }) {
				continue
			}
			if v = l.Shuffle(v, lanes); moved[i] != nil {
				v = l.Select(l.laneSet(func(lane int) bool { return from[i][lane].Item == item }), v, moved[i])
			}
			moved[i] = v
		}
	}
	return moved
}
