package race

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Detector follows one process. Its zero value is ready.
type Detector struct {
	mu       sync.Mutex
	runs     []*Run // by serial; those that all later work follows are dropped
	used     uint32 // serials
	era      uint32 // how often they have run out
	active   int
	horizons map[any]uint32 // the last of each stream
	threads  []*Thread
	open     []*Shadow // the small ones that have tables, oldest first

	flags   flags
	shadows atomic.Uint32 // how many it has made
}

// Run is a dispatch or a copy.
type Run struct {
	// Owner is the caller's.
	Owner any
	// Blind says that there were no serials for its groups, so only its LDS is checked.
	Blind bool
	// OutOfPhases says that two waves of a group have met in global memory after its barriers could no longer be counted.
	OutOfPhases atomic.Bool

	detector   *Detector
	op         *order.Op
	code       Code
	first, end uint32 // serials
	horizon    uint32 // it follows all below this serial
	era        uint32
	ended      atomic.Bool
	dropped    atomic.Bool // all later work follows it
}

// Code is what a run executes.
type Code interface {
	// Site finds a site by its ID, or gives nil.
	Site(id int) *Site
	// WritesBack says that plain stores stay in a cache until an instruction writes it back.
	WritesBack() bool
}

// Begin starts a run of some groups.
func (d *Detector) Begin(op *order.Op, groups uint64, code Code, owner any) *Run {
	d.mu.Lock()
	defer d.mu.Unlock()
	if uint64(d.used)+groups >= MaxGroups && d.active == 0 && d.used > 0 {
		d.runs, d.used, d.era, d.horizons = nil, 0, d.era+1, nil
		d.flags.clear()
	}
	d.active++
	r := &Run{Owner: owner, detector: d, op: op, code: code, first: d.used + 1, horizon: d.used + 1, era: d.era}
	if r.Blind = uint64(d.used)+groups >= MaxGroups; r.Blind {
		r.first, r.end = 1, MaxGroups
		return r
	}
	d.used += uint32(groups)
	r.end = d.used + 1
	for len(d.runs) > 0 && d.runs[0].ended.Load() && (d.runs[0].op == nil || op != nil && d.runs[0].op.Number <= op.Settled()) {
		d.runs[0].dropped.Store(true)
		d.runs[0], d.runs = nil, d.runs[1:]
	}
	if len(d.runs) == 0 || d.horizons == nil {
		d.horizons = map[any]uint32{}
	}
	if op != nil {
		rest := d.runs[d.index(d.horizons[op.Stream]):]
		if i := slices.IndexFunc(rest, func(p *Run) bool { return !op.Follows(p.op) }); i >= 0 {
			r.horizon = rest[i].first
		}
		d.horizons[op.Stream] = r.horizon
	}
	d.runs = append(d.runs, r)
	return r
}

// End says that the run makes no more accesses.
func (r *Run) End() {
	r.detector.mu.Lock()
	defer r.detector.mu.Unlock()
	r.ended.Store(true)
	r.detector.active--
}

// Alone says whether the run follows all that began before it.
func (r *Run) Alone() bool { return r.horizon == r.first }

// floor is a cell below which all in global memory come before the run.
func (r *Run) floor() cell { return cell(r.horizon) << serialShift }

func (r *Run) has(serial uint32) bool { return r.first <= serial && serial < r.end }

func (d *Detector) index(serial uint32) int {
	return sort.Search(len(d.runs), func(i int) bool { return d.runs[i].end > serial })
}

// Thread is one host thread's part in a run.
type Thread struct {
	run       *Run
	running   atomic.Uint32 // the serial of its group
	other     *Run          // the last that it looked up
	conflicts []Conflict
	logs      [16]*readLog // by Shadow.number
	spare     []*Group
	runs      [64]span.Run
	listed    [64]span.Run // for recordSketch
	recorded  window
	fetched   cell // keeps the loads of fetch
}

// Join adds a thread to the run.
func (r *Run) Join() *Thread {
	t := &Thread{run: r, other: r}
	r.detector.mu.Lock()
	defer r.detector.mu.Unlock()
	r.detector.threads = append(r.detector.threads, t)
	return t
}

// Leave undoes Join.
func (t *Thread) Leave() {
	d := t.run.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	d.threads = slices.DeleteFunc(d.threads, func(x *Thread) bool { return x == t })
}

// runOf finds the run that a group belongs to. It is nil for one that everything follows.
func (t *Thread) runOf(serial uint32) *Run {
	if t.run.has(serial) {
		return t.run
	}
	if !t.other.has(serial) {
		d := t.run.detector
		d.mu.Lock()
		defer d.mu.Unlock()
		i := d.index(serial)
		if i == len(d.runs) || !d.runs[i].has(serial) {
			return nil
		}
		t.other = d.runs[i]
	}
	return t.other
}

// elsewhere says whether another thread is running a group.
func (t *Thread) elsewhere(serial uint32) bool {
	d := t.run.detector
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(d.threads, func(x *Thread) bool { return x != t && x.running.Load() == serial })
}
