package rewrite

import (
	"cmp"
	"slices"
	"sort"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file puts the units together.

func (j *job) link(r *Result) (err error) {
	const page = 4096
	edit := &codeobject.Edit{Target: j.Target, Features: j.Features, Kernels: map[uint64]codeobject.EditedKernel{}}
	for _, u := range r.Units {
		u.Offset = edit.Variable.Size
		edit.Variable.Size += u.reserved
	}
	edit.Variable.Name, edit.TextAddress = j.Variable, j.text+(edit.Variable.Size+page-1)/page*page
	pad := padding(isa.Target{Arch: j.to, Lanes: j.to.WaveSizes()[0]})
	var size, moves int
	for _, u := range r.Units {
		size, moves = size+len(u.code)+amdhsa.EntryAlignment, moves+len(u.moves)
	}
	m := mover{edit.TextAddress, make([]move, 0, moves)}
	edit.Text = make([]byte, 0, size+len(pad))
	for _, u := range r.Units {
		at := uint32(len(edit.Text))
		address := edit.TextAddress + uint64(at)
		for _, p := range u.patches {
			p.apply(u.code, address, j.text+u.Offset)
		}
		edit.Text = append(append(edit.Text, u.code...), pad[:-len(u.code)&(amdhsa.EntryAlignment-1)]...)
		for _, old := range u.moves {
			m.moves = append(m.moves, move{old.old, at + old.lead, at + old.start, at + old.end})
		}
		for _, k := range u.Kernels {
			if j.outcomes[k.Kernel].Refusal == "" {
				k.edited.Descriptor.SetEntry(int64(address + k.offset - k.Descriptor))
				edit.Kernels[k.Descriptor] = k.edited
			}
		}
		r.CodeBytes += u.oldSize
		u.written = written{}
	}
	slices.SortStableFunc(m.moves, func(a, b move) int { return cmp.Compare(a.old, b.old) })
	edit.Text, edit.Move = append(edit.Text, pad...), m.move
	if j.Section != nil {
		if edit.Section, edit.SectionData, err = j.Section(r); err != nil {
			return err
		}
	}
	r.Data, err = j.Object.With(edit)
	return err
}

// mover knows where each old instruction has gone.
type mover struct {
	address uint64
	moves   []move
}

func (m *mover) move(low, high uint64) (newLow, newHigh uint64, ok bool) {
	from := func(pc uint64) int {
		return sort.Search(len(m.moves), func(i int) bool { return m.moves[i].old >= pc })
	}
	within := m.moves[from(low):from(max(high, low+1))]
	if len(within) == 0 {
		return 0, 0, false
	}
	first, last := within[0], within[len(within)-1]
	if newLow = m.address + uint64(first.lead); low >= high {
		return newLow, newLow, true
	}
	return newLow, m.address + uint64(max(last.end, first.end)), true
}
