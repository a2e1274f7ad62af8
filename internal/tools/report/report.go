// Package report puts a failed dispatch into words: what happened, where in the
// user's source, and to which thread.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

const (
	maxPlaces = 8       // of stopped waves
	nearby    = 1 << 20 // how far past an allocation an access still counts as an overrun of it
	abortTrap = 2
)

// Locator finds the code object that is loaded at an address, and its base. It gives nil if there is none.
type Locator func(address uint64) (o *codeobject.Object, base uint64)

type report struct {
	strings.Builder
	locate  Locator
	sources Sources
}

func (r *report) add(format string, args ...any)  { fmt.Fprintf(&r.Builder, format, args...) }
func (r *report) line(format string, args ...any) { r.add("\n  "+format, args...) }

// Dispatch describes an error from running d, in lines with no newline at the end.
func Dispatch(d *engine.Dispatch, err error, locate Locator, sources Sources) string {
	return (&report{locate: locate, sources: sources}).dispatch(d, err)
}

// Failure is what the first line of Dispatch says after the kernel's name.
func Failure(d *engine.Dispatch, err error) string {
	r := &report{locate: func(uint64) (*codeobject.Object, uint64) { return nil, 0 }}
	r.failure(d, err)
	first, _, _ := strings.Cut(r.String(), "\n")
	return first
}

func (r *report) dispatch(d *engine.Dispatch, err error) string {
	r.WriteString("kernel " + r.kernel(d) + " ")
	r.failure(d, err)
	return r.String()
}

func (r *report) failure(d *engine.Dispatch, err error) {
	if e, ok := errors.AsType[*engine.Fault](err); ok {
		r.fault(d, e)
	} else if e, ok := errors.AsType[*engine.Unsupported](err); ok && e.Instruction != "" {
		r.WriteString("reached an instruction that softwave cannot run: " + e.Instruction)
		r.line("%s", e.Reason)
		r.line("at %s", r.offset(e.PC))
		r.source(e.PC, false)
		r.thread(e.Place, 0)
	} else if e, ok := errors.AsType[*engine.Trap](err); ok {
		if e.ID == abortTrap {
			r.WriteString("aborted")
		} else {
			r.add("reached trap %d", e.ID)
		}
		r.source(e.PC, true)
		r.thread(e.Place, 0)
	} else if e, ok := errors.AsType[*engine.Stopped](err); ok {
		r.stopped(e)
	} else {
		r.WriteString("cannot start: " + err.Error())
	}
}

func (r *report) kernel(d *engine.Dispatch) string {
	if o, base := r.locate(d.Descriptor); o != nil {
		for _, k := range o.Kernels {
			if base+k.Descriptor == d.Descriptor {
				return codeobject.Demangle(k.Name)
			}
		}
	}
	return fmt.Sprintf("at %#x", d.Descriptor)
}

func (r *report) fault(d *engine.Dispatch, f *engine.Fault) {
	verb := "read"
	if f.Write {
		verb = "wrote"
	}
	switch f.Segment {
	case engine.Code:
		r.add("jumped to address %#x, where there is no code", f.Address)
	case engine.Shared:
		r.add("%s %s at address %#x of shared memory, of which its group has %s", verb, Count(f.Size, "byte"), f.Address, Count(d.GroupSize, "byte"))
	case engine.Private:
		r.add("%s %s at address %#x of private memory, outside its stack", verb, Count(f.Size, "byte"), f.Address)
	default:
		why := Address(d.Space, d.Device.Index, f.Address)
		// Only an atomic can fault within memory that it may use.
		if in := d.Space.Find(f.Address); in != nil && in.Allows(d.Device.Index, true) && in.Remote == nil && f.Address+uint64(f.Size) <= in.Base+in.Size {
			why = fmt.Sprintf("but an atomic must be aligned to %s", Count(f.Size, "byte"))
		}
		r.add("%s %s at address %#x, %s", verb, Count(f.Size, "byte"), f.Address, why)
	}
	r.source(f.PC, true)
	r.thread(f.Place, f.Others)
}

// Address says what is wrong with an address that a GPU could not use.
func Address(space *vm.Space, gpu int, address uint64) string {
	region, before := space.Find(address), space.Before(address)
	switch {
	case region != nil && !region.Allows(gpu, false):
		return fmt.Sprintf("which GPU %d has no access to; call hipDeviceEnablePeerAccess or hipMemSetAccess first", gpu)
	case region != nil && !region.Allows(gpu, true):
		return "which is read-only"
	case region != nil && region.Remote != nil:
		return "in host memory that the program has unmapped or protected"
	case region != nil:
		return fmt.Sprintf("across the end of the GPU memory at %#x", region.Base)
	case address < 1<<16:
		return "through a null pointer"
	case before != nil && address-(before.Base+before.Size) < nearby:
		return fmt.Sprintf("%s past the end of the GPU memory at %#x", Count(address-(before.Base+before.Size), "byte"), before.Base)
	}
	return "which is not GPU memory"
}

func (r *report) thread(p engine.Place, others int) {
	r.line("group %s, thread %s", Triple(p.Group), Triple(p.Thread))
	if others > 0 {
		r.WriteString(", and " + Count(others, "more thread"))
	}
}

// WhyStuck is the likely cause of a deadlock.
func WhyStuck(s *engine.Stopped) string {
	if s.Resident > 0 {
		return fmt.Sprintf("the GPU holds only %d of its groups at once, and no more can start until one ends; if they wait for each other, launch no more than that", s.Resident)
	}
	return "nothing is left that could end its loops; look for a flag that is never set, or a lock that lanes of one wave contend for"
}

func (r *report) stopped(s *engine.Stopped) {
	if s.Deadlocked {
		r.WriteString("is in a deadlock, and ")
	}
	r.add("had finished %d of %s", s.GroupsDone, Count(s.Groups, "group"))
	if s.Deadlocked {
		r.line("%s", WhyStuck(s))
	}
	byPC := map[uint64][]engine.WaveState{}
	for _, w := range s.Waves {
		byPC[w.PC] = append(byPC[w.PC], w)
	}
	places := slices.SortedFunc(maps.Values(byPC), func(a, b []engine.WaveState) int {
		return cmp.Or(len(b)-len(a), cmp.Compare(a[0].PC, b[0].PC))
	})
	for _, waves := range places[:min(len(places), maxPlaces)] {
		state := "running"
		if waves[0].AtBarrier {
			state = "waiting at a barrier"
		}
		r.line("%s %s, first group %s, thread %s", Count(len(waves), "wave"), state, Triple(waves[0].Group), Triple(waves[0].Thread))
		r.source(waves[0].PC, true)
	}
	if len(places) > maxPlaces {
		r.line("and waves at %s", Count(len(places)-maxPlaces, "more place"))
	}
}

// offset names an instruction by its function.
func (r *report) offset(pc uint64) string {
	if o, base := r.locate(pc); o != nil {
		if s, ok := o.FunctionAt(pc - base); ok {
			return OffsetIn(s.Name, pc-base-s.Address)
		}
	}
	return fmt.Sprintf("instruction %#x", pc)
}

// OffsetIn names an instruction by its distance from the start of a function, whose name may be mangled.
func OffsetIn(function string, offset uint64) string {
	return fmt.Sprintf("offset %#x of %s", offset, codeobject.Demangle(function))
}

// source adds the lines that an instruction comes from, or failing that, if asked, its offset.
func (r *report) source(pc uint64, orOffset bool) {
	o, base := r.locate(pc)
	var frames []codeobject.Frame
	if o != nil {
		frames = WithLines(o.Frames(pc - base))
	}
	switch {
	case len(frames) > 0 || !orOffset:
	case o != nil:
		r.line("at %s; build with -g to see the source line", r.offset(pc))
	default:
		r.line("at %s", r.offset(pc))
	}
	for i, f := range frames {
		word := "at"
		if i > 0 {
			word = "from"
		}
		r.line("%s", strings.TrimSpace(fmt.Sprintf("%s %s:%d    %s", word, ShortPath(f.File), f.Line, r.sources.Line(f))))
	}
}

// Triple gives the ID of a group or a thread.
func Triple(v [3]uint32) string { return fmt.Sprintf("(%d,%d,%d)", v[0], v[1], v[2]) }

// Count gives a number with its noun.
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
