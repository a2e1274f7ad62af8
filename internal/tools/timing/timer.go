package timing

import (
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
)

// Timer is the tool. It is a machine.Tool, and also works as a bare engine.Observer. Its fields must be set before it is used.
type Timer struct {
	// SetsClocks makes waves read modelled time.
	SetsClocks bool
	// Detailed asks for Estimate.Instructions.
	Detailed bool
	// Every is engine.Observation's. Above one, the sample has no neighbours, so the caches are modelled less well.
	Every uint64
	// Ran, if set, is told of each dispatch, and Copied of each transfer. A dispatch that did not reach its end is given only the time of its launch.
	Ran    func(d *engine.Dispatch, e *Estimate)
	Copied func(t gpu.Transfer, e *Estimate)

	pass      pass
	workshops sync.Pool
	cards     sync.Map             // from a GPU's index to its *card
	last      atomic.Pointer[card] // that has been given work
}

// New makes a timer for a kind of GPU.
func New(m *model.Model) *Timer {
	return &Timer{pass: pass{m}, workshops: sync.Pool{New: func() any { return new(workshop) }}}
}

// Timeline gives the clock of a GPU.
func (t *Timer) Timeline(index int) gpu.Timeline { return t.card(index) }

func (t *Timer) card(index int) *card {
	c, known := t.cards.Load(index)
	if !known {
		c, _ = t.cards.LoadOrStore(index, &card{Model: t.pass.model, paces: map[uint64]pace{}})
	}
	t.last.Store(c.(*card))
	return c.(*card)
}

// run is a dispatch that is under way.
type run struct {
	*plan    // nil until it begins
	dispatch *engine.Dispatch
	clock    waveClock

	mu   sync.Mutex // guards seen
	seen totals
}

// Observe is called before each dispatch.
func (t *Timer) Observe(d *engine.Dispatch) *engine.Observation {
	r, card := &run{dispatch: d}, t.card(d.Device.Index)
	return &engine.Observation{
		Pass: &t.pass, Words: words, Every: t.Every,
		Begin: func(kernel *amdhsa.Descriptor) {
			r.plan = newPlan(t.pass.model, d, kernel, t.Every)
			r.clock.start(card, r)
		},
		Watch: func(int) engine.Watcher {
			watcher := &tracer{run: r}
			if watcher.banks.Follow(r.Arch); t.SetsClocks {
				return timekeeper{watcher}
			}
			return watcher
		},
		End: func(err error) {
			if e := t.end(r, card, err); t.Ran != nil {
				t.Ran(d, e)
			}
		},
	}
}

func (t *Timer) end(r *run, c *card, err error) *Estimate {
	w := t.workshops.Get().(*workshop)
	defer t.workshops.Put(w)
	c.mu.Lock()
	defer c.mu.Unlock()
	var s *survey
	if err == nil {
		s = w.survey(r.plan, &r.seen, r.dispatch.Space, c.historyOf(r.dispatch.Space))
	}
	if s == nil {
		launch := float64(c.IntervalNs) / 1e9
		return c.spend(&Estimate{Seconds: launch, Launch: launch, Bound: Launch})
	}
	o := w.simulate(s, r.seen, t.Detailed)
	c.remember(r, o)
	o.cycles = max(o.cycles, float64(r.clock.latest.Load()))
	var used []use
	for _, a := range s.arrays {
		if a.space.allocated() {
			used = append(used, use{extent: a.extent, onDie: a.onDie(float64(s.dies)), layout: s.layout})
		}
	}
	c.past.add(used, s.dieFootprint, s.footprint)
	return c.spend(s.estimate(o))
}

// Transfer models the work of a copy engine.
func (t *Timer) Transfer(transfer gpu.Transfer) (done func()) {
	return func() {
		if e := t.card(transfer.GPU).copy(transfer); t.Copied != nil {
			t.Copied(transfer, e)
		}
	}
}

// Attached implements machine.Tool.
func (*Timer) Attached(*kfd.Process, *hsaruntime.Process) {}

// Failed implements machine.Tool.
func (*Timer) Failed(*kfd.Process, string) {}

// historyOf gives what the caches hold of an address space. They are taken to hold only the last that has been used. The caller holds mu.
func (c *card) historyOf(s *vm.Space) *history {
	if c.space != s {
		c.space, c.past = s, history{}
	}
	return &c.past
}
