package profile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// Kernel is the sum of a kernel's dispatches.
type Kernel struct {
	Name string
	// Short is a name that no other kernel of the profile has.
	Short      string
	Metadata   *codeobject.Kernel
	Descriptor amdhsa.Descriptor
	count.Counters
	Waves uint64
	// Time has no Start. Its Bound is what bounds the dispatches that take most of it.
	Time         timing.Estimate
	Runs         []*Dispatch
	Largest      *Dispatch
	Launches     []*Launches    // the costliest first
	Instructions []*Instruction // by offset
}

// Launches is the dispatches of a kernel that come from one place in the program.
type Launches struct {
	At      []Place // see Dispatch.LaunchedAt
	InGraph bool
	Runs    int
	Seconds float64
}

// Spent is modelled time, in seconds, by what the waves do in it.
type Spent [timing.Activities]float64

func (s *Spent) add(other *Spent) {
	for i, t := range other {
		s[i] += t
	}
}

func (s *Spent) total() (seconds float64) {
	for _, t := range s {
		seconds += t
	}
	return seconds
}

// Cost is what some code has done, and its part of its kernel's time.
type Cost struct {
	count.Counters
	Spent Spent
}

// Instruction is one that has run. Its Offset is in its code object.
type Instruction struct {
	Offset        uint64
	Text, Factors string
	Frames        []codeobject.Frame
	// Place is what its cost is charged to.
	Place Place
	Cost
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

// usersFrames drops the innermost frames, for as long as they are a library's.
func usersFrames(frames []codeobject.Frame) []codeobject.Frame {
	for len(frames) > 0 && report.OfLibrary(frames[0].File) {
		frames = frames[1:]
	}
	return frames
}

// launchedAt is the line that has launched most of the kernel's work. Its Line is zero if that is not known.
func (k *Kernel) launchedAt() Place {
	if len(k.Launches) == 0 {
		return Place{}
	}
	return k.Launches[0].At[0]
}

// placeOf charges a library's code to the user's line that calls it. If the kernel is the library's own, that line is the host's.
func (k *Kernel) placeOf(in *Instruction) Place {
	if own := usersFrames(in.Frames); len(own) > 0 {
		return Place{File: own[0].File, Line: own[0].Line}
	}
	f, _ := report.Own(in.Frames)
	switch {
	case f.Line == 0:
		return Place{Offset: in.Offset}
	case k.launchedAt().Line != 0:
		return k.launchedAt()
	}
	return Place{File: f.File, Line: f.Line}
}

func (k *Kernel) addInstructions(known *report.Kernel, counted []*count.Instruction, spent map[uint64]*Spent) {
	for _, c := range counted {
		offset := c.PC - known.Base
		i, found := slices.BinarySearchFunc(k.Instructions, offset, func(in *Instruction, x uint64) int { return cmp.Compare(in.Offset, x) })
		if !found {
			k.Instructions = slices.Insert(k.Instructions, i, &Instruction{Offset: offset, Text: c.Text, Factors: c.Factors, Frames: known.Frames(c.PC)})
		}
		k.Instructions[i].Add(&c.Counters, 1)
		k.Instructions[i].Spent.add(cmp.Or(spent[c.PC], new(Spent)))
	}
}

// settle works out what follows from all the kernel's Runs.
func (k *Kernel) settle() {
	var bounded [timing.Launch + 1]float64
	type origin struct {
		first   *Place // dispatches of one trace share their places
		inGraph bool
	}
	launches := map[origin]*Launches{}
	for _, d := range k.Runs {
		t := &d.Time
		k.Time.Seconds, k.Time.Launch, bounded[t.Bound] = k.Time.Seconds+t.Seconds, k.Time.Launch+t.Launch, bounded[t.Bound]+t.Seconds
		for r := range timing.Units {
			k.Time.Busy[r], k.Time.Bytes[r] = k.Time.Busy[r]+t.Busy[r], k.Time.Bytes[r]+t.Bytes[r]
		}
		if len(d.LaunchedAt) == 0 {
			continue
		}
		key := origin{&d.LaunchedAt[0], d.InGraph}
		if launches[key] == nil {
			i := slices.IndexFunc(k.Launches, func(l *Launches) bool { return l.InGraph == d.InGraph && slices.Equal(l.At, d.LaunchedAt) })
			if i < 0 {
				i, k.Launches = len(k.Launches), append(k.Launches, &Launches{At: d.LaunchedAt, InGraph: d.InGraph})
			}
			launches[key] = k.Launches[i]
		}
		launches[key].Runs++
		launches[key].Seconds += t.Seconds
	}
	k.Time.Bound = timing.Resource(slices.Index(bounded[:], slices.Max(bounded[:])))
	slices.SortStableFunc(k.Launches, func(a, b *Launches) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for _, in := range k.Instructions {
		in.Place = k.placeOf(in)
	}
}

// spent sums that of the kernel's instructions.
func (k *Kernel) spent() (sum Spent) {
	for _, in := range k.Instructions {
		sum.add(&in.Spent)
	}
	return sum
}

// Line is the sum of the instructions of one place.
type Line struct {
	Place
	Cost
}

// Lines sums the kernel's instructions by place.
func (k *Kernel) Lines() (lines []*Line) {
	byPlace := map[Place]*Line{}
	for _, in := range k.Instructions {
		if byPlace[in.Place] == nil {
			byPlace[in.Place] = &Line{Place: in.Place}
			lines = append(lines, byPlace[in.Place])
		}
		byPlace[in.Place].Add(&in.Counters, 1)
		byPlace[in.Place].Spent.add(&in.Spent)
	}
	slices.SortStableFunc(lines, func(a, b *Line) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return lines
}
