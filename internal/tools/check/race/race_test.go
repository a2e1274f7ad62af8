package race

import (
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// The instructions of the kernel under test, by their IDs.
const (
	load = iota + 1
	store
	atomicLoad
	atomicStore
	atomicAdd
	groupAtomicAdd
	lock
)

// kernel is code for a target whose stores stay in a cache until they are written back, as gfx942's do.
type kernel []Site

func (k kernel) Site(id int) *Site { return &k[id] }
func (kernel) WritesBack() bool    { return true }

// The addresses of two words.
const data, flag = 0, 64

// program runs waves an instruction at a time, and keeps the causes of their conflicts.
type program struct {
	Detector
	code   kernel
	global *Shadow
	memory [128]byte
	causes []Cause
}

func newProgram() *program {
	p := &program{code: kernel{
		load: {Kind: Load}, store: {Kind: Store}, atomicLoad: {Kind: Load, Coherent: true}, atomicStore: {Kind: Store, Coherent: true},
		atomicAdd: {Kind: Update}, groupAtomicAdd: {Kind: Update, Narrow: true}, lock: {Kind: Update, Locks: true},
	}}
	for id := range p.code {
		p.code[id].ID = id
	}
	p.global = p.NewShadow(uint64(len(p.memory)))
	return p
}

// launch starts two groups of two waves. It gives both waves of the first, and one of the second.
func (p *program) launch(op *order.Op) (first, sibling, stranger *Wave) {
	run := p.Begin(op, 2, p.code, nil)
	p.global.Prepare(run)
	thread := run.Join()
	one, other := thread.Start(0, 2, 128), thread.Start(1, 2, 128)
	return &one.Waves[0], &one.Waves[1], &other.Waves[0]
}

// access has one lane load a word, or store a value in it.
func (p *program) access(w *Wave, s *Shadow, id int, at uint64, value byte) {
	w.group.Resume()
	a := &Access{Site: p.code.Site(id), Shadow: s, Runs: span.Extend(nil, 0, at, 4)}
	var conflicts []Conflict
	switch a.Site.Kind {
	case Load:
		if a.Site.Coherent {
			w.Acquire(a)
		}
		conflicts = w.Read(a)
	case Store:
		a.Data, a.Memory = &span.Vectors{Size: 4, Elements: [][]uint32{{uint32(value)}}}, p.memory[:]
		conflicts, p.memory[at] = w.Write(a), value
	case Update:
		conflicts = w.Write(a)
	}
	for _, c := range conflicts {
		p.causes = append(p.causes, c.Cause)
	}
}

func (p *program) expect(t *testing.T, name string, want ...Cause) {
	t.Helper()
	if !slices.Equal(p.causes, want) {
		t.Errorf("%s: the causes of conflicts are %v, want %v", name, p.causes, want)
	}
}

// Two accesses race if they overlap, one writes, they are not both atomic, and nothing orders them.
func TestPairsOfAccesses(t *testing.T) {
	for name, c := range map[string]struct {
		first, second int
		at            uint64
		value         byte
		races         bool
	}{
		"two loads":                {load, load, data, 0, false},
		"a store, then a load":     {store, load, data, 0, true},
		"a load, then a store":     {load, store, data, 2, true},
		"stores of two values":     {store, store, data, 2, true},
		"stores of the same value": {store, store, data, 1, false},
		"stores to adjacent words": {store, store, data + 4, 2, false},
		"two atomics":              {atomicAdd, atomicAdd, data, 0, false},
		"an atomic, then a load":   {atomicAdd, load, data, 0, true},
		"a store, then an atomic":  {store, atomicAdd, data, 0, true},
	} {
		for between, cause := range map[string]Cause{"one wave": ordered, "two waves": NoBarrier, "LDS": NoBarrier, "a barrier": ordered, "two groups": NoFlag, "two groups' LDS": ordered} {
			p := newProgram()
			first, second, stranger := p.launch(nil)
			firstMemory, secondMemory := p.global, p.global
			switch between {
			case "one wave":
				second = first
			case "two groups":
				second = stranger
			case "LDS":
				firstMemory, secondMemory = first.group.LDS, second.group.LDS
			case "two groups' LDS":
				second, firstMemory, secondMemory = stranger, first.group.LDS, stranger.group.LDS
			}
			p.access(first, firstMemory, c.first, data, 1)
			if between == "a barrier" {
				first.Barrier()
				second.Barrier()
			}
			p.access(second, secondMemory, c.second, c.at, c.value)
			if c.races && cause != ordered {
				p.expect(t, name+", with "+between, cause)
			} else {
				p.expect(t, name+", with "+between)
			}
		}
	}
}

// LLVM's AMDGPUUsage passes a message between groups with a write-back before the flag is set, and an invalidation after it is seen.
func TestPassingAMessageBetweenGroups(t *testing.T) {
	for missing, want := range map[string][]Cause{"nothing": nil, "the release": {NoRelease}, "the flag": {NoFlag}, "the acquire": {NoAcquire}} {
		p := newProgram()
		writer, _, reader := p.launch(nil)
		p.access(writer, p.global, store, data, 1)
		if missing != "the release" {
			writer.WriteBack()
		}
		p.access(writer, p.global, atomicStore, flag, 1)
		if missing != "the flag" {
			p.access(reader, p.global, atomicLoad, flag, 0)
		}
		if missing != "the acquire" {
			reader.Invalidate()
		}
		p.access(reader, p.global, load, data, 0)
		p.expect(t, "without "+missing, want...)
	}
}

func TestAtomicsOfAGroupsScopeRaceOnlyBetweenGroups(t *testing.T) {
	p := newProgram()
	first, sibling, stranger := p.launch(nil)
	p.access(first, p.global, groupAtomicAdd, data, 0)
	p.access(sibling, p.global, groupAtomicAdd, data, 0)
	p.expect(t, "in one group")
	p.access(stranger, p.global, groupAtomicAdd, data, 0)
	p.expect(t, "in two groups", NarrowScope)
}

func TestKernelsAreOrderedByTheirStreams(t *testing.T) {
	for handle, want := range map[uint64][]Cause{1: nil, 2: {NoStreamOrder}} {
		p, streams := newProgram(), order.NewModel()
		writer, _, _ := p.launch(streams.Submit(order.Stream{Handle: 1}))
		p.access(writer, p.global, store, data, 1)
		writer.group.thread.run.End()
		reader, _, _ := p.launch(streams.Submit(order.Stream{Handle: handle}))
		p.access(reader, p.global, load, data, 0)
		p.expect(t, "a kernel that begins after another has ended", want...)
	}
}

func TestAPackedShadowKeepsItsAccesses(t *testing.T) {
	for at, want := range map[uint64][]Cause{flag: {NoStreamOrder}, flag + 4: nil} {
		p, streams := newProgram(), order.NewModel()
		writer, _, _ := p.launch(streams.Submit(order.Stream{Handle: 1}))
		p.access(writer, p.global, store, flag, 1)
		writer.group.thread.run.End()
		between := p.Begin(streams.Submit(order.Stream{Handle: 1}), 1, p.code, nil)
		for range mostOpen {
			p.NewShadow(4).Prepare(between)
		}
		if p.global.writes.Table != nil {
			t.Fatal("the shadow still has its tables")
		}
		reader, _, _ := p.launch(streams.Submit(order.Stream{Handle: 2}))
		p.access(reader, p.global, load, at, 0)
		p.expect(t, "a read after packing", want...)
	}
}

func TestForgottenAccessesRaceWithNothing(t *testing.T) {
	p := newProgram()
	first, _, stranger := p.launch(nil)
	p.access(first, p.global, load, flag, 0)
	p.access(first, p.global, store, data, 1)
	p.global.Forget(&span.Run{At: flag, Size: 4})
	p.access(stranger, p.global, store, flag, 2)
	p.expect(t, "forgotten")
	p.access(stranger, p.global, store, data, 2)
	p.expect(t, "beside it", NoFlag)
}

// An old compiler unlocks with a plain store. Another thread may make that between the two halves of the atomic that takes the lock.
func TestALockThatIsTakenAsItIsGivenUp(t *testing.T) {
	p := newProgram()
	first, _, stranger := p.launch(nil)
	taking := &Access{Site: p.code.Site(lock), Shadow: p.global, Runs: span.Extend(nil, 0, flag, 4)}
	stranger.Write(taking)
	p.access(first, p.global, store, flag, 1)
	stranger.Acquire(taking)
	p.access(stranger, p.global, store, flag, 2)
	p.expect(t, "the next unlock")
}

// Before gfx942 an atomic store is a plain instruction, and a look-back scan has a byte of one word for each group's flag.
func TestFlagsThatShareAWord(t *testing.T) {
	for seen, want := range map[uint64][]Cause{flag: nil, flag + 16: {NoFlag}} {
		p := newProgram()
		run := p.Begin(nil, 3, p.code, nil)
		p.global.Prepare(run)
		thread := run.Join()
		writer, neighbour, reader := &thread.Start(0, 1, 0).Waves[0], &thread.Start(1, 1, 0).Waves[0], &thread.Start(2, 1, 0).Waves[0]
		p.access(writer, p.global, store, data, 1)
		writer.WriteBack()
		for i, w := range []*Wave{writer, neighbour} {
			w.Write(&Access{Site: p.code.Site(store), Shadow: p.global, Runs: span.Extend(nil, 0, flag+uint64(i), 1)})
		}
		reader.Read(&Access{Site: p.code.Site(atomicLoad), Shadow: p.global, Runs: span.Extend(nil, 0, seen, 1)})
		reader.Invalidate()
		p.access(reader, p.global, load, data, 0)
		p.expect(t, "a read after the first group's flag has been joined by another", want...)
	}
}
