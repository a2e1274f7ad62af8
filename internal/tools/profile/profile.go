package profile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Profile is the result of a run.
type Profile struct {
	Model      *model.Model
	Sample     uint64 // one group in so many was counted
	Queues     []string
	Dispatches []*Dispatch
	Copies     []Copy
	Kernels    []*Kernel // the costliest first
	Advice     []Advice  // the best first
	// Uncounted names what is missing from the counts, and why.
	Uncounted []string

	sources report.Sources
}

// Interval is when something ran in the emulator. It says nothing of how long a GPU would take.
type Interval struct {
	Queue      int
	Start, End time.Duration
}

// Copy is a copy or a fill. Bytes is zero if one of the runtime's kernels did it.
type Copy struct {
	Interval
	Name  string
	Bytes uint64
}

// Dispatch is one launch.
type Dispatch struct {
	Interval
	count.Result
	Kernel       *Kernel
	Grid         [3]uint32 // in threads
	Block        [3]uint16
	LDS, Scratch uint32
	Occupancy    *inspect.Occupancy
}

// Groups is the number of the dispatch's work-groups.
func (d *Dispatch) Groups() uint64 {
	n := uint64(1)
	for i, size := range d.Block {
		n *= (uint64(d.Grid[i]) + uint64(size) - 1) / uint64(max(size, 1))
	}
	return n
}

// Kernel is the sum of a kernel's dispatches.
type Kernel struct {
	Name     string
	Metadata *codeobject.Kernel
	count.Counters
	Dispatches, Waves uint64
	Modelled          float64 // seconds; see timeOf
	Largest           *Dispatch
	Instructions      []*Instruction // by offset
}

// Instruction is one that has run. Its Offset is in its code object.
type Instruction struct {
	Offset uint64
	Text   string
	Frames []codeobject.Frame
	count.Counters
}

// Place is a line of the user's own code. Without debug information it has only an offset.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Offset uint64 `json:"offset,omitempty"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return fmt.Sprintf("offset %#x", p.Offset)
	}
	return fmt.Sprintf("%s:%d", report.ShortPath(p.File), p.Line)
}

// Place is where the instruction comes from.
func (in *Instruction) Place() Place {
	if f, _ := report.Own(in.Frames); f.Line != 0 {
		return Place{File: f.File, Line: f.Line}
	}
	return Place{Offset: in.Offset}
}

func (k *Kernel) addInstructions(known *report.Kernel, counted []*count.Instruction) {
	for _, c := range counted {
		offset := c.PC - known.Base
		i, found := slices.BinarySearchFunc(k.Instructions, offset, func(in *Instruction, x uint64) int { return cmp.Compare(in.Offset, x) })
		if !found {
			k.Instructions = slices.Insert(k.Instructions, i, &Instruction{Offset: offset, Text: c.Text, Frames: known.Frames(c.PC)})
		}
		k.Instructions[i].Add(&c.Counters, 1)
	}
}

// Line is the sum of the instructions of one place.
type Line struct {
	Place
	count.Counters
}

// Lines sums the kernel's instructions by place.
func (k *Kernel) Lines() (lines []*Line) {
	byPlace := map[Place]*Line{}
	for _, in := range k.Instructions {
		place := in.Place()
		if byPlace[place] == nil {
			byPlace[place] = &Line{Place: place}
			lines = append(lines, byPlace[place])
		}
		byPlace[place].Add(&in.Counters, 1)
	}
	slices.SortStableFunc(lines, func(a, b *Line) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return lines
}

// modelledTime is how long each part of the card would be busy, in seconds, if all its units shared the work.
type modelledTime struct{ arithmetic, lds, cache, dram float64 }

// overhead is a round figure for what a launch or a copy costs before it does anything.
const overhead = 5e-6

func (t modelledTime) total() float64 { return overhead + t.arithmetic + t.lds + t.cache + t.dram }

// cycle is the time of a clock cycle of one compute unit, shared among all.
func (p *Profile) cycle() float64 {
	return 1e-6 / float64(p.Model.ComputeUnits*p.Model.EngineMHz[len(p.Model.EngineMHz)-1])
}

// timeOf serves only to rank kernels and advice.
func (p *Profile) timeOf(c *count.Counters) (t modelledTime) {
	const lanesACycle, bytesACycle = 64, 64
	m := p.Model
	t.arithmetic = float64(c[count.VALU])*float64(m.WaveSize)/lanesACycle + float64(c[count.F64]-c[count.MatrixF64])/float64(m.VectorFlops[2])
	for i, peak := range m.MatrixFlops {
		t.arithmetic += float64(c[count.MatrixF16+count.Counter(i)]) / float64(max(peak, 1))
	}
	t.arithmetic *= p.cycle()
	t.lds = float64(c[count.LDSCycles]) * p.cycle()
	t.cache = float64(c[count.Lines]*uint64(m.CacheLine)+c[count.ScratchBytes]) / bytesACycle * p.cycle()
	t.dram = float64(c[count.DRAMBytes]) / (1e9 * float64(m.MemoryGBps))
	return t
}
