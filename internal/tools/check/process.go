package check

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// process is what is known of one process.
type process struct {
	*Checker
	space      *vm.Space
	catalog    report.Catalog
	heap       heap
	detector   race.Detector
	usesHIP    atomic.Bool
	failed     atomic.Bool   // a kernel or a queue has
	program    string        // the path of its executable
	firstQueue atomic.Uint64 // that has run one of the program's kernels
	mallocs    deviceHeap
	// unseenBlocks says that a kernel may have called a malloc that was not followed.
	unseenBlocks atomic.Bool
	// progress counts the groups and the copies that have ended, and working the kernels that run and have not polled.
	progress   atomic.Uint64
	working    atomic.Int64
	anyWriters writers
	// hasRuntime sets these.
	runtimeOnce   sync.Once
	runtimeLoaded bool

	// These are for the supervisor's goroutine alone, but that gpu is set before the process has a queue.
	gpu         *kfd.Process
	caller      *interpose.Process
	quarantine  []*buffer
	captures    int                        // streams that are being captured into graphs
	registered  map[uint64]*buffer         // by the host's address
	unmapped    map[uint64]*interpose.Call // allocations of HSA that no GPU can reach yet
	graphs      map[uint64]*graph          // by hipGraphExec_t
	configured  map[int][]uint64           // for each thread, the streams given to hipConfigureCall
	regions     map[int][]int              // for each thread, how many regions mapApart has begun around each of OpenMP's
	shapes      []*graph                   // by the number that their markers are given
	handles     map[uint64]*allocation     // from hipMemCreate
	maps        map[uint64]mapping         // by address
	refused     *finding.Finding           // the first allocation to fail since one succeeded
	watched     map[int][]*watched         // by thread
	stalledAt   uint64                     // one more than progress, when a launch last gave up waiting
	askedOfExit bool                       // see awaitExit
	owesExit    bool                       // it has yet to call exitMarker
	unawaited   []*order.Op                // launches that have returned before their kernels had run
	snapshots   []*snapshot                // oldest first

	mu        sync.Mutex
	streams   *order.Model
	ledger    ledger
	code      map[*report.Kernel]*kernel
	tenants   []tenant
	inCall    map[int]int // by thread
	hits      []hit
	globalsAt loadedObject
	globals   []*buffer
}

// newProcess needs c.mu.
func (c *Checker) newProcess() *process {
	p := &process{Checker: c, program: c.Program, streams: order.NewModel(), code: map[*report.Kernel]*kernel{}}
	p.heap.others, p.graphs, p.configured = map[*vm.Region]*buffer{}, map[uint64]*graph{}, map[int][]uint64{}
	p.registered, p.heap.foreign, p.heap.lent = map[uint64]*buffer{}, map[uint64]uint64{}, map[uint64]loan{}
	p.unmapped, p.heap.detector = map[uint64]*interpose.Call{}, &p.detector
	p.regions, p.handles, p.maps, p.mallocs.byPage = map[int][]int{}, map[uint64]*allocation{}, map[uint64]mapping{}, map[uint64][]*block{}
	p.watched, p.inCall = map[int][]*watched{}, map[int]int{}
	p.ledger = ledger{map[uint64][]*claim{}, map[*work]map[uint64]uint64{}}
	c.all = append(c.all, p)
	return p
}

// run is a dispatch or a copy that is being checked.
type run struct {
	*process
	submission
	// dispatch and kernel are nil for a copy engine's work.
	dispatch *engine.Dispatch
	kernel   *kernel
	races    *race.Run              // nil unless it is checked for them
	lanes    atomic.Int32           // of its waves
	gaps     atomic.Uint32          // those that it has met
	given    []*vm.Region           // see noteArguments
	trapped  atomic.Pointer[thread] // the first wave to reach a trap
	weak     sync.Map               // the atomics that have been reported, by address
	room     func() uint64          // see lodge
	finished atomic.Uint64          // groups
	// idle says that it no longer counts as working, and left that it has ended.
	idle, left atomic.Bool
}

// gpuIndex is the number of the GPU that runs a dispatch. A copy engine's rights have been checked before a tool hears of its work.
func (r *run) gpuIndex() int {
	if r.dispatch == nil {
		return 0
	}
	return r.dispatch.Device.Index
}

// builtin says that it is the runtime's work, done for a copy or a fill.
func (r *run) builtin() bool { return r.kernel == nil || r.kernel.builtin }

// fleeting says that no work that has yet to begin can race with it.
func (r *run) fleeting() bool {
	return r.builtin() && (r.op == nil || r.blocks && r.op.Alone || !r.copies)
}

func (p *process) observe(d *engine.Dispatch) *engine.Observation {
	r := &run{process: p, submission: p.submissionOf(d.Queue, d.ID), dispatch: d, kernel: p.kernelOf(d)}
	k := r.kernel
	p.running.Add(1)
	p.working.Add(1)
	o := &engine.Observation{End: r.end}
	switch {
	case k.builtin && r.call != nil && !r.copies:
		return o // the runtime is loading code, or setting up for a kernel
	case k.muted:
		p.leftOut.Add(1)
		r.rest() // nothing would show that it polls
		if p.undefined {
			o.Writes = r.defineAll
		}
		written := p.anyWriters.begin()
		o.End = func(err error) {
			written()
			r.end(err)
		}
		return o
	case !k.builtin:
		p.kernels.Add(1)
		r.noteLaunch()
		if p.Tools[finding.IgnoredAtomic] {
			o.Weak = r.noteWeak
		}
	}
	groups := uint64(1)
	for _, n := range r.counts() {
		groups *= uint64(n)
	}
	if k.races {
		if r.races = p.detector.Begin(r.op, groups, k, r); r.races.Blind {
			r.uncheckedRun("has too many groups for their accesses to global memory to be told apart", finding.Race)
		}
		if code := d.Space.Find(d.Descriptor); code != nil && !k.builtin {
			p.heap.other(d.Space, code, true) // its variables are there
		}
	}
	if k.instrumented() {
		o.Pass, o.Words, o.Shadows, o.Stepwise = k, toolWords, k.undefined, k.nans
	}
	if o.Narrows = p.bounds; o.Narrows || o.Pass != nil {
		o.Watch = func(lanes int) engine.Watcher { return newWatcher(r, lanes) }
		o.Room = r.lodge(groups)
	}
	return o
}

// rest says that the run has ended, or may be waiting for other work.
func (r *run) rest() {
	if !r.idle.Load() && !r.idle.Swap(true) {
		r.working.Add(-1)
	}
}

// defineAll is for a kernel that is not checked, and so may have given a value to all of a buffer that it writes.
func (r *run) defineAll(address uint64) {
	b := r.heap.holding(address)
	if b == nil || b.defined == nil || b.defined.Filled(b.size) {
		return
	}
	for at := uint64(0); at < b.size; at += maxRun {
		b.defined.Fill(&span.Run{At: at, Size: uint32(min(b.size-at, maxRun))})
	}
}

func (r *run) end(err error) {
	defer r.running.Add(-1)
	if r.races != nil {
		r.races.End()
	}
	defer r.vacate()
	if r.rest(); !r.noteFault(err) {
		r.noteEnd(err)
	}
	if err != nil && !errors.As(err, new(*engine.Stopped)) {
		r.failed.Store(true)
	}
}

// entry is the address of the first instruction of the run's kernel, or zero.
func (r *run) entry() uint64 {
	if r.dispatch == nil {
		return 0
	}
	return r.kernel.descriptor.Entry(r.dispatch.Descriptor)
}

// counts is the dispatch's groups in each dimension.
func (r *run) counts() (counts [3]uint32) {
	for i, threads := range r.dispatch.Grid {
		block := uint64(max(r.dispatch.Block[i], 1))
		counts[i] = uint32((uint64(threads) + block - 1) / block)
	}
	return counts
}

// find gives the memory that holds a global address, or nil if it may not be used.
func (r *run) find(address uint64) *buffer {
	region := r.space.Find(address)
	if region == nil {
		return nil
	}
	b := r.heap.owner(region, address)
	if b == nil {
		// What HIP has not given to the program is the runtime's, which orders it through the host.
		d := r.dispatch
		own := !r.usesHIP.Load() && !r.builtin() && region != r.space.Find(d.Kernarg) && region != r.space.Find(d.Packet)
		b = r.heap.other(r.space, region, (r.noteUse(region) || own) && r.races != nil)
	} else {
		r.noteBuffer(b)
	}
	if !b.holds(address) || b.freed.Load() != nil {
		return nil
	}
	if b.bytes != nil && region.OfHost() {
		region.Near(address, false) // bytes are out of date if the pages have gone back to the program
	}
	if b.born != nil && !r.op.Follows(b.born) {
		r.reportTooEarly(b, address)
	}
	if b.races != nil && r.races != nil {
		b.races.Prepare(r.races)
	}
	return b
}
