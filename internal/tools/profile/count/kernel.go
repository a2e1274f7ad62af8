package count

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/banks"
)

// Kernel counts the dispatches of one loaded kernel. It is their engine.Pass.
type Kernel struct {
	// KeepsInstructions, if it is set before the first dispatch, fills in Result.Executed.
	KeepsInstructions bool

	watchers *Watchers
	model    *model.Model

	mu       sync.Mutex
	lanes    int
	banks    banks.Rules
	tallies  []*tally
	accesses []*access
	text     map[uint64]string
	factors  map[uint64]string
	overflow bool
}

// tally is a number that compiled code sums, and what each unit of it adds to the counters of some instructions.
type tally struct {
	charges []charge
	// instructions holds those of the block, if the tally is of its runs and the kernel KeepsInstructions.
	instructions []isa.Inst
	sum          Counters
	total        uint64
}

type charge struct {
	pc uint64
	*Counters
}

// maxTallies bounds those of all the versions of a kernel's blocks.
const maxTallies = 1 << 19

// NewKernel starts counting a kernel.
func NewKernel(m *model.Model, watchers *Watchers) *Kernel {
	k := &Kernel{model: m, watchers: watchers, text: map[uint64]string{}, factors: map[uint64]string{}}
	k.banks.Follow(m.Arch)
	return k
}

// Result is the counts of a dispatch.
type Result struct {
	Counters
	Waves, Threads uint64
	Lanes          int
	// Executed says how often waves have run each instruction. An address may have several entries.
	Executed map[*isa.Inst]uint64
	// Lost is empty, or says why some of the dispatch is not counted.
	Lost string
}

// dispatch gathers what its threads count.
type dispatch struct {
	*Kernel
	space    *engine.Dispatch
	sums     []uint64 // of the tallies
	counts   []accessCounts
	traffic  footprint
	requests uint64
	groups   uint64
}

// Observe counts a dispatch: all its groups or, if every is above one, a sample.
func (k *Kernel) Observe(d *engine.Dispatch, every uint64, done func(*Result)) *engine.Observation {
	run := &dispatch{Kernel: k, space: d, traffic: footprint{}}
	return &engine.Observation{
		Pass: k, Every: every,
		Watch: run.watch,
		End:   func(err error) { done(run.end(every > 1, err)) },
	}
}

// shape gives a grid's groups and waves. Those at its edges may be smaller.
func shape(d *engine.Dispatch, lanes uint64) (groups, waves uint64) {
	for edges := range 8 {
		n, threads := uint64(1), uint64(1)
		for i, size := range d.Block {
			whole, rest := uint64(d.Grid[i])/max(uint64(size), 1), uint64(d.Grid[i])%max(uint64(size), 1)
			if edges>>i&1 == 0 {
				n, threads = n*whole, threads*uint64(size)
			} else {
				n, threads = n*min(rest, 1), threads*rest
			}
		}
		groups, waves = groups+n, waves+n*((threads+lanes-1)/lanes)
	}
	return groups, waves
}

func (d *dispatch) end(sampled bool, err error) *Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := &Result{Lanes: cmp.Or(d.lanes, d.model.WaveSize), Threads: uint64(d.space.Grid[0]) * uint64(d.space.Grid[1]) * uint64(d.space.Grid[2])}
	if d.KeepsInstructions {
		r.Executed = map[*isa.Inst]uint64{}
	}
	switch {
	case errors.As(err, new(*engine.Stopped)):
		r.Lost = "was stopped before its end"
	case err != nil:
		r.Lost = "failed before its end"
	case d.overflow:
		r.Lost = "has more code than can be counted"
	}
	var groups uint64
	groups, r.Waves = shape(d.space, uint64(r.Lanes))
	scale := func(n uint64) uint64 {
		if !sampled || err != nil || d.groups == 0 {
			return n
		}
		return uint64(float64(n)*float64(groups)/float64(d.groups) + 0.5)
	}
	for i, n := range d.sums {
		if t := d.tallies[i]; n != 0 {
			t.total += scale(n)
			r.Add(&t.sum, scale(n))
			for j := range t.instructions {
				r.Executed[&t.instructions[j]] = scale(n)
			}
		}
	}
	for i := range d.counts {
		for j, n := range d.counts[i] {
			d.accesses[i].total[j] += scale(n)
			r.Counters[BytesRead+Counter(j)] += scale(n)
		}
	}
	line := uint64(d.model.CacheLine)
	r.Counters[L2Bytes] = scale(d.requests) * line
	r.Counters[DRAMBytes] = missed(r.Counters[L2Bytes], scale(d.traffic.lines())*line, uint64(d.model.L2KiB+d.model.L3KiB)<<10)
	return r
}

// Instruction is the counts of one instruction, over all dispatches.
type Instruction struct {
	PC   uint64
	Text string
	// Factors is the type that a matrix instruction multiplies, such as bf16.
	Factors string
	Counters
}

// Instructions lists those that have run, by address.
func (k *Kernel) Instructions() []*Instruction {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := map[uint64]*Instruction{}
	for pc, text := range k.text {
		all[pc] = &Instruction{PC: pc, Text: text, Factors: k.factors[pc]}
	}
	for _, t := range k.tallies {
		for _, c := range t.charges {
			all[c.pc].Add(c.Counters, t.total)
		}
	}
	for _, a := range k.accesses {
		for j, n := range a.total {
			all[a.pc].Counters[BytesRead+Counter(j)] += n
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *Instruction) int { return cmp.Compare(a.PC, b.PC) })
}
