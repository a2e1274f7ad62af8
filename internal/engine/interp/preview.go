package interp

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// Preview finds what the values of a block will be for the machine's wave,
// and changes nothing but the frame.
type Preview struct {
	m      *Machine
	slots  Slots
	places map[*ir.Value]*Place // nil for a value that cannot be known
	// early says whether a load may be made before the block changes anything.
	early func(load *ir.Value) bool
}

// NewPreview starts a preview. The machine must not run anything while it is in use.
func NewPreview(m *Machine, early func(load *ir.Value) bool) *Preview {
	return &Preview{m: m, places: map[*ir.Value]*Place{}, early: early}
}

// Uniform is a uniform value, if it can be known.
func (p *Preview) Uniform(v *ir.Value) (uint64, bool) {
	at := p.place(v)
	if at == nil {
		return 0, false
	}
	return p.m.uniform(at), true
}

// Lanes is a varying I32, or nil if it cannot be known.
func (p *Preview) Lanes(v *ir.Value) []uint32 {
	if at := p.place(v); at != nil {
		return p.m.view(&at[0]).words
	}
	return nil
}

func (p *Preview) place(v *ir.Value) *Place {
	if v.Op == ir.Result {
		p.place(v.Args[0])
	}
	at, seen := p.places[v]
	if !seen && v.Op != ir.Result {
		at = p.compute(v)
		p.places[v] = at
	}
	return at
}

func (p *Preview) compute(v *ir.Value) *Place {
	if home, ok := Home(v, p.m.Lanes); ok {
		return &home
	}
	if v.Op.Changes() || v.Op == ir.MatMul || v.Op == ir.Load && !p.early(v) {
		return nil
	}
	outputs := Outputs(v)
	in, out := make([]Place, len(v.Args)), make([]Place, len(outputs))
	for i, a := range v.Args {
		at := p.place(a)
		if at == nil {
			return nil
		}
		in[i] = *at
	}
	if int(p.slots.next)+2*slotWords*len(outputs) > len(p.m.Frame) {
		return nil
	}
	for i, r := range outputs {
		if r != nil {
			out[i] = p.slots.Take(r)
		}
	}
	op := NewOperation(v, in, out)
	do := p.m.Do
	if v.Op == ir.Load {
		do = p.m.access // unseen by any Bounds
	}
	if do(&op) != nil {
		return nil
	}
	for i, r := range outputs {
		p.places[r] = &out[i]
	}
	return p.places[v]
}
