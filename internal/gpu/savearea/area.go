// Package savearea writes the waves of a suspended queue where a debugger looks for them, and reads them back.
//
// A card saves its waves to a context save area that the runtime has allocated, and the runtime's trap handler says in a
// wave's trap temporaries why it has stopped. This package does the work of both. The layouts are those that ROCdbgapi reads
// (architecture.cpp and queue.cpp), and that ROCr's trap handlers write. Each die has one part of the area:
//
//	| header | ... control stack | waves, the first at the top | ... |
//	0                    StackSize                                  Size
package savearea

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

var le = binary.LittleEndian

// Memory is that of the queue's process. Offsets are addresses.
type Memory interface {
	io.ReaderAt
	io.WriterAt
}

// Area is the save area of one queue.
type Area struct {
	Arch          isa.Arch
	Dies, Engines int // the shader engines of one die
	Base          uint64
	// Size and StackSize are those of one die's part.
	Size, StackSize uint32
	// Packets is how many the queue's ring holds.
	Packets uint64

	parts []part // as last saved
}

// part is what one die has saved.
type part struct {
	groups []*engine.HeldGroup
	waves  int
	stack  []byte
	size   int // of the waves
}

const (
	// headerSize is that of the whole header, of which the first four words say where the waves are.
	headerSize = 40
	// A control stack begins with two words of PM4.
	stackPrefix = 8
)

// Supports says whether the layout for an instruction set is known.
func Supports(arch isa.Arch) bool { return arch <= isa.GFX1200 }

// Save writes the groups. scratch is their Scratch, once that has been copied to its Base, or else the zero value.
func (a *Area) Save(m Memory, groups []*engine.HeldGroup, scratch *Scratch) error {
	a.parts = a.deal(groups)
	perEngine := a.slotsPerEngine(a.parts)
	for die := range a.parts {
		p := &a.parts[die]
		a.stack(p, perEngine, scratch.Base != 0)
		if headerSize+len(p.stack) > int(a.StackSize) || int(a.StackSize)+p.size > int(a.Size) {
			return fmt.Errorf("its context save area has %d bytes for a die, %d of them for the control stack, which is too little for %d waves; make it as large as libhsakmt does",
				a.Size, a.StackSize, p.waves)
		}
		image := append(make([]byte, 0, len(p.stack)+p.size), p.stack...)[:len(p.stack)+p.size]
		a.eachRecord(p, image, func(r *record) { r.save(scratch) })
		if _, err := m.WriteAt(image, a.stackAt(die)); err != nil {
			return a.unreachable(err)
		}
		if _, err := m.WriteAt(a.header(p), a.partAt(die)); err != nil {
			return a.unreachable(err)
		}
	}
	return nil
}

// Restore reads back the groups that were last saved, with any changes. It does nothing if those are no longer the groups.
func (a *Area) Restore(m Memory, groups []*engine.HeldGroup) (err error) {
	parts := a.deal(groups)
	if !slices.EqualFunc(parts, a.parts, func(now, then part) bool { return slices.Equal(now.groups, then.groups) }) {
		return nil
	}
	for die := range a.parts {
		p := &a.parts[die]
		if p.waves == 0 {
			continue
		}
		header, image := a.header(p), make([]byte, len(p.stack)+p.size)
		if _, err := m.ReadAt(header, a.partAt(die)); err != nil {
			return a.unreachable(err)
		}
		if _, err := m.ReadAt(image, a.stackAt(die)); err != nil {
			return a.unreachable(err)
		}
		if !bytes.Equal(header, a.header(p)) || !bytes.HasPrefix(image, p.stack) {
			return fmt.Errorf("the header or the control stack of its context save area, at %#x, was overwritten while it was suspended; a debugger may change only the waves", a.partAt(die))
		}
		a.eachRecord(p, image, func(r *record) {
			if failure := r.restore(); err == nil {
				err = failure
			}
		})
	}
	return err
}

func (a *Area) unreachable(err error) error {
	return fmt.Errorf("its context save area, at %#x, cannot be used: %w; it must stay mapped for as long as the queue exists", a.Base, err)
}

func (a *Area) partAt(die int) int64 { return int64(a.Base) + int64(die)*int64(a.Size) }

func (a *Area) stackAt(die int) int64 {
	return a.partAt(die) + int64(a.StackSize) - int64(len(a.parts[die].stack))
}

func (a *Area) header(p *part) []byte {
	stack, waves := uint32(len(p.stack)), uint32(p.size)
	return words(a.StackSize-stack, stack, a.StackSize+waves, waves)
}

func words(all ...uint32) (data []byte) {
	for _, w := range all {
		data = le.AppendUint32(data, w)
	}
	return data
}

// deal gives each die an equal run of the groups, so that a debugger lists them in their order.
func (a *Area) deal(groups []*engine.HeldGroup) []part {
	parts, each := make([]part, a.Dies), (len(groups)+a.Dies-1)/a.Dies
	for i, g := range groups {
		p := &parts[i/each]
		p.groups, p.waves = append(p.groups, g), p.waves+len(g.Waves)
	}
	return parts
}

// stack makes a part's control stack, and finds the size of its waves.
func (a *Area) stack(p *part, perEngine int, scratchVisible bool) {
	var state []byte
	slot := 0
	for _, g := range p.groups {
		if p.stack == nil {
			p.stack = make([]byte, stackPrefix)
		}
		s := a.shapeOf(g)
		if next := s.state(); !bytes.Equal(next, state) {
			state, p.stack = next, append(p.stack, next...)
		}
		for i, w := range g.Waves {
			word := s.relaunch(i == 0, i == len(g.Waves)-1, scratchVisible && len(w.Private) > 0, uint32(slot/perEngine), uint32(slot%perEngine))
			p.stack, p.size, slot = le.AppendUint32(p.stack, word), p.size+s.size(i == 0), slot+1
		}
	}
}

// eachRecord visits the waves in an image of a part, which they fill from its end.
func (a *Area) eachRecord(p *part, image []byte, visit func(*record)) {
	for _, g := range p.groups {
		s := a.shapeOf(g)
		for i, w := range g.Waves {
			start := len(image) - s.size(i == 0)
			visit(&record{shape: s, group: g, wave: w, data: image[start:], first: i == 0, packet: uint32(g.Dispatch.ID % a.Packets)})
			image = image[:start]
		}
	}
}
